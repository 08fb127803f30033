//! The YAML and JSON files that people write: reading them, and errors that point at the line and
//! say what would work there.

use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use miette::{Diagnostic, NamedSource, SourceSpan};
use schemars::JsonSchema;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{DeserializeOwned, IntoDeserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_saphyr::{Location, MessageFormatter, UserMessageFormatter};

use crate::text::{Inert, nearest};

/// A longer line, as in minified JSON, would flood the terminal, and miette panics past 65,535.
const MAX_QUOTED_LINE_BYTES: usize = 1000;

/// A file that cannot be used as it is.
#[derive(Clone, Debug, thiserror::Error, Diagnostic)]
#[error("{message}")]
pub struct LoadError {
    /// Starts with the file and, where known, the line.
    message: String,
    #[source_code]
    source_code: Option<Box<Excerpt>>,
    #[label("here")]
    span: Option<SourceSpan>,
    #[help]
    help: Option<String>,
}

/// Boxed in [`LoadError`] to keep every `Result` small.
#[derive(Clone, Debug)]
struct Excerpt(NamedSource<String>);

impl miette::SourceCode for Box<Excerpt> {
    fn read_span<'a>(
        &'a self,
        span: &SourceSpan,
        before: usize,
        after: usize,
    ) -> Result<Box<dyn miette::SpanContents<'a> + 'a>, miette::MietteError> {
        self.0.read_span(span, before, after)
    }
}

impl LoadError {
    /// An error about a file as a whole.
    pub fn new(path: &Path, message: impl Display) -> Self {
        let message = Inert(&format!("{}: {message}", path.display())).to_string();
        Self { message, source_code: None, span: None, help: None }
    }

    /// Adds a way to fix it.
    pub fn help(self, help: impl Display) -> Self {
        Self { help: Some(Inert(&help.to_string()).to_string()), ..self }
    }

    /// The message and the way to fix it on one line, for a log or an API.
    pub fn one_line(&self) -> String {
        match &self.help {
            Some(help) => format!("{} ({help})", self.message),
            None => self.message.clone(),
        }
    }
}

/// What becomes of an unquoted `5` or `true` where text is wanted.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum BareScalars {
    MayBeText,
    KeepTheirType,
}

/// A text file, kept so that errors can quote it.
#[derive(Clone)]
pub(crate) struct Document {
    pub path: PathBuf,
    pub text: String,
    /// Errors quote no lines of a file that may hold secrets.
    pub quotable: bool,
}

impl Document {
    pub fn read(path: &Path) -> Result<Self, LoadError> {
        let bytes = std::fs::read(path).map_err(|error| LoadError::new(path, error))?;
        let (text, _, damaged) = encoding_rs::UTF_8.decode(&bytes);
        if damaged {
            return Err(LoadError::new(path, "not UTF-8 text").help("save the file as UTF-8"));
        }
        Ok(Self { path: path.to_owned(), text: text.into_owned(), quotable: true })
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, LoadError> {
        self.parse_beside(&[], BareScalars::MayBeText)
    }

    /// Parses part of a file, of which another type reads `other_keys`.
    pub fn parse_beside<T: DeserializeOwned>(
        &self,
        other_keys: &[&str],
        scalars: BareScalars,
    ) -> Result<T, LoadError> {
        let options = serde_saphyr::options! {
            strict_booleans: true,
            no_schema: scalars == BareScalars::KeepTheirType,
            with_snippet: false,
        };
        serde_saphyr::from_str_with_options(&self.text, options).map_err(|error| {
            let location = error.location().unwrap_or(Location::UNKNOWN);
            match error.original_error() {
                serde_saphyr::Error::SerdeUnknownField { field, expected, .. } => {
                    let known = expected.iter().chain(other_keys).copied();
                    let help = match nearest(field, known) {
                        Some(key) => format!("did you mean `{key}`?"),
                        None => format!("the keys here are {}", expected.join(", ")),
                    };
                    self.error_at(location, format!("unknown key `{field}`")).help(help)
                }
                error => {
                    let help = self.stray_text(location).map(str::to_owned);
                    LoadError { help, ..self.error_at(location, in_plain_words(error)) }
                }
            }
        })
    }

    /// What a paste from a web page or a chat left at or just before `location`, if anything.
    fn stray_text(&self, location: Location) -> Option<&'static str> {
        let lines = self.text.lines().skip((location.line() as usize).saturating_sub(2));
        lines.take(2).map(str::trim_ascii_start).find_map(|line| match line {
            _ if line.starts_with("```") => Some("remove the Markdown fence around the text"),
            _ if line.starts_with("//") => Some("a comment starts with `#`, not `//`"),
            _ if line.contains('\u{a0}') => Some("there is a no-break space here; use a plain one"),
            _ => None,
        })
    }

