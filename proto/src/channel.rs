//! How every connection is dialled and tuned.

use std::time::Duration;

use quadrat_core::{Result, invalid};
use tonic::transport::{Endpoint, Uri};

/// One reply can be tens of megabytes, so small windows would stall it on every round trip.
pub(crate) const STREAM_WINDOW_BYTES: u32 = 8 << 20;
pub(crate) const CONNECTION_WINDOW_BYTES: u32 = 64 << 20;
pub(crate) const FRAME_BYTES: u32 = 1 << 20;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);
/// A load has no deadline, so it is an unanswered ping that ends a call to a frozen server.
const PING_INTERVAL: Duration = Duration::from_secs(2);
const PING_TIMEOUT: Duration = Duration::from_secs(10);

/// The way to the server at `HOST:PORT` or `http://HOST:PORT`.
pub fn endpoint(address: &str) -> Result<Endpoint> {
    let authority = address.strip_prefix("http://").unwrap_or(address);
    let uri = format!("http://{authority}").parse::<Uri>().ok().filter(|uri| {
        let has_host = uri.host().is_some_and(|host| !host.is_empty());
        has_host && uri.port().is_some() && uri.path_and_query().is_some_and(|path| path == "/")
    });
    let uri = uri.ok_or_else(|| {
        invalid!("`{address}` is not a server's address; write HOST:PORT or http://HOST:PORT")
    })?;
    Ok(Endpoint::from(uri)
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
