import { readFileSync } from 'node:fs'
import { Kafka, Partitioners } from 'kafkajs'
import { createRecorder } from 'shadowplan-recorder'

const {
  KAFKA_BROKERS = 'localhost:9092',
  PROOF_TOPIC = 'agent-proofs',
  PROOF_KEY_FILE = 'proof-key.pem',
} = process.env

const producer = new Kafka({ brokers: KAFKA_BROKERS.split(',') }).producer({
  createPartitioner: Partitioners.DefaultPartitioner,
  allowAutoTopicCreation: false,
})

export const recorder = createRecorder({
  privateKey: readFileSync(PROOF_KEY_FILE),
  keyId: 'agents-1',
  async send(message) {
    // Connecting here lets the agent start while Kafka is away.
    await producer.connect()
    await producer.send({ topic: PROOF_TOPIC, messages: [message] })
  },
})

export async function shutDown() {
  await recorder.flush()
  await producer.disconnect()
}
