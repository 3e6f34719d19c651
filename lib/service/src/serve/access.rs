//! Lets a request through only with a token that allows it.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use tonic::{Code, Status};

use super::calls::{Need, Protocol};
use super::http::failure;
use crate::Token;
use crate::token::Digest;

/// How long the rest of a refused body is read and thrown away.
const MAX_DISCARDING: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Tokens {
    /// May do anything.
    pub full: Token,
    /// May do whatever changes nothing.
    pub read: Option<Token>,
}

/// Why a request is turned away before it is looked at.
#[derive(Clone, Copy)]
pub(super) enum Refusal {
    NoToken,
    WrongToken,
    ReadOnly,
    PlainText,
}

impl Tokens {
    fn admit(&self, protocol: Protocol, request: &Request) -> Result<(), Refusal> {
        let need = protocol.call(request.method(), request.uri().path()).need;
        if need == Need::Nothing {
            return Ok(());
        }
        let header = request.headers().get(header::AUTHORIZATION);
        let given = header.and_then(Digest::of_bearer).ok_or(Refusal::NoToken)?;
        let is_reader = self.read.as_ref().is_some_and(|token| token.matches(&given));
        match (self.full.matches(&given), is_reader, need) {
            (true, _, _) | (_, true, Need::Read) => Ok(()),
            (_, true, _) => Err(Refusal::ReadOnly),
            _ => Err(Refusal::WrongToken),
        }
    }
}

/// The middleware. Without tokens, the port is open.
pub(super) async fn check(
    State((protocol, tokens)): State<(Protocol, Option<Arc<Tokens>>)>,
    request: Request,
    next: Next,
) -> Response {
    match tokens.map_or(Ok(()), |tokens| tokens.admit(protocol, &request)) {
        Ok(()) => next.run(request).await,
        Err(refusal) => refusal.respond(protocol, request),
    }
}

impl Refusal {
    pub(super) fn respond(self, protocol: Protocol, request: Request) -> Response {
        let (code, status, message) = match self {
            Self::NoToken => (
                Code::Unauthenticated,
                StatusCode::UNAUTHORIZED,
                "the server needs a token; give it with --token or --token-file, or in the header \
                 `Authorization: Bearer TOKEN`",
            ),
            Self::WrongToken => (
                Code::Unauthenticated,
                StatusCode::UNAUTHORIZED,
                "the token is wrong; give the server's --token or its --read-token",
            ),
            Self::ReadOnly => (
                Code::PermissionDenied,
                StatusCode::FORBIDDEN,
                "the read token may change nothing; give the server's --token",
            ),
            Self::PlainText => (
                Code::InvalidArgument,
                StatusCode::BAD_REQUEST,
                "this port takes only TLS; call it with https://, and with --tls-ca if its \
                 certificate is from a private authority",
            ),
        };
        if protocol == Protocol::Grpc {
            return Status::new(code, message).into_http::<Body>();
        }
        // Most clients read no reply until they have sent all their body.
        let mut body = request.into_body().into_data_stream();
        let discard = async move { while let Some(Ok(_)) = body.next().await {} };
        tokio::spawn(tokio::time::timeout(MAX_DISCARDING, discard));
        let challenge =
            (code == Code::Unauthenticated).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (challenge, failure(status, code, message)).into_response()
    }
}
