//! Lets a request through only with a token that allows it.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use tonic::{Code, Status};

use super::calls::{Need, Protocol};
use super::http::failure;
use crate::token::{Token, digest_of_bearer};

/// How long the rest of a refused body is read and thrown away.
const MAX_DISCARDING: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Tokens {
    /// May do anything.
    pub full: Token,
    /// May do whatever changes nothing.
    pub read: Option<Token>,
    /// May add rows to a table as it is.
    pub ingest: Option<Token>,
}

/// Among a request's extensions, if it came with the ingest token.
#[derive(Clone, Copy)]
pub struct IngestOnly;

const NO_TOKEN: &str = "the server needs a token; give it with --token or --token-file, or in the \
                        header `Authorization: Bearer TOKEN`";
const WRONG_TOKEN: &str = "the token is wrong; give the server's --token or its --read-token";
const READ_ONLY: &str = "the read token may change nothing; give the server's --token";

const INGEST_ONLY: &str = "the ingest token may only add rows, by `POST /v1/tables/TABLE/events` or \
                           the gRPC call `Load`; give the server's --token or its --read-token";

impl Tokens {
    fn admit(&self, protocol: Protocol, request: &mut Request) -> Result<(), Status> {
        let need = protocol.call(request.method(), request.uri().path()).need;
        if need == Need::Nothing {
            return Ok(());
        }
        let header = request.headers().get(header::AUTHORIZATION);
        let given =
            header.and_then(digest_of_bearer).ok_or_else(|| Status::unauthenticated(NO_TOKEN))?;
        let is = |token: &Option<Token>| token.as_ref().is_some_and(|token| token.matches(&given));
        match (is(&self.read), is(&self.ingest), need) {
            _ if self.full.matches(&given) => Ok(()),
            (true, _, Need::Read) => Ok(()),
            (_, true, Need::Ingest) => {
                request.extensions_mut().insert(IngestOnly);
                Ok(())
            }
            (true, ..) => Err(Status::permission_denied(READ_ONLY)),
            (_, true, _) => Err(Status::permission_denied(INGEST_ONLY)),
            _ => Err(Status::unauthenticated(WRONG_TOKEN)),
        }
    }
}

/// The middleware. Without tokens, the port is open.
pub(super) async fn check(
    State((protocol, tokens)): State<(Protocol, Option<Arc<Tokens>>)>,
    mut request: Request,
    next: Next,
) -> Response {
    match tokens.map_or(Ok(()), |tokens| tokens.admit(protocol, &mut request)) {
        Ok(()) => next.run(request).await,
        Err(refusal) if protocol == Protocol::Grpc => refusal.into_http(),
        Err(refusal) => refuse_over_http(&refusal, request),
    }
}

fn refuse_over_http(refusal: &Status, request: Request) -> Response {
    // Most clients read no reply until they have sent all their body.
    let mut body = request.into_body().into_data_stream();
    let discard = async move { while let Some(Ok(_)) = body.next().await {} };
    tokio::spawn(tokio::time::timeout(MAX_DISCARDING, discard));
    let (status, challenge) = match refusal.code() {
        Code::PermissionDenied => (StatusCode::FORBIDDEN, None),
        _ => (StatusCode::UNAUTHORIZED, Some([(header::WWW_AUTHENTICATE, "Bearer")])),
    };
    (challenge, failure(status, refusal.code(), refusal.message())).into_response()
}
