//! Writes signed proofs, for the demo and for testing policies.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ed25519_dalek::pkcs8::EncodePublicKey;
use ed25519_dalek::{Signer as _, SigningKey};
use serde_json::{Value, json};

use super::chain::{GENESIS, Hasher, Link};
use super::token::Number;
use super::{VERSION, canonical_text, signature};

/// A run that is yet to be signed.
#[derive(Clone, Debug)]
pub struct Draft {
    /// The proof's id.
    pub proof_id: String,
    /// The agent's id.
    pub agent_id: String,
    /// The time of the last event, in epoch milliseconds. Each earlier one is 10 ms before the next.
    pub time_ms: i64,
    /// Each event's type and data.
    pub events: Vec<(&'static str, Value)>,
}

/// A private key with its id.
pub struct Signer {
    key_id: String,
    key: SigningKey,
}

impl Signer {
    /// The signer whose private key is `seed`.
    pub fn new(key_id: &str, seed: [u8; 32]) -> Self {
        Self { key_id: key_id.to_owned(), key: SigningKey::from_bytes(&seed) }
    }

    /// This signer's entry for a trust roots file.
    pub fn trust_root(&self) -> Value {
        let pem = self.key.verifying_key().to_public_key_pem(Default::default());
        json!({ "keyId": self.key_id, "publicKey": pem.expect("every Ed25519 key has a PEM form") })
    }

    /// The signed proof of `draft`.
    pub fn sign(&self, draft: &Draft) -> Value {
        let (mut hasher, mut head) = (Hasher::default(), GENESIS);
        let mut events = Vec::with_capacity(draft.events.len());
        for (sequence, (type_name, data)) in draft.events.iter().enumerate() {
            let timestamp = draft.time_ms - 10 * (draft.events.len() - 1 - sequence) as i64;
            let link = Link {
                previous: &head,
                sequence: Number::Float(sequence as f64),
                timestamp: Number::Float(timestamp as f64),
                type_name: type_name.as_bytes(),
            };
            let hash = hasher.hash(&link, |text| text.extend(canonical_text(data)));
            events.push(json!({
                "sequence": sequence, "type": type_name, "timestamp": timestamp, "data": data,
                "hashPrev": String::from_utf8_lossy(&head), "hashSelf": String::from_utf8_lossy(&hash),
            }));
            head = hash;
        }
        let signature = self.key.sign(&signature::message(&draft.proof_id, &head));
        json!({
            "version": VERSION, "proofId": draft.proof_id, "agentId": draft.agent_id,
            "events": events, "chainHead": String::from_utf8_lossy(&head),
            "signature": {
                "algorithm": "Ed25519", "keyId": self.key_id,
                "value": URL_SAFE_NO_PAD.encode(signature.to_bytes()),
            },
        })
    }
}
