//! SQL text to a plan, and each function's signature. Nothing here reads data or waits.
//!
//! Binding recurses, so call it on a thread with a deep stack, such as one of the CPU pool.
//!
//! Internal to Quadrat: not published, and its API may change in any release.

pub mod aggregates;
mod count_unique;
mod lists;
pub mod parse;
pub mod plan;
mod session;
mod settings;
pub mod steps;
#[cfg(test)]
mod tests;

pub use count_unique::CountUnique;
pub use plan::{SqlWriter, bind_predicate, check_definitions, describe};
pub use session::SessionSettings;
pub use settings::{Limits, MAX_TIMEOUT, NAMES as SETTING_NAMES, Reader, Settings, hash_codes_for};
