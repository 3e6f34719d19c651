//! Accepts connections. One is handed to the server once it has sent its first byte or, on a TLS
//! port, finished its handshake. Each waits for that in its own task, so a slow one holds up
//! neither the others nor a shutdown.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use axum::serve::Listener;
use futures::{FutureExt, TryFutureExt};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tonic::transport::server::Connected;

const OPENING_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) trait Io: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}

impl Connected for Box<dyn Io> {
    type ConnectInfo = ();

    fn connect_info(&self) {}
}

pub(super) struct Incoming {
    pub listener: TcpListener,
    pub tls: Option<TlsAcceptor>,
    pub opening: JoinSet<(io::Result<Box<dyn Io>>, SocketAddr)>,
}

impl Listener for Incoming {
    type Io = Box<dyn Io>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            tokio::select! {
                (stream, peer) = Listener::accept(&mut self.listener) => {
                    let opening = timeout(OPENING_TIMEOUT, open(stream, self.tls.clone()));
                    let opening = opening.unwrap_or_else(|late| Err(late.into()));
                    self.opening.spawn(opening.map(move |opened| (opened, peer)));
                }
                Some(opened) = self.opening.join_next() => match opened {
                    Ok((Ok(connection), peer)) => return (connection, peer),
                    Ok((Err(error), peer)) => {
                        tracing::debug!("dropped a connection from {peer}: {error}");
                    }
                    Err(fault) => tracing::error!("dropped a connection: {fault}"),
                },
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }
}

async fn open(stream: TcpStream, tls: Option<TlsAcceptor>) -> io::Result<Box<dyn Io>> {
    stream.set_nodelay(true)?;
    if let Some(tls) = tls {
        return Ok(Box::new(tls.accept(stream).await?));
    }
    match stream.peek(&mut [0]).await? {
        0 => Err(io::ErrorKind::UnexpectedEof.into()),
        _ => Ok(Box::new(stream)),
    }
}
