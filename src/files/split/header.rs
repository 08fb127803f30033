//! What the first bytes of a MessagePack value say of its size.

use rmp::Marker;

/// The start of a value.
pub(super) struct Header {
    pub marker: Marker,
    pub len: usize,
    /// The bytes that follow it, and the values that it holds.
    pub payload: u64,
    pub children: u64,
}

impl Header {
    pub const MAX_LEN: usize = 5;

    /// `None` if `bytes` ends within the header.
    #[inline(always)]
    pub fn read(bytes: &[u8]) -> Option<Self> {
        use Marker::*;
        let (&first, rest) = bytes.split_first()?;
        let marker = Marker::from_u8(first);
        let fixed = |payload: u8, children: u8| {
            Some(Self { marker, len: 1, payload: payload.into(), children: children.into() })
        };
        // Most values are short strings, which are spared the jump through a table.
        if let 0xa0..=0xbf = first {
            return fixed(first - 0xa0, 0);
        }
        let sized = |size_len: usize| {
            let digits = rest.get(..size_len)?.iter();
            let size = digits.fold(0, |size, &byte| size << 8 | u64::from(byte));
            let (payload, children) = match marker {
                Array16 | Array32 => (0, size),
                Map16 | Map32 => (0, 2 * size),
                // An extension's type comes before its data.
                Ext8 | Ext16 | Ext32 => (1 + size, 0),
                _ => (size, 0),
            };
            Some(Self { marker, len: 1 + size_len, payload, children })
        };
        match marker {
            FixPos(_) | FixNeg(_) | Null | True | False | Reserved => fixed(0, 0),
            FixStr(len) => fixed(len, 0),
            FixArray(items) => fixed(0, items),
            FixMap(members) => fixed(0, 2 * members),
            U8 | I8 => fixed(1, 0),
            U16 | I16 | FixExt1 => fixed(2, 0),
            FixExt2 => fixed(3, 0),
            U32 | I32 | F32 => fixed(4, 0),
            FixExt4 => fixed(5, 0),
            U64 | I64 | F64 => fixed(8, 0),
            FixExt8 => fixed(9, 0),
            FixExt16 => fixed(17, 0),
            Str8 | Bin8 | Ext8 => sized(1),
            Str16 | Bin16 | Ext16 | Array16 | Map16 => sized(2),
            Str32 | Bin32 | Ext32 | Array32 | Map32 => sized(4),
        }
    }
}

pub(super) fn is_map(marker: Marker) -> bool {
    matches!(marker, Marker::FixMap(_) | Marker::Map16 | Marker::Map32)
}

pub(super) fn is_array(marker: Marker) -> bool {
    matches!(marker, Marker::FixArray(_) | Marker::Array16 | Marker::Array32)
}
