//! The start of a connection: TLS, the password and the first settings.

use std::sync::Arc;

use pgwire::messages::PgWireFrontendMessage::{
    self, CancelRequest, PasswordMessageFamily, SslNegotiation,
};
use pgwire::messages::SslNegotiationMetaMessage::PostgresSsl;
use pgwire::messages::response::{GssEncResponse, SslResponse};
use pgwire::messages::startup::{self, Authentication, NegotiateProtocolVersion, Startup};
use quadrat_core::Error;
use quadrat_postgres::error::NOT_AUTHORIZED;
use quadrat_postgres::{Result, Settings, SqlError};
use quadrat_service::serve::Caller;

use super::Shared;
use super::scram::{MECHANISM, Passwords};
use super::session::Session;
use super::wire::{Phase, Received, Wire, malformed};

/// One for GSSAPI and one for TLS, and then the connection's first real message.
const MAX_OPENING_MESSAGES: usize = 3;

/// `None` if the connection has ended: it was refused, or only came to cancel a query.
pub async fn admit(caller: Caller, shared: Arc<Shared>) -> Option<Box<Session>> {
    let server = caller.server.clone();
    let (mut wire, startup) =
        open(Wire::new(caller, shared.api.backend.resources.reserve()), &shared).await?;
    match server.observe("Login", log_in(&mut wire, startup, &shared)).await {
        Ok(settings) => Some(Session::new(wire, settings, shared).into()),
        Err(error) => {
            wire.end_with(&error).await;
            None
        }
    }
}

async fn open(mut wire: Wire, shared: &Shared) -> Option<(Wire, Startup)> {
    let mut error = malformed("a connection begins with a startup message");
    for _ in 0..MAX_OPENING_MESSAGES {
        match wire.receive().await {
            Ok(Received::Message(PgWireFrontendMessage::Startup(startup))) => {
                return Some((wire, startup));
            }
            // Most clients send this in plain text, whatever their session has.
            Ok(Received::Message(CancelRequest(request))) => {
                shared.cancellations.cancel(request.pid, request.secret_key.as_i32());
                return None;
            }
            Ok(Received::Message(SslNegotiation(PostgresSsl(_)))) if wire.caller.lacks_tls() => {
                wire.send(SslResponse::Accept).ok()?;
                wire.flush().await.ok()?;
                wire = wire.with_tls().await?;
                continue;
            }
            Ok(Received::Message(SslNegotiation(PostgresSsl(_)))) => {
                wire.send(SslResponse::Refuse).ok()?
            }
            Ok(Received::Message(SslNegotiation(_))) => wire.send(GssEncResponse::Refuse).ok()?,
            other => {
                error = other.err().unwrap_or(error);
                break;
            }
        }
        wire.flush().await.ok()?;
    }
    wire.end_with(&error).await;
    None
}

async fn log_in(wire: &mut Wire, startup: Startup, shared: &Shared) -> Result<Settings> {
    if wire.caller.lacks_tls() {
        let message = "this server takes only encrypted connections; connect with sslmode=require or verify-full";
        return Err(SqlError::new(NOT_AUTHORIZED, Error::Denied(message.into())));
    }
    let mut parameters = startup.parameters;
    let extensions =
        Vec::from_iter(parameters.keys().filter(|name| name.starts_with("_pq_.")).cloned());
    parameters.retain(|name, _| !name.starts_with("_pq_."));
    if startup.protocol_number_minor > 0 || !extensions.is_empty() {
        wire.send(NegotiateProtocolVersion::new(Startup::PROTOCOL_VERSION_3_0, extensions))?;
    }
    wire.phase = Phase::LoggingIn;
    if let Some(passwords) = &shared.passwords {
        check_password(wire, passwords).await?;
    }
    wire.send(Authentication::Ok)?;
    wire.phase = Phase::Session;
    Settings::new(parameters, shared.api.backend.limits)
}

async fn check_password(wire: &mut Wire, passwords: &Passwords) -> Result<()> {
    let first = ask(wire, Authentication::SASL(vec![MECHANISM.into()])).await?;
    let first = first.into_sasl_initial_response().map_err(malformed)?;
    if first.auth_method != MECHANISM {
        return Err(malformed(format_args!("the only mechanism is {MECHANISM}")));
    }
    let (challenge, reply) = passwords.challenge(&first.data.unwrap_or_default())?;
    let last = ask(wire, Authentication::SASLContinue(reply.into())).await?;
    let proof = challenge.verify(&last.into_sasl_response().map_err(malformed)?.data)?;
    wire.send(Authentication::SASLFinal(proof.into()))
}

async fn ask(wire: &mut Wire, question: Authentication) -> Result<startup::PasswordMessageFamily> {
    wire.send(question)?;
    wire.flush().await?;
    match wire.receive().await? {
        Received::Message(PasswordMessageFamily(answer)) => Ok(answer),
        _ => Err(malformed("the password comes first")),
    }
}
