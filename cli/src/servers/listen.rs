//! Where a server listens, and whom it lets in.

use std::fmt;
use std::io::ErrorKind;
use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};

use axum::http::Uri;
use axum::http::uri::Authority;
use clap::builder::BoolishValueParser;
use clap::{Args, value_parser};
use quadrat_core::{Error, Result};
use quadrat_service::serve::{Guard, Port, Tokens, raise_file_limit};
use quadrat_service::{Dialer, Token};
use tokio::net::TcpListener;

use super::TimingArgs;
use super::secrets::SecretArgs;

/// A private port has one caller or two.
const PRIVATE_CONNECTIONS: usize = 64;

/// The defaults are a merge server's.
#[derive(Args)]
pub struct ListenArgs {
    /// Where to serve gRPC; port 0 picks a free one
    #[arg(long, env = "QUADRAT_LISTEN", value_name = "ADDR", value_parser = socket_address)]
    #[arg(default_value = "127.0.0.1:7420")]
    listen: SocketAddr,
    /// Where to serve HTTP
    #[arg(long, env = "QUADRAT_HTTP", value_name = "ADDR", value_parser = socket_address)]
    #[arg(default_value = "127.0.0.1:7421")]
    http: Option<SocketAddr>,
    #[command(flatten)]
    secrets: SecretArgs,
    /// Allow addresses beyond loopback without a token: anyone may then read and drop every table
    #[arg(long, env = "QUADRAT_INSECURE", value_parser = BoolishValueParser::new())]
    insecure: bool,
    /// A name that HTTP answers to, besides localhost and IP addresses
    #[arg(long, env = "QUADRAT_ALLOW_HOST", value_name = "NAME", value_delimiter = ',')]
    #[arg(value_parser = host_name)]
    allow_host: Vec<String>,
    /// A site whose pages may call HTTP, such as https://dash.example
    #[arg(long, env = "QUADRAT_ALLOW_ORIGIN", value_name = "ORIGIN", value_delimiter = ',')]
    #[arg(value_parser = origin)]
    allow_origin: Vec<String>,
    /// How many connections each port keeps open; past that, the one idle the longest is closed
    #[arg(long, env = "QUADRAT_MAX_CONNECTIONS", value_name = "N", default_value_t = 2048)]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    max_connections: u32,
    #[command(flatten)]
    timing: TimingArgs,
}

/// A merge server has a third port.
#[derive(Args)]
pub struct MergeListenArgs {
    /// Where to serve PostgreSQL's protocol, for psql and SQL tools; without it, no such port is open
    #[arg(long, env = "QUADRAT_POSTGRES", value_name = "ADDR", value_parser = socket_address)]
    postgres: Option<SocketAddr>,
    #[command(flatten)]
    others: ListenArgs,
}

impl MergeListenArgs {
    pub fn check(&self) -> Result<(), String> {
        self.others.check(self.postgres)
    }

    pub async fn bind(&self) -> Result<Listeners> {
        self.others.bind(self.postgres).await
    }
}

impl ListenArgs {
    pub fn check(&self, postgres: Option<SocketAddr>) -> Result<(), String> {
        self.secrets.check()?;
        match self.beyond_loopback(postgres) {
            Some(address) if !self.insecure && !self.secrets.has_token() => Err(format!(
                "{address} is not a loopback address, and anyone who can reach it could read and \
                 drop every table; add --token, or --insecure if the network is trusted"
            )),
            _ => Ok(()),
        }
    }

