//! One client's session: its state, and the loop over its messages.

use std::sync::Arc;
use std::time::Duration;

use pgwire::messages::PgWireFrontendMessage as Message;
use pgwire::messages::response::{ReadyForQuery, TransactionStatus};
use pgwire::messages::startup::{BackendKeyData, ParameterStatus, SecretKey};
use quadrat_core::Error;
use quadrat_postgres::error::SHUTTING_DOWN;
use quadrat_postgres::{Result, Settings, SqlError, refusal};

use super::Shared;
use super::cancel::CancelKey;
use super::portals::Portals;
use super::statements::Statements;
use super::transaction::Transaction;
use super::wire::{Received, Wire, is_fatal, malformed, without_zeros};

/// How long an idle session keeps the unread rows of its cursors. A person may be paging through them.
const MAX_IDLE_WITH_ROWS: Duration = Duration::from_secs(600);

pub struct Session {
    pub wire: Wire,
    pub shared: Arc<Shared>,
    pub settings: Settings,
    pub transaction: Transaction,
    pub statements: Statements,
    pub portals: Portals,
    pub key: CancelKey,
    /// The settings as the client last heard of them.
    reported: Option<Settings>,
    /// After an error in the extended protocol, all is skipped up to a `Sync`.
    is_skipping: bool,
    /// Whether the last thing sent was that the server is ready.
    is_ready: bool,
}

impl Session {
    pub fn new(wire: Wire, settings: Settings, shared: Arc<Shared>) -> Self {
        Self {
            wire,
            transaction: Transaction::new(&settings),
            settings,
            statements: Statements::new(&shared.api.backend.resources),
            portals: Portals::default(),
            key: shared.cancellations.new_key(),
            shared,
            reported: None,
            is_skipping: false,
            is_ready: false,
        }
    }

    pub async fn run(mut self: Box<Self>) {
        if let Err(error) = self.converse().await {
            self.wire.end_with(&error).await;
        }
    }

    /// Ends well when the client says goodbye.
    async fn converse(&mut self) -> Result<()> {
        drop(self.wire.caller.busy());
        self.wire
            .send(BackendKeyData::new(self.key.process_id, SecretKey::I32(self.key.secret)))?;
        self.be_ready().await?;
        loop {
            self.wait().await?;
            let _busy = self.wire.caller.busy();
            if std::mem::take(&mut self.is_ready) {
                self.key.begin_request();
            }
            let received = self.wire.receive().await?;
            let is_simple =
                matches!(received, Received::Message(Message::Query(_)) | Received::NotText(b'Q'));
            let server = self.wire.caller.server.clone();
            let outcome = match received {
                Received::Message(Message::Terminate(_)) => return Ok(()),
                Received::Message(Message::Sync(_)) => {
                    self.be_ready().await?;
                    continue;
                }
                _ if self.is_skipping => continue,
                Received::NotText(_) => Err(refusal!(NOT_UTF8, "the query is not in UTF-8")),
                Received::Message(message) => match message {
                    Message::Query(it) => {
                        server.observe("Query", self.simple_query(it.query)).await
                    }
                    Message::Parse(it) => server.observe("Parse", self.parse(it)).await,
                    Message::Bind(it) => self.bind(it),
                    Message::Describe(it) => server.observe("Describe", self.describe(it)).await,
                    Message::Execute(it) => server.observe("Execute", self.execute(it)).await,
                    Message::Close(it) => self.close(it),
                    Message::Flush(_) => self.wire.flush().await,
                    // As in PostgreSQL, for a client that began to send before its COPY was refused.
                    Message::CopyData(_) | Message::CopyDone(_) | Message::CopyFail(_) => Ok(()),
                    _ => return Err(malformed("it has no place in a session")),
                },
            };
            if let Err(error) = outcome {
                self.fail(error)?;
                self.is_skipping = true;
            }
            if is_simple {
                self.be_ready().await?;
            } else if self.is_skipping || self.wire.is_full() {
                self.wire.flush().await?;
            }
        }
    }

    /// Until a message begins. A server that is stopping ends a session that has nothing under way.
    async fn wait(&mut self) -> Result<()> {
        let stop = self.wire.caller.server.stop.clone();
        loop {
            let has_rows = self.portals.hold_memory();
            tokio::select! {
                biased;
                () = stop.cancelled(), if self.is_ready && !has_rows => {
                    let message = "the server is stopping; connect again";
                    return Err(SqlError::new(SHUTTING_DOWN, Error::Unavailable(message.into())));
                }
                begun = self.wire.wait() => return begun,
                () = tokio::time::sleep(MAX_IDLE_WITH_ROWS), if has_rows => self.portals.expire(),
            }
        }
    }

    fn fail(&mut self, error: SqlError) -> Result<()> {
        if is_fatal(&error) {
            return Err(error);
        } else if self.transaction.is_open() {
            self.transaction.status = TransactionStatus::Error;
        } else {
            self.end_transaction(false);
        }
        self.wire.send_error("ERROR", &error)
    }

    pub fn end_transaction(&mut self, commits: bool) {
        self.transaction.end(&mut self.settings, commits);
        self.portals.end_transaction(commits);
    }

    async fn be_ready(&mut self) -> Result<()> {
        if !self.transaction.is_open() {
            self.end_transaction(true);
        }
        for (name, value) in self.settings.news(self.reported.as_ref()) {
            // pgwire refuses a message of over 30,000 bytes, and a client can name itself at any length.
            let value = quadrat_core::cut_short(&without_zeros(&value), 1000);
            self.wire.send(ParameterStatus::new(name.into(), value))?;
        }
        (self.reported, self.is_skipping, self.is_ready) =
            (Some(self.settings.clone()), false, true);
        self.wire.send(ReadyForQuery::new(self.transaction.status))?;
        self.wire.flush().await
    }

    /// Drops `work`, and so stops it, if the client cancels it or goes away.
    pub async fn unless_cancelled<T>(
        &mut self,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let token = self.key.token();
        tokio::select! {
            biased;
            () = token.cancelled() => Err(cancelled()),
            outcome = work => outcome,
            error = self.wire.closed() => Err(error),
        }
    }
}

pub fn cancelled() -> SqlError {
    Error::Cancelled("the query was cancelled at the client's request".into()).into()
}
