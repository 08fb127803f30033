//! What surrounds a proof's events: its ids and its signature.

use std::ops::Range;

use super::rejection::Rejection;
use super::token::Text;

/// A record of the right shape. Only its chain has been checked.
pub(super) struct Envelope<'a> {
    pub proof_id: Text<'a>,
    pub agent_id: Text<'a>,
    pub agent_version: Option<Text<'a>>,
    pub chain_head: Text<'a>,
    pub seal: Seal<'a>,
    pub events: Range<usize>,
    pub broken_chain: Option<Rejection>,
}

pub(super) struct Seal<'a> {
    pub algorithm: Text<'a>,
    pub key_id: Text<'a>,
    pub value: Text<'a>,
}
