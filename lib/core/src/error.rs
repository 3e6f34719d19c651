//! Errors, sorted by what the caller should do about them.

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Each message names the thing, the cause and, where there is one, the way out.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Change the request: it is wrong, or asks for what Quadrat doesn't do.
    #[error("{0}")]
    Invalid(String),
    /// Name a table that exists.
    #[error("{0}")]
    NotFound(String),
    /// The request is sound but clashes with what is stored or configured: change one of them.
    #[error("{0}")]
    Conflict(String),
    /// The caller may not ask this.
    #[error("{0}")]
    Denied(String),
    /// Ask for less, or ask later: memory, a queue or a disk is full.
    #[error("{0}")]
    Exhausted(String),
    /// Retry: a server or the store can't be reached.
    #[error("{0}")]
    Unavailable(String),
    /// Retry, or allow more time.
    #[error("{0}")]
    Timeout(String),
    /// Nothing to do: the caller went away.
    #[error("{0}")]
    Cancelled(String),
    /// Restore the stored file that the message names.
    #[error("{0}")]
    Damaged(String),
    /// Report it: this is a fault in Quadrat.
    #[error("{0}")]
    Internal(String),
}

impl Error {
    /// Puts `context` (a file, a shard) before the message, and keeps the kind.
    pub fn context(mut self, context: impl std::fmt::Display) -> Self {
        let (Self::Invalid(message)
        | Self::NotFound(message)
        | Self::Conflict(message)
        | Self::Denied(message)
        | Self::Exhausted(message)
        | Self::Unavailable(message)
        | Self::Timeout(message)
        | Self::Cancelled(message)
        | Self::Damaged(message)
        | Self::Internal(message)) = &mut self;
        *message = format!("{context}: {message}");
        self
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        use std::io::ErrorKind::{FileTooLarge, OutOfMemory, QuotaExceeded, StorageFull};
        match error.kind() {
            StorageFull | QuotaExceeded | FileTooLarge | OutOfMemory => {
                Self::Exhausted(error.to_string())
            }
            _ => Self::Unavailable(error.to_string()),
        }
    }
}

/// A user's text for a message: in backquotes, short, and with no control characters.
pub fn shown(text: &str) -> String {
    const MAX_SHOWN_CHARS: usize = 60;
    let mut shown = String::from("`");
    for (count, character) in text.chars().enumerate() {
        if count == MAX_SHOWN_CHARS {
            shown.push('…');
            break;
        } else if character.is_control() {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown + "`"
}

/// An [`Error::Invalid`] with a formatted message.
#[macro_export]
macro_rules! invalid {
    ($($format:tt)*) => { $crate::Error::Invalid(format!($($format)*)) };
}
