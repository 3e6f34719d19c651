//! Plan: a statement to the [`Scan`] that every shard runs, and the steps that follow the merge.

mod arithmetic;
mod bind;
mod definitions;
mod frames;
mod functions;
mod grouping;
mod levels;
mod measures;
mod operand;
mod periods;
mod sampling;
mod sets;
mod shape;
mod top_values;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use bind::{Binder, Place};
use quadrat_core::expr::{Expr, Function, MAX_DEPTH, Node};
use quadrat_core::scan::{Aggregate, AggregateKind, Scan};
use quadrat_core::{Column, DataType, Result, Schema, Value, invalid};
use quadrat_sketch::{HASH_CODES, HASH_END};

use crate::aggregates::{AggregateFunction, Context};
use crate::parse::{Label, Output, Statement, Syntax, too_deep};
use crate::settings::Settings;
pub use frames::{Frame, Reach};
use grouping::over_groups;
pub use levels::{Comparison, Level, Measure, Merge, Reads, Totals};
use levels::{frames_of, place_measures};
pub use measures::{Asked, Request};
pub use periods::{Calendar, Coverage, Timeline};
pub use sampling::Obstacle;
pub use shape::{MAX_RESULT_ROWS, Shape, SortKey};

/// What planning needs to know of a table.
pub struct Source<'a> {
    pub schema: &'a Schema,
    pub definitions: &'a BTreeMap<String, String>,
    pub rows: u64,
    /// The first event and the last, in the time column's unit.
    pub events: Option<RangeInclusive<i64>>,
}

/// All that a plan depends on.
#[derive(Clone, Copy)]
pub struct Question<'a> {
    pub statement: &'a Statement,
    pub parameters: &'a [Value],
    pub settings: &'a Settings,
    pub source: &'a Source<'a>,
    /// The one instant that `now()` gives throughout the query.
    pub now: i64,
    /// The first column of the answer to each of [`Plan::rankings`], or none before they have run.
    pub winners: &'a [Vec<Value>],
}

/// Outside the levels, an expression's columns are a row's keys and then its measures.
pub struct Plan {
    pub shape: Shape,
    pub main: Level,
    pub totals: Option<Totals>,
    pub key_types: Vec<DataType>,
    pub measures: Vec<Measure>,
    /// The measures' distinct frames.
    pub frames: Vec<Frame>,
    /// Present where the shards group by periods.
    pub calendar: Option<Calendar>,
    /// The queries whose winners `top_values` still waits for.
    pub rankings: Vec<Plan>,
    /// No estimate of unique values exceeds this.
    pub table_rows: u64,
    /// What keeps its measures from a population sample, other than their own kinds.
    pub obstacle: Option<Obstacle>,
    /// For a sample that fast mode tries: the error that it settles for.
    pub goal: Option<f64>,
    /// Whether some shards go unread.
    pub is_partial: bool,
    pub having: Option<Expr>,
    /// Ends with the keys, so no two rows tie.
    pub order: Vec<SortKey>,
    pub offset: usize,
    pub limit: Option<usize>,
    pub columns: Vec<Column>,
    pub outputs: Vec<Expr>,
}

const SELECT: Place = Place::of_groups("SELECT", false);

