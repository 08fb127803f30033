//! Reads JSON as JavaScript's `JSON.parse` does. Rust's JSON libraries refuse the unpaired
//! surrogates that honest proofs contain, and cannot hand over a string without unescaping it.

use std::borrow::Cow;

use super::escape::{plain_len, read_escape, write_code_point};
use super::token::{Depth, EXACT_DIGITS, Fault, Number, Open, Reader, Text, Token};

pub(super) struct Json<'a> {
    rest: &'a [u8],
    depth: Depth,
}

impl<'a> Json<'a> {
    pub fn new(bytes: &'a [u8], max_depth: usize) -> Result<Self, Fault> {
        let text = simdutf8::basic::from_utf8(bytes).map_err(|_| Fault::Syntax)?;
        Ok(Self { rest: text.trim_start_matches('\u{feff}').as_bytes(), depth: Depth(max_depth) })
    }

    /// The next byte that is not white space, left unread.
    #[inline(always)]
    fn peek(&mut self) -> Option<u8> {
        loop {
            match self.rest {
                [byte @ b'!'..=u8::MAX, ..] => return Some(*byte),
                [b' ' | b'\n' | b'\r' | b'\t', rest @ ..] => self.rest = rest,
                other => return other.first().copied(),
            }
        }
    }

    #[inline(always)]
    fn eat(&mut self, wanted: u8) -> bool {
        let found = self.peek() == Some(wanted);
        if found {
            self.rest = &self.rest[1..];
        }
        found
    }

    #[inline(always)]
    fn expect(&mut self, wanted: u8) -> Result<(), Fault> {
        if self.eat(wanted) { Ok(()) } else { Err(Fault::Syntax) }
    }

    /// Steps to the next item or member, unless `closer` comes first.
    #[inline(always)]
    fn step(&mut self, open: &mut Open, closer: u8) -> Result<bool, Fault> {
        if self.eat(closer) {
            self.depth.leave();
            return Ok(false);
        }
        if std::mem::replace(&mut open.0, 1) > 0 {
            self.expect(b',')?;
        }
        Ok(true)
    }

    fn literal(&mut self, word: &'static [u8]) -> Result<Token<'a>, Fault> {
        self.rest = self.rest.strip_prefix(word).ok_or(Fault::Syntax)?;
        Ok(Token::Literal(word))
    }

    fn open(&mut self) -> Result<Open, Fault> {
        self.rest = &self.rest[1..];
        self.depth.enter().map(|()| Open(0))
    }

    #[inline(always)]
    fn text(&mut self) -> Result<Text<'a>, Fault> {
        self.expect(b'"')?;
        match self.rest.split_at(plain_len(self.rest)) {
            (plain, [b'"', rest @ ..]) => {
                self.rest = rest;
                Ok(Cow::Borrowed(plain))
            }
            _ => self.escaped_text().map(Cow::Owned),
        }
    }

    #[inline(never)]
    fn escaped_text(&mut self) -> Result<Vec<u8>, Fault> {
        let mut text = Vec::with_capacity(128);
        loop {
            let (plain, rest) = self.rest.split_at(plain_len(self.rest));
            text.extend_from_slice(plain);
            if let [b'"', rest @ ..] = rest {
                self.rest = rest;
                return Ok(text);
            }
            let (code_point, rest) = read_escape(rest).ok_or(Fault::Syntax)?;
            write_code_point(code_point, &mut text);
            self.rest = rest;
        }
    }

    #[inline(always)]
    fn number(&mut self) -> Result<Number<'a>, Fault> {
        let start = self.rest;
        let unsigned = start.strip_prefix(b"-").unwrap_or(start);
        let mut rest = match unsigned {
            [b'0', rest @ ..] => rest,
            _ => after_digits(unsigned)?,
        };
        let whole_end = rest.len();
        if let [b'.', fraction @ ..] = rest {
            rest = after_digits(fraction)?;
        }
        if let [b'e' | b'E', b'+' | b'-', exponent @ ..] | [b'e' | b'E', exponent @ ..] = rest {
            rest = after_digits(exponent)?;
        }
        self.rest = rest;
        let spelling = &start[..start.len() - rest.len()];
        let is_natural = unsigned.len() == start.len() && whole_end == rest.len();
        if is_natural && spelling.len() <= EXACT_DIGITS {
            return Ok(Number::Digits(spelling));
        }
        let number = str::from_utf8(spelling).ok().and_then(|text| text.parse().ok());
        number.map(Number::Float).ok_or(Fault::Syntax)
    }
}

#[inline(always)]
fn after_digits(bytes: &[u8]) -> Result<&[u8], Fault> {
    match bytes.iter().take_while(|byte| byte.is_ascii_digit()).count() {
        0 => Err(Fault::Syntax),
        digits => Ok(&bytes[digits..]),
    }
}

impl<'a> Reader<'a> for Json<'a> {
    #[inline(always)]
    fn value(&mut self) -> Result<Token<'a>, Fault> {
        match self.peek().ok_or(Fault::Syntax)? {
            b'"' => self.text().map(Token::Text),
            b'{' => self.open().map(Token::Object),
            b'[' => self.open().map(Token::List),
            b't' => self.literal(b"true"),
            b'f' => self.literal(b"false"),
            b'n' => self.literal(b"null"),
            _ => self.number().map(Token::Number),
        }
    }

    #[inline(always)]
    fn key(&mut self, object: &mut Open) -> Result<Option<Text<'a>>, Fault> {
        if !self.step(object, b'}')? {
            return Ok(None);
        }
        let key = self.text()?;
        self.expect(b':')?;
        Ok(Some(key))
    }

    #[inline(always)]
    fn has_item(&mut self, list: &mut Open) -> Result<bool, Fault> {
        self.step(list, b']')
    }

    fn end(&mut self) -> Result<(), Fault> {
        self.peek().map_or(Ok(()), |_| Err(Fault::Syntax))
    }
}
