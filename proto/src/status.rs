//! The one mapping between Quadrat's errors and gRPC's codes.

use quadrat_core::Error;
use tonic::{Code, Status};

fn code(error: &Error) -> (Code, &'static str) {
    match error {
        Error::Invalid(_) => (Code::InvalidArgument, "invalid_argument"),
        Error::NotFound(_) => (Code::NotFound, "not_found"),
        Error::Conflict(_) => (Code::FailedPrecondition, "failed_precondition"),
        Error::Denied(_) => (Code::PermissionDenied, "permission_denied"),
        Error::Exhausted(_) => (Code::ResourceExhausted, "resource_exhausted"),
        Error::Unavailable(_) => (Code::Unavailable, "unavailable"),
        Error::Timeout(_) => (Code::DeadlineExceeded, "deadline_exceeded"),
        Error::Cancelled(_) => (Code::Cancelled, "cancelled"),
        Error::Damaged(_) => (Code::DataLoss, "data_loss"),
        Error::Internal(_) => (Code::Internal, "internal"),
    }
}

/// The name of the error's gRPC code, as JSON errors spell it.
pub fn code_name(error: &Error) -> &'static str {
    code(error).1
}

pub fn to_status(error: Error) -> Status {
    Status::new(code(&error).0, error.to_string())
}

pub fn from_status(status: Status) -> Error {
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
