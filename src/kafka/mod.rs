//! Everything that speaks to Kafka. It knows nothing of the kinds of policy.
//!
//! In the service, one thread (the [`engine`]) reads, counts and stores. A second follows the state
//! topic and a third surveys the log ends, so that each instance can answer for the whole group.
//!
//! The group [`member`] only learns which partitions are this instance's. Records come through plain
//! [`reader`]s, which can be pointed at any offset at any time, outside rebalance callbacks.

mod answers;
mod client;
mod duty;
mod embedded;
mod engine;
mod findings;
mod history;
mod keeper;
mod logs;
mod member;
mod publisher;
mod reader;
mod service;
mod settings;
mod store;
mod survey;
mod topic_id;

pub(crate) use client::{Connection, KafkaError};
pub(crate) use embedded::EmbeddedBroker;
pub(crate) use history::{Fetcher, read_between};
pub(crate) use publisher::{Publisher, Receipt};
pub(crate) use service::{Service, Shared};
pub(crate) use settings::{Property, Settings};
