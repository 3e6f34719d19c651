//! Keeps web pages from driving a server through their visitor's browser.
//!
//! A page on another site gives itself away by its `Origin`. A page whose own name has been
//! pointed at this machine (DNS rebinding) gives itself away by its `Host`.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use quadrat_core::{Error, Result};

use super::HttpError;

/// Whom to answer, besides `localhost`, IP addresses and the server's own pages.
#[derive(Clone, Default)]
pub struct Guard {
    /// Names without a port.
    pub hosts: Vec<String>,
    /// Skips the check of `Host`. With a token that is safe, since a rebinding page has none.
    pub any_host: bool,
    /// As browsers send them: `https://example.com:3000`.
    pub origins: Vec<String>,
}

impl Guard {
    fn admit(&self, headers: &HeaderMap) -> Result<()> {
        let text = |name| headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()));
        // Browsers always send a Host.
        let host = text(header::HOST);
        if let Some(host) = host.as_deref().filter(|host| !self.allows_host(host)) {
            return Err(Error::Denied(format!(
                "this server doesn't answer to the host `{host}`; add its name with --allow-host"
            )));
        }
        match text(header::ORIGIN) {
            Some(origin) if !self.allows_origin(&origin, host.as_deref()) => {
                Err(Error::Denied(format!(
                    "pages from `{origin}` may not call this server; add it with --allow-origin"
                )))
            }
            _ => Ok(()),
        }
    }

    fn allows_host(&self, host: &str) -> bool {
        let Ok(authority) = host.parse::<Authority>() else { return false };
        let name = authority.host();
        // An IP address involves no DNS, so it can't be rebound.
        name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || self.any_host
            || name.eq_ignore_ascii_case("localhost")
            || self.hosts.iter().any(|allowed| allowed.eq_ignore_ascii_case(name))
    }

    fn allows_origin(&self, origin: &str, host: Option<&str>) -> bool {
        let site = origin.strip_prefix("http://").or_else(|| origin.strip_prefix("https://"));
        site.zip(host).is_some_and(|(site, host)| site.eq_ignore_ascii_case(host))
            || self.origins.iter().any(|allowed| allowed.eq_ignore_ascii_case(origin))
    }
}

/// The middleware: refuses unknown hosts and origins, and adds CORS headers for allowed ones.
pub(super) async fn check(
    State(guard): State<Arc<Guard>>,
    request: Request,
    next: Next,
) -> Response {
    if let Err(error) = guard.admit(request.headers()) {
        return HttpError::from(error).into_response();
    }
    let Some(origin) = request.headers().get(header::ORIGIN).cloned() else {
        return next.run(request).await;
    };
    let mut response = if request.method() == Method::OPTIONS {
        let allowed = [
            (header::ACCESS_CONTROL_ALLOW_METHODS, "GET, POST"),
            (
                header::ACCESS_CONTROL_ALLOW_HEADERS,
                "authorization, content-type, content-encoding, idempotency-key, traceparent",
            ),
        ];
        (StatusCode::NO_CONTENT, allowed).into_response()
    } else {
        next.run(request).await
    };
    response.headers_mut().insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    let exposed = HeaderValue::from_static(
        "retry-after, trace-id, quadrat-exact, quadrat-complete, quadrat-warning",
    );
    response.headers_mut().insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, exposed);
    response.headers_mut().append(header::VARY, HeaderValue::from_static("origin"));
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admits(host: &str, origin: Option<&str>) -> bool {
        let mut headers = HeaderMap::new();
        headers.insert(header::HOST, host.parse().unwrap());
        headers.extend(origin.map(|origin| (header::ORIGIN, origin.parse().unwrap())));
        let guard = Guard {
            hosts: vec!["db.test".into()],
            any_host: false,
            origins: vec!["https://ui.test".into()],
        };
        guard.admit(&headers).is_ok()
    }

    #[test]
    fn a_host_is_an_address_localhost_or_listed() {
        for good in ["127.0.0.1:7421", "[::1]:7421", "LOCALHOST", "db.test:80"] {
            assert!(admits(good, None), "{good}");
        }
        for bad in ["other.test", "localhost.other.test", "127.0.0.1.other.test", "x.db.test", ""] {
            assert!(!admits(bad, None), "{bad}");
        }
    }

    #[test]
    fn an_origin_is_the_server_itself_or_listed() {
        for good in ["http://localhost:7421", "https://ui.test"] {
            assert!(admits("localhost:7421", Some(good)), "{good}");
        }
        for bad in ["null", "http://localhost:3000", "http://ui.test", "https://ui.test.other.test"]
        {
            assert!(!admits("localhost:7421", Some(bad)), "{bad}");
        }
        assert!(!admits("other.test", Some("http://other.test")));
    }
}
