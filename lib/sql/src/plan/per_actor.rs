//! A `SELECT` that never mixes actors, as steps that each shard runs on its own.

use quadrat_core::DataType::Boolean;
use quadrat_core::expr::{Expr, Function, Node};
use quadrat_core::joining::Joining;
use quadrat_core::percentile::Percentile;
use quadrat_core::relation::{Group, Reducer, ReducerKind, Step};
use quadrat_core::{Column, DataType, Error, Result, Schema, invalid};

use super::SqlWriter;
use super::bind::Binder;
use super::clauses::Block;
use super::frames::Frame;
use super::grouping::over_groups;
use super::measures::{Asked, Request};
use super::ordered::unpacked;
use super::source::{Named, Source, Time};
use super::windows::FIRST_WINDOW;
use super::{check_depth, distinct, position_or_push};
use crate::aggregates::{AggregateFunction, Arguments, floats_of};
use crate::parse::excerpt;

/// The rows of a subquery, whose FROM `binder` has.
pub fn subquery(mut binder: Binder, mut block: Block) -> Result<Source> {
    binder.run_per_actor(&mut block)?;
    binder.drop_repeats(&mut block)?;
    block.outputs.iter().chain(&block.conditions).try_for_each(check_depth)?;
    let named = |(place, (name, expr))| Named::new(place, name, expr);
    Ok(Source {
        names: block.names.into_iter().zip(block.outputs).enumerate().map(named).collect(),
        conditions: block.conditions,
        order: block.order,
        is_table: false,
        names_table: false,
        definitions: binder.source.definitions.filter(|_| !binder.source.mixes_tables),
        title: "the subquery".into(),
        ..binder.source
    })
}

