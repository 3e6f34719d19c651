//! A query as a structure, and its SQL.

use std::fmt;

use super::{Comparison, Expr, Span};

#[derive(Clone, Debug, Default)]
pub struct Query {
    /// Selected first, as `c1`, `c2` and so on.
    pub keys: Vec<Expr>,
    /// Selected next.
    pub outputs: Vec<Output>,
    /// Comparisons of the time column with literals, which give the range.
    pub range: Vec<Expr>,
    pub filter: Option<Expr>,
    pub grouping: Grouping,
    pub having: Option<(Measure, Comparison, i64)>,
    pub order: Vec<Order>,
    /// `LIMIT` and `OFFSET`.
    pub page: Option<(usize, usize)>,
    pub unique_limit: Option<usize>,
    pub halving: bool,
    pub exact: bool,
    pub time_zone: Option<&'static str>,
    pub weeks_start_on_sunday: bool,
}

/// How the SQL names the keys.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Grouping {
    #[default]
    Alias,
    Position,
    Expression,
}

#[derive(Clone, Debug)]
pub enum Output {
    Measure(Measure),
    Arithmetic(Measure, char, Measure),
}

#[derive(Clone, Debug)]
pub struct Measure {
    pub aggregate: Aggregate,
    /// `None` in `COUNT(*)`.
    pub argument: Option<Expr>,
    pub filter: Option<Expr>,
    pub offset: Option<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Aggregate {
    Count,
    CountUnique,
    Sum,
    Avg,
    Min,
    Max,
}

#[derive(Clone, Debug)]
pub struct Order {
    /// Among the selected columns, from 0.
    pub column: usize,
    pub descending: bool,
    pub nulls_first: Option<bool>,
}

impl Measure {
    pub fn count_unique(argument: Expr) -> Self {
        Self {
            aggregate: Aggregate::CountUnique,
            argument: Some(argument),
            filter: None,
            offset: None,
        }
    }
}

impl Query {
    pub fn measures(&self) -> Vec<&Measure> {
        let selected = self.outputs.iter().flat_map(|output| match output {
            Output::Measure(measure) => vec![measure],
            Output::Arithmetic(left, _, right) => vec![left, right],
        });
        selected.chain(self.having.iter().map(|having| &having.0)).collect()
    }

    pub fn has_offset(&self) -> bool {
        self.measures().iter().any(|measure| measure.offset.is_some())
    }

    pub fn sql(&self, table: &str) -> String {
        let selected =
            self.keys.iter().map(Expr::to_string).chain(self.outputs.iter().map(Output::to_string));
        let selected = selected.zip(1..).map(|(column, number)| format!("{column} AS c{number}"));
        let grouped = self.keys.iter().zip(1..).map(|(key, number)| match self.grouping {
            Grouping::Alias => format!("c{number}"),
            Grouping::Position => number.to_string(),
            Grouping::Expression => key.to_string(),
        });
        let having = self
            .having
            .iter()
            .map(|(measure, comparison, bound)| format!("{measure} {comparison} {bound}"));
        let settings = [
            self.unique_limit.map(|limit| format!("unique_limit = {limit}")),
            self.halving.then(|| "sampler = 'halving'".into()),
            self.exact.then(|| "exact = true".into()),
            self.time_zone.map(|zone| format!("time_zone = '{zone}'")),
            self.weeks_start_on_sunday.then(|| "week_start = 'sunday'".into()),
        ];
        let clauses = [
            clause("SELECT", selected, ", "),
            clause("FROM", [table], ""),
            clause("WHERE", self.range.iter().chain(&self.filter), " AND "),
            clause("GROUP BY", grouped, ", "),
            clause("HAVING", having, ""),
            clause("ORDER BY", &self.order, ", "),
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

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Measure(measure) => measure.fmt(f),
            Self::Arithmetic(left, operator, right) => write!(f, "{left} {operator} {right}"),
        }
    }
}

impl fmt::Display for Measure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let argument = self.argument.as_ref().map_or("*".into(), Expr::to_string);
        let mut sql = match self.aggregate {
            Aggregate::CountUnique => format!("COUNT(DISTINCT {argument})"),
            aggregate => format!("{aggregate:?}({argument})"),
        };
        if let Some(filter) = &self.filter {
            sql += &format!(" FILTER (WHERE {filter})");
        }
        match self.offset {
            Some(span) => write!(f, "time_offset({sql}, {span})"),
            None => f.write_str(&sql),
        }
    }
}

impl fmt::Display for Order {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "c{}{}", self.column + 1, if self.descending { " DESC" } else { "" })?;
        match self.nulls_first {
            Some(first) => write!(f, " NULLS {}", if first { "FIRST" } else { "LAST" }),
            None => Ok(()),
        }
    }
}
