//! Everything that speaks to Kafka. It knows nothing of the kinds of policy.
//!
//! In the service, one thread (the [`engine`]) reads, counts and stores. The [`follower`] of the
//! state topic and the [`survey`] of log ends let each instance answer for the whole group.
//!
//! The group [`member`] only learns which partitions are this instance's. Records come through plain
//! [`reader`]s, which can be pointed at any offset at any time, outside rebalance callbacks.

mod answers;
mod client;
mod duty;
mod embedded;
mod engine;
mod error;
mod feed;
mod fetcher;
mod findings;
mod follower;
mod history;
mod keeper;
mod logs;
mod member;
mod publisher;
mod reader;
mod service;
mod settings;
mod shared;
mod store;
mod survey;
mod topic_id;

pub(crate) use client::Connection;
pub(crate) use embedded::EmbeddedBroker;
pub(crate) use error::KafkaError;
pub(crate) use fetcher::Fetcher;
pub(crate) use history::Replay;
pub(crate) use publisher::{Publisher, Receipt};
pub(crate) use service::Service;
pub(crate) use settings::{Property, Settings};
pub(crate) use shared::Shared;
