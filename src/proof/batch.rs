//! The storage behind a batch of runs: a few flat buffers that all of its records share.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use smol_str::SmolStr;

use super::canonical::{Canonical, Data};
use super::envelope::Envelope;
use super::escape::{escape, unescape};
use super::names::{Names, Symbol};
use super::rejection::Rejection;
use super::run::{Event, EventKind, Run};
use super::signature;
use super::token::Text;
use super::value::Value;

/// What makes two proofs the same run: 96 bits of the BLAKE3 hash of `proofId` and `chainHead`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct RunId(pub [u8; 12]);

impl RunId {
    /// 64 of its bits, which are already spread evenly.
    pub(crate) fn hash(self) -> u64 {
        let [first @ .., _, _, _, _] = self.0;
        u64::from_le_bytes(first)
    }
}

/// 32 bits of the BLAKE3 hash of an agent's id: enough to notice that a copy names another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct AgentTag(pub [u8; 4]);

/// The outcome of verifying some records, in their order.
#[derive(Default)]
pub struct Batch {
    pub(super) canonical: Canonical,
    pub(super) events: Vec<EventRow>,
    pub(super) entries: Vec<Entry>,
    names: Names,
}

pub(super) enum Entry {
    Genuine(RunRow),
    /// With what the record says of itself, if it had the shape of a proof.
    Rejected(Rejection, Option<RunRow>),
}

impl Entry {
    pub fn reject(&mut self, rejection: Rejection) {
        if let Self::Genuine(row) = self {
            *self = Self::Rejected(rejection, Some(row.clone()));
        }
    }
}

#[derive(Clone)]
pub(super) struct RunRow {
    pub id: RunId,
    pub agent_tag: AgentTag,
    pub proof_id: Range<usize>,
    pub chain_head: Range<usize>,
    pub key_id: Range<usize>,
    pub agent_version: Option<Range<usize>>,
    pub agent: Symbol,
    pub events: Range<usize>,
    pub has_checks: bool,
}

pub(super) struct EventRow {
    pub kind: EventKind,
    pub subject: Option<Symbol>,
    /// For a usable recorded check, its label's classes and origin as one name.
    pub label: Option<Symbol>,
    pub is_check: bool,
    pub sequence: f64,
    pub timestamp: f64,
    pub data: Data,
    /// Read from the data when a policy first asks, and then shared by all.
    pub doc_ids: OnceLock<Vec<SmolStr>>,
}

/// What a record says of itself. None of it is to be believed unless the record is genuine.
#[derive(Clone, Debug)]
pub struct Claims {
    /// The proof's id.
    pub proof_id: String,
    /// The agent's id, which no signature covers.
    pub agent_id: String,
    /// The agent's version, which no signature covers.
    pub agent_version: Option<String>,
    /// The last event's hash.
    pub chain_head: String,
    /// The key that is said to have signed it.
    pub key_id: String,
    /// How many events there are of each type.
    pub events: BTreeMap<String, usize>,
}

impl Batch {
    /// An empty batch that usual records of this many bytes fill without its buffers moving.
    pub(super) fn with_room_for(bytes: usize) -> Self {
        let mut batch = Self::default();
        batch.canonical.text.reserve(bytes);
        batch.canonical.members.reserve(bytes / 64);
        batch.events.reserve(bytes / 384);
        batch
    }

