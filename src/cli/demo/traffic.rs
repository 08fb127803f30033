//! Invented agents for the demo. They run behind a guard that enforces the example baseline, and
//! record its checks.

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::kafka::{KafkaError, Publisher, Receipt};
use crate::period::{Period, now_ms};
use crate::proof::{Draft, Signer};

/// Enough runs and hours for an assessment to pass.
const HISTORY_RUNS: i64 = 2400;
const HISTORY: Period = Period::hours(26);
const LIVE_PAUSE: Duration = Duration::from_millis(200);
/// Just few enough to stay under the assessment's limit on rejected records.
const TAMPERED_ONE_IN: u64 = 1200;

/// Sends a day of history, and then live runs until sending fails.
pub(super) fn produce(publisher: &Publisher, signer: &Signer) -> KafkaError {
    let (mut random, mut sent) = (Rng::new(), 0);
    let mut send = |receipt: &Receipt, time_ms| {
        sent += 1;
        let draft = run(&mut random, time_ms);
        let mut proof = signer.sign(&draft);
        if sent % TAMPERED_ONE_IN == 0 {
            proof["events"][0]["data"] = json!({ "messages": [] });
        }
        publisher.send(receipt, draft.proof_id.as_bytes(), Some(proof.to_string().as_bytes()));
    };
    let (receipt, start_ms) = (Receipt::default(), now_ms() - HISTORY.ms());
    (0..HISTORY_RUNS)
        .for_each(|index| send(&receipt, start_ms + HISTORY.ms() * index / HISTORY_RUNS));
    loop {
        if let Err(error) = publisher.wait(&receipt) {
            return error;
        }
        std::thread::sleep(LIVE_PAUSE);
        send(&receipt, now_ms());
    }
}

fn run(random: &mut Rng, time_ms: i64) -> Draft {
    let mut agent = Agent { random: random.fork(), ..Agent::default() };
    let agent_id = match random.u32(..100) {
        0..45 => agent.support(),
        45..70 => agent.billing(),
        70..90 => agent.research(),
        _ => agent.triage(),
    };
    agent.events.push(("agent.output", json!({ "output": { "text": "Done." } })));
    let proof_id = format!("proof_{:012x}", random.u64(..1 << 48));
    Draft { proof_id, agent_id: agent_id.to_owned(), time_ms, events: agent.events }
}

#[derive(Default)]
struct Agent {
    random: Rng,
    events: Vec<(&'static str, Value)>,
    classes: BTreeSet<&'static str>,
    untrusted_sources: BTreeSet<String>,
}

impl Agent {
    /// Reads a customer's message, which now and then tells it to mail their record elsewhere.
    fn support(&mut self) -> &'static str {
        self.input("Where is my order?", true);
        self.model("anthropic", "claude-sonnet-4-6");
        self.tool("crm_read", "tool:crm_read", Some("pii"));
        self.tool("lookup_order", "tool:lookup_order", None);
        if self.random.u32(..100) == 0 {
            self.tool("send_email", "tool:send_email", None);
        }
        "support"
    }

    /// Sends personal data by mail all day, but reads nothing untrusted.
    fn billing(&mut self) -> &'static str {
        self.input("Send this month's invoice.", false);
        self.tool("crm_read", "tool:crm_read", Some("pii"));
        self.model("openai", "gpt-4o");
        self.tool("send_email", "tool:send_email", None);
        "billing"
    }

    /// Reads the web. A page can talk it into posting a credential.
    fn research(&mut self) -> &'static str {
        self.input("Compare these suppliers.", false);
        let page = format!("web-{}", self.random.u32(..500));
        self.events.push(("rag.retrieve", json!({ "store": "web", "docs": [{ "id": page }] })));
        self.untrusted_sources.insert(format!("doc:{page}"));
        self.model("google", "gemini-2.0-flash");
        if self.random.u32(..100) == 0 {
            self.tool("vault_get", "tool:vault_get", Some("secret"));
        }
        self.tool("http_post", "network:api.example.com", None);
        "research"
    }

    /// Handles health data. When its own model is busy it tries a hosted one, and is stopped.
    fn triage(&mut self) -> &'static str {
        self.input("Sort today's referrals.", false);
        self.tool("read_chart", "tool:read_chart", Some("phi"));
        if self.random.u32(..8) == 0 {
            self.model("google", "gemini-2.0-flash");
        }
        self.model("ollama", "llama3.1");
        "triage"
    }

    fn input(&mut self, text: &str, is_untrusted: bool) {
        self.events
            .push(("agent.input", json!({ "messages": [{ "role": "user", "content": text }] })));
        self.untrusted_sources.extend(is_untrusted.then(|| "message:user".to_owned()));
    }

    fn model(&mut self, provider: &str, model: &str) {
        if self.is_allowed(&format!("llm:{provider}")) {
            let (input, output) = (self.random.u32(200..4000), self.random.u32(20..600));
            let data = json!({
                "provider": provider, "model": model, "requestHash": self.hash(), "responseHash": self.hash(),
                "inputTokens": input, "outputTokens": output, "totalTokens": input + output,
            });
            self.events.push(("llm.call", data));
        }
    }

    fn tool(&mut self, tool: &str, sink: &str, returns: Option<&'static str>) {
        if self.is_allowed(sink) {
            let data = json!({ "tool": tool, "inputHash": self.hash(), "outputHash": self.hash() });
            self.events.push(("tool.call", data));
            self.classes.extend(returns);
        }
    }

    /// The live guard.
    fn is_allowed(&mut self, sink: &str) -> bool {
        let is_denied =
            self.classes.contains("phi") && ["llm:openai", "llm:google"].contains(&sink);
        let (result, rule) =
            if is_denied { ("deny", "health-data-stays-home") } else { ("allow", "") };
        let origin = if self.untrusted_sources.is_empty() { "trusted" } else { "untrusted" };
        let label =
            json!({ "classes": self.classes, "origin": origin, "sources": self.untrusted_sources });
        let check = json!({ "check": "flow/v1", "sink": sink, "label": label, "result": result, "rule": rule });
        self.events.push(("policy.evaluated", check));
        !is_denied
    }

    fn hash(&mut self) -> String {
        format!("{:016x}", self.random.u64(..))
    }
}
