//! Measures runs of bytes of one class, sixteen at a time.

use wide::u8x16;

const BLOCK: usize = 16;

/// How many leading bytes stand for themselves inside a JSON string.
#[inline(always)]
pub(super) fn plain_len(bytes: &[u8]) -> usize {
    len_before(bytes, needs_escape)
}

/// The same, for ASCII alone.
#[inline(always)]
pub(super) fn plain_ascii_len(bytes: &[u8]) -> usize {
    len_before(bytes, |block| needs_escape(block) | block)
}

/// How many leading bytes are decimal digits.
#[inline(always)]
pub(super) fn digits_len(bytes: &[u8]) -> usize {
    len_before(bytes, |block| !at_most(block - u8x16::splat(b'0'), 9))
}

#[inline(always)]
fn needs_escape(block: u8x16) -> u8x16 {
    at_most(block, 0x1f) | block.simd_eq(u8x16::splat(b'"')) | block.simd_eq(u8x16::splat(b'\\'))
}

#[inline(always)]
fn at_most(block: u8x16, limit: u8) -> u8x16 {
    block.min(u8x16::splat(limit)).simd_eq(block)
}

/// How many bytes come before the first whose top bit `stops` sets. A zero must stop it.
///
/// Most runs end within one block, so only that is inlined.
#[inline(always)]
fn len_before(bytes: &[u8], stops: impl Fn(u8x16) -> u8x16) -> usize {
    match bytes.first_chunk().map_or(0, |block| stops(u8x16::from_array(*block)).to_bitmask()) {
        0 => long_len_before(bytes, stops),
        found => found.trailing_zeros() as usize,
    }
}

#[inline(never)]
fn long_len_before(bytes: &[u8], stops: impl Fn(u8x16) -> u8x16) -> usize {
    let find = |block: &[u8; BLOCK]| stops(u8x16::from_array(*block)).to_bitmask();
    let mut rest = bytes;
    let found = loop {
        let Some((block, after)) = rest.split_first_chunk() else {
            let mut padded = [0; BLOCK];
            padded[..rest.len()].copy_from_slice(rest);
            break find(&padded);
        };
        match find(block) {
            0 => rest = after,
            found => break found,
        }
    };
    bytes.len() - rest.len() + found.trailing_zeros() as usize
}
