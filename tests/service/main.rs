//! Runs the binary on a real Apache Kafka, which `tests/kafka/broker` starts.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

#[path = "../support/mod.rs"]
mod support;

mod alerts;
mod assessment;
mod harness;
mod inbox;
mod metrics;
mod monitoring;
mod publish;
