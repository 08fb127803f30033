// The documented way to send proofs to Kafka, against the real test broker.

import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { test } from 'node:test'
import { fileURLToPath } from 'node:url'
import { Kafka, logLevel } from 'kafkajs'
import { privateKey, save, verify } from './shadowplan.js'
import { supportAgent } from './support.js'

/** @param {string} relative */
const path = (relative) => fileURLToPath(new URL(relative, import.meta.url))

/** @param {string[]} args */
function broker(...args) {
  return execFileSync(path('../../../tests/kafka/broker'), args, { encoding: 'utf8' }).trim()
}

/**
 * @param {string} address
 * @param {string} topic
 * @param {number} count
 * @param {import('node:test').TestContext} t
 * @returns {Promise<{ key: string, value: string }[]>}
 */
async function consume(address, topic, count, t) {
  const kafka = new Kafka({ brokers: [address], logLevel: logLevel.NOTHING })
  const consumer = kafka.consumer({ groupId: topic, maxWaitTimeInMs: 100 })
  t.after(() => consumer.disconnect())
  await consumer.subscribe({ topic, fromBeginning: true })
  return new Promise((resolve, reject) => {
    /** @type {{ key: string, value: string }[]} */
    const messages = []
    consumer
      .run({
        async eachMessage({ message: { key, value } }) {
          if (messages.push({ key: `${key}`, value: `${value}` }) === count) resolve(messages)
        },
      })
      .catch(reject)
  })
}

test('the example sends genuine proofs, keyed by their ids', { timeout: 300_000 }, async (t) => {
  const address = broker('up')
  const topic = `recorder-${randomUUID()}`
  broker('topic', topic, '4')
  Object.assign(process.env, {
    KAFKA_BROKERS: address,
    PROOF_TOPIC: topic,
    PROOF_KEY_FILE: save('key.pem', privateKey),
  })
  const { recorder, shutDown } = await import('../examples/kafka.js')

  const agents = Array.from({ length: 20 }, () => supportAgent(recorder, [['lookup']]))
  await Promise.all(agents.map((a) => recorder.run({ agentId: 'support' }, () => a.run('hello'))))
  await shutDown()

  const messages = await consume(address, topic, agents.length, t)
  verify(messages.map(({ value }) => value))
  assert.equal(new Set(messages.map(({ key }) => key)).size, agents.length)
  for (const { key, value } of messages) assert.equal(key, JSON.parse(value).proofId)
})

test('the docs show the example as it is', () => {
  const read = (/** @type {string} */ relative) => readFileSync(path(relative), 'utf8')
  assert.ok(read('../../../docs/recording.md').includes(read('../examples/kafka.js')))
})
