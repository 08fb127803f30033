// The events of one run, in the order in which things were attempted. A call is written down before
// it starts and completed in place, so that it is there however the run ends.

import { digest, snapshot } from './proof.js'

/**
 * @import { Event } from './proof.js'
 * @import { FlowDecision, ModelReply, ModelRequest, ToolCall, ToolResult } from './elsium.js'
 *
 * @typedef {(problem: string, cause?: unknown) => void} Report
 * @typedef {{ event: Event, denied?: boolean }} Attempt
 *   A call in progress. `denied` says that a flow check refused it.
 * @typedef {{ call: ToolCall, event: Event, askedBy: Attempt }} RequestedCall
 */

/** Tells shadowplan that this run also holds the attempts that were blocked. */
const MARKER = { recorder: 'shadowplan/v1' }

const NO_TOKENS = { inputTokens: 0, outputTokens: 0, totalTokens: 0 }
const NO_RESULT = digest(null)

export class Journal {
  closed = false
  /** @type {Set<Event>} */
  #events = new Set()
  /** @type {RequestedCall[]} What the model has asked for, and no tool has received yet. */
  #requested = []
  #report

  /**
   * @param {Record<string, unknown>} input
   * @param {Report} report
   */
  constructor(input, report) {
    this.#report = report
    this.#add('custom', MARKER)
    // Field by field, so that one bad value does not take the user's id with it.
    const fields = Object.keys(input).map((name) => [name, this.#copy(name, input[name])])
    this.#add('agent.input', Object.fromEntries(fields))
  }

  /**
   * @param {FlowDecision} decision
   * @param {Attempt | undefined} attempt The call that was being checked.
   */
  check({ allowed, sink, label, rule = '' }, attempt) {
    if (attempt && !allowed) attempt.denied = true
    this.#add('policy.evaluated', {
      check: 'flow/v1',
      sink,
      label: snapshot({ classes: label.classes, origin: label.origin, sources: label.sources }),
      result: allowed ? 'allow' : 'deny',
      rule,
    })
  }

  /**
   * @param {string} store
   * @param {readonly { id: string }[]} docs
   */
  retrieval(store, docs) {
    this.#add('rag.retrieve', { store, docs: docs.map(({ id }) => ({ id: String(id) })) })
  }

  /**
   * @param {ModelRequest} request
   * @param {string | undefined} provider
   * @returns {Attempt}
   */
  startModel(request, provider) {
    const event = this.#add('llm.call', {
      model: request.model ?? 'unknown',
      provider,
      requestHash: this.#hash(request),
      responseHash: NO_RESULT,
      outcome: 'unfinished',
    })
    return { event }
  }

  /**
   * @param {Attempt} attempt
   * @param {ModelRequest} request
   * @param {ModelReply | undefined} reply Absent if the call failed.
   */
  endModel(attempt, request, reply) {
    // A denied call used no tokens. What a failed one used is unknown.
    if (!reply) return complete(attempt, false, attempt.denied ? NO_TOKENS : {})
    complete(attempt, true, {
      // Guards judge the name that was asked for, and providers often answer under another.
      model: request.model ?? reply.model ?? 'unknown',
      responseModel: reply.model,
      provider: reply.provider ?? attempt.event.data.provider,
      responseHash: this.#hash(reply.message),
      inputTokens: reply.usage?.inputTokens,
      outputTokens: reply.usage?.outputTokens,
      totalTokens: reply.usage?.totalTokens,
      stopReason: reply.stopReason,
    })
    if (reply.stopReason !== 'tool_use') return

    // The agent's own runtime policy and approval gate stop a call before any tool hears of it, so
    // the request is the only trace. A name that the model made up is no attempt at anything.
    for (const call of reply.message.toolCalls ?? []) {
      if (!request.tools?.some(({ name }) => name === call.name)) continue
      const event = this.#addToolCall(call, { outcome: 'notRun', isError: true })
      this.#requested.push({ call, event, askedBy: attempt })
    }
  }

  /**
   * @param {ToolCall} call
   * @returns {Attempt}
   */
  startTool(call) {
    const event = this.#addToolCall(call, { outcome: 'unfinished' })
    const index = this.#requested.findLastIndex(
      ({ call: { id, name } }) => name === call.name && (call.id === undefined || id === call.id),
    )
    const request = this.#requested[index]
    if (request) {
      this.#requested.splice(index, 1)
      this.#events.delete(request.event)
      // What the same reply asked for next stays behind this call.
      for (const later of this.#requested.slice(index)) {
        if (later.askedBy === request.askedBy) this.#moveToEnd(later.event)
      }
    }
    return { event }
  }

  /**
   * @param {Attempt} attempt
   * @param {ToolResult | undefined} result Absent if the tool threw.
   */
  endTool(attempt, result) {
    const succeeded = result?.success === true
    complete(attempt, succeeded, { outputHash: this.#hash(result?.data), isError: !succeeded })
  }

  /**
   * @param {'ok' | 'failed'} outcome
   * @param {unknown} output
   */
  close(outcome, output) {
    this.closed = true
    this.#add('agent.output', { outcome, output: this.#copy('output', output) ?? null })
    return [...this.#events]
  }

  /**
   * @param {string} type
   * @param {Record<string, unknown>} data
   */
  #add(type, data) {
    const event = { type, timestamp: Date.now(), data }
    this.#events.add(event)
    return event
  }

  /**
   * @param {ToolCall} call
   * @param {Record<string, unknown>} state
   */
  #addToolCall(call, state) {
    const inputHash = this.#hash(call.arguments)
    return this.#add('tool.call', { tool: call.name, inputHash, outputHash: NO_RESULT, ...state })
  }

  /** @param {Event} event */
  #moveToEnd(event) {
    event.timestamp = Date.now()
    this.#events.delete(event)
    this.#events.add(event)
  }

  /**
   * @param {string} name
   * @param {unknown} value
   */
  #copy(name, value) {
    try {
      return snapshot(value)
    } catch (cause) {
      this.#report(`"${name}" cannot be written as JSON, and is left out of the proof`, cause)
      return undefined
    }
  }

  /** @param {unknown} value */
  #hash(value) {
    try {
      return digest(value)
    } catch (cause) {
      this.#report("a call's data cannot be written as JSON, and is hashed as null", cause)
      return NO_RESULT
    }
  }
}

/**
 * @param {Attempt} attempt
 * @param {boolean} succeeded
 * @param {Record<string, unknown>} fields
 */
function complete({ event, denied }, succeeded, fields) {
  const failure = denied ? 'denied' : 'failed'
  const latencyMs = Date.now() - event.timestamp
  Object.assign(event.data, fields, { outcome: succeeded ? 'ok' : failure, latencyMs })
}
