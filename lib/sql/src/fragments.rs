//! Binding without a plan: a table's named expressions, a predicate, and a statement's types.

use std::cell::Cell;
use std::collections::BTreeMap;

use quadrat_core::expr::Expr;
use quadrat_core::{Column, DataType, Result, Schema, invalid};

use crate::parse::{self, Statement};
use crate::plan::{self, Question, TableFacts};
use crate::settings::{Limits, Settings};

/// As in PostgreSQL's protocol.
const MAX_DESCRIBED_PARAMETERS: usize = 65_535;

/// Refuses `definitions` unless each could be used in a query. So it refuses a cycle, and a set
/// that lacks a name which another one uses.
pub fn check_definitions(
    table: &str,
    schema: &Schema,
    definitions: &BTreeMap<String, String>,
) -> Result<()> {
    let facts = TableFacts { schema, definitions, rows: 0, events: None };
    with_defaults(table, &facts, plan::check_definitions)
}

/// A condition on the table's rows, as WHERE would read it in UTC.
pub fn bind_predicate(table: &str, facts: &TableFacts, sql: &str) -> Result<Expr> {
    let (syntax, parameters) = parse::expression(sql)?;
    if parameters > 0 {
        return Err(invalid!("a predicate can't use a parameter; write the value in its place"));
    }
    with_defaults(table, facts, |question| plan::predicate(question, &syntax))
}

/// A statement's columns and its parameters' types, without the parameters' values. A parameter
/// that is not in `known` takes the type that its first place calls for, or else text.
///
/// A span that is a parameter is taken to be whole days, so a date moved or cut by it stays a date.
pub fn describe(
    statement: &Statement,
    facts: &TableFacts,
    known: &[Option<DataType>],
) -> Result<(Vec<Column>, Vec<DataType>)> {
    if statement.parameters > MAX_DESCRIBED_PARAMETERS {
        return Err(invalid!("the query has more than {MAX_DESCRIBED_PARAMETERS} parameters"));
    }
    let given = (0..statement.parameters).map(|at| known.get(at).copied().flatten());
    let types: Vec<_> = given.map(Cell::new).collect();
    let bind = |question: Question| plan::columns(Question { statement, ..question }, &types);
    let columns = with_defaults(&statement.table, facts, bind)?;
    Ok((columns, types.iter().map(|it| it.get().unwrap_or(DataType::Text)).collect()))
}

fn with_defaults<T>(
    table: &str,
    facts: &TableFacts,
    bind: impl FnOnce(Question) -> Result<T>,
) -> Result<T> {
    let statement = &Statement { table: table.into(), ..Statement::default() };
    let settings = &Settings::of(statement, &[], Limits::default())?;
    let now = jiff::Timestamp::now().as_microsecond();
    bind(Question { statement, parameters: &[], settings, facts, now, winners: &[] })
}
