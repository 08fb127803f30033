//! Signs invented runs into proofs as a JavaScript producer does, and knows what a plan over them
//! must find.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ed25519_dalek::pkcs8::EncodePublicKey;
use ed25519_dalek::{Signer, SigningKey};
use fastrand::Rng;
use rayon::prelude::*;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::js::{Js, object};
use crate::runs::{self, AGENTS, Shape};
use crate::support::now_ms;

/// How to make proofs. The same number always gives the same run.
#[derive(Clone, Copy)]
pub struct Recipe {
    pub shape: Shape,
    pub keys: usize,
    /// The share of proofs whose signature is well-formed, but of another message.
    pub forged: f64,
    /// Each run is at most one of these many seconds old.
    pub ages: &'static [i64],
    pub encode: fn(&Js) -> Vec<u8>,
}

pub struct Proof {
    pub id: String,
    pub bytes: Vec<u8>,
    is_forged: bool,
    exfiltrates: bool,
}

impl Recipe {
    pub const TYPICAL: Self = Self::of(Shape::Typical);

    pub const fn of(shape: Shape) -> Self {
        let encode = |proof: &Js| serde_json::to_vec(proof).unwrap();
        Self { shape, keys: 3, forged: 0.0, ages: &[240], encode }
    }

    pub fn trust_roots(self) -> String {
        let root = |(number, key): (usize, SigningKey)| {
            let pem = key.verifying_key().to_public_key_pem(Default::default()).unwrap();
            json!({ "keyId": format!("key-{number}"), "publicKey": pem })
        };
        Value::from_iter(self.signing_keys().into_iter().enumerate().map(root)).to_string()
    }

    /// The proofs with these numbers, oldest first.
    pub fn proofs(self, numbers: Range<usize>) -> Vec<Proof> {
        let (keys, now_ms) = (self.signing_keys(), now_ms());
        let mut random = Rng::with_seed(numbers.start as u64);
        let mut time = |_| {
            let oldest = random.choice(self.ages).unwrap();
            now_ms - random.i64(0..=oldest * 1000)
        };
        let mut times: Vec<i64> = numbers.clone().map(&mut time).collect();
        times.sort_unstable();
        let timed = numbers.into_par_iter().zip(times);
        timed.map(|(number, time_ms)| self.proof(number, time_ms, &keys)).collect()
    }

    fn signing_keys(self) -> Vec<SigningKey> {
        let key =
            |number: usize| SigningKey::from_bytes(&Sha256::digest(number.to_string()).into());
        (0..self.keys).map(key).collect()
    }

    fn proof(self, number: usize, end_ms: i64, keys: &[SigningKey]) -> Proof {
        let random = &mut Rng::with_seed(number as u64).fork();
        let steps = runs::steps(self.shape, random);
        let exfiltrates = runs::exfiltrates(&steps);
        let start_ms = end_ms - 20 * (steps.len() as i64 - 1);

        let (mut head, mut events) = ("0".repeat(64), Vec::new());
        for (sequence, step) in (0..).zip(steps) {
            let mut event = object! {
                sequence: sequence, type: step.type_name, timestamp: start_ms + 20 * sequence,
                data: step.data, hashPrev: head,
            };
            let mut hashed = Vec::new();
            event.write_canonical(&mut hashed);
            head = const_hex::encode(Sha256::digest(hashed));
            event.drop_undefined();
            event.set("hashSelf", head.as_str());
            events.push(event);
        }

        let id = format!("proof_{:08x}_{number:08x}", random.u32(..));
        let (key, is_forged) = (random.usize(..keys.len()), random.f64() < self.forged);
        let message = format!("elsium-proof/v1\n{}\n{head}", if is_forged { "other" } else { &id });
        let signature = URL_SAFE_NO_PAD.encode(keys[key].sign(message.as_bytes()).to_bytes());
        let date = |ms| format!("{:.3}", jiff::Timestamp::from_millisecond(ms).unwrap());
        let proof = object! {
            version: "elsium-proof/v1", proofId: id.as_str(), agentId: random.choice(AGENTS),
            agentVersion: "1.2.0", startedAt: date(start_ms), endedAt: date(end_ms),
            events: Js::List(events), chainHead: head,
            signature: object! { algorithm: "Ed25519", keyId: format!("key-{key}"), value: signature },
        };
        Proof { id, bytes: (self.encode)(&proof), is_forged, exfiltrates }
    }
}

/// What a plan or a status must say.
#[derive(Clone, Copy, Default)]
pub struct Truth {
    pub records: usize,
    pub forged: usize,
    /// The runs that `egress-only` newly denies. Unknown for proofs that were made elsewhere.
    pub exfiltrations: Option<usize>,
}

impl Truth {
    pub fn of(proofs: &[Proof]) -> Self {
        Self::default().and(proofs)
    }

    pub fn and(self, proofs: &[Proof]) -> Self {
        let denied = proofs.iter().filter(|proof| proof.exfiltrates && !proof.is_forged).count();
        Self {
            records: self.records + proofs.len(),
            forged: self.forged + proofs.iter().filter(|proof| proof.is_forged).count(),
            exfiltrations: Some(self.exfiltrations.unwrap_or(0) + denied),
        }
    }

    /// Checks that every candidate judged every genuine run.
    pub fn check(self, report: &Value) {
        let (evidence, genuine) = (&report["evidence"], self.records - self.forged);
        assert_eq!(evidence["verified"], genuine, "{evidence}");
        assert_eq!(evidence["rejected"], self.forged, "{evidence}");
        assert_eq!(
            evidence["rejectedByCode"]["badSignature"].as_u64().unwrap_or(0),
            self.forged as u64
        );
        let candidates = report["candidates"].as_array().unwrap();
        assert!(!candidates.is_empty());
        for candidate in candidates {
            let (name, total) = (&candidate["name"], &candidate["total"]);
            assert_eq!(total["runs"], genuine, "{name}");
            assert_eq!(total["errors"]["runs"], 0, "{name}");
            assert!(genuine == 0 || total["evaluated"] != 0, "{name} judged nothing");
            if let Some(exfiltrations) = self.exfiltrations.filter(|_| name == "egress-only-0") {
                assert_eq!(total["newlyDenied"]["runs"], exfiltrations);
            }
        }
    }
}
