//! How every connection is dialled and tuned.

use std::fmt;
use std::net::SocketAddr;
use std::str::FromStr;
use std::time::Duration;

use quadrat_core::{Error, Result, invalid};
use tonic::transport::{Channel, Endpoint, Uri};

/// One reply can be tens of megabytes, so small windows would stall it on every round trip.
pub(crate) const STREAM_WINDOW_BYTES: u32 = 8 << 20;
pub(crate) const CONNECTION_WINDOW_BYTES: u32 = 64 << 20;
pub(crate) const FRAME_BYTES: u32 = 1 << 20;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);
/// A load has no deadline, so it is an unanswered ping that ends a call to a frozen server.
const PING_INTERVAL: Duration = Duration::from_secs(2);
const PING_TIMEOUT: Duration = Duration::from_secs(10);

/// The transport of every client.
pub type Link = Channel;

/// `HOST:PORT` or `http://HOST:PORT`.
#[derive(Clone)]
pub struct Address {
    host: String,
    port: u16,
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
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let authority = text.strip_prefix("http://").unwrap_or(text);
        let uri = format!("http://{authority}").parse::<Uri>().ok();
        let uri = uri.filter(|uri| uri.path_and_query().is_some_and(|path| path == "/"));
        let address = uri.and_then(|uri| {
            let host = uri.host().filter(|host| !host.is_empty())?.to_owned();
            Some(Self { host, port: uri.port_u16()? })
        });
        address.ok_or_else(|| {
            invalid!("`{text}` is not a server's address; write HOST:PORT or http://HOST:PORT")
        })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

/// What a caller brings to every connection.
#[derive(Clone, Default)]
pub struct Dialer {}

impl Dialer {
    /// The way to `address`, or to the one of its servers that is `at`. It dials on its first
    /// call, and again on the first after a failure, with no back-off.
    pub fn link(&self, address: &Address, at: Option<SocketAddr>) -> Result<Link> {
        let authority = at.map_or_else(|| address.to_string(), |at| at.to_string());
        Ok(endpoint(&authority)?.connect_lazy())
    }
}

/// The way to the server at an [`Address`].
pub fn endpoint(address: &str) -> Result<Endpoint> {
    let uri = format!("http://{}", address.parse::<Address>()?);
    Ok(Endpoint::from_shared(uri)
        .map_err(|error| invalid!("`{address}` is not a server's address: {error}"))?
        .tcp_nodelay(true)
        .connect_timeout(CONNECT_TIMEOUT)
        .initial_stream_window_size(STREAM_WINDOW_BYTES)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
        .max_frame_size(FRAME_BYTES)
        .http2_keep_alive_interval(PING_INTERVAL)
        .keep_alive_timeout(PING_TIMEOUT))
}

#[cfg(test)]
mod tests {
    use super::endpoint;

    #[test]
    fn an_address_is_a_host_and_a_port() {
        for good in ["db:7420", "http://db:7420", "http://db:7420/", "[::1]:7420"] {
            assert_eq!(endpoint(good).unwrap().uri().port_u16(), Some(7420), "{good}");
        }
        for bad in ["", "db", ":7420", "db:x", "https://db:7420", "db:7420/v1", "a b:1"] {
            assert!(endpoint(bad).is_err(), "{bad}");
        }
    }
}
