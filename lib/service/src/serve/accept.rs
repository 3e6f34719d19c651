//! Takes connections, and hands over those that have begun to speak and, where TLS is on, finished
//! their handshake. Each waits in its own task, so a slow one holds up neither others nor a drain.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use axum::http::Version;
use axum::serve::Listener;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tonic::transport::Server;
use tonic::transport::server::Connected;

use super::access::Refusal;
use super::calls::Protocol;

const OPENING_TIMEOUT: Duration = Duration::from_secs(30);
/// The first byte that a TLS client sends.
const TLS_HANDSHAKE: u8 = 0x16;

pub(super) trait Io: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}

impl Connected for Box<dyn Io> {
    type ConnectInfo = ();

    fn connect_info(&self) {}
}

pub(super) struct Incoming {
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    opening: JoinSet<Option<(Box<dyn Io>, SocketAddr)>>,
}

impl Incoming {
    pub(super) fn new(listener: TcpListener, tls: Option<TlsAcceptor>) -> Self {
        Self { listener, tls, opening: JoinSet::new() }
    }
}

impl Listener for Incoming {
    type Io = Box<dyn Io>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            tokio::select! {
                (stream, peer) = Listener::accept(&mut self.listener) => {
                    self.opening.spawn(open_in_time(stream, peer, self.tls.clone()));
                }
                Some(opened) = self.opening.join_next() => {
                    if let Ok(Some(connection)) = opened {
                        return connection;
                    }
                }
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }
}

async fn open_in_time(
    stream: TcpStream,
    peer: SocketAddr,
    tls: Option<TlsAcceptor>,
) -> Option<(Box<dyn Io>, SocketAddr)> {
    let opened = timeout(OPENING_TIMEOUT, open(stream, tls)).await;
    let opened = opened.unwrap_or_else(|late| Err(late.into()));
    let dropped = |error: &_| tracing::debug!("dropped a connection from {peer}: {error}");
    Some((opened.inspect_err(dropped).ok()?, peer))
}

async fn open(stream: TcpStream, tls: Option<TlsAcceptor>) -> io::Result<Box<dyn Io>> {
    stream.set_nodelay(true)?;
    let mut first = [0];
    if stream.peek(&mut first).await? == 0 {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    match tls {
        None => Ok(Box::new(stream)),
        Some(tls) if first == [TLS_HANDSHAKE] => Ok(Box::new(tls.accept(stream).await?)),
        Some(_) => {
            refuse_plain_text(stream).await.map_err(io::Error::other)?;
            Err(io::Error::other("it sent plain text to a TLS port"))
        }
    }
}

/// Gives the connection to a server that has no routes, and can only say what is wrong.
async fn refuse_plain_text(stream: TcpStream) -> Result<(), tonic::transport::Error> {
    let refuse = async |request: Request| {
        let is_grpc = request.version() == Version::HTTP_2;
        Refusal::PlainText.respond(if is_grpc { Protocol::Grpc } else { Protocol::Http }, request)
    };
    Server::builder()
        .accept_http1(true)
        .max_connection_age(OPENING_TIMEOUT)
        .max_connection_age_grace(OPENING_TIMEOUT)
        .add_routes(Router::new().fallback(refuse).into())
        .serve_with_incoming(futures::stream::iter([io::Result::Ok(stream)]))
        .await
}
