//! The trait that every kind of policy implements.

use std::borrow::Cow;

use super::outline::Outline;
use super::sheet::Sheet;
use crate::proof::{Event, Run, Symbol};

/// Predicts what an enforcer would have done at each decision point of a run.
///
/// Judging is pure: the same run gives the same rulings, on any day and in any order.
pub trait Probe: Send + Sync {
    /// The rules, and what in the traffic they depend on.
    fn outline(&self) -> &Outline;

    /// A function that judges runs, all from one batch and on one thread. It may keep what it
    /// learns about a [`Symbol`] in a [`Memo`].
    fn judge(&self) -> Judge<'_>;
}

/// Writes a run's rulings on the sheet, in the order of the events, and at most one for each.
pub type Judge<'a> = Box<dyn FnMut(Run<'_>, &mut Sheet) + 'a>;

/// One answer for each symbol, worked out when it is first asked for.
pub struct Memo<T>(Vec<Option<T>>);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Memo<T> {
    /// The answer for `symbol`.
    #[inline]
    pub fn get(&mut self, symbol: Symbol, work_out: impl FnOnce() -> T) -> &mut T {
        if symbol.index() >= self.0.len() {
            self.0.resize_with((symbol.index() + 1).next_multiple_of(32), || None);
        }
        self.0[symbol.index()].get_or_insert_with(work_out)
    }

    /// Every answer so far.
    pub fn into_values(self) -> impl Iterator<Item = T> {
        self.0.into_iter().flatten()
    }
}

/// A [`Memo`] for names that have no symbol, such as models and tenants.
pub(super) struct TextMemo<T>(hashbrown::HashMap<String, T>);

impl<T> Default for TextMemo<T> {
    fn default() -> Self {
        Self(hashbrown::HashMap::new())
    }
}

impl<T> TextMemo<T> {
    #[inline]
    pub fn get(&mut self, text: &str, work_out: impl FnOnce() -> T) -> &mut T {
        self.0.entry_ref(text).or_insert_with(work_out)
    }
}

/// The tool or store of a point, which is its subject without the prefix.
pub(super) fn name_of(event: Event<'_>) -> &str {
    event.subject().and_then(|subject| subject.split_once(':')).map_or("", |(_, name)| name)
}

/// The model of an `llm.call`.
#[inline]
pub(super) fn model_of(event: Event<'_>) -> Cow<'_, str> {
    event.field("model").and_then(|model| model.as_str()).unwrap_or(Cow::Borrowed("unknown"))
}

/// A count of tokens in an `llm.call`, if it has a usable one.
#[inline]
pub(super) fn tokens_in(event: Event, field: &str) -> Option<f64> {
    event.field(field)?.as_f64().filter(|count| *count >= 0.0)
}

/// All the tokens of an `llm.call`.
#[inline]
pub(super) fn tokens_of(event: Event) -> Option<f64> {
    tokens_in(event, "totalTokens")
        .or_else(|| Some(tokens_in(event, "inputTokens")? + tokens_in(event, "outputTokens")?))
}
