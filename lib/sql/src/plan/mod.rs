//! Plan: a statement to the [`Scan`] that every shard runs, and the steps that follow the merge.

mod above;
mod arithmetic;
mod arrays;
mod bind;
mod clauses;
mod cycles;
mod definitions;
mod doubts;
mod epochs;
mod event_times;
mod fragments;
mod frames;
mod from;
mod functions;
mod funnels;
mod grouping;
mod hints;
mod joins;
mod levels;
mod lifting;
mod lookups;
mod measures;
mod names;
mod operand;
mod ordered;
mod pairing;
mod per_actor;
mod periods;
mod sampling;
mod sets;
mod shape;
mod signatures;
mod source;
mod stage;
mod stars;
mod subqueries;
mod subtotals;
mod times;
mod top_values;
mod tuples;
mod values;
mod windows;
mod writer;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;

use quadrat_core::expr::{Expr, MAX_DEPTH, Node};
use quadrat_core::relation::{Derived, MAX_HEIGHT, SetFacts};
use quadrat_core::scan::{Aggregate, Scan};
use quadrat_core::sub_result::SubResult;
use quadrat_core::{Column, DataType, Error, Result, Schema, Value, invalid, same_name};
use quadrat_sketch::HASH_CODES;

use crate::aggregates::{AggregateFunction, Context};
use crate::lists::{distinct, position_or_push};
use crate::parse::{Statement, too_deep};
use crate::settings::{Reader, Settings};
pub use above::Above;
pub use arrays::array_items;
pub(crate) use bind::terms;
use bind::{Binder, ExprPlace, Surroundings, Tally};
use clauses::Clauses;
pub use doubts::Doubts;
pub use event_times::{EventRun, EventTimes};
pub use fragments::{bind_predicate, check_definitions, constant_type, constant_value, describe};
pub use frames::{Frame, Reach};
pub use levels::{Level, Measure, Merge, Reads, SetComparison, TotalsLevel};
use levels::{frames_of, place_measures};
pub use measures::{Asked, Request};
pub use periods::{Calendar, Coverage, Timeline};
pub use sampling::Obstacle;
pub use shape::{MAX_FETCHED_ROWS, MAX_RESULT_ROWS, Shape, SortKey, key_orders};
pub use stage::{Place, Stage, stage};
pub use subqueries::{Input, Subquery};
pub use writer::SqlWriter;
pub(crate) use writer::ordered_arguments;

/// What planning needs to know of a table.
pub struct TableFacts<'a> {
    pub schema: &'a Schema,
    pub definitions: &'a BTreeMap<String, String>,
    pub rows: u64,
    /// `None` if no row has a time.
    pub events: Option<EventTimes>,
}

/// Everything that a plan depends on.
#[derive(Clone, Copy)]
pub struct Question<'a> {
    pub statement: &'a Statement,
    pub parameters: &'a [Value],
    pub settings: &'a Settings,
    /// Of the table that a scan would read.
    pub facts: &'a TableFacts<'a>,
    /// The rest of [`Statement::tables`], by name.
    pub other_tables: &'a [(&'a str, TableFacts<'a>)],
    /// The one instant that `now()` gives throughout the query.
    pub now: i64,
    /// The first column of the answer to each of [`Plan::rankings`], or none before they have run.
    pub winners: &'a [Vec<Value>],
    /// The subqueries that have run.
    pub results: &'a [(Subquery, Arc<SubResult>)],
}

impl<'a> Question<'a> {
    /// One of the statement's tables, and its position among them.
    fn table(self, name: &str) -> (usize, &'a TableFacts<'a>) {
        let other = self.other_tables.iter().position(|(other, _)| same_name(other, name));
        let position = other.map_or(0, |other| other + 1);
        (position, self.facts_of(position))
    }

    fn facts_of(self, table: usize) -> &'a TableFacts<'a> {
        table.checked_sub(1).map_or(self.facts, |other| &self.other_tables[other].1)
    }

    /// Binds the statement's FROM, and has `bind` go on from there.
    fn with_binder<T>(
        self,
        parameter_types: &[Cell<Option<DataType>>],
        bind: impl FnOnce(Binder) -> Result<T>,
    ) -> Result<T> {
        let around = Surroundings {
            question: self,
            parameter_types,
            tally: &Tally::default(),
            outer_names: &[],
        };
        with_select(self.statement, around, bind)
    }
}

/// Binds the FROM of one `SELECT`, and has `bind` go on from there.
fn with_select<T>(
    statement: &Statement,
    around: Surroundings,
    bind: impl FnOnce(Binder) -> Result<T>,
) -> Result<T> {
    let source = from::source_of(statement, around)?;
    let statement = stars::with_all_columns(statement, &source)?;
    let binder = Binder::new(&statement, source, around);
    match binder.lifted()? {
        Some(above) => bind(Binder::new(&above, from::source_of(&above, around)?, around)),
        None => bind(binder),
    }
}

