//! Reads a policy file: the keys that all kinds share, and the choice of the kind that reads the
//! rest.

use std::fmt;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::value::MapAccessDeserializer;
use serde::de::{
    DeserializeOwned, DeserializeSeed, IgnoredAny, IntoDeserializer, MapAccess, Visitor,
};
use serde::{Deserialize, Deserializer};

use super::intent::{Change, Criteria, Expectation, Intent};
use super::{Policy, Probe, all, budget, bundle, capability, flow, gates};
use crate::document::{BareScalars, Document, LoadError, Located, OneOrMany};
use crate::pattern::Pattern;
use crate::text::nearest;
use crate::trail::Trail;

/// A kind of policy: how it is read, and the schema of its keys.
pub(super) struct Kind {
    pub name: &'static str,
    load: fn(&mut PolicyFile) -> Result<Box<dyn Probe>, LoadError>,
    pub schema: fn(&mut SchemaGenerator) -> Schema,
}

pub(super) const KINDS: &[Kind] = &[
    Kind { name: "flow", load: flow::load, schema: flow::FlowFile::json_schema },
    Kind {
        name: "capability",
        load: capability::load,
        schema: capability::CapabilityFile::json_schema,
    },
    Kind { name: "bundle", load: bundle::load, schema: bundle::BundleFile::json_schema },
    Kind { name: "budget", load: budget::load, schema: budget::BudgetFile::json_schema },
    Kind { name: "gates", load: gates::load, schema: gates::GatesFile::json_schema },
    #[cfg(feature = "rego")]
    Kind {
        name: "rego",
        load: super::engine::rego::load,
        schema: super::engine::rego::RegoFile::json_schema,
    },
    #[cfg(feature = "cedar")]
    Kind {
        name: "cedar",
        load: super::engine::cedar::load,
        schema: super::engine::cedar::CedarFile::json_schema,
    },
    Kind { name: "all", load: all::load, schema: all::AllFile::json_schema },
];

/// The keys of every policy, whatever its kind.
#[derive(Default, Deserialize, JsonSchema)]
pub(super) struct Header {
    /// The name that outputs show. The default is the file's name without its extension.
    #[schemars(with = "Option<String>")]
    name: Option<Located<String>>,
    #[schemars(skip)]
    kind: Option<Located<String>>,
    /// What the policy is for.
    description: Option<String>,
    /// The team that alerts about this candidate are for. It becomes their `owner` label.
    owner: Option<String>,
    /// Patterns of agent ids. Runs of other agents are not judged.
    agents: Option<OneOrMany<Pattern>>,
    /// The changes that this candidate is meant to make.
    #[serde(default)]
    expect: Vec<Located<Expectation>>,
    /// The limits of the assessment.
    #[serde(default)]
    assess: Criteria,
}

const HEADER_KEYS: [&str; 8] =
    ["$schema", "name", "kind", "description", "owner", "agents", "expect", "assess"];

const MAX_NAME_BYTES: usize = 100;

/// How deep policies may stand inside one another, which also ends a cycle.
const MAX_DEPTH: usize = 8;

/// A policy's file while its kind reads it.
pub(super) struct PolicyFile<'a> {
    pub document: Document,
    pub kind: &'static Kind,
    /// One of ElsiumAI's own files, which has no header: all of it is the kind's.
    pub is_bare: bool,
    trail: &'a mut Trail,
    depth: usize,
}

impl<'a> PolicyFile<'a> {
    /// Reads the file as far as its kind.
    pub fn open(
        path: &Path,
        trail: &'a mut Trail,
        depth: usize,
    ) -> Result<(Self, Header), LoadError> {
        trail.note(path);
        let document = Document::read(path)?;
        let bare_kind = match document.parse()? {
            serde_json::Value::Array(_) => Some("flow"),
            serde_json::Value::Object(keys) if keys.contains_key("kind") => None,
            serde_json::Value::Object(keys) if keys.contains_key("capabilities") => {
                Some("capability")
            }
            serde_json::Value::Object(keys) if keys.contains_key("documents") => Some("bundle"),
            _ => {
                let error = LoadError::new(path, "not a policy, as it has no `kind`");
                return Err(error.help(list_of_kinds()));
            }
        };
        let is_bare = bare_kind.is_some();
        let header: Header = if is_bare { Header::default() } else { document.parse()? };
        let kind = match &header.kind {
            Some(kind) => kind_named(&kind.value).map_err(|help| {
                document.error_at(kind.at, format!("unknown kind `{}`", kind.value)).help(help)
            }),
            None => kind_named(bare_kind.unwrap_or_default())
                .map_err(|help| LoadError::new(path, "`kind` is empty").help(help)),
        }?;
        Ok((Self { document, kind, is_bare, trail, depth }, header))
    }

    /// The keys that belong to the kind. `T` should deny unknown fields.
    pub fn body<T: DeserializeOwned>(&self) -> Result<T, LoadError> {
        self.body_with(BareScalars::MayBeText)
    }

