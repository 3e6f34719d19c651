//! Opens gRPC connections to a server, with the caller's token and TLS settings.

use std::error::Error;
use std::fmt;
use std::net::SocketAddr;
use std::str::FromStr;
use std::time::Duration;

use quadrat_core::{Result, invalid};
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{Channel, ClientTlsConfig, Endpoint, Uri};
use tonic::{Request, Status};

use crate::tls::Authorities;
use crate::trace::{self, Trace};
use crate::{Token, root_cause};

/// One reply can be tens of megabytes, so small windows would stall it on every round trip.
const STREAM_WINDOW_BYTES: u32 = 8 << 20;
pub(crate) const CONNECTION_WINDOW_BYTES: u32 = 64 << 20;
pub(crate) const FRAME_BYTES: u32 = 1 << 20;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);
/// A load has no deadline, so it is an unanswered ping that ends a call to a frozen server.
const PING_INTERVAL: Duration = Duration::from_secs(2);
const PING_TIMEOUT: Duration = Duration::from_secs(10);
/// A ping waits behind the rows that are being sent, up to a server's window of them. This is
/// enough at 64 kbit/s.
const UPLOAD_PING_TIMEOUT: Duration = Duration::from_secs(90);

/// The transport of every client.
pub type Link = InterceptedService<Channel, CallHeaders>;

/// `HOST:PORT`, bare or after `http://` or `https://`.
#[derive(Clone)]
pub struct Address {
    host: String,
    port: u16,
    /// What the scheme says, if there is one.
    tls: Option<bool>,
}

impl Address {
    /// A name or an IP address, the latter without brackets.
    pub fn host(&self) -> &str {
        self.host.trim_matches(['[', ']'])
    }

    pub fn port(&self) -> u16 {
        self.port
    }
}

impl FromStr for Address {
    type Err = quadrat_core::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (tls, authority) = match text.split_once("://") {
            Some(("http", authority)) => (Some(false), authority),
            Some(("https", authority)) => (Some(true), authority),
            _ => (None, text),
        };
        let uri = format!("http://{authority}").parse::<Uri>().ok();
        let uri = uri.filter(|uri| uri.path_and_query().is_some_and(|path| path == "/"));
        let address = uri.and_then(|uri| {
            let host = uri.host().filter(|host| !host.is_empty())?.to_owned();
            Some(Self { host, port: uri.port_u16()?, tls })
        });
        address.ok_or_else(|| {
            invalid!("`{text}` is not a server's address; write HOST:PORT or http[s]://HOST:PORT")
        })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

/// The credentials that a client connects with.
#[derive(Clone, Default)]
pub struct Dialer {
    pub token: Option<Token>,
    /// If these are given, every connection uses TLS. If not, `https://` trusts the system's.
    pub authorities: Option<Authorities>,
}

impl Dialer {
    /// A channel to `address`. If its name has several servers, `at` picks one. The channel
    /// connects on its first call, and again on the first call after a failure, with no back-off.
    pub fn link(&self, address: &Address, at: Option<SocketAddr>) -> Result<Link> {
        self.link_with(address, at, PING_TIMEOUT)
    }

    /// The same, for a client that sends rows over a link that may be slow.
    pub fn link_for_uploads(&self, address: &Address) -> Result<Link> {
        self.link_with(address, None, UPLOAD_PING_TIMEOUT)
    }

    fn link_with(
        &self,
        address: &Address,
        at: Option<SocketAddr>,
        ping_timeout: Duration,
    ) -> Result<Link> {
        let unusable = |error: &dyn Error| invalid!("can't dial {address}: {}", root_cause(error));
        let tls = self.tls(address)?;
        let scheme = if tls.is_some() { "https" } else { "http" };
        let authority = at.map_or_else(|| address.to_string(), |at| at.to_string());
        let mut endpoint = Endpoint::from_shared(format!("{scheme}://{authority}"))
            .map_err(|error| unusable(&error))?
            .tcp_nodelay(true)
            .connect_timeout(CONNECT_TIMEOUT)
            .initial_stream_window_size(STREAM_WINDOW_BYTES)
            .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
            .max_frame_size(FRAME_BYTES)
            .http2_keep_alive_interval(PING_INTERVAL)
            .keep_alive_timeout(ping_timeout);
        if let Some(tls) = tls {
            endpoint = endpoint.tls_config(tls).map_err(|error| unusable(&error))?;
        }
        Ok(InterceptedService::new(endpoint.connect_lazy(), CallHeaders(self.token.clone())))
    }

    /// The certificate must be for the name that was given, whichever of its servers answers.
    fn tls(&self, address: &Address) -> Result<Option<ClientTlsConfig>> {
        let tls = ClientTlsConfig::new().domain_name(address.host()).timeout(PING_TIMEOUT);
        match (address.tls, &self.authorities) {
            (Some(false), Some(_)) => Err(invalid!(
                "--tls-ca asks for TLS, and http://{address} is plain text; write https://{address}"
            )),
            (_, Some(Authorities(anchors))) => Ok(Some(tls.trust_anchors(anchors.clone()))),
            (Some(true), None) => Ok(Some(tls.with_native_roots())),
            (_, None) => Ok(None),
        }
    }
}

/// Puts the token, and the trace of the request being served, on each call.
#[derive(Clone)]
pub struct CallHeaders(Option<Token>);

impl Interceptor for CallHeaders {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(token) = &self.0 {
            request.metadata_mut().insert("authorization", token.header.clone());
        }
        if let Some(header) = Trace::current().and_then(|it| it.to_string().try_into().ok()) {
            request.metadata_mut().insert(trace::HEADER, header);
        }
        Ok(request)
    }
}

#[cfg(test)]
mod tests {
    use super::Address;

    #[test]
    fn an_address_is_a_host_and_a_port() {
        for good in ["db:7420", "http://db:7420", "https://db:7420/", "[::1]:7420"] {
            assert_eq!(good.parse::<Address>().unwrap().port(), 7420, "{good}");
        }
        for bad in ["", "db", ":7420", "db:x", "ftp://db:7420", "db:7420/v1", "a b:1"] {
            assert!(bad.parse::<Address>().is_err(), "{bad}");
        }
    }
}
