//! `glob.match` and `glob.quote_meta` as OPA has them. Those of regorus treat a glob as a file's
//! path, where `**` must stand alone and only `/` delimits.

use std::str::Chars;

use fancy_regex::Regex;
use hashbrown::HashMap;
use regorus::{Engine, Value};

/// A run can supply globs, so only so many are kept compiled.
const MAX_COMPILED: usize = 1000;
/// What an empty list of delimiters stands for.
pub(super) const DEFAULT_DELIMITER: char = '.';

#[derive(Debug, thiserror::Error)]
#[error("not a valid glob, list of delimiters or text")]
struct Invalid;

pub(super) fn replace_builtins(engine: &mut Engine) {
    let mut compiled = Compiled::default();
    let matches = move |arguments: Vec<_>| Ok(compiled.matches(&arguments).ok_or(Invalid)?.into());
    let quote = |arguments: Vec<_>| Ok(quote(&arguments).ok_or(Invalid)?.into());
    engine
        .add_extension("glob.match".to_owned(), 3, Box::new(matches))
        .and_then(|()| engine.add_extension("glob.quote_meta".to_owned(), 1, Box::new(quote)))
        .expect("a new engine has no extensions");
}

fn quote(arguments: &[Value]) -> Option<String> {
    let text = arguments.first()?.as_string().ok()?;
    let quoted = |it| r"*?\[]{}".contains(it).then_some('\\').into_iter().chain([it]);
    Some(text.chars().flat_map(quoted).collect())
}

/// Regular expressions, by their glob and delimiters.
#[derive(Clone, Default)]
struct Compiled(HashMap<(String, Vec<char>), Regex>);

impl Compiled {
    fn matches(&mut self, arguments: &[Value]) -> Option<bool> {
        let [Value::String(glob), listed, Value::String(text)] = arguments else { return None };
        let key = (glob.to_string(), delimiters(listed)?);
        // OPA lets the two overlap, so `/etc/**/passwd` matches `/etc/passwd`.
        if let Some((start, end)) = around_one_wildcard(glob, &key.1) {
            return Some(text.starts_with(start) && text.ends_with(end));
        }
        if let Some(regex) = self.0.get(&key) {
            return regex.is_match(&**text).ok();
        }
        let regex = Regex::new(&as_regex(glob, &key.1)?).ok()?;
        let is_match = regex.is_match(&**text).ok();
        if self.0.len() < MAX_COMPILED {
            self.0.insert(key, regex);
        }
        is_match
    }
}

fn delimiters(listed: &Value) -> Option<Vec<char>> {
    match listed {
        Value::Null => Some(Vec::new()),
        Value::Array(items) if items.is_empty() => Some(vec![DEFAULT_DELIMITER]),
        Value::Array(items) => items.iter().map(|it| it.as_string().ok()?.parse().ok()).collect(),
        _ => None,
    }
}

/// Whether `glob` has no special character but `*`.
pub(super) fn has_only_stars(glob: &str) -> bool {
    !glob.contains(['?', '[', '{', '\\'])
}

/// The plain text on either side, if all that lies between is a wildcard that matches anything.
fn around_one_wildcard<'a>(glob: &'a str, delimiters: &[char]) -> Option<(&'a str, &'a str)> {
    let single = || glob.split_once('*').filter(|_| delimiters.is_empty());
    let is_plain = |text: &str| has_only_stars(text) && !text.contains('*');
    glob.split_once("**").or_else(single).filter(|(start, end)| is_plain(start) && is_plain(end))
}

fn as_regex(glob: &str, delimiters: &[char]) -> Option<String> {
    let undelimited = match delimiters {
        [] => ".".to_owned(),
        _ => format!("[^{}]", String::from_iter(delimiters.iter().copied().map(literal))),
    };
    let (mut regex, mut rest, mut open_braces) = (String::new(), glob.chars(), 0);
    while let Some(next) = rest.next() {
        regex += &match next {
            '*' if skip(&mut rest, '*') => ".*".to_owned(),
            '*' => format!("{undelimited}*"),
            '?' => undelimited.clone(),
            '[' => class(&mut rest)?,
            '{' => {
                open_braces += 1;
                "(?:".to_owned()
            }
            ',' if open_braces > 0 => "|".to_owned(),
            '}' if open_braces > 0 => {
                open_braces -= 1;
                ")".to_owned()
            }
            '\\' => rest.next().map(literal).unwrap_or_default(),
            _ => literal(next),
        };
    }
    Some(format!("(?s)^{regex}{}$", ")".repeat(open_braces)))
}

/// What follows a `[`: either one range or a list of characters, and then the `]`.
fn class(rest: &mut Chars) -> Option<String> {
    let mut class = String::from(if skip(rest, '!') { "[^" } else { "[" });
    if rest.clone().nth(1) == Some('-') {
        let (low, high) = (literal(rest.next()?), literal(rest.nth(1)?));
        return skip(rest, ']').then(|| format!("{class}{low}-{high}]"));
    }
    loop {
        match rest.next()? {
            ']' => return (!class.ends_with(['[', '^'])).then(|| class + "]"),
            '\\' => class += &literal(rest.next()?),
            listed => class += &literal(listed),
        }
    }
}

/// Steps over `wanted`, if that comes next.
fn skip(rest: &mut Chars, wanted: char) -> bool {
    rest.as_str().starts_with(wanted) && rest.next().is_some()
}

fn literal(character: char) -> String {
    format!(r"\x{{{:x}}}", u32::from(character))
}
