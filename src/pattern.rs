//! ElsiumAI's `*` patterns, used for sinks, subjects, documents and agents.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Text in which `*` stands for any run of characters within a line, and every other character
/// stands for itself.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub(crate) struct Pattern(String);

/// What JavaScript's `.` does not match, and so neither does `*`.
pub(crate) const LINE_ENDS: [char; 4] = ['\n', '\r', '\u{2028}', '\u{2029}'];

impl Pattern {
    /// The pattern as it was written.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether the whole of `text` matches.
    pub fn matches(&self, text: &str) -> bool {
        // Most texts differ from a pattern before its first `*`.
        let is_shared = |(ours, theirs): &(u8, u8)| ours == theirs && *ours != b'*';
        let shared = self.0.bytes().zip(text.bytes()).take_while(is_shared).count();
        if self.0.as_bytes().get(shared) != Some(&b'*') {
            return shared == self.0.len() && shared == text.len();
        }
        // The `*` is a whole character, so `shared` ends one in both texts.
        let (rest, text) = (&self.0[shared + 1..], &text[shared..]);
        let (middle, tail) = rest.rsplit_once('*').unwrap_or(("", rest));
        let Some(mut left) = text.strip_suffix(tail) else { return false };
        // Taking each literal at its first place leaves the most room for those after it.
        for literal in middle.split('*').filter(|literal| !literal.is_empty()) {
            match left.split_once(literal) {
                Some((skipped, after)) if !skipped.contains(LINE_ENDS) => left = after,
                _ => return false,
            }
        }
        !left.contains(LINE_ENDS)
    }

    /// Whether the pattern can match some text that starts with `prefix`.
    pub fn may_start_with(&self, prefix: &str) -> bool {
        self.0.starts_with(prefix)
            || self.0.split_once('*').is_some_and(|(head, _)| prefix.starts_with(head))
    }

    /// Whether any of `patterns` matches `text`.
    pub fn any(patterns: &[Self], text: &str) -> bool {
        patterns.iter().any(|pattern| pattern.matches(text))
    }
}

impl From<&str> for Pattern {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn by_backtracking(pattern: &[char], text: &[char]) -> bool {
        match (pattern, text) {
            ([], _) => text.is_empty(),
            (['*', rest @ ..], _) if by_backtracking(rest, text) => true,
            (['*', ..], [next, left @ ..]) => {
                !LINE_ENDS.contains(next) && by_backtracking(pattern, left)
            }
            ([wanted, rest @ ..], [next, left @ ..]) => {
                wanted == next && by_backtracking(rest, left)
            }
            _ => false,
        }
    }

    #[test]
    fn agrees_with_a_backtracking_matcher() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut word = |letters: &[char]| -> Vec<char> {
            (0..random.usize(..7)).map(|_| letters[random.usize(..letters.len())]).collect()
        };
        for _ in 0..50_000 {
            let (pattern, text) = (word(&['a', 'é', '\n', '*', '*']), word(&['a', 'é', '\n']));
            let found = Pattern(pattern.iter().collect()).matches(&String::from_iter(&text));
            assert_eq!(found, by_backtracking(&pattern, &text), "{pattern:?} on {text:?}");
        }
    }
}
