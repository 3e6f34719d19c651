//! The one mapping between Quadrat's errors, gRPC's codes and HTTP's.

use std::error::Error as StdError;

use axum::http::StatusCode as Http;
use quadrat_core::Error;
use tonic::{Code, Status};

/// A status travels percent-encoded in a header, and stock clients refuse headers over 8 KiB.
const MAX_MESSAGE_BYTES: usize = 2000;

fn codes(error: &Error) -> (Code, &'static str, Http) {
    match error {
        Error::Invalid(_) => (Code::InvalidArgument, "invalid_argument", Http::BAD_REQUEST),
        Error::NotFound(_) => (Code::NotFound, "not_found", Http::NOT_FOUND),
        Error::Conflict(_) => (Code::FailedPrecondition, "failed_precondition", Http::CONFLICT),
        Error::Denied(_) => (Code::PermissionDenied, "permission_denied", Http::FORBIDDEN),
        Error::Exhausted(_) => {
            (Code::ResourceExhausted, "resource_exhausted", Http::TOO_MANY_REQUESTS)
        }
        Error::Unavailable(_) => (Code::Unavailable, "unavailable", Http::SERVICE_UNAVAILABLE),
        Error::Timeout(_) => (Code::DeadlineExceeded, "deadline_exceeded", Http::GATEWAY_TIMEOUT),
        Error::Cancelled(_) => (Code::Cancelled, "cancelled", Http::SERVICE_UNAVAILABLE),
        Error::Damaged(_) => (Code::DataLoss, "data_loss", Http::INTERNAL_SERVER_ERROR),
        Error::Internal(_) => (Code::Internal, "internal", Http::INTERNAL_SERVER_ERROR),
    }
}

/// The name of the error's gRPC code, as JSON errors spell it.
pub fn code_name(error: &Error) -> &'static str {
    codes(error).1
}

pub(crate) fn http_status(error: &Error) -> Http {
    codes(error).2
}

/// A long message loses its middle: it starts with the thing, and ends with the way out.
pub fn to_status(error: Error) -> Status {
    let mut message = error.to_string();
    if message.len() > MAX_MESSAGE_BYTES {
        let boundary = |at| (0..=at).rfind(|&at| message.is_char_boundary(at)).unwrap_or(0);
        let kept = MAX_MESSAGE_BYTES / 2;
        let middle = boundary(kept)..boundary(message.len() - kept);
        message.replace_range(middle, " ... ");
    }
    Status::new(codes(&error).0, message)
}

pub fn from_status(status: Status) -> Error {
    // Only a status that tonic made from a broken connection has a source. Its code says little.
    if let Some(source) = status.source() {
        return Error::Unavailable(format!("the connection failed: {}", root_cause(source)));
    }
    let message = status.message().to_owned();
    match status.code() {
        Code::InvalidArgument | Code::OutOfRange | Code::Unimplemented => Error::Invalid(message),
        Code::NotFound => Error::NotFound(message),
        Code::FailedPrecondition | Code::AlreadyExists | Code::Aborted => Error::Conflict(message),
        Code::PermissionDenied | Code::Unauthenticated => Error::Denied(message),
        Code::ResourceExhausted => Error::Exhausted(message),
        Code::Unavailable | Code::Unknown => Error::Unavailable(message),
        Code::DeadlineExceeded => Error::Timeout(message),
        Code::Cancelled => Error::Cancelled(message),
        Code::DataLoss => Error::Damaged(message),
        Code::Internal | Code::Ok => Error::Internal(message),
    }
}

/// The innermost cause. The outer ones say no more than "transport error".
pub fn root_cause(error: &dyn StdError) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_message_keeps_both_ends() {
        let status = to_status(Error::Invalid(format!("no `{}`; try again", "€".repeat(9000))));
        assert!(status.message().len() * 3 < 8192);
        assert!(status.message().starts_with("no `€") && status.message().ends_with("; try again"));
    }
}