/// A plan never changes once it is made. Outside the levels, an expression's columns are a row's
/// keys and then its measures.
pub struct Plan {
    pub shape: Shape,
    /// What the levels' expressions read: the table's columns, or those of the derived rows.
    pub schema: Schema,
    /// For each of [`Derived::sets`]: whether its `IN` stands under a `NOT`.
    pub negated_sets: Vec<bool>,
    /// It can't run until these have, and it is planned again.
    pub needs: Vec<Subquery>,
    pub doubts: Doubts,
    pub reader: Reader,
    pub main: Level,
    pub totals: Option<TotalsLevel>,
    pub key_types: Vec<DataType>,
    pub measures: Vec<Measure>,
    /// The measures' distinct frames.
    pub frames: Vec<Frame>,
    /// Present where the shards group by periods.
    pub calendar: Option<Calendar>,
    /// The queries whose winners `top_values` still waits for.
    pub rankings: Vec<Arc<Plan>>,
    /// No estimate of unique values exceeds this.
    pub table_rows: u64,
    /// Why a population sample can't answer its measures, apart from what they compute.
    pub obstacle: Option<Obstacle>,
    /// For a sample that fast mode tries: the error that it settles for.
    pub goal: Option<f64>,
    pub having: Option<Expr>,
    /// Ends with the keys, so no two rows tie.
    pub order: Vec<SortKey>,
    pub offset: usize,
    pub limit: Option<usize>,
    pub columns: Vec<Column>,
    pub outputs: Vec<Expr>,
}

const SELECT: ExprPlace = ExprPlace::of_results("SELECT");

pub fn plan(question: Question) -> Result<Plan> {
    plan_rows(question, false)
}

/// With `needs_time`, rows that would be in no period are left out.
fn plan_rows(question: Question, needs_time: bool) -> Result<Plan> {
    question.with_binder(&[], |mut binder| {
        if binder.source.is_merged || binder.source.table != 0 {
            return Err(Error::Internal("a scan was planned for the wrong table".into()));
        }
        let clauses = binder.clauses()?;
        plan_clauses(binder, clauses, needs_time)
    })
}

fn plan_clauses(mut binder: Binder, mut clauses: Clauses, needs_time: bool) -> Result<Plan> {
    let question @ Question { settings, facts, .. } = binder.around.question;
    let key_types: Vec<_> = clauses.keys.iter().map(|key| key.data_type).collect();
    let (schema, derived) = (binder.source.schema.clone(), binder.derived()?);
    // A join can give more rows than the table has.
    let table_rows = if derived.is_some() { u64::MAX } else { facts.rows };
    let mut main = main_level(&mut clauses, derived, settings)?;
    let doubts = binder.doubts(&main.scan)?;

    let timeline = Timeline::of(
        &TableFacts { schema: &schema, events: facts.events.clone(), ..*facts },
        &settings.zone,
    );
    let (mut frames, read) = frames_of(&binder.requests);
    let calendar = binder.calendar(timeline.as_ref(), &mut main.scan, &frames, read)?;
    if let Some(timeline) = timeline.as_ref().filter(|_| needs_time && calendar.is_none()) {
        timeline.keep_to_range(&mut main.scan.conditions);
    }
    let rankings = plan_rankings(question, &binder, calendar.is_some())?;
    let obstacle = binder.obstacle(&main.scan)?;

    let mut totals = totals_level(&binder.requests, &main.scan, timeline.as_ref());
    let has_sets = binder.requests.iter().any(|it| matches!(it.asked, Asked::Sets { .. }));
    let is_one_total = key_types.is_empty() && calendar.is_none() && !has_sets;
    let context = Context { actor: schema.actor, settings, exact: settings.exact, is_one_total };
    let second = totals.as_mut().map(|totals| &mut totals.level);
    let measures = place_measures(binder.requests, &mut frames, &mut main, second, &context);

    let Clauses { shape, having, order, offset, limit, columns, outputs, .. } = clauses;
    let negated_sets = binder.around.tally.negated_sets.take();
    let mut needs = binder.around.tally.needs.take();
    needs.extend(rankings.iter().flat_map(|ranking| ranking.needs.clone()));
    let plan = Plan {
        shape,
        schema,
        negated_sets,
        needs,
        doubts,
        reader: settings.reader,
        main,
        totals,
        key_types,
        measures,
        frames,
        calendar,
        rankings,
        table_rows,
        obstacle,
        goal: (settings.fast && settings.hash_codes < HASH_CODES).then_some(settings.max_error),
        having,
        order: if settings.reader == Reader::Search && limit.is_none() && offset == 0 {
            Vec::new()
        } else {
            order
        },
        offset,
        limit,
        columns,
        outputs,
    };
    match &settings.unmet_limit {
        Some(refusal) if plan.levels().any(Level::has_limit) => Err(invalid!("{refusal}")),
        _ => Ok(plan),
    }
}

