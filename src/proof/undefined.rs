//! Recovers honest events that were hashed with `undefined` fields, which JSON then dropped.
//!
//! Only the optional fields that ElsiumAI itself writes are tried, and only where they are absent
//! or null. A hash that matches proves that the signer hashed exactly that data.

use super::escape::compare_keys;
use super::kind::EventKind;
use super::value::Value;

/// An optional field: of the data itself, or of the object or objects under `parent`.
pub(super) struct Optional {
    parent: Option<&'static str>,
    name: &'static str,
}

const fn top(name: &'static str) -> Optional {
    Optional { parent: None, name }
}

const fn under(parent: &'static str, name: &'static str) -> Optional {
    Optional { parent: Some(parent), name }
}

// Within one parent, each list is in canonical order.
const LLM_CALL: &[Optional] = &[
    top("inputTokens"),
    top("latencyMs"),
    top("outputTokens"),
    top("provider"),
    top("stopReason"),
    top("totalTokens"),
];
const TOOL_CALL: &[Optional] = &[top("isError"), top("latencyMs")];
const RAG_RETRIEVE: &[Optional] = &[
    top("query"),
    top("store"),
    under("docs", "score"),
    under("docs", "title"),
    under("docs", "uri"),
];
const POLICY_EVALUATED: &[Optional] = &[top("reason")];
const AGENT_OUTPUT: &[Optional] = &[under("output", "confidence")];

/// A choice of optional fields that were `undefined`: one bit for each of its kind's.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Guess(u8);

impl Guess {
    /// Every guess that could change `data`, the empty one first.
    pub fn all(kind: EventKind, data: Value) -> impl Iterator<Item = Self> + use<> {
        let lacks = |field: &Optional| match field.parent.map(|parent| data.get(parent)) {
            None => data.get(field.name).is_none(),
            Some(None) => false,
            Some(Some(parent)) => match parent.items() {
                Some(mut items) => items.any(|item| item.get(field.name).is_none()),
                None => parent.get(field.name).is_none(),
            },
        };
        let fields = optional_fields(kind).iter().enumerate();
        let open: u8 = fields.map(|(bit, field)| u8::from(lacks(field)) << bit).sum();
        (0..=open).filter(move |bits| bits & !open == 0).map(Self)
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Writes `data` with the guessed fields spelled as `undefined`, or with them left out.
    pub fn write(self, kind: EventKind, data: Value, spelling: Spelling, out: &mut Vec<u8>) {
        Rewrite { fields: optional_fields(kind), guess: self, spelling, out }.value(None, data);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Spelling {
    /// As the signer hashed it.
    Undefined,
    /// As a policy should see it, whether the record said nothing or null.
    Absent,
}

fn optional_fields(kind: EventKind) -> &'static [Optional] {
    match kind {
        EventKind::LlmCall => LLM_CALL,
        EventKind::ToolCall => TOOL_CALL,
        EventKind::RagRetrieve => RAG_RETRIEVE,
        EventKind::PolicyEvaluated => POLICY_EVALUATED,
        EventKind::AgentOutput => AGENT_OUTPUT,
        _ => &[],
    }
}

struct Rewrite<'a> {
    fields: &'static [Optional],
    guess: Guess,
    spelling: Spelling,
    out: &'a mut Vec<u8>,
}

impl Rewrite<'_> {
    fn value(&mut self, parent: Option<&str>, value: Value) {
        match value.items().filter(|_| parent == Some("docs")) {
            Some(docs) => {
                self.out.push(b'[');
                for doc in docs {
                    self.object(parent, doc);
                    self.out.push(b',');
                }
                self.close(b']');
            }
            None => self.object(parent, value),
        }
    }

    fn object(&mut self, parent: Option<&str>, object: Value) {
        let Some(members) = object.raw_members() else {
            return self.out.extend_from_slice(object.as_json());
        };
        let (fields, Guess(bits)) = (self.fields, self.guess);
        let chosen = fields.iter().enumerate().filter(|(bit, _)| bits >> bit & 1 == 1);
        let names = chosen.filter(|(_, field)| field.parent == parent).map(|(_, field)| field.name);
        let mut pending = names.map(str::as_bytes).peekable();

        self.out.push(b'{');
        for (Value(quoted), value) in members {
            let key = &quoted[1..quoted.len() - 1];
            while let Some(name) = pending.next_if(|name| compare_keys(name, key).is_lt()) {
                self.undefined(name);
            }
            if pending.next_if_eq(&key).is_some() && value.is_null() {
                self.undefined(key);
                continue;
            }
            self.out.extend_from_slice(quoted);
            self.out.push(b':');
            let mut parents = fields.iter().filter_map(|field| field.parent);
            match parents.find(|name| parent.is_none() && name.as_bytes() == key) {
                Some(name) => self.value(Some(name), value),
                None => self.out.extend_from_slice(value.as_json()),
            }
            self.out.push(b',');
        }
        pending.for_each(|name| self.undefined(name));
        self.close(b'}');
    }

    fn undefined(&mut self, name: &[u8]) {
        if self.spelling == Spelling::Undefined {
            self.out.push(b'"');
            self.out.extend_from_slice(name);
            self.out.extend_from_slice(br#"":undefined,"#);
        }
    }

    fn close(&mut self, closer: u8) {
        self.out.pop_if(|last| *last == b',');
        self.out.push(closer);
    }
}
