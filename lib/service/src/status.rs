//! The one mapping between Quadrat's errors, gRPC's codes and HTTP's.

use std::error::Error as StdError;

use axum::http::StatusCode as Http;
use quadrat_core::Error;
use tonic::{Code, Status};

/// A status travels percent-encoded in a header, and stock clients refuse headers over 8 KiB.
const MAX_MESSAGE_BYTES: usize = 2000;

pub(crate) fn codes(error: &Error) -> (Code, Http) {
    match error {
        Error::Invalid(_) | Error::Flawed(..) | Error::Misread(_) => {
            (Code::InvalidArgument, Http::BAD_REQUEST)
        }
        Error::NotFound(_) => (Code::NotFound, Http::NOT_FOUND),
        Error::Conflict(_) | Error::OptionConflict(_) => (Code::FailedPrecondition, Http::CONFLICT),
        Error::Denied(_) => (Code::PermissionDenied, Http::FORBIDDEN),
        Error::Exhausted(_) => (Code::ResourceExhausted, Http::TOO_MANY_REQUESTS),
        Error::Unavailable(_) => (Code::Unavailable, Http::SERVICE_UNAVAILABLE),
        Error::Timeout(_) | Error::Overdue(_) => (Code::DeadlineExceeded, Http::GATEWAY_TIMEOUT),
        Error::Cancelled(_) => (Code::Cancelled, Http::SERVICE_UNAVAILABLE),
        Error::Damaged(_) => (Code::DataLoss, Http::INTERNAL_SERVER_ERROR),
        Error::Internal(_) => (Code::Internal, Http::INTERNAL_SERVER_ERROR),
    }
}

/// The name of the error's gRPC code, as JSON errors spell it.
pub fn code_name(error: &Error) -> &'static str {
    name_of(codes(error).0)
}

pub(crate) fn name_of(code: Code) -> &'static str {
    match code {
        Code::Ok => "ok",
        Code::Cancelled => "cancelled",
        Code::Unknown => "unknown",
        Code::InvalidArgument => "invalid_argument",
        Code::DeadlineExceeded => "deadline_exceeded",
        Code::NotFound => "not_found",
        Code::AlreadyExists => "already_exists",
        Code::PermissionDenied => "permission_denied",
        Code::ResourceExhausted => "resource_exhausted",
        Code::FailedPrecondition => "failed_precondition",
        Code::Aborted => "aborted",
        Code::OutOfRange => "out_of_range",
        Code::Unimplemented => "unimplemented",
        Code::Internal => "internal",
        Code::Unavailable => "unavailable",
        Code::DataLoss => "data_loss",
        Code::Unauthenticated => "unauthenticated",
    }
}

/// A long message loses its middle, since its start names the problem and its end the remedy.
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
        let plain = || format!("the connection failed: {}", root_cause(source));
        return Error::Unavailable(crate::tls::explain(source).unwrap_or_else(plain));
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
