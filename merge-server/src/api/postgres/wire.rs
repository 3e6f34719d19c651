//! Messages in and out of one connection, within the limits on their size and their time.

use std::io;
use std::time::Instant;

use bytes::BytesMut;
use pgwire::messages::response::{ErrorResponse, NoticeResponse};
use pgwire::messages::{DecodeContext, Message, PgWireFrontendMessage, ProtocolVersion};
use quadrat_core::{Error, cut_short};
use quadrat_postgres::error::PROTOCOL_VIOLATION;
use quadrat_postgres::{Result, SqlError, refusal};
use quadrat_service::resources::Reservation;
use quadrat_service::serve::{Caller, MAX_SILENCE};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout_at;

/// PostgreSQL's own limit, until a client has logged in.
const MAX_LOGIN_MESSAGE_BYTES: usize = 10_000;
const MAX_MESSAGE_BYTES: usize = quadrat_proto::MAX_QUERY_REQUEST_BYTES;
/// What a connection holds of its input without taking it from the budget.
const READ_BYTES: usize = 8 << 10;
const SEND_AT_BYTES: usize = 32 << 10;
const MAX_ERROR_CHARS: usize = 4000;

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    /// Its messages have no letter before their length.
    Opening,
    LoggingIn,
    Session,
}

pub enum Received {
    Message(PgWireFrontendMessage),
    /// A whole message with this letter, whose text is not UTF-8.
    NotText(u8),
}

pub struct Wire {
    pub caller: Caller,
    pub phase: Phase,
    input: BytesMut,
    output: BytesMut,
    /// For a message that is larger than usual.
    memory: Reservation,
}

pub fn lost(error: io::Error) -> SqlError {
    SqlError::new("08006", Error::Cancelled(format!("the connection ended: {error}")))
}

/// Whether the session can't go on after it.
pub fn is_fatal(error: &SqlError) -> bool {
    error.state == "08006"
}

impl Wire {
    pub fn new(caller: Caller, memory: Reservation) -> Self {
        Self {
            caller,
            phase: Phase::Opening,
            input: BytesMut::new(),
            output: BytesMut::new(),
            memory,
        }
    }

    /// Plain text that came behind the request must not pass for what was encrypted.
    pub async fn with_tls(mut self) -> Option<Self> {
        self.caller = self.caller.with_tls().await.ok()?;
        self.input.is_empty().then_some(self)
    }

    /// The letter of the next message, if it has begun to arrive.
    pub fn next_letter(&self) -> Option<u8> {
        self.input.first().copied()
    }

    /// Ends once a message has begun to arrive. It may be cancelled.
    pub async fn wait(&mut self) -> Result<()> {
        if self.input.is_empty() {
            // An idle connection keeps no large buffer.
            self.memory = self.memory.sibling();
            (self.input, self.output) =
                (BytesMut::with_capacity(READ_BYTES), self.output[..].into());
            self.read().await?;
        }
        Ok(())
    }

    /// Ends if the client goes away, so that its query stops. It may be cancelled.
    pub async fn closed(&mut self) -> SqlError {
        while self.input.len() < READ_BYTES {
            if let Err(error) = self.read().await {
                return error;
            }
        }
        std::future::pending().await
    }

    async fn read(&mut self) -> Result<()> {
        if self.input.len() == self.input.capacity() {
            self.input.reserve(READ_BYTES);
        }
        match self.caller.io().read_buf(&mut self.input).await.map_err(lost)? {
            0 => Err(lost(io::ErrorKind::UnexpectedEof.into())),
            _ => Ok(()),
        }
    }

    async fn fill(&mut self, bytes: usize, deadline: Instant) -> Result<()> {
        if bytes > READ_BYTES {
            self.memory.grow_to(bytes)?;
            self.input.reserve(bytes.saturating_sub(self.input.len()));
        }
        while self.input.len() < bytes {
            let late =
                |_| refusal!(PROTOCOL_VIOLATION, "a message took over {MAX_SILENCE:?} to arrive");
            timeout_at(deadline.into(), self.read()).await.map_err(late)??;
        }
        Ok(())
    }

