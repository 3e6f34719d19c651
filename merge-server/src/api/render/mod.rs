//! Replies as text. The command line prints the same text that HTTP sends.

pub mod csv;
pub mod json;
