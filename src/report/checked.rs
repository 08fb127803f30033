//! What `verify` says of one record. The JSON has the fields of `elsium verify --json`.

use serde_json::{Value, json};

use super::page::Tone;
use super::terminal::paint;
use crate::proof::{Claims, Code, Rejection};
use crate::shadow::Place;
use crate::text::{Inert, counted};

pub(crate) struct Checked<'a> {
    pub place: &'a Place,
    pub rejection: Option<&'a Rejection>,
    pub claims: Option<Claims>,
}

impl Checked<'_> {
    pub fn json(&self) -> Value {
        let is_valid = self.rejection.is_none();
        let mut json = json!({
            "place": self.place.to_string(),
            "valid": is_valid,
            // As in ElsiumAI, a signature by a key that may not sign is not a valid one.
            "signatureValid": is_valid,
            "chainValid": self.has_intact_chain(),
        });
        if let Some(rejection) = self.rejection {
            json["code"] = json!(rejection.code);
            json["reason"] = json!(rejection.reason);
            if let Some(index) = rejection.chain_broken_at {
                json["chainBrokenAt"] = json!(index);
            }
        }
        if let Some(claims) = &self.claims {
            json["proofId"] = json!(claims.proof_id);
            json["agentId"] = json!(claims.agent_id);
            if let Some(version) = &claims.agent_version {
                json["agentVersion"] = json!(version);
            }
            json["keyId"] = json!(claims.key_id);
            json["chainHead"] = json!(claims.chain_head);
            json["eventCount"] = json!(claims.events.values().sum::<usize>());
            json["events"] = json!(claims.events);
        }
        json
    }

    /// The verdict on one line.
    pub fn line(&self) -> String {
        match self.rejection {
            None => format!("{} {} is valid", mark(true), self.place),
            Some(rejection) => {
                format!("{} {} {}", mark(false), self.place, Inert(&rejection.to_string()))
            }
        }
    }

    /// The verdict, with each check and what the proof says of itself.
    pub fn text(&self) -> String {
        let mut lines = vec![self.line()];
        lines.extend(self.rejection.map(|it| format!("  {}", it.code.advice())));
        if let Some(claims) = &self.claims {
            let (is_valid, is_intact) = (self.rejection.is_none(), self.has_intact_chain());
            let signature = if is_valid { "valid" } else { "INVALID" };
            lines.push(format!(
                "{} Signature {signature} (key {})",
                mark(is_valid),
                Inert(&claims.key_id)
            ));
            lines.push(format!(
                "{} Hash chain {} ({}, head {})",
                mark(is_intact),
                if is_intact { "intact" } else { "BROKEN" },
                counted(claims.events.values().sum::<usize>() as u64, "event"),
                Inert(&format!("{:.12}", claims.chain_head)),
            ));
            lines.push(format!("  Proof:  {}", Inert(&claims.proof_id)));
            let events =
                claims.events.iter().map(|(kind, count)| format!("{count} {}", Inert(kind)));
            let events = events.collect::<Vec<_>>().join(", ");
            lines.extend((!events.is_empty()).then(|| format!("  Events: {events}")));
            let version = claims.agent_version.as_ref().map(|it| format!("@{}", Inert(it)));
            lines.push(format!(
                "  Agent:  {}{} (not signed)",
                Inert(&claims.agent_id),
                version.unwrap_or_default()
            ));
        }
        lines.join("\n")
    }

    /// Codes are in the order of the checks, so a later one means that the chain passed.
    fn has_intact_chain(&self) -> bool {
        self.rejection.is_none_or(|rejection| rejection.code > Code::BrokenChain)
    }
}

fn mark(is_good: bool) -> String {
    if is_good { paint(Tone::Good, "✓") } else { paint(Tone::Bad, "✗") }
}
