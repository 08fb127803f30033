//! Reads a watched file, and sends the records that are new in it.
//!
//! Whether the file is still being written is told from its content, never from a pause: its last
//! record waits until it is a whole value.

use std::path::Path;

use serde::de::IgnoredAny;

use super::ledger::Prefix;
use super::outgoing::{key, stand_in};
use super::split::{Flaw, Records};
use crate::proof::{Rejection, Verifier};
use crate::text::Inert;

/// One reading of one file.
pub(super) struct Cursor<'a> {
    path: &'a Path,
    verifier: &'a Verifier,
    send: &'a mut dyn FnMut(&str, &[u8]),
    pub sent: Prefix,
    held: Option<Held>,
}

/// A bad record, which may yet turn out to be half of a good one.
struct Held {
    line: u64,
    bytes: Vec<u8>,
    reason: String,
}

impl<'a> Cursor<'a> {
    pub fn new(
        path: &'a Path,
        verifier: &'a Verifier,
        send: &'a mut dyn FnMut(&str, &[u8]),
    ) -> Self {
        Self { path, verifier, send, sent: Prefix::default(), held: None }
    }

    /// `None`, with nothing sent, if the file no longer starts with what is `known` to be sent.
    pub fn read(
        &mut self,
        records: &mut Records,
        known: impl Fn([u8; 16]) -> Option<Prefix>,
    ) -> Option<Result<(), String>> {
        let (mut to_skip, is_text) = (None, records.is_text());
        while let Some((line, record)) = records.next() {
            let bytes = match record {
                Ok(bytes) => Some(bytes),
                Err(Flaw::TooLarge) => None,
                Err(flaw) => {
                    // Part of a known prefix must not be noted in place of the whole.
                    self.sent = if to_skip.is_some() { Prefix::default() } else { self.sent };
                    return Some(Err(flaw.to_string()));
                }
            };
            let with_this = self.sent.and(bytes.unwrap_or_default());
            if self.sent.records == 0 && self.held.is_none() {
                to_skip = known(with_this.first);
            }
            if let Some(known) = to_skip {
                self.sent = with_this;
                to_skip.take_if(|_| known == with_this);
            } else {
                self.release();
                self.offer(line, bytes, is_text);
            }
        }
        to_skip.is_none().then(|| self.held.take().map_or(Ok(()), |held| Err(held.reason)))
    }

    /// `bytes` is absent for a record that is too large.
    fn offer(&mut self, line: u64, bytes: Option<&[u8]>, is_text: bool) {
        let Some(bytes) = bytes else { return self.reject(line, &[], &Flaw::TooLarge.to_string()) };
        // MessagePack is only ever cut into whole values.
        let may_grow = || is_text && serde_json::from_slice::<IgnoredAny>(bytes).is_err();
        match key(self.verifier, bytes) {
            Ok(key) => self.pass(&key, bytes, bytes),
            Err(Rejection { reason, .. }) if may_grow() => {
                self.held = Some(Held { line, bytes: bytes.to_vec(), reason: reason.into() });
            }
            Err(rejection) => self.reject(line, bytes, &rejection.reason),
        }
    }

    /// Another record follows the one that is held, so that one will not get better.
    fn release(&mut self) {
        if let Some(Held { line, bytes, reason }) = self.held.take() {
            self.reject(line, &bytes, &reason);
        }
    }

    fn reject(&mut self, line: u64, bytes: &[u8], reason: &str) {
        let path = self.path.to_string_lossy();
        tracing::warn!("{}:{line} is no proof: {}", Inert(&path), Inert(reason));
        self.pass("", stand_in(bytes), bytes);
    }

    /// Sends `value` for `record`.
    fn pass(&mut self, key: &str, value: &[u8], record: &[u8]) {
        (self.send)(key, value);
        self.sent = self.sent.and(record);
    }
}
