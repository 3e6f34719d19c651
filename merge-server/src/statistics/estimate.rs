//! How many rows a predicate keeps, by a method that the caller names.

use std::collections::BTreeMap;

use quadrat_core::expr::Expr;
use quadrat_core::time::Zone;
use quadrat_core::{Result, invalid};
use quadrat_sketch::statistics::{Judge, Method, WHOLE_TEXT_BYTES};

use super::predicate::{CutText, Predicate};
use super::{Statistics, correlated};

/// An estimate is refused if cut text leaves it open by more than this factor.
const MOST_DOUBT: f64 = 1.5;

impl Statistics {
    /// The rows for which `condition` is true, and the bytes of the statistics that `method` needs.
    pub fn estimate(&self, condition: &Expr, method: Method) -> Result<(u64, u64)> {
        let columns = self.columns.iter();
        let judges = columns.map(|(at, it)| (*at, Judge::new(&it.summary, method))).collect();
        let rows = |doubt| -> Result<f64> {
            let predicate = Predicate::of([condition], doubt);
            let share = match method {
                Method::Auto => correlated::share(self, &predicate, &Zone::utc()),
                _ => as_if_independent(self, &judges, &predicate).ok_or_else(|| {
                    invalid!(
                        "`{}` can't judge this predicate: it takes only bare columns tested against \
                         constants with =, <>, <, <=, >, >=, BETWEEN, IN, IS NULL or a LIKE prefix; \
                         use `auto`",
                        method.name()
                    )
                })?,
            };
            Ok(share * self.rows as f64)
        };
        let most = rows(CutText::Kept)?;
        let least = if self.reads_cut_text(condition) { rows(CutText::Dropped)? } else { most };
        if most > MOST_DOUBT * least.max(1.0) {
            return Err(invalid!(
                "`{}` can't judge this predicate: statistics hold only the first {WHOLE_TEXT_BYTES} \
                 bytes of a text, so it may keep from about {least:.0} to {most:.0} rows; \
                 count them with a query",
                method.name()
            ));
        }
        let bytes = judges.values().map(|judge| judge.size_bytes() as u64).sum();
        Ok((least.midpoint(most).round() as u64, bytes))
    }
}

/// The share of the rows that `predicate` keeps, if no column says anything of another.
fn as_if_independent(
    statistics: &Statistics,
    judges: &BTreeMap<usize, Judge>,
    predicate: &Predicate,
) -> Option<f64> {
    let share = |part| as_if_independent(statistics, judges, part);
    match predicate {
        Predicate::Always(truth) => Some(f64::from(*truth)),
        Predicate::Values(position, set) => {
            let column = &statistics.columns[position];
            let nulls = if set.has_null { column.nulls() } else { 0 };
            Some(column.share_of(judges[position].rows(set) + nulls as f64))
        }
        Predicate::All(parts) => parts.iter().map(share).product(),
        Predicate::Any(parts) => {
            let in_none: Option<f64> = parts.iter().map(|it| Some(1.0 - share(it)?)).product();
            Some(1.0 - in_none?)
        }
        Predicate::Opaque(..) => None,
    }
}
