//! The port for PostgreSQL's protocol: each connection is one long session, in a task of its own.

use std::io;
use std::sync::Arc;

use axum::serve::Listener;
use quadrat_core::{Error, Result};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tonic::Code;

use super::accept::{Incoming, Io};
use super::calls::{Call, Need, Protocol};
use super::connections::Connections;
use super::observe::OpenRequest;
use super::{Port, ServerState};
use crate::status::codes;

/// One client's connection.
pub struct Caller {
    io: Box<dyn Io>,
    /// Present until the connection is encrypted, if the port has a certificate.
    tls: Option<TlsAcceptor>,
    pub server: Arc<ServerState>,
}

impl Caller {
    pub fn io(&mut self) -> &mut (impl AsyncRead + AsyncWrite + Send + Unpin) {
        &mut self.io
    }

    pub fn lacks_tls(&self) -> bool {
        self.tls.is_some()
    }

    pub async fn with_tls(mut self) -> io::Result<Self> {
        if let Some(tls) = self.tls.take() {
            self.io = Box::new(tls.accept(self.io).await?);
        }
        Ok(self)
    }

    /// Until this is dropped, a full port doesn't close the connection. One that is never busy is
    /// closed as silent.
    pub fn busy(&self) -> impl Drop + Send + Sync + use<> {
        self.io.activity().begin_request()
    }
}

impl ServerState {
    /// Runs one request of a session under a trace of its own, and counts how it ends.
    pub async fn observe<T, E: AsRef<Error>>(
        self: Arc<Self>,
        name: &'static str,
        request: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let call = Call { protocol: Protocol::Postgres, name, need: Need::Read };
        let mut open = OpenRequest::new(self, call, None);
        let outcome = open.within(request).await;
        open.end_with(outcome.as_ref().map_or_else(|error| codes(error.as_ref()).0, |_| Code::Ok));
        outcome
    }
}

/// After `server.stop`, it returns once every session has ended. The sessions check the tokens.
pub async fn serve_postgres<F: Future<Output = ()> + Send + 'static>(
    port: Port,
    server: Arc<ServerState>,
    session: impl Fn(Caller) -> F,
) -> Result<()> {
    let tls = port.certificate.map(|it| it.acceptor("postgresql"));
    let connections = Connections::new(Protocol::Postgres, port.max_connections);
    let mut incoming = Incoming::new(port.listener, tls.clone(), connections);
    let mut sessions = JoinSet::new();
    while let Some((io, _)) = server.stop.run_until_cancelled(incoming.accept()).await {
        while sessions.try_join_next().is_some() {}
        let tls = tls.clone().filter(|_| !io.is_encrypted());
        sessions.spawn(session(Caller { io, tls, server: server.clone() }));
    }
    drop(incoming);
    while sessions.join_next().await.is_some() {}
    Ok(())
}
