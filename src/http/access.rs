//! Who may ask. Metrics and probes are open; the rest shows run ids, and so is for this machine or
//! for those who have the token.

use std::net::{IpAddr, SocketAddr};
use std::path::Path;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, HOST, WWW_AUTHENTICATE};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::{Problem, Settings};
use crate::document::LoadError;

pub(super) struct Access {
    is_loopback: bool,
    public_host: Option<String>,
    /// Hashes compare in constant time.
    token: Option<blake3::Hash>,
}

impl Access {
    pub fn new(settings: &Settings, folder: &Path, bound: SocketAddr) -> Result<Self, LoadError> {
        let token = settings.token.as_ref().map(|token| token.read(folder)).transpose()?;
        let is_loopback = bound.ip().to_canonical().is_loopback();
        if !is_loopback && token.is_none() {
            tracing::warn!(
                "{bound} serves only /metrics and the probes, as `http.token` is not set"
            );
        }
        Ok(Self {
            is_loopback,
            public_host: settings.public_url.as_ref().and_then(|it| Some(it.0.host_str()?.into())),
            token: token.map(|token| blake3::hash(token.expose().as_bytes())),
        })
    }

    fn is_own_host(&self, header: &HeaderValue) -> bool {
        let Ok(authority) = Authority::try_from(header.as_bytes()) else { return false };
        let host = authority.host().to_ascii_lowercase();
        host == "localhost"
            || host
                .trim_matches(['[', ']'])
                .parse::<IpAddr>()
                .is_ok_and(|ip| ip.is_loopback() || ip.is_unspecified())
            || self.public_host.as_ref() == Some(&host)
    }
}

/// A web page can point its own name at 127.0.0.1 and then read from it. Its Host gives it away.
pub(super) async fn refuse_foreign_hosts(
    State(access): State<Arc<Access>>,
    request: Request,
    next: Next,
) -> Response {
    let is_foreign = request.headers().get(HOST).is_some_and(|host| !access.is_own_host(host));
    if access.is_loopback && is_foreign {
        let text = "this Host is not served on loopback; use localhost, or set `http.publicUrl`";
        return Problem::new(StatusCode::FORBIDDEN, text).into_response();
    }
    next.run(request).await
}

pub(super) async fn require_token(
    State(access): State<Arc<Access>>,
    request: Request,
    next: Next,
) -> Response {
    let presented = request.headers().get(AUTHORIZATION).and_then(presented_token);
    match access.token {
        None if access.is_loopback => next.run(request).await,
        None => {
            let text = "off loopback, this is served only once `http.token` is set";
            Problem::new(StatusCode::FORBIDDEN, text).into_response()
        }
        Some(token) if presented == Some(token) => next.run(request).await,
        Some(_) => {
            let text = "give the service's token, as a bearer token or as a Basic password";
            let challenge = [(WWW_AUTHENTICATE, r#"Basic realm="shadowplan", charset="UTF-8""#)];
            (challenge, Problem::new(StatusCode::UNAUTHORIZED, text)).into_response()
        }
    }
}

fn presented_token(header: &HeaderValue) -> Option<blake3::Hash> {
    let (scheme, credentials) = str::from_utf8(header.as_bytes()).ok()?.split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" => Some(blake3::hash(credentials.trim().as_bytes())),
        "basic" => {
            let pair = String::from_utf8(STANDARD.decode(credentials.trim()).ok()?).ok()?;
            Some(blake3::hash(pair.split_once(':')?.1.as_bytes()))
        }
        _ => None,
    }
}
