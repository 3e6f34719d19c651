//! Errors with their SQLSTATEs, which is all that a client's code goes by.

use quadrat_core::{Error, Flaw};

pub type Result<T, E = SqlError> = std::result::Result<T, E>;

pub const PROTOCOL_VIOLATION: &str = "08P01";
pub const NOT_SUPPORTED: &str = "0A000";
pub const MANY_ROWS: &str = "21000";
pub const BAD_VALUE: &str = "22000";
pub const NOT_UTF8: &str = "22021";
pub const BAD_SETTING: &str = "22023";
pub const BAD_TEXT: &str = "22P02";
pub const BAD_BINARY: &str = "22P03";
pub const IN_TRANSACTION: &str = "25001";
pub const READ_ONLY: &str = "25006";
pub const NO_TRANSACTION: &str = "25P01";
pub const FAILED_TRANSACTION: &str = "25P02";
pub const NO_STATEMENT: &str = "26000";
pub const NOT_AUTHORIZED: &str = "28000";
pub const WRONG_PASSWORD: &str = "28P01";
pub const NO_CURSOR: &str = "34000";
pub const NO_SAVEPOINT: &str = "3B001";
pub const BAD_QUERY: &str = "42000";
pub const SYNTAX: &str = "42601";
pub const AMBIGUOUS_COLUMN: &str = "42702";
pub const NO_COLUMN: &str = "42703";
pub const NO_OBJECT: &str = "42704";
pub const NOT_GROUPED: &str = "42803";
pub const WRONG_TYPE: &str = "42804";
pub const NO_TABLE: &str = "42P01";
pub const DUPLICATE_CURSOR: &str = "42P03";
pub const DUPLICATE_STATEMENT: &str = "42P05";
pub const OVER_LIMIT: &str = "54000";
pub const WRONG_STATE: &str = "55000";
pub const FIXED_SETTING: &str = "55P02";
pub const SHUTTING_DOWN: &str = "57P01";

#[derive(Clone, Debug)]
pub struct SqlError {
    pub state: &'static str,
    pub error: Error,
    /// Whether a statement's columns have changed, so that a driver should prepare it again.
    pub is_stale: bool,
}

impl SqlError {
    pub fn new(state: &'static str, error: Error) -> Self {
        Self { state, error, is_stale: false }
    }
}

impl From<Error> for SqlError {
    fn from(error: Error) -> Self {
        let state = match &error {
            Error::Flawed(Flaw::Syntax, _) => SYNTAX,
            Error::Flawed(Flaw::UnknownColumn, _) => NO_COLUMN,
            Error::Flawed(Flaw::UnknownFunction, _) => "42883",
            Error::Flawed(Flaw::Unsupported, _) => NOT_SUPPORTED,
            Error::Flawed(Flaw::Value, _) | Error::Misread(_) => BAD_VALUE,
            Error::Invalid(_) => BAD_QUERY,
            Error::NotFound(_) => NO_TABLE,
            Error::Conflict(_) | Error::OptionConflict(_) => WRONG_STATE,
            Error::Denied(_) => "42501",
            Error::Exhausted(_) => "53000",
            // Pools drop a connection after class 08 or 57P, and this one is sound.
            Error::Unavailable(_) => "58000",
            Error::Timeout(_) | Error::Overdue(_) | Error::Cancelled(_) => "57014",
            Error::Damaged(_) => "XX001",
            Error::Internal(_) => "XX000",
        };
        Self::new(state, error)
    }
}

impl AsRef<Error> for SqlError {
    fn as_ref(&self) -> &Error {
        &self.error
    }
}

/// A [`SqlError`] that is the client's doing, with one of this module's states.
#[macro_export]
macro_rules! refusal {
    ($state:ident, $($format:tt)*) => {
        $crate::SqlError::new($crate::error::$state, ::quadrat_core::invalid!($($format)*))
    };
}
