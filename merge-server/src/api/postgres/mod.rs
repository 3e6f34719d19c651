//! PostgreSQL's protocol. A connection logs in, and then its session takes one message at a time.

mod cancel;
mod commands;
mod extended;
mod login;
mod portals;
mod queries;
mod scram;
mod sending;
mod session;
mod statements;
mod transaction;
mod wire;

use std::sync::Arc;

use quadrat_core::Result;
use quadrat_service::serve::{Caller, Port, ServerState, serve_postgres};

use self::cancel::Cancellations;
use self::scram::Passwords;
use super::Api;

/// What all the connections of the port share.
struct Shared {
    api: Api,
    /// Without them, anyone may connect.
    passwords: Option<Passwords>,
    cancellations: Cancellations,
}

impl Api {
    pub async fn serve_postgres(self, port: Port, server: Arc<ServerState>) -> Result<()> {
        let passwords = port.tokens.as_ref().map(Passwords::of);
        let shared = Arc::new(Shared { api: self, passwords, cancellations: Default::default() });
        serve_postgres(port, server, move |caller| converse(caller, shared.clone())).await
    }
}

async fn converse(caller: Caller, shared: Arc<Shared>) {
    let stop = caller.server.stop.clone();
    // Boxed, so that a connection that has yet to log in takes no room for a session.
    if let Some(Some(session)) = stop.run_until_cancelled(login::admit(caller, shared)).await {
        Box::pin(session.run()).await;
    }
}