/// The level that groups by all the keys, as yet without measures. It takes the keys and the
/// conditions out of `clauses`.
fn main_level(
    clauses: &mut Clauses,
    derived: Option<Box<Derived>>,
    settings: &Settings,
) -> Result<Level> {
    let mut main = Level::new(Scan {
        derived,
        conditions: std::mem::take(&mut clauses.conditions),
        keys: std::mem::take(&mut clauses.keys),
        hash_codes: settings.hash_codes,
        ..Scan::of_all_rows(settings.zone.clone())
    });
    if clauses.shape == Shape::Listing {
        let listing = clauses
            .limit
            .map(|limit| shape::listing(&clauses.order, clauses.offset, limit, settings.reader));
        main.scan.listing = listing.transpose()?.flatten();
        main.scan.aggregates.push(Aggregate::count_of_rows());
        let function = AggregateFunction::RowsRead;
        main.merges.push(Merge { function, aggregate: 0, share: None, separator: None });
    }
    Ok(main)
}

impl Binder<'_> {
    /// The steps that the scan reads, unless it reads the table itself.
    fn derived(&mut self) -> Result<Option<Box<Derived>>> {
        if !self.source.is_derived() {
            return Ok(None);
        }
        let relation = self.source.take_step(Vec::new());
        if relation.height() > MAX_HEIGHT {
            return Err(invalid!(
                "the query has more than {MAX_HEIGHT} groupings, windows and joins on top of each other; simplify it"
            ));
        }
        let sets = vec![SetFacts::default(); self.around.tally.negated_sets.borrow().len()];
        let time = self.source.schema.time;
        Ok(Some(Box::new(Derived {
            relation,
            time,
            origin: None,
            sets,
            actorless: Default::default(),
        })))
    }

    /// The buckets, if the shards are to group by periods. See [`Timeline::calendar`].
    fn calendar(
        &self,
        timeline: Option<&Timeline>,
        scan: &mut Scan,
        frames: &[Frame],
        read: usize,
    ) -> Result<Option<Calendar>> {
        let fill_gaps = self.settings.fill_gaps;
        if fill_gaps {
            self.time_column("fill_gaps")?;
        }
        let timeline = timeline.filter(|_| self.has_periods());
        timeline.map(|time| time.calendar(scan, frames, read, fill_gaps)).transpose()
    }
}

/// The rankings whose winners are not known yet. If the query has periods, a row that is in none
/// of them for its time doesn't count in a ranking either.
fn plan_rankings(of: Question, binder: &Binder, has_periods: bool) -> Result<Vec<Arc<Plan>>> {
    let plans = binder.rankings.iter().skip(of.winners.len()).map(|ranking| {
        let settings = &Settings {
            fill_gaps: false,
            fast: false,
            reader: Reader::User,
            ..of.settings.clone()
        };
        let question = Question { statement: &ranking.statement, settings, winners: &[], ..of };
        plan_rows(question, has_periods).map(Arc::new).map_err(|error| error.context("top_values"))
    });
    plans.collect()
}

/// The level of `total`, unless no measure is in one, or it would drop no key.
fn totals_level(
    requests: &[Request],
    main: &Scan,
    timeline: Option<&Timeline>,
) -> Option<TotalsLevel> {
    requests.iter().find(|request| request.is_total)?;
    let is_bucket =
        |key: &usize| timeline.is_some_and(|time| time.bucket_of(&main.keys[*key]).is_some());
    let kept: Vec<_> = (0..main.keys.len()).filter(is_bucket).collect();
    (kept.len() < main.keys.len()).then(|| {
        let keys = kept.iter().map(|key| main.keys[*key].clone()).collect();
        TotalsLevel { level: Level::new(Scan { keys, ..main.clone() }), keys: kept }
    })
}

impl Plan {
    pub fn levels(&self) -> impl Iterator<Item = &Level> {
        self.totals.iter().map(|totals| &totals.level).chain([&self.main])
    }

    /// The main level, or that of the totals.
    pub fn level(&self, of_totals: bool) -> &Level {
        self.totals.as_ref().filter(|_| of_totals).map_or(&self.main, |totals| &totals.level)
    }
}

/// Casts, shorthands and names make an expression deeper than it was written.
pub(crate) fn check_depth(expr: &Expr) -> Result<()> {
    fn depth(expr: &Expr) -> usize {
        match &expr.node {
            Node::Call(_, arguments) => 1 + arguments.iter().map(depth).max().unwrap_or(0),
            Node::Column(_) | Node::Literal(_) => 1,
        }
    }
    // COUNT(x) goes to the shard as NOT (x IS NULL), two levels deeper.
    if depth(expr) + 2 > MAX_DEPTH { Err(too_deep()) } else { Ok(()) }
}