    /// An error at a place that the parser gave.
    pub fn error_at(&self, location: Location, message: impl Display) -> LoadError {
        let span = location.span();
        match (span.byte_offset(), span.byte_len()) {
            (Some(start), Some(len)) if location != Location::UNKNOWN => {
                self.error_in(start as usize..(start + len) as usize, message)
            }
            _ if location.line() > 0 => self.error_on_line(location.line() as usize, message),
            _ => LoadError::new(&self.path, message),
        }
    }

    /// An error at the start of a line, counted from 1.
    pub fn error_on_line(&self, line: usize, message: impl Display) -> LoadError {
        let start =
            self.text.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
        self.error_in(start..start, message)
    }

    /// An error at a range of bytes.
    pub fn error_in(&self, bytes: std::ops::Range<usize>, message: impl Display) -> LoadError {
        let line_at = |at| 1 + self.text.bytes().take(at).filter(|&byte| byte == b'\n').count();
        let line = line_at(bytes.start);
        let place = format!("{}:{line}", self.path.display());
        // An excerpt has one more line on either side.
        let mut quoted =
            self.text.lines().take(line_at(bytes.end) + 1).skip(line.saturating_sub(2));
        if quoted.any(|line| line.len() > MAX_QUOTED_LINE_BYTES) {
            let before = self.text.get(..bytes.start).unwrap_or_default();
            let column = 1 + before.chars().rev().take_while(|&it| it != '\n').count();
            return LoadError::new(Path::new(&format!("{place}:{column}")), message);
        }
        let error = LoadError::new(Path::new(&place), message);
        if !self.quotable {
            return error;
        }
        // One byte for one, so that spans still fit.
        let inert = |c: char| c.is_ascii_control() && !c.is_ascii_whitespace();
        let source =
            NamedSource::new(self.path.display().to_string(), self.text.replace(inert, "?"));
        LoadError {
            source_code: Some(Box::new(Excerpt(source))),
            span: Some(bytes.into()),
            ..error
        }
    }

    /// Resolves a path written inside this file.
    pub fn beside(&self, relative: &Path) -> PathBuf {
        self.path.parent().unwrap_or(Path::new("")).join(relative)
    }
}

/// The parser's message, without the names of Rust's types and YAML's events.
fn in_plain_words(error: &serde_saphyr::Error) -> String {
    use serde_saphyr::Error::{InvalidScalar, Unexpected};
    let wanted = match error {
        InvalidScalar { ty: "u8" | "u16" | "u32" | "u64", .. } => "a whole number, without quotes",
        InvalidScalar { ty: "floating point", .. } => "a number, without quotes",
        Unexpected { expected: "mapping start", .. } => "keys with values, as in `key: value`",
        Unexpected { expected: "sequence start", .. } => "a list",
        other => return UserMessageFormatter.format_message(other).into_owned(),
    };
    format!("expected {wanted}")
}

/// A value that remembers where it was written. Digests and schemas see only the value.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(transparent)]
pub(crate) struct Located<T> {
    pub value: T,
    #[serde(skip)]
    pub at: Location,
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Located<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let spanned = serde_saphyr::Spanned::deserialize(deserializer)?;
        Ok(Self { value: spanned.value, at: spanned.referenced })
    }
}

/// A list that may be written as its only item.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub(crate) struct OneOrMany<T>(pub Vec<T>);

impl<T> Default for OneOrMany<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for OneOrMany<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Items<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Items<T> {
            type Value = Vec<T>;

            fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
                out.write_str("one item or a list")
            }

            fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<Vec<T>, E> {
                Ok(vec![T::deserialize(text.into_deserializer())?])
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Vec<T>, A::Error> {
                Ok(vec![T::deserialize(MapAccessDeserializer::new(map))?])
            }

            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Vec<T>, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(list))
            }
        }

        deserializer.deserialize_any(Items(PhantomData)).map(Self)
    }
}

impl<T: JsonSchema> JsonSchema for OneOrMany<T> {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        format!("OneOrMany{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let (one, many) = (generator.subschema_for::<T>(), generator.subschema_for::<Vec<T>>());
        schemars::json_schema!({ "anyOf": [one, many] })
    }
}
