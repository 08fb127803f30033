//! The keys that may sign proofs, and when and for whom each may.

use std::collections::BTreeSet;
use std::path::Path;

use ed25519_dalek::VerifyingKey;
use ed25519_dalek::pkcs8::DecodePublicKey;
use ed25519_zebra::VerificationKey;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::rejection::{Code, Rejection};
use crate::digest::Digest;
use crate::document::{Document, LoadError, Located, no_null};
use crate::pattern::Pattern;

/// The public keys that proofs are checked against.
#[derive(Default)]
pub struct TrustRoots {
    by_id: HashMap<String, Key>,
    for_any_id: Option<Key>,
}

pub(super) struct Key {
    pub public: VerificationKey,
    scope: Scope,
}

#[derive(Default, Serialize)]
struct Scope {
    not_before_ms: Option<f64>,
    not_after_ms: Option<f64>,
    agents: Option<Vec<Pattern>>,
}

/// Strict about keys, because a misspelt `notAfter` or `agents` would widen trust in silence.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Root {
    key_id: Located<String>,
    public_key: Located<String>,
    #[serde(rename = "label")]
    _label: Option<String>,
    not_before: Option<EpochMs>,
    not_after: Option<EpochMs>,
    #[serde(default, deserialize_with = "no_null::given")]
    agents: Option<Vec<Pattern>>,
}

/// Refuses what `date +%s` prints. As milliseconds that is a day in 1970, so a `notBefore` would
/// bound nothing, and a `notAfter` would reject every run.
#[derive(Deserialize)]
#[serde(try_from = "f64")]
struct EpochMs(f64);

impl TryFrom<f64> for EpochMs {
    type Error = &'static str;

    fn try_from(time: f64) -> Result<Self, Self::Error> {
        if (1e9..1e10).contains(&time) {
            return Err("this time is in seconds; write it in milliseconds since 1970");
        }
        Ok(Self(time))
    }
}

impl TrustRoots {
    /// Reads the JSON list that `elsium verify --trust-roots` reads.
    pub fn load(path: &Path) -> Result<Self, LoadError> {
        // No line is quoted, in case a private key has strayed into the file.
        let document = Document { quotable: false, ..Document::read(path)? };
        let mut roots = Self::default();
        for root in document.parse::<Vec<Root>>()? {
            let public = parse_key(&root.public_key.value)
                .map_err(|problem| document.error_at(root.public_key.at, problem).help(PEM_HELP))?;
            let scope = Scope {
                not_before_ms: root.not_before.map(|time| time.0),
                not_after_ms: root.not_after.map(|time| time.0),
                agents: root.agents,
            };
            if roots.by_id.insert(root.key_id.value, Key { public, scope }).is_some() {
                let error = document.error_at(root.key_id.at, "this `keyId` is listed twice");
                return Err(error.help("give each key an id of its own"));
            }
        }
        if roots.by_id.is_empty() {
            let error = LoadError::new(path, "lists no key, so no proof could be verified");
            return Err(
                error.help(r#"add [{"keyId": "…", "publicKey": "-----BEGIN PUBLIC KEY-----…"}]"#)
            );
        }
        Ok(roots)
    }

    /// Trusts one key, given as PEM text or the path of it, under every `keyId`.
    pub fn of_public_key(pem_or_path: &str) -> Result<Self, LoadError> {
        let (origin, pem) = match pem_or_path.contains("-----BEGIN") {
            true => ("--public-key", pem_or_path.to_owned()),
            false => (pem_or_path, Document::read(Path::new(pem_or_path))?.text),
        };
        let public = parse_key(&pem)
            .map_err(|problem| LoadError::new(Path::new(origin), problem).help(PEM_HELP))?;
        Ok(Self { for_any_id: Some(Key { public, scope: Scope::default() }), ..Self::default() })
    }

    /// A digest of each key with its id and scope: whatever decides which proofs are genuine.
    pub(crate) fn digests(&self) -> BTreeSet<Digest> {
        let listed = self.by_id.iter().map(|(id, key)| (Some(id), key));
        let keys = listed.chain(self.for_any_id.iter().map(|key| (None, key)));
        keys.map(|(id, key)| Digest::of(&(id, key.public.as_ref(), &key.scope))).collect()
    }

    pub(super) fn get(&self, key_id: &str) -> Option<&Key> {
        self.by_id.get(key_id).or(self.for_any_id.as_ref())
    }
}

impl Key {
    /// Why this key may not sign a run of `agent` at `time_ms`, if it may not.
    pub fn objection(&self, agent: &str, time_ms: Option<f64>) -> Option<Rejection> {
        let Scope { not_before_ms, not_after_ms, agents } = &self.scope;
        let has_begun = not_before_ms.is_none_or(|start| time_ms.is_some_and(|time| time >= start));
        let still_runs = not_after_ms.is_none_or(|end| time_ms.is_some_and(|time| time < end));
        if !has_begun || !still_runs {
            return Some(Rejection::new(
                Code::KeyNotValid,
                "the key was not valid at the run's signed time",
            ));
        }
        let is_foreign = agents.as_ref().is_some_and(|agents| !Pattern::any(agents, agent));
        is_foreign
            .then(|| Rejection::new(Code::AgentNotAllowed, "the key may not sign for this agent"))
    }
}

const PEM_HELP: &str =
    "give the agent's Ed25519 public key, from `-----BEGIN PUBLIC KEY-----` to its END line";

fn parse_key(pem: &str) -> Result<VerificationKey, &'static str> {
    let lines: Vec<&str> = pem.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let key = VerifyingKey::from_public_key_pem(&lines.join("\n"))
        .map_err(|_| "not an Ed25519 public key in PEM form")?;
    let usable = VerificationKey::try_from(key.to_bytes()).ok().filter(|_| !key.is_weak());
    usable.ok_or("a key of small order, for which anyone can sign")
}
