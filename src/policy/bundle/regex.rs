//! JavaScript's regular expressions without flags, with a limit on backtracking.
//!
//! The engines that speak JavaScript's dialect have no such limit, so a pattern is respelled for
//! `fancy-regex`. JavaScript matches UTF-16 code units; here each unit is one character.

use std::borrow::Cow;
use std::fmt::Write;

const MAX_BACKTRACKS: usize = 100_000;

const DIGIT: &str = "0-9";
const WORD: &str = "0-9A-Za-z_";
/// The last is U+FEFF, where [`unit()`] puts it.
const SPACE: &str =
    r"\t-\r \xA0\x{1680}\x{2000}-\x{200A}\x{2028}\x{2029}\x{202F}\x{205F}\x{3000}\x{10FEFF}";
const ANY: &str = r"\x00-\x{10FFFF}";

/// The answer of a test that may run out of steps. The order makes `min` an "and", and `max` an
/// "or".
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Matched {
    No,
    Unknown,
    Yes,
}

impl From<bool> for Matched {
    fn from(matches: bool) -> Self {
        if matches { Self::Yes } else { Self::No }
    }
}

pub(super) struct JsRegex(fancy_regex::Regex);

impl JsRegex {
    pub fn new(source: &str) -> Result<Self, String> {
        let invalid = |why: &dyn std::fmt::Display| format!("bad regular expression: {why}");
        let respelled = respell(&as_units(source)).map_err(|why| invalid(&why))?;
        let built =
            fancy_regex::RegexBuilder::new(&respelled).backtrack_limit(MAX_BACKTRACKS).build();
        built.map(Self).map_err(|error| match error {
            // Its position is one in the respelled text, which nobody wrote.
            fancy_regex::Error::ParseError(_, why) => invalid(&why),
            error => invalid(&error),
        })
    }

    pub fn test(&self, text: &str) -> Matched {
        self.0.is_match(&*as_units(text)).map_or(Matched::Unknown, Matched::from)
    }
}

/// A surrogate is no `char`, so it moves to the last plane, which splitting has left empty. The
/// units above it move too, so that ranges keep their meaning.
fn unit(code: u32) -> char {
    char::from_u32(if code < 0xD800 { code } else { 0x10_0000 + code }).unwrap_or_default()
}

fn as_units(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| byte < 0xED) {
        return Cow::Borrowed(text);
    }
    text.encode_utf16().map(|code| unit(code.into())).collect()
}

type Problem = &'static str;

fn respell(source: &str) -> Result<String, Problem> {
    // What `\1` and `\k` mean depends on groups that may come later.
    let mut survey = Respeller { rest: source, ..Respeller::default() };
    survey.pattern()?;
    let mut respeller = Respeller { rest: source, groups: survey.found, ..Respeller::default() };
    respeller.pattern()?;
    Ok(respeller.out)
}

#[derive(Default)]
struct Respeller<'a> {
    rest: &'a str,
    out: String,
    /// All capturing groups, from the first pass.
    groups: Vec<Capture<'a>>,
    /// Those that this pass has come to.
    found: Vec<Capture<'a>>,
    open: Vec<OpenGroup>,
}

struct Capture<'a> {
    /// Empty if it has none.
    name: &'a str,
    /// JavaScript forgets a capture at each repetition, and reads a look-behind from right to left.
    /// `fancy-regex` does neither.
    may_differ: bool,
}

struct OpenGroup {
    captures_before: usize,
    looks_behind: bool,
}

/// What an escape stands for.
enum Atom {
    One(char),
    Class { members: &'static str, is_negated: bool },
}

impl Respeller<'_> {
    fn pattern(&mut self) -> Result<(), Problem> {
        let mut can_repeat = false;
        while !self.rest.is_empty() {
            can_repeat = match (self.quantifier()?, can_repeat) {
                (true, true) => false,
                (true, false) => return Err("nothing to repeat"),
                (false, _) => self.term()?,
            };
        }
        Ok(())
    }

    /// Copies a quantifier. A `{` that starts none is an ordinary character.
    fn quantifier(&mut self) -> Result<bool, Problem> {
        let is_count = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
        let len = match self.rest.as_bytes().first() {
            Some(b'*' | b'+' | b'?') => 1,
            Some(b'{') => {
                let Some((counts, _)) = self.rest[1..].split_once('}') else { return Ok(false) };
                let (min, max) = counts.split_once(',').unwrap_or((counts, ""));
                if min.is_empty() || !is_count(min) || !is_count(max) {
                    return Ok(false);
                }
                if let (Ok(min), Ok(max)) = (min.parse::<u64>(), max.parse())
                    && min > max
                {
                    return Err("the counts of a quantifier are out of order");
                }
                counts.len() + 2
            }
            _ => return Ok(false),
        };
        let (quantifier, rest) =
            self.rest.split_at(len + usize::from(self.rest[len..].starts_with('?')));
        self.out.push_str(quantifier);
        self.rest = rest;
        Ok(true)
    }

