//! The ways in: the files of a load, a pipe as it flows, and the body of a request.

pub mod digest;
mod file;
pub mod file_set;
pub mod keys;
mod part;
mod partition;
pub mod pipe;
pub mod rejects;
pub mod request;
#[cfg(test)]
mod tests;
