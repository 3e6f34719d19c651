//! Accepts connections. One is handed to the server once it has sent its first byte or, on a TLS
//! port, finished its handshake. Each waits for that in its own task, so a slow one holds up
//! neither the others nor a shutdown.

use std::io;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use axum::extract::{ConnectInfo, Request, connect_info};
use axum::middleware::Next;
use axum::response::Response;
use axum::serve::{IncomingStream, Listener};
use futures::FutureExt;
use http_body_util::BodyExt;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::{Interval, interval};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tonic::transport::server::Connected;

use super::calls::Protocol;
use super::connections::{Activity, Connection, Connections};

const TLS_HANDSHAKE: u8 = 0x16;
const CHECK_EVERY: Duration = Duration::from_secs(1);
/// How much the system holds of what is still to be sent. With more, a slow reader would look
/// stalled, since a write waits until much of it has gone.
#[cfg(target_os = "linux")]
const UNSENT_BYTES: u32 = 256 << 10;

pub(super) trait Io: AsyncRead + AsyncWrite + Send + Unpin {
    fn activity(&self) -> Activity;

    fn is_encrypted(&self) -> bool;
}

impl Io for Connection {
    fn activity(&self) -> Activity {
        self.activity.clone()
    }

    fn is_encrypted(&self) -> bool {
        false
    }
}

impl Io for TlsStream<Box<dyn Io>> {
    fn activity(&self) -> Activity {
        self.get_ref().0.activity()
    }

    fn is_encrypted(&self) -> bool {
        true
    }
}

impl Connected for Box<dyn Io> {
    type ConnectInfo = ConnectInfo<Activity>;

    fn connect_info(&self) -> Self::ConnectInfo {
        ConnectInfo(self.activity())
    }
}

impl connect_info::Connected<IncomingStream<'_, Incoming>> for Activity {
    fn connect_info(stream: IncomingStream<'_, Incoming>) -> Self {
        stream.io().activity()
    }
}

/// The middleware that tells a connection of its requests. One lasts until its reply's body is gone.
pub(super) async fn count_as_busy(request: Request, next: Next) -> Response {
    let activity = request.extensions().get::<ConnectInfo<Activity>>();
    let busy = activity.map(|ConnectInfo(activity)| activity.clone().begin_request());
    next.run(request).await.map(|body| {
        axum::body::Body::new(body.map_err(move |error| {
            let _held_by_the_body = &busy;
            error
        }))
    })
}

pub(super) struct Incoming {
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    connections: Connections,
    checks: Interval,
    opening: JoinSet<(io::Result<Box<dyn Io>>, SocketAddr)>,
}

impl Incoming {
    pub fn new(listener: TcpListener, tls: Option<TlsAcceptor>, connections: Connections) -> Self {
        Self { listener, tls, connections, checks: interval(CHECK_EVERY), opening: JoinSet::new() }
    }
}

impl Listener for Incoming {
    type Io = Box<dyn Io>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            tokio::select! {
                (stream, peer) = Listener::accept(&mut self.listener) => {
                    let Some(connection) = self.connections.admit(stream) else {
                        tracing::warn!("refused a connection from {peer}: all are busy (--max-connections)");
                        continue;
                    };
                    let opened = open(connection, self.tls.clone(), self.connections.protocol);
                    self.opening.spawn(opened.map(move |it| (it, peer)));
                    // Lets a connection that has just been closed give up its file.
                    tokio::task::yield_now().await;
                }
                _ = self.checks.tick() => self.connections.close_overdue(Instant::now()),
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

async fn open(
    connection: Connection,
    tls: Option<TlsAcceptor>,
    protocol: Protocol,
) -> io::Result<Box<dyn Io>> {
    connection.stream.set_nodelay(true)?;
    // A sandbox may lack the option, and all else works without it.
    #[cfg(target_os = "linux")]
    socket2::SockRef::from(&connection.stream).set_tcp_notsent_lowat(UNSENT_BYTES).ok();
    // Until then, a connection takes no buffers.
    let first = connection.first_byte().await?;
    let connection: Box<dyn Io> = Box::new(connection);
    // Most of PostgreSQL's clients ask for TLS in plain text first.
    match tls.filter(|_| protocol != Protocol::Postgres || first == TLS_HANDSHAKE) {
        Some(tls) => Ok(Box::new(tls.accept(connection).await?)),
        None => Ok(connection),
    }
}
