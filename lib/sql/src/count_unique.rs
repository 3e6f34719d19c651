//! The typed call, as a statement.
//!
//! It is built as a tree and never as SQL text, so a name stays a name, and a filter one condition.

use quadrat_core::Result;
use quadrat_core::expr::Comparison;

use crate::parse::{self, Call, Label, Output, Statement, Syntax};

/// A count of the distinct values of one column. The result's columns are `bucket`, the groups,
/// `uniques` and `uniques_before`, and its rows are in the order of the bucket and the groups.
#[derive(Clone, Debug, Default)]
pub struct CountUnique {
    pub table: String,
    pub column: String,
    pub group_by: Vec<String>,
    /// The first time to count.
    pub start: Option<String>,
    /// The first time not to count.
    pub end: Option<String>,
    /// A unit such as `day`, or a span such as `5 minutes`.
    pub bucket: Option<String>,
    pub time_offset: Option<String>,
    /// A condition in SQL.
    pub filter: Option<String>,
    pub settings: Vec<(String, String)>,
}

impl CountUnique {
    pub fn statement(self) -> Result<Statement> {
        parse::check_terms("group_by", self.group_by.len())?;
        let named = |syntax, name: &str| Output { syntax, label: Label::Text(name.into()) };
        let mut outputs = Vec::new();
        if let Some(bucket) = self.bucket {
            let function =
                if bucket.chars().all(char::is_alphabetic) { "date_trunc" } else { "time_bucket" };
            let bucket = Syntax::call(function, vec![Syntax::text(bucket), Syntax::TimeColumn]);
            outputs.push(named(bucket, "bucket"));
        }
        outputs
            .extend(self.group_by.iter().map(|name| named(Syntax::Name(vec![name.clone()]), name)));
        let group_by = outputs.iter().map(|key| key.syntax.clone()).collect();

        let arguments = vec![Syntax::Name(vec![self.column])];
        let count = Call { name: "count".into(), arguments, distinct: true, ..Call::default() };
        let count = Syntax::Call(count);
        outputs.push(named(count.clone(), "uniques"));
        if let Some(span) = self.time_offset {
            let before = Syntax::call("time_offset", vec![count, Syntax::text(span)]);
            outputs.push(named(before, "uniques_before"));
        }

        let filter = self.filter.as_deref().map(parse::expression).transpose();
        let (filter, parameters) = filter.map_err(|error| error.context("filter"))?.unzip();
        let ends = [(Comparison::GreaterOrEqual, self.start), (Comparison::Less, self.end)];
        let range = ends.into_iter().filter_map(|(comparison, time)| {
            Some(Syntax::Compare(comparison, Box::new([Syntax::TimeColumn, Syntax::text(time?)])))
        });
        let conditions: Vec<_> = range.chain(filter).collect();
        let settings = self.settings.into_iter().map(|(name, text)| (name, Syntax::text(text)));
        Ok(Statement {
            outputs,

            filter: (!conditions.is_empty()).then_some(Syntax::And(conditions)),
            group_by,
            settings: settings.collect(),
            parameters: parameters.unwrap_or(0),
            ..Statement::on(&self.table)
        })
    }
}
