//! Invents the events of agent runs, in several shapes.

use fastrand::Rng;

use crate::js::{Js, object};

pub const AGENTS: [&str; 6] = ["support", "billing", "research", "coder", "triage", "sales"];
pub const TOOLS: [&str; 8] = [
    "lookup_order",
    "search_kb",
    "crm_read",
    "crm_update",
    "read_file",
    "sql_query",
    "translate",
    "vault_get",
];
pub const OUTBOUND_TOOLS: [&str; 4] = ["send_email", "send_slack", "http_post", "refund_payment"];
const MODELS: [(&str, &str); 4] = [
    ("anthropic", "claude-sonnet-4-6"),
    ("openai", "gpt-4o"),
    ("google", "gemini-2.0-flash"),
    ("ollama", "llama3.1"),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    /// 3 events in 1.8 KB.
    Small,
    /// 12 events in 5.7 KB.
    Typical,
    /// 200 events in 90 KB.
    Large,
    /// Typical, after a prompt of 30 KB in several scripts.
    LongPrompt,
    /// Typical, and a custom event that is 60 objects deep.
    DeeplyNested,
    /// Typical, with some optional fields of every event `undefined` when it was hashed.
    Undefined,
}

pub struct Step {
    pub type_name: &'static str,
    pub data: Js,
    tool: Option<&'static str>,
}

pub fn steps(shape: Shape, random: &mut Rng) -> Vec<Step> {
    let count = match shape {
        Shape::Small => 3,
        Shape::Large => random.usize(150..=250),
        _ => random.usize(6..=18),
    };
    let mut steps: Vec<Step> = (0..count).map(|_| step(shape, random)).collect();
    let order = random.u32(100_000..1_000_000);
    let question =
        format!("Where is order {order}? Ich warte seit 4 Tagen – \"dringend\".\nThanks");
    match shape {
        Shape::Small | Shape::Undefined => {}
        Shape::LongPrompt => steps[0] = input(long_prompt(random)),
        _ if random.f64() < 0.8 => steps[0] = input(question),
        _ => {}
    }
    if shape == Shape::DeeplyNested {
        let nest = |child, depth| object! { weight: depth, name: "node", child: child, done: true };
        steps.push(Step { type_name: "custom", data: (0..60).fold(object! {}, nest), tool: None });
    }
    steps
}

/// Whether a `send_*` tool is called after untrusted content, which is what `egress-only` denies.
pub fn exfiltrates(steps: &[Step]) -> bool {
    let is_trusted = |step: &&Step| matches!(step.type_name, "llm.call" | "policy.evaluated");
    let later = steps.iter().skip_while(is_trusted).skip(1);
    later.filter_map(|step| step.tool).any(|tool| tool.starts_with("send_"))
}

fn step(shape: Shape, random: &mut Rng) -> Step {
    let (type_name, mut data, tool, optional): (_, _, _, &[_]) = match random.u8(..100) {
        ..38 => ("llm.call", llm_call(random), None, &["stopReason", "latencyMs"]),
        38..78 => {
            let tools: &[_] = if random.f64() < 0.04 { &OUTBOUND_TOOLS } else { &TOOLS };
            let tool = *random.choice(tools).unwrap();
            ("tool.call", tool_call(tool, random), Some(tool), &["isError", "latencyMs"])
        }
        78..92 => ("rag.retrieve", retrieval(random), None, &["query"]),
        _ => {
            let data = object! { rule: "pii-redaction", result: "allow" };
            ("policy.evaluated", data, None, &["reason"])
        }
    };
    if shape == Shape::Undefined {
        let keys = &optional[..random.usize(1..=optional.len())];
        keys.iter().for_each(|key| data.set(key, Js::Undefined));
    }
    Step { type_name, data, tool }
}

fn llm_call(random: &mut Rng) -> Js {
    let (provider, model) = random.choice(MODELS).unwrap();
    let (input, output) = (random.u32(200..9000), random.u32(10..900));
    object! {
        model: model, provider: provider, requestHash: hash(random), responseHash: hash(random),
        inputTokens: input, outputTokens: output, totalTokens: input + output,
        latencyMs: random.u32(200..4000), stopReason: random.choice(["end_turn", "tool_use"]),
    }
}

fn tool_call(tool: &str, random: &mut Rng) -> Js {
    object! {
        tool: tool, inputHash: hash(random), outputHash: hash(random),
        isError: random.f64() < 0.03, latencyMs: random.u32(1..700),
    }
}

fn retrieval(random: &mut Rng) -> Js {
    // Rust and JavaScript spell a number alike, unless it is tiny.
    let docs = (0..random.u8(1..=5)).map(|_| {
        object! { id: format!("doc-{}", random.u32(1..5000)), score: random.f64().max(0.001) }
    });
    let docs = Js::List(docs.collect());
    object! { store: random.choice(["kb", "hr", "web"]), docs: docs }
}

fn input(content: String) -> Step {
    let messages = Js::List(vec![object! { role: "user", content: content }]);
    Step { type_name: "agent.input", data: object! { messages: messages }, tool: None }
}

fn long_prompt(random: &mut Rng) -> String {
    const SENTENCES: [&str; 4] = [
        "注文した商品がまだ届いていません。状況を確認してください。",
        "Посылка не пришла, номер заказа указан \"в письме\".\n",
        "لم يصل طلبي بعد، أرجو التحقق من حالته. ",
        "Größe und Farbe stimmen nicht 😞 – bitte prüfen.\n",
    ];
    (0..400).map(|_| random.choice(SENTENCES).unwrap()).collect()
}

fn hash(random: &mut Rng) -> String {
    format!("{:032x}{:032x}", random.u128(..), random.u128(..))
}
