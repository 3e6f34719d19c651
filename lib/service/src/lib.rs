//! What every server has: a CPU pool, a memory budget, TLS, tokens, metrics, draining and dialling.
//!
//! Internal to Quadrat: not published, and its API may change in any release.

mod channel;
pub mod resources;
pub mod serve;
mod status;
pub mod tls;
mod token;
mod trace;

pub use channel::{Address, Dialer, Link};
pub use status::{code_name, from_status, root_cause, to_status};
pub use token::{MAX_TOKEN_BYTES, Token};
pub use trace::Trace;
