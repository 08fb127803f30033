//! The addresses of the console's pages, relative to its root. Alerts and the console itself both
//! link to them.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::shadow::Place;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

pub(crate) const REJECTED: &str = "rejected";

pub(crate) fn candidate(name: &str) -> String {
    format!("candidates/{}", utf8_percent_encode(name, RESERVED))
}

/// Only a record of a topic has a page.
pub(crate) fn run(place: &Place, candidate: Option<&str>) -> Option<String> {
    let Place::Topic { topic, partition, offset } = place else { return None };
    let query = candidate.map(|name| format!("?candidate={}", utf8_percent_encode(name, RESERVED)));
    let topic = utf8_percent_encode(topic, RESERVED);
    Some(format!("runs/{topic}/{partition}/{offset}{}", query.unwrap_or_default()))
}