    /// After an error, the start of the next message is not known.
    pub async fn receive(&mut self) -> Result<Received> {
        let (start, deadline) =
            (usize::from(self.phase != Phase::Opening), Instant::now() + MAX_SILENCE);
        self.fill(start + 4, deadline).await?;
        let length =
            self.input[start..start + 4].iter().fold(0, |sum, byte| sum << 8 | usize::from(*byte));
        let most =
            if self.phase == Phase::Session { MAX_MESSAGE_BYTES } else { MAX_LOGIN_MESSAGE_BYTES };
        if length > most {
            return Err(refusal!(
                PROTOCOL_VIOLATION,
                "a message of {length} bytes is over the limit of {most}"
            ));
        }
        self.fill(start + length.max(4), deadline).await?;
        let mut frame = self.input.split_to(start + length.max(4));
        // pgwire would put U+FFFD for such bytes, and so change the query.
        let texts = if start == 1 && frame[0] == b'P' {
            2
        } else {
            usize::from(start == 1 && frame[0] == b'Q')
        };
        if frame[start + 4..]
            .split(|byte| *byte == 0)
            .take(texts)
            .any(|it| str::from_utf8(it).is_err())
        {
            return Ok(Received::NotText(frame[0]));
        } else if start == 1
            && frame[0] == b'Q'
            && frame[5..].iter().position(|byte| *byte == 0) != Some(frame.len().wrapping_sub(6))
        {
            return Err(malformed("a query must end at its first zero byte"));
        }
        let mut context = DecodeContext::new(ProtocolVersion::PROTOCOL3_0);
        context.awaiting_frontend_startup = self.phase == Phase::Opening;
        // The requests for TLS and GSSAPI have numbers that start with 1234, 5679 and 1234, 5680.
        context.awaiting_frontend_ssl =
            start == 0 && matches!(frame.get(4..), Some([4, 210, 22, 47 | 48]));
        match PgWireFrontendMessage::decode(&mut frame, &context) {
            Ok(Some(message)) => Ok(Received::Message(message)),
            Ok(None) => Err(malformed("it is too short")),
            Err(error) => Err(malformed(error)),
        }
    }

    pub fn send(&mut self, message: impl Message) -> Result<()> {
        let start = self.output.len();
        message.encode(&mut self.output).map_err(|error| {
            self.output.truncate(start);
            Error::Internal(format!("can't write a message: {error}")).into()
        })
    }

    pub fn send_error(
        &mut self,
        severity: &str,
        SqlError { state, error, is_stale }: &SqlError,
    ) -> Result<()> {
        let mut fields = report(severity, state, &error.to_string());
        // JDBC and asyncpg prepare a statement again when they see this routine's name.
        fields.extend(is_stale.then(|| (b'R', "RevalidateCachedQuery".into())));
        self.send(ErrorResponse::new(fields))
    }

    pub fn send_notice(&mut self, severity: &str, state: &str, message: &str) -> Result<()> {
        self.send(NoticeResponse::new(report(severity, state, message)))
    }

    pub async fn flush(&mut self) -> Result<()> {
        self.caller.io().write_all_buf(&mut self.output).await.map_err(lost)?;
        self.caller.io().flush().await.map_err(lost)
    }

    pub fn is_full(&self) -> bool {
        self.output.len() >= SEND_AT_BYTES
    }

    /// Says why the connection ends, if it is still there.
    pub async fn end_with(mut self, error: &SqlError) {
        if !is_fatal(error) && self.send_error("FATAL", error).is_ok() && self.flush().await.is_ok()
        {
            _ = self.caller.io().shutdown().await;
        }
    }
}

pub fn malformed(cause: impl std::fmt::Display) -> SqlError {
    SqlError::new(PROTOCOL_VIOLATION, Error::Invalid(format!("a message is malformed: {cause}")))
}

/// A zero byte would end the text early, and the rest would be read as fields.
pub fn without_zeros(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

fn report(severity: &str, state: &str, message: &str) -> Vec<(u8, String)> {
    let message = without_zeros(&cut_short(message, MAX_ERROR_CHARS));
    vec![(b'S', severity.into()), (b'V', severity.into()), (b'C', state.into()), (b'M', message)]
}