    pub async fn bind(&self, postgres: Option<SocketAddr>) -> Result<Listeners> {
        // Each file is read once, since it may be a pipe.
        let dialer = self.secrets.caller.dialer()?;
        let (tokens, certificate) = (self.secrets.tokens(&dialer)?, self.secrets.certificate()?);
        if let (Some(address), Some(_), None) = (self.beyond_loopback(None), &tokens, &certificate)
        {
            tracing::warn!("tokens reach {address} in plain text; --tls-cert would hide them");
        }
        // Each port gets as many of the files as the store and the cache do together.
        let shares = 3 + u64::from(postgres.is_some());
        let most = raise_file_limit().map_or(u64::MAX, |files| files / shares);
        let max_connections = most.min(self.max_connections.into()) as usize;
        let port = |listener| Port {
            listener,
            tokens: tokens.clone(),
            certificate: certificate.clone(),
            max_connections,
        };
        let listener = bind(self.listen, "--listen").await?;
        let scheme = if certificate.is_some() { "https" } else { "http" };
        let mut listeners = Listeners {
            addresses: Addresses {
                scheme,
                grpc: listener.local_addr()?,
                http: None,
                postgres: None,
            },
            grpc: vec![port(listener)],
            http: None,
            postgres: None,
            dialer,
            timing: self.timing,
        };
        if let Some(address) = self.http {
            let guard = Guard {
                hosts: self.allow_host.clone(),
                any_host: tokens.is_some() && self.allow_host.is_empty(),
                origins: self.allow_origin.clone(),
            };
            let listener = bind(address, "--http").await?;
            listeners.addresses.http = Some(listener.local_addr()?);
            listeners.http = Some((port(listener), guard));
        }
        if let Some(address) = postgres {
            let listener = bind(address, "--postgres").await?;
            listeners.addresses.postgres = Some(listener.local_addr()?);
            listeners.postgres = Some(port(listener));
        }
        Ok(listeners)
    }

    fn beyond_loopback(&self, postgres: Option<SocketAddr>) -> Option<SocketAddr> {
        [self.listen]
            .into_iter()
            .chain(self.http)
            .chain(postgres)
            .find(|it| !it.ip().to_canonical().is_loopback())
    }
}

/// One server's bound ports, and how it deals with the world through them.
pub struct Listeners {
    pub(super) grpc: Vec<Port>,
    pub(super) http: Option<(Port, Guard)>,
    pub(super) postgres: Option<Port>,
    /// How it calls other servers.
    pub(super) dialer: Dialer,
    pub(super) timing: TimingArgs,
    pub addresses: Addresses,
}

impl Listeners {
    /// gRPC alone, on a free port of loopback, for callers in this process.
    pub async fn private(token: &Token, timing: TimingArgs) -> Result<Self> {
        let listener = bind((Ipv4Addr::LOCALHOST, 0).into(), "--listen").await?;
        let addresses =
            Addresses { scheme: "http", grpc: listener.local_addr()?, http: None, postgres: None };
        let tokens = Some(Tokens { full: token.clone(), read: None, ingest: None });
        let grpc = vec![Port {
            listener,
            tokens,
            certificate: None,
            max_connections: PRIVATE_CONNECTIONS,
        }];
        let dialer = Dialer { token: Some(token.clone()), authorities: None };
        Ok(Self { grpc, http: None, postgres: None, dialer, timing, addresses })
    }
}

#[derive(Clone, Copy)]
pub struct Addresses {
    /// `http` or `https`, for gRPC and HTTP.
    pub scheme: &'static str,
    pub grpc: SocketAddr,
    pub http: Option<SocketAddr>,
    pub postgres: Option<SocketAddr>,
}

/// The line that scripts wait for.
impl fmt::Display for Addresses {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "listening: grpc={}", self.grpc)?;
        self.http.map_or(Ok(()), |http| write!(f, " http={http}"))
    }
}

async fn bind(address: SocketAddr, flag: &str) -> Result<TcpListener> {
    TcpListener::bind(address).await.map_err(|error| {
        let cause = match error.kind() {
            ErrorKind::AddrInUse => "the port is already in use".to_owned(),
            _ => error.to_string(),
        };
        Error::Conflict(format!("can't listen on {address}: {cause}; pick another with {flag}"))
    })
}

fn socket_address(text: &str) -> Result<SocketAddr, String> {
    let mut found = text.to_socket_addrs().map_err(|error| format!("{error}; write HOST:PORT"))?;
    found.next().ok_or_else(|| "the name has no address".to_owned())
}

/// The port, if one is given, plays no part in the check.
fn host_name(text: &str) -> Result<String, &'static str> {
    let authority = text.parse::<Authority>().ok().filter(|_| !text.contains(['*', '@']));
    Ok(authority.ok_or("write one whole name, such as db.example")?.host().to_owned())
}

fn origin(text: &str) -> Result<String, &'static str> {
    let origin = text.trim_end_matches('/');
    let is_origin =
        |uri: Uri| uri.scheme().is_some() && uri.path_and_query().is_some_and(|p| p == "/");
    match origin.parse().is_ok_and(is_origin) && !origin.contains('*') {
        true => Ok(origin.to_owned()),
        false => Err("write a scheme and one whole name, such as https://dash.example:3000"),
    }
}
