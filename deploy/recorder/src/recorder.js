// The recorder's interface: it wraps an ElsiumAI agent, turns each of its runs into a signed proof,
// and hands the proof on in the background.

import { createPrivateKey } from 'node:crypto'
import { Journal } from './journal.js'
import { seal } from './proof.js'
import { Scope } from './scope.js'
import { wrapConfig, wrapLlm, wrapTracker } from './wrappers.js'

/**
 * @import { AgentConfig, FlowTracker, Llm } from './elsium.js'
 *
 * @typedef {{ key: string, value: string }} Message A proof's id, and the proof as JSON.
 *
 * @typedef {object} Options
 * @property {string | Buffer} privateKey An Ed25519 key in PEM.
 * @property {string} keyId Its name in the trust roots.
 * @property {(message: Message) => unknown} send Stores a proof. It may return a promise.
 * @property {(error: Error, unsent?: Message) => unknown} [onError] Hears of whatever was not
 *   recorded or not sent. By default, a process warning.
 * @property {number} [maxPending] How many proofs may wait for `send` at once.
 *
 * @typedef {object} Run
 * @property {string} agentId
 * @property {string} [agentVersion]
 * @property {Record<string, unknown>} [input] What policies need to know, such as `userId`.
 * @property {(result: any) => unknown} [output] Picks what to keep of the result.
 */

/** @param {Options} options */
export function createRecorder({ privateKey, keyId, send, onError = warn, maxPending = 1000 }) {
  demand(typeof keyId === 'string' && keyId, "keyId must be the key's name in the trust roots")
  demand(typeof send === 'function', 'send must be a function that stores { key, value }')
  const signingKey = { keyId, key: readKey(privateKey) }
  const scope = new Scope(report)
  /** @type {Set<Promise<unknown>>} */
  const pending = new Set()

  /**
   * @param {string} problem
   * @param {unknown} [cause]
   * @param {Message} [unsent]
   */
  async function report(problem, cause, unsent) {
    const error = new Error(problem, { cause })
    try {
      await onError(error, unsent)
    } catch {
      warn(error)
    }
  }

  /** @param {Message} message */
  async function deliver(message) {
    try {
      if (pending.size >= maxPending) throw new Error(`${maxPending} proofs are already waiting`)
      await send(message)
    } catch (cause) {
      await report(`${message.key} was not sent`, cause, message)
    }
  }

  /**
   * @param {Run} run
   * @param {Journal} journal
   * @param {'ok' | 'failed'} outcome
   * @param {unknown} [result]
   */
  function finish(run, journal, outcome, result) {
    const output = outcome === 'ok' ? scope.shield(() => run.output?.(result)) : undefined
    const proof = seal(run, journal.close(outcome, output), signingKey)
    const delivery = deliver({ key: proof.proofId, value: JSON.stringify(proof) })
    pending.add(delivery)
    delivery.then(() => pending.delete(delivery))
  }

  return {
    /**
     * Returns the arguments for `defineAgent`, with the tools and the model wrapped from outside
     * their guards.
     *
     * @template {AgentConfig} const C
     * @template {Llm} L
     * @param {C} config
     * @param {L} llm A gateway or a provider.
     * @returns {[C, L]}
     */
    instrument(config, llm) {
      demand(
        typeof llm?.complete === 'function',
        'instrument needs a gateway or a provider: instrument(config, gateway({ provider, apiKey }))',
      )
      return [wrapConfig(scope, config), wrapLlm(scope, llm)]
    },

    /**
     * Returns a flow tracker whose checks are recorded. Give that one to the guards.
     *
     * @template {FlowTracker} T
     * @param {T} tracker
     */
    tracker: (tracker) => wrapTracker(scope, tracker),

    /**
     * Records a retrieval in the current run. Only the documents' ids are kept.
     *
     * @param {string} store
     * @param {readonly { id: string }[]} docs
     */
    retrieval(store, docs) {
      scope.record(({ journal }) => journal.retrieval(store, docs))
    },

    /**
     * Calls `work` and passes on what it returns or throws. The proof is written when its promise
     * settles, or when the agent stream that it returns has run to its end.
     *
     * @template T
     * @param {Run} run
     * @param {() => T} work
     * @returns {T}
     */
    run(run, work) {
      const journal = scope.shield(() => {
        demand(typeof run.agentId === 'string' && run.agentId, 'run needs an agentId')
        return new Journal(run.input ?? {}, report)
      })
      return whenDone(
        () => scope.enter(journal && { journal }, work),
        (outcome, result) => scope.shield(() => journal && finish(run, journal, outcome, result)),
      )
    },

    /** Waits until the proof of every finished run has been sent, or given to `onError`. */
    async flush() {
      await Promise.all(pending)
    },
  }
}

/**
 * @template T
 * @param {() => T} work
 * @param {(outcome: 'ok' | 'failed', result?: unknown) => void} done
 * @returns {T}
 */
function whenDone(work, done) {
  /**
   * @param {unknown} error
   * @returns {never}
   */
  function fail(error) {
    done('failed')
    throw error
  }

  /**
   * @param {any} value
   * @returns {any}
   */
  function follow(value) {
    // The caller gets the derived promise, so that a rejection it ignores is still an unhandled one.
    if (typeof value?.then === 'function') return value.then(follow, fail)
    const isAgentStream = value?.[Symbol.asyncIterator] && typeof value.result === 'function'
    if (isAgentStream) value.result().then(follow, () => done('failed'))
    else done('ok', value)
    return value
  }

  try {
    return follow(work())
  } catch (error) {
    return fail(error)
  }
}

/** @param {string | Buffer} pem */
function readKey(pem) {
  const problem = 'privateKey must be an Ed25519 private key in PEM'
  const fix = 'make one with: openssl genpkey -algorithm ed25519'
  try {
    const key = createPrivateKey(pem)
    demand(key.asymmetricKeyType === 'ed25519', `its type is ${key.asymmetricKeyType}`)
    return key
  } catch (cause) {
    throw new TypeError(`${problem}; ${fix}`, { cause })
  }
}

/**
 * @param {unknown} condition
 * @param {string} problem
 */
function demand(condition, problem) {
  if (!condition) throw new TypeError(problem)
}

/** @param {Error} error */
function warn({ message, cause }) {
  const detail = cause instanceof Error ? cause.message : undefined
  process.emitWarning(message, { type: 'ShadowplanRecorderWarning', detail })
}
