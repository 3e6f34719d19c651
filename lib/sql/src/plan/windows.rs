//! Binding window functions, and the steps that compute them.

use quadrat_core::DataType::{Float, Integer};
use quadrat_core::expr::{Expr, Operator};
use quadrat_core::relation::{Bound, Frame, ReducerKind, Step, Window, WindowFunction};
use quadrat_core::scan::KeyOrder;
use quadrat_core::{DataType, Result, Value, invalid};

use super::SqlWriter;
use super::bind::{Binder, ExprPlace};
use super::measures::{FIRST_MEASURE, is_aggregate};
use super::operand::{Operand, literal};
use super::per_actor::break_ties;
use super::{SortKey, check_depth, position_or_push};
use crate::aggregates::is_not_null;
use crate::parse::{Call, FrameBound, OrderTerm, Over, Syntax, WindowFrame, excerpt};

/// While binding, a window function is a column numbered from here.
pub const FIRST_WINDOW: usize = 2 * FIRST_MEASURE;
const MAX_WINDOW_FUNCTIONS: usize = 256;
/// Each is a step, and may take a sort.
const MAX_WINDOWS: usize = 32;

/// Each function that is no aggregate, and how it is called.
pub const WINDOW_FUNCTIONS: [(&str, &str); 14] = [
    ("cume_dist", "cume_dist()"),
    ("dense_rank", "dense_rank()"),
    ("first_value", "first_value(value)"),
    ("funnel", "funnel('1 day', event = 'view', event = 'buy')"),
    ("funnel_time", "funnel_time('1 day', event = 'view', event = 'buy')"),
    ("lag", "lag(value, 1, default)"),
    ("last_value", "last_value(value)"),
    ("lead", "lead(value, 1, default)"),
    ("nth_value", "nth_value(value, 2)"),
    ("ntile", "ntile(4)"),
    ("percent_rank", "percent_rank()"),
    ("rank", "rank()"),
    ("row_number", "row_number()"),
    ("session_start", "session_start('30 minutes')"),
];

pub fn follows_actor(function: &str) -> bool {
    matches!(function, "funnel" | "funnel_time" | "session_start")
}

#[derive(Clone, PartialEq)]
pub struct WindowCall {
    partition: Vec<Expr>,
    order: Vec<SortKey>,
    /// The columns that it names are positions in `arguments`.
    function: WindowFunction,
    arguments: Vec<Expr>,
    data_type: DataType,
    name: String,
}

impl WindowCall {
    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        let order = self.order.iter_mut().map(|key| &mut key.expr);
        self.partition.iter_mut().chain(order).chain(&mut self.arguments)
    }
}

