// Stand-ins for an agent's tracker, tools and model. Each passes calls, results and errors through
// unchanged, and writes them to the current run's journal.

import { StreamedReply } from './streamed-reply.js'

/**
 * @import { AgentConfig, FlowTracker, Llm, ModelReply, ModelRequest } from './elsium.js'
 * @import { StreamEvent, Tool } from './elsium.js'
 * @import { Scope } from './scope.js'
 */

/**
 * @template {FlowTracker} T
 * @param {Scope} scope
 * @param {T} tracker
 * @returns {T}
 */
export function wrapTracker(scope, tracker) {
  return override(tracker, {
    /** @type {FlowTracker['check']} */
    check(sink) {
      const decision = tracker.check(sink)
      scope.record(({ journal, attempt }) => journal.check(decision, attempt))
      return decision
    },
  })
}

/**
 * Wraps the tools of an agent and of each of its states.
 *
 * @template {AgentConfig} T
 * @param {Scope} scope
 * @param {T} config
 * @returns {T}
 */
export function wrapConfig(scope, config) {
  const { tools, states } = config
  const wrapStates = (/** @type {Record<string, AgentConfig>} */ all) =>
    Object.fromEntries(Object.entries(all).map(([name, state]) => [name, wrapConfig(scope, state)]))
  return {
    ...config,
    ...(tools && { tools: tools.map((tool) => wrapTool(scope, tool)) }),
    ...(states && { states: wrapStates(states) }),
  }
}

/**
 * @param {Scope} scope
 * @param {Tool} tool
 */
function wrapTool(scope, tool) {
  return override(tool, {
    /** @type {Tool['execute']} */
    execute(input, context) {
      const call = { id: context?.toolCallId, name: tool.name, arguments: input }
      const at = scope.record(({ journal }) => ({ journal, attempt: journal.startTool(call) }))
      return observe(
        () => scope.enter(at, () => tool.execute(input, context)),
        (result) => scope.shield(() => at?.journal.endTool(at.attempt, result)),
      )
    },
  })
}

/**
 * @template {Llm} T
 * @param {Scope} scope
 * @param {T} llm
 * @returns {T}
 */
export function wrapLlm(scope, llm) {
  /** @param {ModelRequest} request */
  function start(request) {
    const at = scope.record(({ journal }) => ({
      journal,
      attempt: journal.startModel(request, llm.provider?.name ?? llm.name),
    }))
    /** @param {ModelReply} [reply] */
    const end = (reply) => scope.shield(() => at?.journal.endModel(at.attempt, request, reply))
    return { at, end }
  }

  /** @type {Llm['complete']} */
  function complete(request) {
    const { at, end } = start(request)
    return observe(() => scope.enter(at, () => llm.complete(request)), end)
  }

  const open = llm.stream?.bind(llm)
  if (!open) return override(llm, { complete })
  return override(llm, {
    complete,
    /**
     * @param {ModelRequest} request
     * @returns {AsyncIterable<StreamEvent>}
     */
    async *stream(request) {
      const { at, end } = start(request)
      const reply = new StreamedReply()
      try {
        for await (const event of scope.enter(at, () => open(request))) {
          scope.shield(() => reply.add(event))
          yield event
        }
      } finally {
        end(reply.whole())
      }
    },
  })
}

/**
 * Gives `end` the result of `call`, or nothing if it throws.
 *
 * @template T
 * @param {() => Promise<T>} call
 * @param {(result?: T) => void} end
 */
async function observe(call, end) {
  /** @type {T | undefined} */
  let result
  try {
    result = await call()
    return result
  } finally {
    end(result)
  }
}

/**
 * Inherits instead of copying, because a tracker's `label` is a live getter.
 *
 * @template {object} T
 * @param {T} original
 * @param {object} methods
 * @returns {T}
 */
function override(original, methods) {
  return Object.create(original, Object.getOwnPropertyDescriptors(methods))
}
