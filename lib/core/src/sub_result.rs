//! A result as vectors, for another query to read.

use std::sync::Arc;

use crate::expr::Vector;
use crate::result::Marks;

/// What a subquery gave, for the query around it to read.
#[derive(Clone, Default)]
pub struct SubResult {
    pub rows: usize,
    pub columns: Vec<(Arc<Vector>, Option<Arc<Marks>>)>,
    /// Whether the true answer may have other rows: estimates chose these, or not all actors were read.
    pub are_rows_in_doubt: bool,
    pub is_order_in_doubt: bool,
}
