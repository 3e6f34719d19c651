//! Errors, sorted by what the caller should do about them.

use crate::{LoadOption, Message, message};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Each message names the thing, the cause and, where there is one, the way out.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub enum Error {
    /// Change the request: it is wrong, or asks for what Quadrat doesn't do.
    Invalid(String),
    /// The same, for a query whose fault is of a kind that SQL clients tell apart.
    #[error("{1}")]
    Flawed(Flaw, String),
    /// Fix the input, or give an option that the message names. See [`Error::spelled`].
    #[error("{}", .0.without_options())]
    Misread(Message),
    /// An option that the message names clashes with the table: leave it out, or use a new table.
    #[error("{}", .0.without_options())]
    OptionConflict(Message),
    /// Name a table that exists.
    NotFound(String),
    /// The request is sound but clashes with what is stored or configured: change one of them.
    Conflict(String),
    /// The caller may not ask this.
    Denied(String),
    /// Ask for less, or ask later: memory, a queue or a disk is full.
    Exhausted(String),
    /// Retry: a server or the store can't be reached.
    Unavailable(String),
    /// Retry, or allow more time.
    Timeout(String),
    /// A timeout that says where the time went, such as "waiting for shard 1". A caller that is not
    /// a query gives its own advice.
    #[error("the query ran out of time {0}; raise `timeout`, or check `quadrat status`")]
    Overdue(String),
    /// Nothing to do: the caller went away.
    Cancelled(String),
    /// Restore the stored file that the message names.
    Damaged(String),
    /// Report it: this is a fault in Quadrat.
    Internal(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    Syntax,
    UnknownColumn,
    UnknownFunction,
    Unsupported,
    /// An expression failed on a value.
    Value,
}

impl Error {
    /// Gives an [`Error::Invalid`] its kind. Any other error stays as it is.
    pub fn of_kind(self, flaw: Flaw) -> Self {
        if let Self::Invalid(message) = self { Self::Flawed(flaw, message) } else { self }
    }

    /// Puts `context` (a file, a shard) before the message, and keeps the kind.
    pub fn context(mut self, context: impl std::fmt::Display) -> Self {
        match &mut self {
            Self::Misread(message) | Self::OptionConflict(message) => {
                *message = message!("{}: {}", context, *message);
            }
            Self::Overdue(_) => return Self::Timeout(self.to_string()).context(context),
            Self::Invalid(message)
            | Self::Flawed(_, message)
            | Self::NotFound(message)
            | Self::Conflict(message)
            | Self::Denied(message)
            | Self::Exhausted(message)
            | Self::Unavailable(message)
            | Self::Timeout(message)
            | Self::Cancelled(message)
            | Self::Damaged(message)
            | Self::Internal(message) => *message = format!("{context}: {message}"),
        }
        self
    }

    /// Puts the options that the error names in a caller's own words: see [`Message::spelled`].
    pub fn spelled(self, spell: impl FnMut(LoadOption, Option<&str>) -> String) -> Self {
        match self {
            Self::Misread(message) => Self::Invalid(message.spelled(spell)),
            Self::OptionConflict(message) => Self::Conflict(message.spelled(spell)),
            other => other,
        }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        use std::io::ErrorKind::{FileTooLarge, OutOfMemory, QuotaExceeded, StorageFull};
        // One of our own errors may have passed through a `Read`.
        let error = match error.downcast::<Self>() {
            Ok(own) => return own,
            Err(error) => error,
        };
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
    for character in text.chars().take(MAX_SHOWN_CHARS) {
        match character.is_control() {
            true => shown.extend(character.escape_default()),
            false => shown.push(character),
        }
    }
    shown + if text.chars().nth(MAX_SHOWN_CHARS).is_some() { "…`" } else { "`" }
}

/// An [`Error::Invalid`] with a formatted message.
#[macro_export]
macro_rules! invalid {
    ($($format:tt)*) => { $crate::Error::Invalid(format!($($format)*)) };
}
