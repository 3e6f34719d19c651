//! A query as a structure, and its SQL.

use std::fmt;

use super::measure::Scope;
use super::{Comparison, Expr, Function, Measure, Table, Width, Window};

pub const HASH_CODES: u64 = 65_536;

#[derive(Clone, Debug, Default)]
pub struct Query {
    /// Selected first, as `c1`, `c2` and so on.
    pub keys: Vec<Expr>,
    pub top: Vec<TopValues>,
    /// Selected next.
    pub outputs: Vec<Measure>,
    /// Comparisons of the time column with literals, which give the range.
    pub range: Vec<Expr>,
    pub filter: Option<Expr>,
    pub grouping: Grouping,
    pub having: Option<(Measure, Comparison, i64)>,
    pub order: Vec<Order>,
    /// `LIMIT` and `OFFSET`.
    pub page: Option<(usize, usize)>,
    pub unique_limit: Option<usize>,
    pub max_error: Option<f64>,
    pub halving: bool,
    pub exact: bool,
    pub sample: Option<f64>,
    pub fast: bool,
    pub fill_gaps: bool,
    pub time_zone: Option<&'static str>,
    pub weeks_start_on_sunday: bool,
}

/// Wraps one of the keys in `top_values`.
#[derive(Clone, Debug)]
pub struct TopValues {
    pub key: usize,
    pub count: usize,
    pub by: Option<Measure>,
}

/// How the SQL names the keys.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Grouping {
    #[default]
    Alias,
    Position,
    Expression,
    Distinct,
    /// No groups: the keys of each row are listed.
    Rows,
    /// The same, where the keys are all the columns.
    Star,
}

#[derive(Clone, Debug)]
pub struct Order {
    /// Among the selected columns, from 0.
    pub column: usize,
    pub descending: bool,
    pub nulls_first: Option<bool>,
}

impl Query {
    /// The aggregates and set operations that the result needs, each with its scope.
    pub fn leaves(&self) -> Vec<(&Measure, Scope)> {
        let measures = self.outputs.iter().chain(self.having.iter().map(|having| &having.0));
        measures.flat_map(|measure| measure.leaves(&Scope::default())).collect()
    }

    /// How each period that it reads follows from a row's own.
    pub fn moves(&self) -> Vec<Vec<Window>> {
        let mut all = Vec::new();
        for (leaf, scope) in self.leaves() {
            if let Measure::Change(_, _, span) = leaf {
                all.push(scope.earlier(*span).moves);
            }
            all.push(scope.moves);
        }
        all
    }

    pub fn has_periods(&self) -> bool {
        self.fill_gaps || self.moves().iter().any(|moves| !moves.is_empty())
    }

    /// Which key is the bucket of the time column, and its width.
    pub fn bucket(&self, table: &Table) -> Option<(usize, Width)> {
        self.keys.iter().enumerate().find_map(|(position, key)| match key {
            Expr::Call(Function::Bucket(bucket), of) if matches!(of[0], Expr::Column(column, _) if Some(column) == table.time) => {
                Some((position, bucket.width))
            }
            _ => None,
        })
    }

    /// The rows with a hash code below this are read.
    pub fn hash_codes(&self) -> u64 {
        ((self.sample.unwrap_or(1.0) * HASH_CODES as f64).round() as u64).max(1)
    }

    pub fn is_sampled(&self) -> bool {
        self.hash_codes() < HASH_CODES
    }

    fn key_sql(&self, position: usize) -> String {
        let key = &self.keys[position];
        match self.top.iter().find(|top| top.key == position) {
            Some(TopValues { count, by: Some(by), .. }) => {
                format!("top_values({key}, {count}, {by})")
            }
            Some(TopValues { count, .. }) => format!("top_values({key}, {count})"),
            None => key.to_string(),
        }
    }

    pub fn sql(&self, table: &str) -> String {
        let keys = || (0..self.keys.len()).map(|position| self.key_sql(position));
        let selected = keys().chain(self.outputs.iter().map(Measure::to_string));
        let selected = selected.zip(1..).map(|(column, number)| format!("{column} AS c{number}"));
        let grouped = keys().zip(1..).filter_map(|(key, number)| match self.grouping {
            Grouping::Alias => Some(format!("c{number}")),
            Grouping::Position => Some(number.to_string()),
            Grouping::Expression => Some(key),
            Grouping::Distinct | Grouping::Rows | Grouping::Star => None,
        });
        let having = self
            .having
            .iter()
            .map(|(measure, comparison, bound)| format!("{measure} {comparison} {bound}"));
        let alias = if self.grouping == Grouping::Star { "" } else { "c" };
        let settings = [
            self.unique_limit.map(|limit| format!("unique_limit = {limit}")),
            self.max_error.map(|error| format!("max_error = {error}")),
            self.halving.then(|| "sampler = 'halving'".into()),
            self.exact.then(|| "exact = true".into()),
            self.sample.map(|share| format!("sample = {share}")),
            self.fast.then(|| "mode = 'fast'".into()),
            self.fill_gaps.then(|| "fill_gaps = true".into()),
            self.time_zone.map(|zone| format!("time_zone = '{zone}'")),
            self.weeks_start_on_sunday.then(|| "week_start = 'sunday'".into()),
        ];
        let clauses = [
            match self.grouping {
                Grouping::Star => Some("SELECT *".into()),
                Grouping::Distinct => clause("SELECT DISTINCT", selected, ", "),
                _ => clause("SELECT", selected, ", "),
            },
            clause("FROM", [table], ""),
            clause("WHERE", self.range.iter().chain(&self.filter), " AND "),
            clause("GROUP BY", grouped, ", "),
            clause("HAVING", having, ""),
            clause("ORDER BY", self.order.iter().map(|order| format!("{alias}{order}")), ", "),
            self.page.map(|(limit, offset)| format!("LIMIT {limit} OFFSET {offset}")),
            clause("SETTINGS", settings.into_iter().flatten(), ", "),
        ];
        clauses.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }
}

fn clause(
    keyword: &str,
    items: impl IntoIterator<Item: ToString>,
    separator: &str,
) -> Option<String> {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    (!items.is_empty()).then(|| format!("{keyword} {}", items.join(separator)))
}

impl fmt::Display for Order {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.column + 1, if self.descending { " DESC" } else { "" })?;
        match self.nulls_first {
            Some(first) => write!(f, " NULLS {}", if first { "FIRST" } else { "LAST" }),
            None => Ok(()),
        }
    }
}
