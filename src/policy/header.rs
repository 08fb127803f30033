//! The keys that every policy file shares, and reading the rest of a file without them.

use std::fmt;
use std::marker::PhantomData;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::de::value::MapAccessDeserializer;
use serde::de::{DeserializeSeed, IgnoredAny, IntoDeserializer, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::intent::{Change, Criteria, Expectation, Intent};
use crate::document::{Document, LoadError, Located, OneOrMany, no_null};
use crate::pattern::Pattern;

/// The keys of every policy, whatever its kind.
#[derive(Default, Deserialize, JsonSchema)]
pub(super) struct Header {
    /// The name that outputs show. The default is the file's name without its extension.
    #[schemars(with = "Option<String>")]
    name: Option<Located<String>>,
    #[schemars(skip)]
    pub kind: Option<Located<String>>,
    /// What the policy is for.
    pub description: Option<String>,
    /// The team that alerts about this candidate are for. It becomes their `owner` label.
    owner: Option<String>,
    /// Patterns of agent ids. Runs of other agents are not judged.
    #[serde(default, deserialize_with = "no_null::given")]
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "OneOrMany<Pattern>")]
    agents: Option<Located<OneOrMany<Pattern>>>,
    /// The changes that this candidate is meant to make.
    #[serde(default)]
    expect: Vec<Located<Expectation>>,
    /// The limits of the assessment.
    #[serde(default)]
    assess: Criteria,
    /// For the baseline, when every agent began to enforce it, such as `2027-03-01T12:00:00Z`.
    /// Earlier runs are not expected to agree with it.
    #[serde(rename = "enforcedSince")]
    #[schemars(with = "Option<String>")]
    enforced_since: Option<Timestamp>,
}

pub(super) const KEYS: [&str; 9] = [
    "$schema",
    "name",
    "kind",
    "description",
    "owner",
    "agents",
    "expect",
    "assess",
    "enforcedSince",
];

const MAX_NAME_BYTES: usize = 100;

impl Header {
    pub fn name(&self, document: &Document) -> Result<String, LoadError> {
        let stem = || document.path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let name = self.name.as_ref().map_or_else(stem, |name| name.value.clone());
        if !name.is_empty() && name.len() <= MAX_NAME_BYTES && !name.contains(char::is_control) {
            return Ok(name);
        }
        let problem = format!("a name is 1 to {MAX_NAME_BYTES} bytes, with no control characters");
        Err(match &self.name {
            Some(name) => document.error_at(name.at, problem),
            None => LoadError::new(&document.path, problem).help("set `name`, or rename the file"),
        })
    }

    pub fn agents(&self, document: &Document) -> Result<Option<Vec<Pattern>>, LoadError> {
        let Some(Located { value: OneOrMany(patterns), at }) = &self.agents else {
            return Ok(None);
        };
        if patterns.is_empty() {
            let error =
                document.error_at(*at, "`agents` lists no agent, so no run would be judged");
            return Err(error.help("for every agent, leave the key out"));
        }
        Ok(Some(patterns.clone()))
    }

    pub fn warnings(&self, document: &Document) -> Vec<LoadError> {
        let warning = |Located { value, at }: &Located<Expectation>| {
            let subject = value.subject_without_prefix()?;
            let error =
                document.error_at(*at, format!("`{subject}` has no prefix, as subjects do"));
            Some(error.help(format!("did you mean `tool:{subject}`?")))
        };
        self.expect.iter().filter_map(warning).collect()
    }

    pub fn into_intent(self, document: &Document) -> Result<Intent, LoadError> {
        let check = |(index, Located { value, at }): (usize, Located<Expectation>)| {
            let problem = if index == Intent::MAX_EXPECTED {
                format!("more than {index} expected changes; join some with patterns")
            } else if value.change == Change::Errors {
                "an error cannot be an expected change; fix the rule that causes it".to_owned()
            } else if value.reason.trim().is_empty() {
                "an expected change needs a `reason`".to_owned()
            } else {
                return Ok(value);
            };
            Err(document.error_at(at, problem))
        };
        let expected = self.expect.into_iter().enumerate().map(check).collect::<Result<_, _>>()?;
        Ok(Intent {
            owner: self.owner,
            expected,
            criteria: self.assess,
            enforced_since: self.enforced_since,
        })
    }
}

/// Reads `T` from a mapping as if the header's keys were not there. Serde's `flatten` would lose
/// both unknown keys and line numbers.
pub(super) struct Body<T>(pub T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Body<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(BodyVisitor(PhantomData))
    }
}

struct BodyVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for BodyVisitor<T> {
    type Value = Body<T>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a policy")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Body<T>, A::Error> {
        T::deserialize(MapAccessDeserializer::new(WithoutHeader(map))).map(Body)
    }
}

struct WithoutHeader<A>(A);

impl<'de, A: MapAccess<'de>> MapAccess<'de> for WithoutHeader<A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, A::Error> {
        while let Some(key) = self.0.next_key::<String>()? {
            if !KEYS.contains(&key.as_str()) {
                return seed.deserialize(key.into_deserializer()).map(Some);
            }
            self.0.next_value::<IgnoredAny>()?;
        }
        Ok(None)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.0.next_value_seed(seed)
    }
}
