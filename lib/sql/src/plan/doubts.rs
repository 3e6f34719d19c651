//! What a scan can't be sure of, because it reads something inexact that a subquery gave.

use quadrat_core::expr::{Expr, Function};
use quadrat_core::scan::Scan;
use quadrat_core::{Result, invalid};

use super::bind::Binder;
use super::frames::Frame;
use super::grouping::over_groups;
use super::{Shape, SortKey, distinct};

#[derive(Default)]
pub struct Doubts {
    /// Whether estimates choose the rows that it reads, or their groups.
    pub of_rows: bool,
    /// The keys and measures that are inexact whatever the shards say, by position.
    pub of_columns: Vec<usize>,
}

impl Binder<'_> {
    /// A key loses its marks on a shard. So where the other keys decide an inexact one, it is left to be
    /// worked out after the merge.
    pub fn without_marked(&self, keys: Vec<Expr>, shape: Shape, order: &[SortKey]) -> Vec<Expr> {
        let sure = Vec::from_iter(keys.iter().filter(|key| !key.is_marked()).cloned());
        let stand_ins = |key: Expr| match shape {
            _ if !key.is_marked() => vec![key],
            Shape::Listing
                if !key.columns().is_empty() && order.iter().all(|it| it.expr != key) =>
            {
                key.columns().into_iter().map(|at| self.source.column(at)).collect()
            }
            Shape::Listing if !key.columns().is_empty() => vec![key],
            _ if !sure.is_empty() && self.follows_from(&key, &sure) => Vec::new(),
            _ => vec![key],
        };
        distinct(keys.into_iter().flat_map(stand_ins))
    }

    fn follows_from(&self, expr: &Expr, keys: &[Expr]) -> bool {
        over_groups(expr, keys, &self.source.schema).is_ok()
    }

    /// `scan` has the keys and the conditions, as yet without periods.
    pub fn doubts(&self, scan: &Scan) -> Result<Doubts> {
        let arguments = |at: usize| {
            self.requests[at]
                .asked
                .arguments()
                .iter()
                .flat_map(|it| it.conditions.iter().chain([&it.argument]))
        };
        let mut takes_end = false;
        for expr in scan.exprs().chain((0..self.requests.len()).flat_map(arguments)) {
            expr.visit_calls(&mut |function, of| {
                takes_end |= matches!(function, Function::End { .. }) && of[0].is_marked();
            });
        }
        if takes_end {
            return Err(invalid!(
                "low or high of a subquery's estimate is not supported for each row of a table; take it in that subquery"
            ));
        }
        let is_derived =
            scan.derived.iter().flat_map(|it| it.relation.exprs()).any(Expr::is_marked);
        let has_key = scan.keys.iter().any(Expr::is_marked);
        let conditions = Vec::from_iter(scan.conditions.iter().filter(|it| it.is_marked()));
        // A condition on the keys alone keeps or drops whole groups, and leaves each as it is.
        let splits_groups =
            conditions.iter().any(|it| scan.keys.is_empty() || !self.follows_from(it, &scan.keys));
        let time = self.source.schema.time;
        let chooses_times =
            conditions.iter().any(|it| time.is_some_and(|at| it.columns().contains(&at)));
        let of_keys = (0..scan.keys.len()).filter(|at| is_derived || scan.keys[*at].is_marked());
        let of_measures = (0..self.requests.len()).filter(|at| {
            let request = &self.requests[*at];
            let is_over_groups = (request.is_total && !conditions.is_empty())
                || (chooses_times && request.frames() != [Frame::OWN; 2]);
            is_derived
                || has_key
                || splits_groups
                || is_over_groups
                || arguments(*at).any(Expr::is_marked)
        });
        Ok(Doubts {
            of_rows: is_derived || has_key || !conditions.is_empty(),
            of_columns: of_keys.chain(of_measures.map(|at| scan.keys.len() + at)).collect(),
        })
    }
}