    /// How many records the batch holds.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Each record's run, or the reason why it is not one.
    pub fn results(&self) -> impl Iterator<Item = Result<Run<'_>, &Rejection>> {
        self.entries.iter().map(|entry| match entry {
            Entry::Genuine(row) => Ok(Run { batch: self, row }),
            Entry::Rejected(rejection, _) => Err(rejection),
        })
    }

    /// What each record says of itself, where it has the shape of a proof.
    pub fn claims(&self) -> impl Iterator<Item = Option<Claims>> {
        self.entries.iter().map(|entry| {
            let (Entry::Genuine(row) | Entry::Rejected(_, Some(row))) = entry else { return None };
            let run = Run { batch: self, row };
            let mut events = BTreeMap::new();
            for event in run.events() {
                *events.entry(event.type_name().to_owned()).or_default() += 1;
            }
            Some(Claims {
                proof_id: run.proof_id().into_owned(),
                agent_id: run.agent().to_owned(),
                agent_version: row
                    .agent_version
                    .as_ref()
                    .map(|span| self.string(span).into_owned()),
                chain_head: self.string(&row.chain_head).into_owned(),
                key_id: self.string(&row.key_id).into_owned(),
                events,
            })
        })
    }

    #[inline]
    pub(crate) fn name(&self, symbol: Symbol) -> &Arc<str> {
        self.names.get(symbol)
    }

    pub(super) fn string(&self, span: &Range<usize>) -> std::borrow::Cow<'_, str> {
        unescape(&self.canonical.text[span.clone()])
    }

    pub(super) fn event_count(&self) -> usize {
        self.events.len()
    }

    #[inline]
    pub(super) fn kind_named(&mut self, type_name: Text) -> EventKind {
        EventKind::known(type_name)
            .unwrap_or_else(|| EventKind::Other(self.names.intern("", type_name)))
    }

    pub(super) fn push_event(
        &mut self,
        kind: EventKind,
        sequence: f64,
        timestamp: f64,
        data: Data,
    ) {
        let field = |key| field(&self.canonical, &data, key);
        let text = |key| field(key).and_then(Value::as_text);
        let is_check = kind == EventKind::PolicyEvaluated && text("check") == Some(b"flow/v1");
        let subject = match kind {
            EventKind::ToolCall => Some(("tool:", text("tool"))),
            EventKind::LlmCall => Some(("llm:", text("provider").or_else(|| text("model")))),
            EventKind::RagRetrieve => Some(("rag:", text("store"))),
            _ => is_check.then(|| ("", text("sink"))),
        };
        let is_named = matches!(subject, Some((_, Some(_))));
        let subject =
            subject.map(|(prefix, name)| self.names.intern(prefix, name.unwrap_or(b"unknown")));
        let label = (is_check && is_named).then(|| field("label")).flatten().and_then(|label| {
            let part = |key| str::from_utf8(label.get(key)?.as_json()).ok();
            Some(self.names.symbol(&[part("classes")?, part("origin")?].concat()))
        });
        let doc_ids = OnceLock::new();
        self.events.push(EventRow {
            kind,
            subject,
            label,
            is_check,
            sequence,
            timestamp,
            data,
            doc_ids,
        });
    }

    pub(super) fn row(&mut self, envelope: &Envelope) -> RunRow {
        let text = &mut self.canonical.text;
        let mut keep = |bytes: &[u8]| {
            text.extend_from_slice(bytes);
            text.len() - bytes.len()..text.len()
        };
        // The id is taken from what the signature covers, where an unpaired surrogate is U+FFFD.
        let signed = signature::message(&unescape(envelope.proof_id), envelope.chain_head);
        let (proof_id, chain_head) = (keep(envelope.proof_id), keep(envelope.chain_head));
        let key_id = keep(envelope.seal.key_id);
        let agent_version = envelope.agent_version.map(keep);
        let hash = |bytes| *blake3::hash(bytes).as_bytes();
        let (id, tag) = (hash(&signed[..]), hash(envelope.agent_id));
        RunRow {
            id: RunId(std::array::from_fn(|at| id[at])),
            agent_tag: AgentTag(std::array::from_fn(|at| tag[at])),
            proof_id,
            chain_head,
            key_id,
            agent_version,
            agent: self.names.intern("", envelope.agent_id),
            has_checks: self.events[envelope.events.clone()].iter().any(|event| event.is_check),
            events: envelope.events.clone(),
        }
    }

    #[inline]
    pub(super) fn event<'a>(&'a self, index: usize, row: &'a EventRow) -> Event<'a> {
        Event { batch: self, row, index }
    }
}

/// The top-level field of `data` under `key`, unless it is null.
#[inline(always)]
pub(super) fn field<'a>(canonical: &'a Canonical, data: &Data, key: &str) -> Option<Value<'a>> {
    let Canonical { text, members, .. } = canonical;
    let key = escape(key);
    let member = members[data.members.clone()].iter().find(|member| *member.key(text) == *key)?;
    Value(member.value(text)).present()
}
