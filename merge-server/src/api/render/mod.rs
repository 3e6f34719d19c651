//! Replies as text or as Arrow. The command line prints the same bytes that HTTP sends.

pub mod arrow;
pub mod csv;
pub mod json;