    pub fn body_with<T: DeserializeOwned>(&self, scalars: BareScalars) -> Result<T, LoadError> {
        self.document.parse_beside(&HEADER_KEYS, scalars).map(|Body(body)| body)
    }

    /// Reads a file that this one names.
    pub fn include(&mut self, relative: &Located<PathBuf>) -> Result<Document, LoadError> {
        let path = self.document.beside(&relative.value);
        self.trail.note(&path);
        Document::read(&path).map_err(|error| self.unreadable(relative, &error))
    }

    /// Loads a policy that this one names.
    pub fn include_policy(&mut self, relative: &Located<PathBuf>) -> Result<Policy, LoadError> {
        if self.depth == MAX_DEPTH {
            let problem = format!("policies stand more than {MAX_DEPTH} deep inside one another");
            let error = self.document.error_at(relative.at, problem);
            return Err(error.help("check that none of them lists itself"));
        }
        let path = self.document.beside(&relative.value);
        load(&path, self.trail, self.depth + 1)
            .map_err(|error| if path.is_file() { error } else { self.unreadable(relative, &error) })
    }

    /// What is written either under `key`, or in the file that `<key>File` names. It comes with
    /// the file that holds it.
    pub fn inline_or_included<T: DeserializeOwned>(
        &mut self,
        key: &str,
        inline: Option<T>,
        path: Option<Located<PathBuf>>,
    ) -> Result<(T, Document), LoadError> {
        match (inline, path) {
            (Some(value), None) => Ok((value, self.document.clone())),
            (None, Some(path)) => {
                let document = self.include(&path)?;
                Ok((document.parse()?, document))
            }
            (Some(_), Some(path)) => Err(self
                .document
                .error_at(path.at, format!("give `{key}` or `{key}File`, not both"))),
            (None, None) => {
                let problem = format!("a {} policy needs `{key}` or `{key}File`", self.kind.name);
                Err(LoadError::new(&self.document.path, problem))
            }
        }
    }

    fn unreadable(&self, relative: &Located<PathBuf>, error: &LoadError) -> LoadError {
        self.document
            .error_at(relative.at, error.one_line())
            .help("paths are relative to the file that names them")
    }
}

pub(super) fn load(path: &Path, trail: &mut Trail, depth: usize) -> Result<Policy, LoadError> {
    let (mut file, header) = PolicyFile::open(path, trail, depth)?;
    let name = name(&file.document, header.name)?;
    let expected = expected(&file.document, header.expect)?;
    Ok(Policy {
        name,
        kind: file.kind.name,
        description: header.description,
        agents: header.agents.map(|agents| agents.0),
        intent: Intent { owner: header.owner, expected, criteria: header.assess },
        probe: (file.kind.load)(&mut file)?,
    })
}

/// The kind, or a hint.
fn kind_named(name: &str) -> Result<&'static Kind, String> {
    KINDS.iter().find(|kind| kind.name == name).ok_or_else(|| {
        if matches!(name, "rego" | "cedar") {
            return format!("this build of shadowplan lacks the cargo feature `{name}`");
        }
        let near = nearest(name, KINDS.iter().map(|kind| kind.name));
        near.map_or_else(list_of_kinds, |kind| format!("did you mean `{kind}`?"))
    })
}

fn list_of_kinds() -> String {
    let kinds: Vec<&str> = KINDS.iter().map(|kind| kind.name).collect();
    format!("`kind` is one of {}", kinds.join(", "))
}

fn name(document: &Document, written: Option<Located<String>>) -> Result<String, LoadError> {
    let stem = || document.path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let name = written.as_ref().map_or_else(stem, |name| name.value.clone());
    if !name.is_empty() && name.len() <= MAX_NAME_BYTES && !name.contains(char::is_control) {
        return Ok(name);
    }
    let problem = format!("a name is 1 to {MAX_NAME_BYTES} bytes, with no control characters");
    Err(match written {
        Some(name) => document.error_at(name.at, problem),
        None => LoadError::new(&document.path, problem).help("set `name`, or rename the file"),
    })
}

fn expected(
    document: &Document,
    entries: Vec<Located<Expectation>>,
) -> Result<Vec<Expectation>, LoadError> {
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
    entries.into_iter().enumerate().map(check).collect()
}

/// The policy files that `path` stands for: itself, or those directly inside it, in name order.
///
/// Subfolders are for the files that policies include. Hidden files are editors' and Kubernetes'.
pub(crate) fn files_in(path: &Path, trail: &mut Trail) -> Result<Vec<PathBuf>, LoadError> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    trail.note(path);
    let entries =
        path.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> = entries.map_err(|error| LoadError::new(path, error))?;
    files.retain(|file| {
        let is_hidden =
            file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let extension = file.extension().unwrap_or_default();
        !is_hidden
            && ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
    });
    files.sort();
    Ok(files)
}

/// Reads `T` from a mapping as if the header's keys were not there. Serde's `flatten` would lose
/// both unknown keys and line numbers.
struct Body<T>(T);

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
            if !HEADER_KEYS.contains(&key.as_str()) {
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
