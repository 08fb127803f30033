//! Reads MessagePack as the JSON value that it stands for. No length is trusted: one that lies
//! runs into the end of the record, and allocates nothing.

use bumpalo::Bump;
use rmp::Marker;

use super::escape::write_code_point;
use super::scan::{plain_ascii_len, plain_len};
use super::token::{Depth, Fault, Number, Open, Reader, Text, Token};

// Nearly every token is a string, and these are told apart without a jump through a table.
const FIX_STR: u8 = Marker::FixStr(0).to_u8();
const LAST_FIX_STR: u8 = Marker::FixStr(31).to_u8();
const STR_8: u8 = Marker::Str8.to_u8();
const STR_16: u8 = Marker::Str16.to_u8();
const STR_32: u8 = Marker::Str32.to_u8();

pub(super) struct MessagePack<'a> {
    rest: &'a [u8],
    depth: Depth,
    arena: &'a Bump,
}

impl<'a> MessagePack<'a> {
    /// A reader, if `bytes` starts with a map. No JSON text starts that way.
    pub fn detect(bytes: &'a [u8], max_depth: usize, arena: &'a Bump) -> Option<Self> {
        let marker = Marker::from_u8(*bytes.first()?);
        let is_map = matches!(marker, Marker::FixMap(_) | Marker::Map16 | Marker::Map32);
        is_map.then_some(Self { rest: bytes, depth: Depth(max_depth), arena })
    }

    #[inline(always)]
    fn take<const N: usize>(&mut self) -> Result<[u8; N], Fault> {
        let (bytes, rest) = self.rest.split_first_chunk().ok_or(Fault::Syntax)?;
        self.rest = rest;
        Ok(*bytes)
    }

    /// Reads a big-endian unsigned number of `N` bytes.
    #[inline(always)]
    fn unsigned<const N: usize>(&mut self) -> Result<u64, Fault> {
        Ok(self.take::<N>()?.iter().fold(0, |sum, &byte| sum << 8 | u64::from(byte)))
    }

    fn open(&mut self, len: u64) -> Result<Open, Fault> {
        self.depth.enter().map(|()| Open(len as usize))
    }

    #[inline(always)]
    fn text(&mut self, marker: u8) -> Result<Text<'a>, Fault> {
        let len = match marker {
            FIX_STR..=LAST_FIX_STR => (marker - FIX_STR).into(),
            STR_8 => self.unsigned::<1>()?,
            STR_16 => self.unsigned::<2>()?,
            STR_32 => self.unsigned::<4>()?,
            _ => return Err(Fault::Syntax),
        };
        let (raw, rest) = self.rest.split_at_checked(len as usize).ok_or(Fault::Syntax)?;
        // Looking a little past the end lets the string be scanned in whole blocks.
        let padded = self.rest.get(..raw.len() + 16).unwrap_or(raw);
        self.rest = rest;
        if plain_ascii_len(padded) >= raw.len() {
            return Ok(raw);
        }
        escaped(raw, self.arena)
    }
}

#[inline(never)]
fn escaped<'a>(mut raw: &[u8], arena: &'a Bump) -> Result<Text<'a>, Fault> {
    let mut text = Vec::with_capacity(raw.len() + 16);
    loop {
        let valid_len = simdutf8::compat::from_utf8(raw).map_or_else(|e| e.valid_up_to(), str::len);
        let (mut valid, invalid) = raw.split_at(valid_len);
        while let (plain, [special, rest @ ..]) = valid.split_at(plain_len(valid)) {
            text.extend_from_slice(plain);
            write_code_point((*special).into(), &mut text);
            valid = rest;
        }
        text.extend_from_slice(valid);
        match invalid {
            [] => return Ok(arena.alloc_slice_copy(&text)),
            // A pair in this form would be written as two escapes, which JavaScript never does.
            [0xed, 0xa0..=0xaf, _, 0xed, 0xb0..=0xbf, ..] => return Err(Fault::Syntax),
            // JavaScript's encoders write an unpaired surrogate as if it were a character.
            [0xed, high @ 0xa0..=0xbf, low @ 0x80..=0xbf, rest @ ..] => {
                let surrogate = 0xd000 | u32::from(high & 0x3f) << 6 | u32::from(low & 0x3f);
                write_code_point(surrogate, &mut text);
                raw = rest;
            }
            _ => return Err(Fault::Syntax),
        }
    }
}

impl<'a> Reader<'a> for MessagePack<'a> {
    #[inline(always)]
    fn value(&mut self) -> Result<Token<'a>, Fault> {
        let number = |number: f64| Token::Number(Number::Float(number));
        let [marker] = self.take()?;
        if let FIX_STR..=LAST_FIX_STR | STR_8..=STR_32 = marker {
            return self.text(marker).map(Token::Text);
        }
        Ok(match Marker::from_u8(marker) {
            Marker::Null => Token::Literal(b"null"),
            // How `msgpackr` writes `undefined`.
            Marker::FixExt1 if self.take::<2>()?[0] == 0 => Token::Literal(b"null"),
            Marker::True => Token::Literal(b"true"),
            Marker::False => Token::Literal(b"false"),
            Marker::FixPos(small) => number(small.into()),
            Marker::FixNeg(small) => number(small.into()),
            Marker::U8 => number(self.unsigned::<1>()? as f64),
            Marker::U16 => number(self.unsigned::<2>()? as f64),
            Marker::U32 => number(self.unsigned::<4>()? as f64),
            Marker::U64 => number(self.unsigned::<8>()? as f64),
            Marker::I8 => number(i8::from_be_bytes(self.take()?).into()),
            Marker::I16 => number(i16::from_be_bytes(self.take()?).into()),
            Marker::I32 => number(i32::from_be_bytes(self.take()?).into()),
            Marker::I64 => number(i64::from_be_bytes(self.take()?) as f64),
            Marker::F32 => number(f32::from_be_bytes(self.take()?).into()),
            Marker::F64 => number(f64::from_be_bytes(self.take()?)),
            Marker::FixArray(len) => Token::List(self.open(len.into())?),
            Marker::Array16 => Token::List(self.unsigned::<2>().and_then(|len| self.open(len))?),
            Marker::Array32 => Token::List(self.unsigned::<4>().and_then(|len| self.open(len))?),
            Marker::FixMap(len) => Token::Object(self.open(len.into())?),
            Marker::Map16 => Token::Object(self.unsigned::<2>().and_then(|len| self.open(len))?),
            Marker::Map32 => Token::Object(self.unsigned::<4>().and_then(|len| self.open(len))?),
            _ => return Err(Fault::Syntax),
        })
    }

    #[inline(always)]
    fn key(&mut self, object: &mut Open) -> Result<Option<Text<'a>>, Fault> {
        if !self.has_item(object)? {
            return Ok(None);
        }
        let [marker] = self.take()?;
        self.text(marker).map(Some)
    }

    #[inline(always)]
    fn has_item(&mut self, list: &mut Open) -> Result<bool, Fault> {
        let left = list.0.checked_sub(1);
        match left {
            Some(left) => list.0 = left,
            None => self.depth.leave(),
        }
        Ok(left.is_some())
    }

    fn end(&mut self) -> Result<(), Fault> {
        if self.rest.is_empty() { Ok(()) } else { Err(Fault::Syntax) }
    }
}