impl Binder<'_> {
    /// Whether a subquery never mixes actors, so that the shards run it as steps of the query around it.
    pub fn stays_with_actors(&self, block: &Block) -> bool {
        let (actor, statement) = (self.source.actor(), self.statement);
        let is_grouped = !block.keys.is_empty() || !self.requests.is_empty();
        !self.source.is_merged
            && !statement.is_limited()
            && (!is_grouped || (block.keys.contains(&actor) && self.misfit().is_none()))
            && (!statement.distinct || block.outputs.contains(&actor))
    }

    /// `SELECT DISTINCT`, as a step.
    pub fn drop_repeats(&mut self, block: &mut Block) -> Result<()> {
        if !self.statement.distinct {
            return Ok(());
        }
        block.keys = distinct(block.outputs.iter().cloned());
        self.group(block, &[])
    }

    /// Whether the outermost `SELECT` is worked out for each actor, so that the scan only lists its rows.
    pub fn is_per_actor(&self, block: &Block) -> bool {
        let has_funnel = self.requests.iter().any(|it| matches!(it.asked, Asked::Funnel(..)));
        // The scan's ways with millions of groups need a table's index.
        let suits = self.source.is_derived()
            && block.keys.contains(&self.source.actor())
            && !self.settings.fill_gaps
            && self.misfit().is_none();
        !self.windows.is_empty() || block.qualify.is_some() || has_funnel || suits
    }

    /// Turns the block's groups and windows into steps. What is left is outputs and an order.
    pub fn run_per_actor(&mut self, block: &mut Block) -> Result<()> {
        if self.windows.is_empty() && block.qualify.is_some() {
            return Err(invalid!("QUALIFY needs a window function; to test rows, use WHERE"));
        }
        let mut ties = match self.source.is_merged {
            true => self.source.places.iter().map(|at| self.source.column(*at)).collect(),
            false => self.columns_read(),
        };
        if !block.keys.is_empty() || !self.requests.is_empty() {
            let keys = block.keys.len();
            self.group(block, &ties)?;
            ties = (0..keys).map(|key| self.source.column(key)).collect();
        } else if block.having.is_some() {
            return Err(stray_having());
        }
        if !self.windows.is_empty() {
            let (calls, conditions) =
                (std::mem::take(&mut self.windows), std::mem::take(&mut block.conditions));
            let columns = self.add_windows(calls, conditions, &ties)?;
            let mut resolve = |at: usize, data_type| match at.checked_sub(FIRST_WINDOW) {
                Some(window) => columns[window].clone(),
                None => Expr::column(at, data_type),
            };
            block.results_mut().for_each(|expr| *expr = expr.with_columns(&mut resolve));
            self.source.sealed_conditions = conjuncts(block.qualify.take())?;
        }
        Ok(())
    }

    /// What the block uses that needs more than one actor's rows.
    fn misfit(&self) -> Option<&'static str> {
        let of_request = |request: &Request| match &request.asked {
            _ if request.is_total => Some("total"),
            _ if request.frame != Frame::OWN => request.frame.function(),
            Asked::Sets { .. } => Some("retained, entered, exited or overlap"),
            Asked::Aggregate(it, _) if it.function == AggregateFunction::ThetaSketch => {
                Some(it.name)
            }
            _ => None,
        };
        self.requests
            .iter()
            .find_map(of_request)
            .or((!self.rankings.is_empty()).then_some("top_values"))
    }

    fn group(&mut self, block: &mut Block, ties: &[Expr]) -> Result<()> {
        let (mut keys, actor) = (std::mem::take(&mut block.keys), self.source.actor_name());
        if let Some(name) = self.misfit() {
            return Err(match self.source.is_merged {
                true => invalid!(
                    "{name} is not supported above a subquery that mixes actors; use it in that subquery"
                ),
                false => invalid!(
                    "{name} is not supported beside a window or a funnel of each actor; use it in an outer SELECT"
                ),
            });
        }
        keys.extend(self.source.is_merged.then(|| self.source.actor()));
        // Any other aggregate that mixes actors is left to the scan.
        let Some(actor_key) = keys.iter().position(|key| *key == self.source.actor()) else {
            return Err(
                match self.requests.iter().any(|it| matches!(it.asked, Asked::Funnel(..))) {
                    true => invalid!(
                        "funnel follows one actor at a time; write SELECT depth, COUNT(*) FROM (SELECT funnel('1 day', \
                     event = 'view', event = 'buy') AS depth FROM events GROUP BY {actor}) GROUP BY depth"
                    ),
                    false => invalid!("a window of each `{actor}` needs `{actor}` in GROUP BY"),
                },
            );
        };
        let requests = std::mem::take(&mut self.requests);
        let schema = &self.source.schema;
        let windowed = self.windows.iter_mut().flat_map(|call| call.exprs_mut());
        for expr in block.results_mut().chain(windowed) {
            *expr = over_groups(expr, &keys, schema)?;
        }
        let (mut columns, mut reducers) = (keys.clone(), Vec::new());
        for Request { asked, data_type, .. } in &requests {
            let mut reducer = self.reducer(asked, *data_type, &mut columns)?;
            break_ties(&mut reducer, ties, &mut columns);
            reducers.push(reducer);
        }
        columns.iter().chain(&block.conditions).try_for_each(check_depth)?;

        let writer = SqlWriter { schema, zone: self.types.zone };
        let of_keys = keys.iter().map(|key| (writer.expr(key), key.data_type));
        let of_requests =
            requests.iter().map(|it| (writer.measure(it).unwrap_or_default(), it.data_type));
        let named = of_keys
            .chain(of_requests)
            .map(|(name, data_type)| Column { name: excerpt(&name), data_type });
        let time_at = |(column, input): (usize, usize)| {
            let time = self
                .source
                .times
                .iter()
                .find(|it| columns[input].node == Node::Column(it.column))?;
            Some(Time { column, table: time.table, side: None })
        };
        let extremes = (keys.len()..)
            .zip(&reducers)
            .filter(|(_, it)| matches!(it.kind, ReducerKind::Min | ReducerKind::Max));
        let inputs = (0..keys.len())
            .map(|key| (key, key))
            .chain(extremes.map(|(at, it)| (at, it.arguments[0])));
        let times = Vec::from_iter(inputs.filter_map(time_at));
        let schema = Schema {
            columns: named.collect(),
            actor: actor_key,
            time: times.first().map(|time| time.column),
        };

        let mut input = self.source.take_step(std::mem::take(&mut block.conditions));
        input.columns = columns;
        self.source.step =
            Step::Group(Box::new(Group { input, keys: (0..keys.len()).collect(), reducers }));
        (self.source.schema, self.source.times, self.source.names) = (schema, times, Vec::new());
        self.source.sealed_conditions = conjuncts(block.having.take())?;
        Ok(())
    }

    /// An aggregate of one actor's rows. What it reads is added to `columns`.
    pub fn reducer(
        &self,
        asked: &Asked,
        data_type: DataType,
        columns: &mut Vec<Expr>,
    ) -> Result<Reducer> {
        let ((kind, arguments), conditions) = match asked {
            Asked::Aggregate(signature, arguments) => {
                (reduced(signature.function, arguments)?, &arguments.conditions)
            }
            Asked::Funnel(funnel, Arguments { argument, conditions, .. }, time) => (
                (ReducerKind::Funnel(funnel.clone()), vec![time.clone(), argument.clone()]),
                conditions,
            ),
            _ => return Err(Error::Internal("a measure was planned for one actor".into())),
        };
        let filter = match &conditions[..] {
            [] => None,
            [only] => Some(only.clone()),
            all => Some(Expr::call(Function::And, all.to_vec(), Boolean)),
        };
        let mut position = |expr| position_or_push(columns, expr);
        let arguments = arguments.into_iter().map(&mut position).collect();
        Ok(Reducer { kind, arguments, filter: filter.map(position), data_type })
    }
}