impl Binder<'_> {
    /// How to call a function over a window, for messages.
    pub fn window_form(&self, name: &str) -> String {
        let usage = WINDOW_FUNCTIONS.iter().find(|(known, _)| *known == name);
        let call = usage.map_or_else(|| format!("{name}(...)"), |(_, usage)| (*usage).into());
        if self.source.is_merged {
            return format!("{call} OVER (PARTITION BY ... ORDER BY ...)");
        }
        let schema = &self.source.schema;
        let order = schema
            .time
            .filter(|_| usage.is_some())
            .map(|time| format!(" ORDER BY {}", schema.columns[time].name));
        format!(
            "{call} OVER (PARTITION BY {}{})",
            self.source.actor_name(),
            order.unwrap_or_default()
        )
    }

    /// In a definition it is a *property*: a column of the table, from all its rows.
    pub fn window_function(&mut self, call: &Call, over: &Over, place: ExprPlace) -> Result<Expr> {
        let is_property = self.definitions.is_expanding();
        if is_property && !self.source.is_table {
            return Err(invalid!(
                "a property is worked out from all of a table's rows; select it in the subquery that reads the table"
            ));
        } else if !is_property && !place.windows {
            return Err(invalid!(
                "{} can't hold a window function, such as {}; compute it in a subquery",
                place.name,
                excerpt(&call.name)
            ));
        }
        let measures = place.measures && !is_property;
        let inner = ExprPlace { name: "a window", measures, keys: false, windows: false, ..place };
        let (window, is_interval) = self.window_call(call, over, inner)?;
        let data_type = window.data_type;
        let column = if !is_property {
            let position = position_or_push(&mut self.windows, window);
            if position == MAX_WINDOW_FUNCTIONS {
                return Err(invalid!(
                    "a SELECT has more than {MAX_WINDOW_FUNCTIONS} different window functions"
                ));
            }
            Expr::column(FIRST_WINDOW + position, data_type)
        } else if let Some((_, known)) = self.properties.iter().find(|(other, _)| *other == window)
        {
            known.clone()
        } else {
            let ties = self.property_ties();
            let column = self.add_windows(vec![window.clone()], Vec::new(), &ties)?.remove(0);
            self.properties.push((window, column.clone()));
            column
        };
        Ok(self.types.interval_if(is_interval, column))
    }

    /// Also says whether its result is the microseconds of an interval.
    fn window_call(
        &mut self,
        call: &Call,
        over: &Over,
        place: ExprPlace,
    ) -> Result<(WindowCall, bool)> {
        let name = call.name.as_str();
        let is_own = WINDOW_FUNCTIONS.iter().any(|(known, _)| *known == name);
        if !is_own && !is_aggregate(name) {
            return Err(self.unknown_window_function(name));
        }
        let mut partition =
            over.partition.iter().map(|key| self.expr(key, place)).collect::<Result<Vec<_>>>()?;
        // Above a result, no column is known to be the actor.
        if self.source.is_merged && !(follows_actor(name) && partition.is_empty()) {
            partition.push(self.source.actor());
        }
        if !partition.contains(&self.source.actor()) {
            let (form, actor) = (self.window_form(name), self.source.actor_name());
            return Err(match follows_actor(name) {
                true => invalid!("{name} follows one actor at a time; write {form}"),
                false => invalid!(
                    "a property belongs to one actor, so its OVER must have PARTITION BY {actor}"
                ),
            });
        }
        let key = |term: &OrderTerm| {
            Ok(SortKey {
                expr: self.expr(&term.syntax, place)?,
                descending: term.descending,
                nulls_first: term.nulls_first,
            })
        };
        let mut order = over.order.iter().map(key).collect::<Result<Vec<_>>>()?;
        let (mut arguments, mut is_interval) = (Vec::new(), false);
        let frame = self.frame_of(over.frame.as_deref(), &order, &mut arguments)?;
        let (function, data_type) = if is_own {
            let is_plain = call.filter.is_none() && !call.distinct && !call.star;
            let found = match name {
                _ if !is_plain => None,
                _ if follows_actor(name) => {
                    self.over_time(call, over, &mut order, &mut arguments, place)?
                }
                _ => self.positional(call, frame, &mut arguments, place)?,
            };
            found.ok_or_else(|| {
                invalid!("wrong use of `{name}`; write {}", self.window_form(name))
            })?
        } else {
            let (asked, data_type);
            (asked, data_type, is_interval) = self.aggregate_call(call, place, place.frame)?;
            let reducer = self.reducer(&asked, data_type, &mut arguments)?;
            use ReducerKind::{Avg, Count, Deviations, Max, Min, Sum};
            if frame != Frame::WHOLE
                && !matches!(reducer.kind, Count | Sum | Avg | Min | Max | Deviations(_))
            {
                let distinct = format!("{}(DISTINCT ...)", name.to_uppercase());
                let name = if call.distinct { &distinct } else { name };
                return Err(invalid!(
                    "{name} over a moving frame is not supported; leave out the window's ORDER BY and frame"
                ));
            }
            (WindowFunction::Reduce(reducer, frame), data_type)
        };
        let name = self
            .definitions
            .innermost()
            .map_or_else(|| format!("{name}(...) OVER (...)"), String::from);
        Ok((WindowCall { partition, order, function, arguments, data_type, name }, is_interval))
    }

    /// The functions of a row's place in its partition. `None` if the arguments are not the function's.
    fn positional(
        &mut self,
        call: &Call,
        frame: Frame,
        columns: &mut Vec<Expr>,
        place: ExprPlace,
    ) -> Result<Option<(WindowFunction, DataType)>> {
        let name = call.name.as_str();
        let among = |value: &Expr, columns: &mut Vec<Expr>| {
            call.ignores_nulls.then(|| position_or_push(columns, is_not_null(value.clone())))
        };
        Ok(Some(match (name, &call.arguments[..]) {
            ("row_number", []) => (WindowFunction::RowNumber, Integer),
            ("rank", []) => (WindowFunction::Rank, Integer),
            ("dense_rank", []) => (WindowFunction::DenseRank, Integer),
            ("ntile", [count]) => (
                WindowFunction::Ntile(self.constant_count(count, 1, "the count of ntile")? as u64),
                Integer,
            ),
            ("percent_rank", []) => (WindowFunction::PercentRank, Float),
            ("cume_dist", []) => (WindowFunction::CumeDist, Float),
            ("first_value" | "last_value", [value]) | ("nth_value", [value, _]) => {
                let value = self.expr(value, place)?;
                let place = match call.arguments.get(1) {
                    Some(nth) => {
                        Some(self.constant_count(nth, 1, "the place of nth_value")? as u64 - 1)
                    }
                    None => (name == "first_value").then_some(0),
                };
                let (data_type, among) = (value.data_type, among(&value, columns));
                let value = position_or_push(columns, value);
                (WindowFunction::Pick { value, place, frame, among }, data_type)
            }
            ("lag" | "lead", [value, rest @ ..]) if rest.len() <= 2 => {
                let by = rest.first().map_or(Ok(1), |by| {
                    self.constant_count(by, -i64::MAX, "the offset of lag or lead")
                })?;
                let values = [value].into_iter().chain(rest.get(1)).map(|it| self.bind(it, place));
                let values = values.collect::<Result<_>>()?;
                let values = self.types.unify(values, name)?;
                let (data_type, among) = (values[0].data_type, among(&values[0], columns));
                let mut values = values.into_iter().map(|it| position_or_push(columns, it));
                let (value, default) = (values.next().unwrap_or(0), values.next());
                (
                    WindowFunction::Shift {
                        value,
                        by: if name == "lag" { -by } else { by },
                        default,
                        among,
                    },
                    data_type,
                )
            }
            _ => return Ok(None),
        }))
    }

    fn constant_count(&mut self, syntax: &Syntax, least: i64, name: &'static str) -> Result<i64> {
        let count = self.bind(syntax, ExprPlace::of_rows(name))?;
        match literal(&self.types.require(count, Integer, name)?) {
            Some(Value::Integer(count)) if *count >= least => Ok(*count),
            _ if least < 0 => Err(invalid!("{name} must be a constant integer")),
            _ => Err(invalid!("{name} must be a constant integer, {least} or more")),
        }
    }

    fn frame_of(
        &mut self,
        frame: Option<&WindowFrame>,
        order: &[SortKey],
        columns: &mut Vec<Expr>,
    ) -> Result<Frame> {
        let peers = if order.is_empty() { Bound::Unbounded } else { Bound::Peers };
        let Some(WindowFrame { counts_rows, bounds }) = frame else {
            return Ok(Frame(Bound::Unbounded, peers));
        };
        let mut bound = |bound: &FrameBound| -> Result<Bound> {
            let (offset, is_later) = match bound {
                FrameBound::Unbounded => return Ok(Bound::Unbounded),
                FrameBound::CurrentRow => {
                    return Ok(if *counts_rows { Bound::Rows(0) } else { peers });
                }
                FrameBound::Preceding(offset) => (offset, false),
                FrameBound::Following(offset) => (offset, true),
            };
            if !counts_rows {
                return Ok(Bound::Value(position_or_push(
                    columns,
                    self.range_bound(offset, is_later, order)?,
                )));
            }
            let rows = self.constant_count(offset, 0, "the offset of a ROWS frame")?;
            Ok(Bound::Rows(if is_later { rows } else { -rows }))
        };
        Ok(Frame(bound(&bounds[0])?, bound(&bounds[1])?))
    }

    /// The value of the order's key that is `offset` away from a row's.
    fn range_bound(&mut self, offset: &Syntax, is_later: bool, order: &[SortKey]) -> Result<Expr> {
        let name = "the offset of a RANGE frame";
        let [SortKey { expr: key, descending, .. }] = order else {
            return Err(invalid!("a RANGE frame with an offset needs an ORDER BY of one key"));
        };
        let offset = match self.bind(offset, ExprPlace::of_rows(name))? {
            text @ Operand::Untyped(..) if key.data_type.is_time() => {
                Operand::Interval(text.interval(name)?)
            }
            other => self.types.infer(other, key.data_type),
        };
        let is_sound = match (&offset, offset.constant()) {
            (Operand::Interval(span), _) => span.months >= 0 && span.days >= 0 && span.micros >= 0,
            (_, Some(Value::Integer(number))) => *number >= 0,
            (_, Some(Value::Float(number))) => (0.0..f64::INFINITY).contains(number),
            _ => false,
        };
        let operator = if is_later == *descending { Operator::Subtract } else { Operator::Add };
        let key_copy = self.copy(&Operand::Typed(key.clone()))?;
        let bound = self.types.arithmetic(operator, key_copy, offset)?.settled()?;
        if !is_sound || bound.data_type != key.data_type {
            return Err(invalid!(
                "{name} must be a constant, 0 or more, that leaves its key a {}",
                key.data_type
            ));
        }
        Ok(bound)
    }

    /// Adds a step for each window, over the rows that meet `conditions`. Gives each call's column.
    pub fn add_windows(
        &mut self,
        calls: Vec<WindowCall>,
        mut conditions: Vec<Expr>,
        ties: &[Expr],
    ) -> Result<Vec<Expr>> {
        let mut windows = Vec::<Vec<(usize, WindowCall)>>::new();
        for (position, call) in calls.into_iter().enumerate() {
            let is_alike = |it: &&mut Vec<(usize, WindowCall)>| {
                (&it[0].1.partition, &it[0].1.order) == (&call.partition, &call.order)
            };
            match windows.iter_mut().find(is_alike) {
                Some(alike) => alike.push((position, call)),
                None => windows.push(vec![(position, call)]),
            }
        }
        if windows.len() + self.properties.len() > MAX_WINDOWS {
            return Err(invalid!(
                "a SELECT has more than {MAX_WINDOWS} different windows and properties"
            ));
        }
        let mut results = Vec::new();
        for calls in windows {
            let mut input = self.source.take_step(std::mem::take(&mut conditions));
            let columns = &mut input.columns;
            let partition = calls[0]
                .1
                .partition
                .iter()
                .map(|key| position_or_push(columns, key.clone()))
                .collect();
            let key = |&SortKey { ref expr, descending, nulls_first }: &SortKey| KeyOrder {
                key: position_or_push(columns, expr.clone()),
                descending,
                nulls_first,
            };
            let order = calls[0].1.order.iter().map(key).collect();
            let mut functions = Vec::new();
            for (_, WindowCall { function, arguments, .. }) in &calls {
                let mut function = function.clone();
                function
                    .columns_mut()
                    .into_iter()
                    .for_each(|at| *at = position_or_push(columns, arguments[*at].clone()));
                if let WindowFunction::Reduce(reducer, _) = &mut function {
                    break_ties(reducer, ties, columns);
                }
                functions.push(function);
            }
            let ties = ties.iter().map(|tie| position_or_push(columns, tie.clone())).collect();
            for added in &columns[self.source.schema.columns.len()..] {
                check_depth(added)?;
                let name = excerpt(
                    &SqlWriter { schema: &self.source.schema, zone: self.types.zone }.expr(added),
                );
                self.source.add_column(name, added.data_type);
            }
            for (position, WindowCall { name, data_type, .. }) in calls {
                results.push((position, self.source.add_column(name, data_type)));
            }
            self.source.step =
                Step::Window(Box::new(Window { input, partition, order, ties, functions }));
        }
        results.sort_by_key(|(position, _)| *position);
        Ok(results.into_iter().map(|(_, column)| column).collect())
    }
}
