//! Binding without a plan: a table's named expressions, a predicate, a constant, and a statement's types.

use std::cell::Cell;
use std::collections::BTreeMap;

use quadrat_core::expr::Expr;
use quadrat_core::time::Zone;
use quadrat_core::{Column, DataType, Result, Schema, Value, invalid};

use super::bind::{Binder, ExprPlace};

use super::{Question, TableFacts, check_depth};
use crate::parse::{self, Statement, Syntax};
use crate::settings::{Limits, Settings};

/// As in PostgreSQL's protocol.
const MAX_DESCRIBED_PARAMETERS: usize = 65_535;

/// Refuses a change of a table that leaves a definition which no query could use: a cycle, or
/// one that uses a removed name. An earlier release may have stored one that this release refuses.
/// That one may stay, or else two of them could never be mended.
pub fn check_definitions(
    table: &str,
    before: (&Schema, &BTreeMap<String, String>),
    after: (&Schema, &BTreeMap<String, String>),
) -> Result<()> {
    let broken = |(schema, definitions)| {
        let facts = TableFacts { schema, definitions, rows: 0, events: None };
        with_binder(&Statement::on(table), &facts, &[], &[], |binder| {
            Ok(binder.broken_definitions())
        })
    };
    let mut faults = broken(after)?;
    if !faults.is_empty() {
        let earlier = broken(before)?;
        faults.retain(|name, _| !earlier.contains_key(name) || before.1[name] != after.1[name]);
    }
    faults.into_values().next().map_or(Ok(()), Err)
}

/// A condition on the table's rows, as WHERE would read it in UTC.
pub fn bind_predicate(table: &str, facts: &TableFacts, sql: &str) -> Result<Expr> {
    let (syntax, parameters) = parse::expression(sql)?;
    if parameters > 0 {
        return Err(invalid!("a predicate can't use a parameter; write the value in its place"));
    }
    let place = ExprPlace::of_rows("a predicate");
    let bind = |binder: &mut Binder| match binder.condition(&syntax, place, place.name)? {
        _ if binder.source.is_derived() => {
            Err(invalid!("a predicate can't use a property, which depends on other rows"))
        }
        condition => Ok(condition),
    };
    let condition = with_binder(&Statement::on(table), facts, &[], &[], bind)?;
    check_depth(&condition).map(|()| condition)
}

/// A statement's columns and its parameters' types, without the parameters' values. A parameter
/// that is not in `known` takes the type that its first place calls for, or else text.
///
/// A span that is a parameter is taken to be whole days, so a date moved or cut by it stays a date.
pub fn describe(
    statement: &Statement,
    facts: &TableFacts,
    other_tables: &[(&str, TableFacts)],
    known: &[Option<DataType>],
) -> Result<(Vec<Column>, Vec<DataType>)> {
    if statement.parameters > MAX_DESCRIBED_PARAMETERS {
        return Err(invalid!("the query has more than {MAX_DESCRIBED_PARAMETERS} parameters"));
    }
    let given = (0..statement.parameters).map(|at| known.get(at).copied().flatten());
    let types: Vec<_> = given.map(Cell::new).collect();
    let columns = with_binder(statement, facts, other_tables, &types, |binder| {
        match binder.source.is_merged {
            true => Ok(binder.above()?.1),
            false => Ok(binder.clauses()?.columns),
        }
    })?;
    Ok((columns, types.iter().map(|it| it.get().unwrap_or(DataType::Text)).collect()))
}

/// The type of an expression that reads nothing but parameters, and then theirs, as [`describe`] gives them.
pub fn constant_type(
    syntax: &Syntax,
    known: &[Option<DataType>],
) -> Result<(DataType, Vec<DataType>)> {
    let types = Vec::from_iter(known.iter().copied().map(Cell::new));
    let data_type = bind_constant(syntax, &[], &types, &Zone::utc())?.data_type;
    Ok((data_type, types.iter().map(|it| it.get().unwrap_or(DataType::Text)).collect()))
}

pub fn constant_value(syntax: &Syntax, parameters: &[Value], zone: &Zone) -> Result<Value> {
    bind_constant(syntax, parameters, &[], zone)?.constant(zone)
}

fn bind_constant(
    syntax: &Syntax,
    parameters: &[Value],
    parameter_types: &[Cell<Option<DataType>>],
    zone: &Zone,
) -> Result<Expr> {
    let (statement, schema) = (&Statement::default(), &Schema::default());
    let facts = &TableFacts { schema, definitions: &BTreeMap::new(), rows: 0, events: None };
    let settings = &Settings { zone: zone.clone(), ..Settings::by_default(Limits::default()) };
    let question = Question { parameters, ..question(statement, settings, facts) };
    question.with_binder(parameter_types, |mut binder| {
        binder.expr(syntax, ExprPlace::of_rows("a query of the catalog"))
    })
}

/// Binds under the default settings.
fn with_binder<T>(
    statement: &Statement,
    facts: &TableFacts,
    other_tables: &[(&str, TableFacts)],
    parameter_types: &[Cell<Option<DataType>>],
    bind: impl FnOnce(&mut Binder) -> Result<T>,
) -> Result<T> {
    let settings = &Settings::by_default(Limits::default());
    let question = Question { other_tables, ..question(statement, settings, facts) };
    question.with_binder(parameter_types, |mut binder| bind(&mut binder))
}

fn question<'a>(
    statement: &'a Statement,
    settings: &'a Settings,
    facts: &'a TableFacts<'a>,
) -> Question<'a> {
    Question {
        statement,
        parameters: &[],
        settings,
        facts,
        other_tables: &[],
        now: jiff::Timestamp::now().as_microsecond(),
        winners: &[],
        results: &[],
    }
}