fn reduced(function: AggregateFunction, arguments: &Arguments) -> Result<(ReducerKind, Vec<Expr>)> {
    let Arguments { argument, share, separator, .. } = arguments;
    let unpacked =
        || unpacked(argument).ok_or_else(|| Error::Internal("an order was not packed".into()));
    let only = vec![argument.clone()];
    let percentile = |is_continuous, descending| {
        let share = share.unwrap_or_default();
        ReducerKind::Percentile(Percentile { share, is_continuous, descending })
    };
    Ok(match (function, &argument.node) {
        (AggregateFunction::Count, Node::Literal(value)) if !value.is_null() => {
            (ReducerKind::Count, Vec::new())
        }
        (AggregateFunction::Count, _) => (ReducerKind::Count, only),
        (AggregateFunction::CountDistinct, _) => (ReducerKind::CountDistinct, only),
        (AggregateFunction::Sum, _) => (ReducerKind::Sum, only),
        (AggregateFunction::Avg, _) => (ReducerKind::Avg, only),
        (AggregateFunction::Min, _) => (ReducerKind::Min, only),
        (AggregateFunction::Max, _) => (ReducerKind::Max, only),
        (AggregateFunction::Quantile, _) => (percentile(false, false), floats_of(argument.clone())),
        (AggregateFunction::Percentile { is_continuous, descending }, _) => {
            (percentile(is_continuous, descending), only)
        }
        (AggregateFunction::Deviations(formula), _) => {
            (ReducerKind::Deviations(formula), floats_of(argument.clone()))
        }
        (AggregateFunction::SumDistinct, _) => (ReducerKind::SumDistinct, only),
        (AggregateFunction::AvgDistinct, _) => (ReducerKind::AvgDistinct, only),
        (AggregateFunction::Mode { descending }, _) => (ReducerKind::Mode { descending }, only),
        (AggregateFunction::First, _) => {
            let (parts, order) = unpacked()?;
            (ReducerKind::First { order, ties: Vec::new() }, parts)
        }
        (AggregateFunction::Joined { is_distinct }, _) => {
            let ((parts, order), separator) = (unpacked()?, separator.clone().unwrap_or_default());
            (ReducerKind::Joined { joining: Joining { separator, is_distinct }, order }, parts)
        }
        _ => return Err(invalid!("theta_sketch is not supported as a window function")),
    })
}

/// Gives a reducer that picks one row what breaks its ties.
pub fn break_ties(reducer: &mut Reducer, by: &[Expr], columns: &mut Vec<Expr>) {
    if let ReducerKind::First { ties, .. } = &mut reducer.kind {
        *ties = by.iter().map(|tie| position_or_push(columns, tie.clone())).collect();
    }
}

fn conjuncts(condition: Option<Expr>) -> Result<Vec<Expr>> {
    condition.iter().try_for_each(check_depth)?;
    Ok(condition.map(Expr::into_conjuncts).unwrap_or_default())
}

pub fn stray_having() -> Error {
    invalid!("HAVING needs an aggregate or a GROUP BY; to test rows, use WHERE")
}
