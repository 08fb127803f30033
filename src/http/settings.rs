//! The `http` section of the configuration.

use std::net::{Ipv4Addr, SocketAddr};

use reqwest::Url;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::secret::SecretSource;

/// Where metrics, the API and the console are served, and to whom.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
#[schemars(rename = "Http")]
pub(crate) struct Settings {
    /// An IP address and a port. Off loopback, the API and the console need `token`.
    pub listen: SocketAddr,
    /// The address at which people reach the console, for the links in alerts.
    #[schemars(with = "Option<String>")]
    pub(super) public_url: Option<PublicUrl>,
    /// What callers of the API and the console present, as a bearer token or a Basic password.
    pub(super) token: Option<SecretSource>,
    /// The most series that breakdowns by rule, subject and agent may take up in /metrics.
    pub(super) series_budget: usize,
}

impl Default for Settings {
    fn default() -> Self {
        let listen = (Ipv4Addr::LOCALHOST, 9464).into();
        Self { listen, public_url: None, token: None, series_budget: 2000 }
    }
}

impl Settings {
    /// Where links to the console start. It does not end in a slash.
    pub fn console_url(&self, mut bound: SocketAddr) -> String {
        if let Some(PublicUrl(url)) = &self.public_url {
            return url.as_str().trim_end_matches('/').to_owned();
        }
        if bound.ip().is_unspecified() {
            bound.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        format!("http://{bound}")
    }
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct PublicUrl(pub Url);

impl TryFrom<String> for PublicUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_plain = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && (url.password(), url.query(), url.fragment()) == (None, None, None)
        };
        let url = Url::parse(&text).ok().filter(is_plain);
        url.map(Self).ok_or("write a plain address, as in https://shadowplan.example.com")
    }
}
