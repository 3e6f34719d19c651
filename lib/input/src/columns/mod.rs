//! Whole columns: their names, their types and their batches.
//!
//! Text is read twice. A survey sees every cell, and keeps for each column the syntaxes that fit
//! them all. A batcher then parses the same cells by the syntax that was chosen. Arrow columns
//! already have types, so a converter casts them.

pub mod arrow;
mod arrow_cast;
mod arrow_text;
pub mod batch;
mod column_survey;
pub mod names;
pub mod notes;
mod respellings;
pub mod retype;
pub mod row_sink;
pub mod survey;