    /// Respells one term, and says whether a quantifier may follow.
    fn term(&mut self) -> Result<bool, Problem> {
        let next = self.next()?;
        match next {
            '^' | '$' | '|' => self.out.push(next),
            ')' => self.close_group()?,
            '(' => self.open_group()?,
            '[' => self.class()?,
            '.' => self.out.push_str(r"[^\n\r\x{2028}\x{2029}]"),
            '\\' => return self.escaped_term(),
            _ => self.push(&Atom::One(next)),
        }
        Ok(!"^$|(".contains(next))
    }

    fn open_group(&mut self) -> Result<(), Problem> {
        self.out.push('(');
        let looks_behind = self.rest.starts_with("?<=") || self.rest.starts_with("?<!");
        self.open.push(OpenGroup { captures_before: self.found.len(), looks_behind });
        if let Some(kind) = ["?:", "?=", "?!", "?<=", "?<!"].into_iter().find(|it| self.eat(it)) {
            self.out.push_str(kind);
        } else if self.eat("?<") {
            let (name, rest) = self.rest.split_once('>').ok_or("a group's name has no end")?;
            self.found.push(Capture { name, may_differ: false });
            self.rest = rest;
        } else if self.rest.starts_with('?') {
            return Err("flags and other `(?` groups are not supported");
        } else {
            self.found.push(Capture { name: "", may_differ: false });
        }
        Ok(())
    }

    fn close_group(&mut self) -> Result<(), Problem> {
        self.out.push(')');
        let group = self.open.pop().ok_or("a `)` closes no group")?;
        if group.looks_behind || self.rest.starts_with(['*', '+', '{']) {
            self.found.iter_mut().skip(group.captures_before).for_each(|it| it.may_differ = true);
        }
        Ok(())
    }

    fn escaped_term(&mut self) -> Result<bool, Problem> {
        for (letter, after_word, after_other) in [("b", '!', '='), ("B", '=', '!')] {
            if self.eat(letter) {
                self.write(format_args!(
                    "(?:(?<=[{WORD}])(?{after_word}[{WORD}])|(?<![{WORD}])(?{after_other}[{WORD}]))"
                ));
                return Ok(false);
            }
        }
        match self.back_reference()? {
            Some(_) if self.open.iter().any(|group| group.looks_behind) => {
                return Err("a back-reference inside a look-behind is not supported");
            }
            Some(group) if self.groups[group - 1].may_differ => {
                return Err("a back-reference into a repetition or a look-behind is not supported");
            }
            // In JavaScript, a group that took no part matches the empty text.
            Some(group) => self.write(format_args!(r"(?:(?({group})\{group}|))")),
            None => {
                let atom = self.escape()?;
                self.push(&atom);
            }
        }
        Ok(true)
    }

    /// The number of the group that is referred to, from 1 up to the number of groups.
    fn back_reference(&mut self) -> Result<Option<usize>, Problem> {
        if self.groups.iter().any(|group| !group.name.is_empty()) && self.eat("k<") {
            let (name, rest) = self.rest.split_once('>').ok_or("a group's name has no end")?;
            self.rest = rest;
            let place = self.groups.iter().position(|group| group.name == name);
            return place.map(|place| Some(place + 1)).ok_or("no group has this name");
        }
        let (digits, rest) =
            self.rest.split_at(self.rest.bytes().take_while(u8::is_ascii_digit).count());
        let group = digits.parse().ok().filter(|group| *group <= self.groups.len());
        let group = group.filter(|_| !digits.starts_with('0'));
        if group.is_some() {
            self.rest = rest;
        }
        Ok(group)
    }

    fn class(&mut self) -> Result<(), Problem> {
        let is_negated = self.eat("^");
        if self.eat("]") {
            self.push(&Atom::Class { members: ANY, is_negated: !is_negated });
            return Ok(());
        }
        self.out.push_str(if is_negated { "[^" } else { "[" });
        while !self.eat("]") {
            let low = self.class_atom()?;
            self.push(&low);
            if !self.rest.starts_with("-]") && self.eat("-") {
                let high = self.class_atom()?;
                match (&low, &high) {
                    (Atom::One(low), Atom::One(high)) if low > high => {
                        return Err("a range is out of order");
                    }
                    (Atom::One(_), Atom::One(_)) => self.out.push('-'),
                    _ => self.push(&Atom::One('-')),
                }
                self.push(&high);
            }
        }
        self.out.push(']');
        Ok(())
    }

    fn class_atom(&mut self) -> Result<Atom, Problem> {
        match self.next()? {
            // Only in a class do these make a control character.
            '\\' if matches!(self.rest.as_bytes(), [b'c', b'0'..=b'9' | b'_', ..]) => {
                self.control()
            }
            '\\' => self.escape(),
            other => Ok(Atom::One(other)),
        }
    }

