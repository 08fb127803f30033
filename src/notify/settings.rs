//! The `alerts` section of the configuration.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::document::OneOrMany;
use crate::period::Period;
use crate::secret::SecretSource;

/// Who is told of alerts, and when. Every alert is also a log line.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
#[schemars(rename = "Alerts")]
pub(crate) struct Settings {
    /// How long a condition must hold before its alert fires.
    pub(super) hold: Period,
    /// The same for a stalled stream or an unready instance, as every restart has both for a moment.
    pub(super) stall_hold: Period,
    /// How long a condition must be over before its alert resolves.
    pub(super) resolve_after: Period,
    /// The base address of every Alertmanager, and not of a load balancer before them.
    pub(super) alertmanager: OneOrMany<Endpoint>,
    /// Slack's incoming webhooks.
    pub(super) slack: OneOrMany<Endpoint>,
    /// Addresses that get each alert as JSON.
    pub(super) webhook: OneOrMany<Endpoint>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            hold: Period::seconds(3),
            stall_hold: Period::minutes(1),
            resolve_after: Period::seconds(30),
            alertmanager: OneOrMany::default(),
            slack: OneOrMany::default(),
            webhook: OneOrMany::default(),
        }
    }
}

impl Settings {
    pub fn add_webhook(&mut self, url: String) {
        self.webhook.0.push(Endpoint { url: Some(url), url_from: None, token: None });
    }
}

/// Where alerts are sent. Give `url` or `urlFrom`.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Endpoint {
    /// An http or https address.
    pub url: Option<String>,
    /// The same, where the address is a secret.
    pub url_from: Option<SecretSource>,
    /// Sent as a bearer token.
    pub token: Option<SecretSource>,
}
