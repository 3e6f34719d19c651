//! One expression of a table's columns, read from the segments as a column of a batch.

use std::sync::Arc;

use itertools::Itertools;
use quadrat_core::expr::{Data, Expr, Node, State, Vector};
use quadrat_core::{DataType, Result, Value};
use quadrat_operators::{Column, Host};

use super::actors::Part;
use super::lookup::{Lookup, TimeReader};
use crate::index::{self, Codes};
use crate::scan::blocks::{BLOCK_ROWS, Computed, Places, Prepared, ScanContext, Table, View};

/// A table with more codes doesn't fit the CPU's cache, and its texts take long to sort.
const MAX_TABLE_CODES: usize = 1 << 16;

/// Each list has an item for each segment.
pub enum ColumnReader<'a> {
    Actor,
    /// Text, as positions in one dictionary for all the segments.
    Coded(Vec<Lookup<'a>>, Arc<Vector>),
    Plain {
        readers: Vec<Reader<'a>>,
        data_type: DataType,
        is_time: bool,
    },
}

pub enum Reader<'a> {
    /// With each code's state, if any is NULL.
    Lookup(Lookup<'a>, Option<Vec<State>>),
    Times(TimeReader<'a>),
    Computed(Computed<'a>),
}

impl<'a> ColumnReader<'a> {
    pub fn new(
        context: &'a ScanContext<'a>,
        segments: &[Prepared<'a>],
        expr: &'a Expr,
    ) -> Result<Self> {
        if expr.node == Node::Column(context.schema.actor) {
            return Ok(Self::Actor);
        }
        let views = segments.iter().map(|segment| segment.view).collect_vec();
        let tables = context.job.map(&views, |view| tabulate(*view, expr))?;
        if expr.data_type == DataType::Text && tables.iter().all(Option::is_some) {
            return Self::coded(tables.into_iter().flatten().collect(), context);
        }
        let reader = |(view, table): (View<'a>, Option<(Codes<'a>, Vector)>)| {
            let column = if let Node::Column(at) = expr.node { view.column(at) } else { None };
            Ok(match (table, column) {
                (Some((codes, values @ Vector { data: Data::Integers(_), .. })), _) => {
                    let lookup = Lookup::new(codes, values.integers().to_vec());
                    Reader::Lookup(lookup, values.has_nulls().then_some(values.states))
                }
                (_, Some(index::Column::Times(times))) if !times.has_nulls => {
                    Reader::Times(TimeReader::new(times))
                }
                _ => Reader::Computed(Computed::new(view, expr)?),
            })
        };
        let readers = views.into_iter().zip(tables).map(reader).collect::<Result<_>>()?;
        let is_time = context.schema.time.is_some_and(|time| expr.node == Node::Column(time));
        Ok(Self::Plain { readers, data_type: expr.data_type, is_time })
    }

    /// Whether it is the table's time column.
    pub fn is_time(&self) -> bool {
        matches!(self, Self::Plain { is_time: true, .. })
    }

    fn coded(tables: Vec<(Codes<'a>, Vector)>, context: &ScanContext) -> Result<Self> {
        context.memory.grow(tables.iter().map(|(_, texts)| 4 * texts.memory_bytes()).sum())?;
        let values = |texts: &Vector| (0..texts.len()).map(|code| texts.value(code)).collect_vec();
        let each = tables.iter().map(|(_, texts)| values(texts)).collect_vec();
        let distinct =
            each.iter().flatten().chain([&Value::Null]).sorted_unstable().dedup().collect_vec();
        let lookups = tables.iter().zip(&each).map(|((codes, _), values)| {
            context.job.check()?;
            let numbers =
                values.iter().map(|value| distinct.partition_point(|other| *other < value) as i64);
            Ok(Lookup::new(*codes, numbers.collect()))
        });
        let lookups = lookups.collect::<Result<_>>()?;
        Ok(Self::Coded(lookups, Vector::from_values(DataType::Text, distinct).into()))
    }

    /// The rows of one part after another.
    pub fn read(&self, parts: &[Part], host: &dyn Host) -> Result<Column> {
        let rows: usize = parts.iter().map(|part| part.rows().len()).sum();
        let (readers, data_type) = match self {
            Self::Actor => return Ok(Column::Actor),
            Self::Coded(lookups, texts) => {
                host.take_memory(size_of::<i64>() * rows)?;
                let mut numbers = Vec::with_capacity(rows);
                lookups
                    .iter()
                    .zip(parts)
                    .for_each(|(lookup, part)| lookup.append_to(part.rows(), &mut numbers));
                return Ok(Column::Coded(numbers.into(), texts.clone()));
            }
            Self::Plain { readers, data_type, .. } => (readers, *data_type),
        };
        let mut all = Vector::from_values(data_type, []);
        host.take_memory((size_of::<i64>() + 1) * rows)?;
        all.states.reserve_exact(rows);
        if let Data::Integers(numbers) = &mut all.data {
            numbers.reserve_exact(rows);
        }
        for (reader, rows) in readers.iter().zip(parts.iter().map(Part::rows)) {
            match (reader, &mut all.data) {
                (Reader::Lookup(lookup, states), Data::Integers(out)) => {
                    lookup.append_to(rows, out);
                    if let Some(states) = states {
                        lookup.codes.map_into(rows, &mut all.states, |code| states[code as usize]);
                    }
                    all.states.resize(out.len(), State::Valid);
                }
                (Reader::Times(times), Data::Integers(out)) => {
                    times.append_to(rows, out);
                    all.states.resize(out.len(), State::Valid);
                }
                (Reader::Computed(computed), _) => {
                    for rows in rows.chunks(BLOCK_ROWS) {
                        host.check()?;
                        let more = computed.evaluate_unchecked(rows);
                        host.take_memory(if data_type == DataType::Text {
                            2 * more.memory_bytes()
                        } else {
                            0
                        })?;
                        all.append(more);
                    }
                }
                _ => {}
            }
        }
        Ok(all.into())
    }
}

/// `expr` for each code of the one column that it reads, if those are few and none fails.
fn tabulate<'a>(view: View<'a>, expr: &Expr) -> Result<Option<(Codes<'a>, Vector)>> {
    if expr.data_type == DataType::Float {
        return Ok(None);
    }
    let table = Table::new(view, expr, MAX_TABLE_CODES, &view.context.memory.sibling())?;
    let Some(table) = table.filter(|it| it.values.first_failed().is_none()) else {
        return Ok(None);
    };
    let values = match table.places {
        Places::Codes => table.values,
        Places::ByCode(places) => table.values.take(&places),
        Places::ByTime(_) => return Ok(None),
    };
    view.context.memory.grow(2 * values.memory_bytes())?;
    Ok(Some((table.coded.codes(), values)))
}
