//! Plan: a statement to the [`Scan`] that every shard runs, and the steps that follow the merge.

mod arithmetic;
mod bind;
mod functions;
mod grouping;
mod measures;
mod operand;
mod periods;
mod settings;

use std::ops::RangeInclusive;

use quadrat_core::expr::{Expr, MAX_DEPTH, Node};
use quadrat_core::scan::Scan;
use quadrat_core::{Column, DataType, Result, Schema, Value, invalid};
use quadrat_sketch::{HASH_CODES, HASH_END};

use super::parse::{Label, Output, Statement, Syntax, too_deep};
use bind::{Binder, Place};
use grouping::over_groups;
pub use measures::Measures;
use periods::Timeline;
pub use periods::{Calendar, Coverage};
pub use settings::{DEFAULT_TIMEOUT, Limits, Settings};

/// What planning needs to know of a table.
pub struct Source<'a> {
    pub schema: &'a Schema,
    pub rows: u64,
    /// The first event and the last, in the time column's unit.
    pub events: Option<RangeInclusive<i64>>,
}

/// Outside `scan`, an expression's columns are a row's keys and then its measures.
pub struct Plan {
    pub scan: Scan,
    pub key_types: Vec<DataType>,
    pub measures: Measures,
    /// Present in a query with `time_offset`.
    pub calendar: Option<Calendar>,
    /// No estimate exceeds this.
    pub table_rows: u64,
    pub having: Option<Expr>,
    /// Ends with the keys, so no two rows tie.
    pub order: Vec<SortKey>,
    pub offset: usize,
    pub limit: Option<usize>,
    pub columns: Vec<Column>,
    pub outputs: Vec<Expr>,
}

pub struct SortKey {
    pub expr: Expr,
    pub descending: bool,
    pub nulls_first: bool,
}

const SELECT: Place = Place::of_groups("SELECT", false);

/// `now` is the one instant that `now()` gives throughout the query.
pub fn plan(
    statement: &Statement,
    parameters: &[Value],
    settings: &Settings,
    source: &Source,
    now: i64,
) -> Result<Plan> {
    let schema = source.schema;
    let mut binder = Binder::new(statement, parameters, schema, settings, now);
    let outputs = statement.outputs.iter().map(|output| binder.expr(&output.syntax, SELECT));
    let outputs = outputs.collect::<Result<Vec<_>>>()?;
    let conditions = binder.conjuncts(statement.filter.as_ref(), Place::of_rows("WHERE"))?;
    let having = statement.having.as_ref();
    let having = having
        .map(|having| binder.condition(having, Place::of_groups("HAVING", true), "HAVING"))
        .transpose()?;
    let order = statement.order_by.iter().map(|term| binder.sort_expr(&term.syntax));
    let order = order.collect::<Result<Vec<_>>>()?;
    let keys = binder.keys()?;
    if keys.is_empty() && binder.requests.is_empty() {
        return Err(invalid!(
            "listing rows is not supported; add an aggregate, such as COUNT(*), or a GROUP BY"
        ));
    }
    [&outputs, &conditions, &order, &keys]
        .into_iter()
        .flatten()
        .chain(&having)
        .try_for_each(check_depth)?;

    let restate = |expr: &Expr| over_groups(expr, &keys, schema);
    let columns = statement.outputs.iter().zip(&outputs);
    let columns = columns
        .map(|(output, expr)| Column { name: binder.name_of(output), data_type: expr.data_type })
        .collect();
    let outputs = outputs.iter().map(restate).collect::<Result<_>>()?;
    let having = having.as_ref().map(restate).transpose()?;
    let asked = order.iter().zip(&statement.order_by).map(|(expr, term)| {
        Ok(SortKey {
            expr: restate(expr)?,
            descending: term.descending,
            nulls_first: term.nulls_first,
        })
    });
    let by_key = keys.iter().enumerate().map(|(position, key)| {
        Ok(SortKey {
            expr: Expr::column(position, key.data_type),
            descending: false,
            nulls_first: false,
        })
    });
    let order = asked.chain(by_key).collect::<Result<_>>()?;

    let key_types = keys.iter().map(|key| key.data_type).collect();
    let (measures, aggregates) = binder.measures()?;
    let mut scan = Scan {
        zone: settings.zone.clone(),
        conditions,
        periods: None,
        keys,
        aggregates,
        hash_codes: HASH_CODES,
        hashes: 0..HASH_END,
        listing: None,
    };
    let calendar = schema.time.filter(|_| binder.has_offsets()).map(|position| {
        let column = &schema.columns[position];
        Timeline { position, column, events: source.events.clone(), zone: &settings.zone }
            .calendar(&mut scan, &measures.offsets)
    });
    Ok(Plan {
        calendar: calendar.transpose()?,
        scan,
        key_types,
        measures,
        table_rows: source.rows,
        having,
        order,
        offset: binder.row_count(statement.offset.as_ref(), "OFFSET")?.unwrap_or(0),
        limit: binder.row_count(statement.limit.as_ref(), "LIMIT")?,
        columns,
        outputs,
    })
}

impl Binder<'_> {
    /// In ORDER BY, a bare name is an alias before it is a column.
    fn sort_expr(&mut self, syntax: &Syntax) -> Result<Expr> {
        let output = match syntax {
            Syntax::Name(parts) if parts.len() == 1 => self.find_alias(&parts[0])?,
            _ => self.by_position(syntax, "ORDER BY")?,
        };
        match output {
            Some(output) => self.expr(output, SELECT),
            None => self.expr(syntax, Place::of_groups("ORDER BY", true)),
        }
    }

    fn name_of(&self, Output { syntax, label }: &Output) -> String {
        if let (Label::Text(_), Syntax::Name(parts)) = (label, syntax)
            && let Some(position) = self.find_column(parts)
        {
            return self.schema.columns[position].name.clone();
        }
        let (Label::Alias(name) | Label::Text(name)) = label;
        name.clone()
    }

    /// As in PostgreSQL, NULL is the same as leaving the clause out.
    fn row_count(
        &mut self,
        syntax: Option<&Syntax>,
        clause: &'static str,
    ) -> Result<Option<usize>> {
        let Some(syntax) = syntax else { return Ok(None) };
        let count = self.types.require(
            self.bind(syntax, Place::of_rows(clause))?,
            DataType::Integer,
            clause,
        )?;
        match count.node {
            Node::Literal(Value::Null) => Ok(None),
            Node::Literal(Value::Integer(count @ 0..)) => {
                Ok(Some(usize::try_from(count).unwrap_or(usize::MAX)))
            }
            _ => Err(invalid!("{clause} takes a constant integer, 0 or more")),
        }
    }
}

/// Casts and shorthands make an expression deeper than it was written.
fn check_depth(expr: &Expr) -> Result<()> {
    fn depth(expr: &Expr) -> usize {
        match &expr.node {
            Node::Call(_, arguments) => 1 + arguments.iter().map(depth).max().unwrap_or(0),
            Node::Column(_) | Node::Literal(_) => 1,
        }
    }
    // COUNT(x) goes to the shard as NOT (x IS NULL), two levels deeper.
    if depth(expr) + 2 > MAX_DEPTH { Err(too_deep()) } else { Ok(()) }
}

fn position_or_push<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().position(|other| *other == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}