    fn escape(&mut self) -> Result<Atom, Problem> {
        let longest_octal = if self.rest.starts_with(['0', '1', '2', '3']) { 3 } else { 2 };
        if let Some(octal) = (1..=longest_octal).rev().find_map(|len| self.number(len, 8)) {
            return Ok(Atom::One(octal));
        }
        if let Some(after) = self.rest.strip_prefix('c') {
            if !after.starts_with(|letter: char| letter.is_ascii_alphabetic()) {
                return Ok(Atom::One('\\'));
            }
            return self.control();
        }
        let letter = self.next()?;
        let class = |members| Atom::Class { members, is_negated: letter.is_ascii_uppercase() };
        Ok(match letter {
            'd' | 'D' => class(DIGIT),
            'w' | 'W' => class(WORD),
            's' | 'S' => class(SPACE),
            'b' => Atom::One('\x08'),
            't' => Atom::One('\t'),
            'n' => Atom::One('\n'),
            'v' => Atom::One('\x0B'),
            'f' => Atom::One('\x0C'),
            'r' => Atom::One('\r'),
            'x' => Atom::One(self.number(2, 16).unwrap_or(letter)),
            'u' => Atom::One(self.number(4, 16).unwrap_or(letter)),
            _ => Atom::One(letter),
        })
    }

    fn control(&mut self) -> Result<Atom, Problem> {
        self.eat("c");
        Ok(Atom::One(unit(u32::from(self.next()?) % 32)))
    }

    /// The unit that exactly `len` digits stand for.
    fn number(&mut self, len: usize, radix: u32) -> Option<char> {
        let (digits, rest) = self.rest.split_at_checked(len)?;
        let code = digits.chars().try_fold(0, |sum, it| Some(sum * radix + it.to_digit(radix)?))?;
        self.rest = rest;
        Some(unit(code))
    }

    fn push(&mut self, atom: &Atom) {
        match *atom {
            Atom::One(one) => self.write(format_args!(r"\x{{{:X}}}", u32::from(one))),
            Atom::Class { members, is_negated } => {
                self.write(format_args!("[{}{members}]", if is_negated { "^" } else { "" }));
            }
        }
    }

    fn write(&mut self, text: std::fmt::Arguments) {
        // Writing to a string cannot fail.
        _ = self.out.write_fmt(text);
    }

    fn eat(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    fn next(&mut self) -> Result<char, Problem> {
        let mut chars = self.rest.chars();
        let next = chars.next().ok_or("it ends inside a class or an escape")?;
        self.rest = chars.as_str();
        Ok(next)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_mean_what_they_do_in_javascript() {
        // A pattern, a text that it matches, and one that it does not.
        let cases = [
            (r"^tool\d$", "tool3", "tool٣"),
            (r"^\w+$", "a_1", "é"),
            (r"^a.b$", "a\u{85}b", "a\u{2028}b"),
            (r"a$", "a", "a\n"),
            (r"^(?!lookup|search)\w+$", "send", "search_kb"),
            (r"(?<=crm_)read", "crm_read", "read"),
            (r"\bsend\b", "ésendé", "resend"),
            (r"^\s$", "\u{feff}", "\u{85}"),
            (r"^..$", "😀", "é"),
            (r"^\uD83D\uDE00$", "😀", "😁"),
            (r"[\u0080-\uffff]", "a😀", "a"),
            (r"^[\u0000-\uffff]+$", "a😀\u{ffff}", ""),
            (r"[\ud800-\uffff]", "😀", "\u{d7ff}"),
            ("^[\u{e000}-\\uffff]+$", "\u{e000}\u{fffd}", "😀"),
            (r"^[\c1\c_]+$", "\x11\x1f", "c"),
            (r"^\c1$", r"\c1", "\x11"),
            (r"^(.)(b)+\1$", "abba", "abbb"),
            (r"^a{,2}$", "a{,2}", "aa"),
            (r"^a{2,}?$", "aaa", "a"),
            (r"^[^]$", "\n", ""),
            (r"^a|[]", "a", "b"),
            (r"^[[:alpha:]]$", "a]", "a"),
            (r"^[a&&b]$", "&", "c"),
            (r"^[\d-x]$", "-", "a"),
            (r"^[^\W_]$", "a", "_"),
            (r"^\p{L}\z$", "p{L}z", "a"),
            (r"^(a)?b\1$", "b", "ab"),
            (r"^(?<it>.)\k<it>$", "aa", "ab"),
            (r"^\101\cJ\8$", "A\n8", "101"),
        ];
        for (pattern, matching, other) in cases {
            let regex = JsRegex::new(pattern).unwrap();
            assert_eq!(
                [regex.test(matching), regex.test(other)],
                [Matched::Yes, Matched::No],
                "{pattern}"
            );
        }
    }

    #[test]
    fn a_back_reference_that_could_match_otherwise_than_in_javascript_is_refused() {
        for pattern in [r"^(?:(a)|b)+\1$", r"(?<it>a|){2}\k<it>", r"(?<=\1(a))b", r"(?<=(a))\1"] {
            assert!(JsRegex::new(pattern).is_err_and(|it| it.contains("back-ref")), "{pattern}");
        }
    }

    #[test]
    fn what_javascript_refuses_is_refused() {
        for pattern in
            ["(?i)a", "a++", "(?>a)", "*a", "^*", "[a", "(a", "a)", r"a\", "[z-a]", "a{2,1}"]
        {
            assert!(JsRegex::new(pattern).is_err(), "{pattern}");
        }
    }
}
