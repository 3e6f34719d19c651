//! SQL that comes without a query around it: a table's named expressions, and a predicate.

use std::collections::BTreeMap;

use quadrat_core::expr::Expr;
use quadrat_core::{Result, Schema, invalid};

use crate::parse::{self, Statement};
use crate::plan::{self, Question, Source};
use crate::settings::{Limits, Settings};

/// Refuses `definitions` unless each could be used in a query. So it refuses a cycle, and a set
/// that lacks a name which another one uses.
pub fn check_definitions(
    table: &str,
    schema: &Schema,
    definitions: &BTreeMap<String, String>,
) -> Result<()> {
    let source = Source { schema, definitions, rows: 0, events: None };
    with_defaults(table, &source, plan::check_definitions)
}

/// A condition on the table's rows, as WHERE would read it in UTC.
pub fn bind_predicate(table: &str, source: &Source, sql: &str) -> Result<Expr> {
    let (syntax, parameters) = parse::expression(sql)?;
    if parameters > 0 {
        return Err(invalid!("a predicate can't use a parameter; write the value in its place"));
    }
    with_defaults(table, source, |question| plan::predicate(question, &syntax))
}

fn with_defaults<T>(
    table: &str,
    source: &Source,
    bind: impl FnOnce(Question) -> Result<T>,
) -> Result<T> {
    let statement = &Statement { table: table.into(), ..Statement::default() };
    let settings = &Settings::of(statement, &[], Limits::default())?;
    let now = jiff::Timestamp::now().as_microsecond();
    bind(Question { statement, parameters: &[], settings, source, now, winners: &[] })
}