pub fn plan(question: Question) -> Result<Plan> {
    let Question { settings, source, .. } = question;
    let statement = &*shape::with_all_columns(question.statement, source.schema)?;
    let mut binder = Binder::new(Question { statement, ..question });
    let outputs = statement.outputs.iter().map(|output| binder.expr(&output.syntax, SELECT));
    let outputs = outputs.collect::<Result<Vec<_>>>()?;
    let conditions = binder.conjuncts(statement.filter.as_ref(), Place::of_rows("WHERE"))?;
    let having = statement.having.as_ref();
    let having = having
        .map(|having| binder.condition(having, Place::of_groups("HAVING", true), "HAVING"))
        .transpose()?;
    let order = binder.asked_order()?;
    let (shape, keys) = binder.shape(&outputs, &order)?;
    let mut order = binder.whole_order(order, &keys);
    let keys = binder.without_labels(keys)?;
    let sorted = order.iter().map(|key| &key.expr);
    outputs.iter().chain(&conditions).chain(&having).chain(sorted).try_for_each(check_depth)?;

    let restate = |expr: &Expr| over_groups(expr, &keys, source.schema);
    let columns = statement.outputs.iter().zip(&outputs);
    let columns = columns
        .map(|(output, expr)| Column { name: binder.name_of(output), data_type: expr.data_type })
        .collect();
    let outputs = outputs.iter().map(restate).collect::<Result<_>>()?;
    let having = having.as_ref().map(restate).transpose()?;
    for key in &mut order {
        key.expr = restate(&key.expr)?;
    }
    let offset = binder.row_count(statement.offset.as_ref(), "OFFSET")?.unwrap_or(0);
    let limit = binder.row_count(statement.limit.as_ref(), "LIMIT")?;

    let key_types: Vec<_> = keys.iter().map(|key| key.data_type).collect();
    let mut main = Level::new(Scan {
        zone: settings.zone.clone(),
        conditions,
        kept_shares: Vec::new(),
        periods: None,
        keys,
        aggregates: Vec::new(),
        hash_codes: settings.hash_codes,
        hashes: 0..HASH_END,
        listing: None,
    });
    if shape == Shape::Listing {
        main.scan.listing = Some(shape::listing(&order, offset, limit)?);
        main.scan.aggregates.push(Aggregate { kind: AggregateKind::Count, conditions: Vec::new() });
        main.merges.push(Merge {
            function: AggregateFunction::RowsRead,
            aggregate: 0,
            share: None,
        });
    }
    if settings.fill_gaps {
        binder.time_column("fill_gaps")?;
    }
    let (timeline, (mut frames, read)) =
        (Timeline::of(source, &settings.zone), frames_of(&binder.requests));
    let calendar = timeline.as_ref().filter(|_| binder.has_periods());
    let calendar =
        calendar.map(|time| time.calendar(&mut main.scan, &frames, read, settings.fill_gaps));
    let calendar = calendar.transpose()?;
    let rankings = binder.rankings.iter().skip(question.winners.len());
    let rankings =
        rankings.map(|ranking| plan_ranking(question, &ranking.statement, calendar.is_some()));
    let rankings = rankings.collect::<Result<_>>()?;

    let obstacle = binder.obstacle(&main.scan)?;
    let requests = binder.requests;
    let has_total = requests.iter().any(|request| request.is_total);
    let mut totals = has_total.then(|| totals_of(&main.scan, timeline.as_ref())).flatten();
    let has_sets = requests.iter().any(|request| matches!(request.asked, Asked::Sets { .. }));
    let context = Context {
        actor: source.schema.actor,
        settings,
        exact: settings.exact,
        is_one_total: key_types.is_empty() && calendar.is_none() && !has_sets,
    };
    let second = totals.as_mut().map(|totals| &mut totals.level);
    let measures = place_measures(requests, &mut frames, &mut main, second, &context);
    if let Some(refusal) = &settings.unmet_limit
        && (main.has_limit() || totals.as_ref().is_some_and(|totals| totals.level.has_limit()))
    {
        return Err(invalid!("{refusal}"));
    }
    Ok(Plan {
        shape,
        main,
        totals,
        key_types,
        measures,
        frames,
        calendar,
        rankings,
        table_rows: source.rows,
        obstacle,
        goal: (settings.fast && settings.hash_codes < HASH_CODES).then_some(settings.max_error),
        is_partial: false,
        having,
        order,
        offset,
        limit,
        columns,
        outputs,
    })
}

/// Refuses the source's definitions unless each could be used in a query.
pub fn check_definitions(question: Question) -> Result<()> {
    Binder::new(question).check_definitions()
}

/// A condition on the rows of the source.
pub fn predicate(question: Question, syntax: &Syntax) -> Result<Expr> {
    let place = Place::of_rows("a predicate");
    let condition = Binder::new(question).condition(syntax, place, place.name)?;
    check_depth(&condition).map(|()| condition)
}

/// The level of `total`, unless it would drop no key.
fn totals_of(main: &Scan, timeline: Option<&Timeline>) -> Option<Totals> {
    let is_bucket =
        |key: &usize| timeline.is_some_and(|time| time.bucket_of(&main.keys[*key]).is_some());
    let kept: Vec<_> = (0..main.keys.len()).filter(is_bucket).collect();
    (kept.len() < main.keys.len()).then(|| {
        let keys = kept.iter().map(|key| main.keys[*key].clone()).collect();
        Totals { level: Level::new(Scan { keys, ..main.clone() }), keys: kept }
    })
}

fn plan_ranking(of: Question, statement: &Statement, has_periods: bool) -> Result<Plan> {
    let settings = &Settings { fill_gaps: false, fast: false, ..of.settings.clone() };
    let mut ranking = plan(Question { statement, settings, winners: &[], ..of })
        .map_err(|error| error.context("top_values"))?;
    // A row without a time is in no period, so it has no say in the ranking either.
    let timeline = Timeline::of(of.source, &settings.zone);
    if let Some(time) = timeline.filter(|_| has_periods && ranking.calendar.is_none()) {
        let test = |function, operand| Expr::call(function, vec![operand], DataType::Boolean);
        let time = Expr::column(time.position, time.column.data_type);
        let has_time = test(Function::Not, test(Function::IsNull, time));
        for level in ranking.levels_mut() {
            level.scan.conditions.push(has_time.clone());
        }
    }
    Ok(ranking)
}

impl Plan {
    pub fn levels(&self) -> impl Iterator<Item = &Level> {
        self.totals.iter().map(|totals| &totals.level).chain([&self.main])
    }

    pub fn levels_mut(&mut self) -> impl Iterator<Item = &mut Level> {
        self.totals.iter_mut().map(|totals| &mut totals.level).chain([&mut self.main])
    }

    /// The main level, or that of the totals.
    pub fn level(&self, of_totals: bool) -> &Level {
        self.totals.as_ref().filter(|_| of_totals).map_or(&self.main, |totals| &totals.level)
    }
}

impl Binder<'_> {
    fn name_of(&self, Output { syntax, label }: &Output) -> String {
        if let (Label::Text(_), Syntax::Name(parts)) = (label, syntax) {
            let column = self.find_column(parts).map(|at| self.schema.columns[at].name.as_str());
            if let Some(name) = column.or_else(|| self.find_definition(parts)) {
                return name.into();
            }
        }
        let (Label::Alias(name) | Label::Text(name)) = label;
        name.clone()
    }
}

/// Casts, shorthands and names make an expression deeper than it was written.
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
