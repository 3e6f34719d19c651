//! What PostgreSQL's clients expect of a server, apart from the messages: its types and their
//! formats, the commands and settings of a session, and a catalog. Nothing here reads data or waits.
//!
//! Internal to Quadrat: not published, and its API may change in any release.

pub mod binary;
pub mod catalog;
pub mod command;
pub mod copy;
mod datum;
pub mod error;
mod identifiers;
mod known_settings;
mod settings;
pub mod text;
mod tokens;
mod types;

pub use datum::{Datum, Field, cast};
pub use error::{Result, SqlError};
pub use settings::Settings;
pub use types::{Base, Type};
