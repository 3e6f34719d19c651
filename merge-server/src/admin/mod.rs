//! Looking after tables: everything that is done to one, apart from loads and queries.

pub mod alter;
pub mod define;
pub mod export;
pub mod list;
pub mod remove;
pub mod upkeep;
