//! Measures: aggregates, each over the row's own period or an earlier one.

use quadrat_core::expr::{Expr, Function, Node};
use quadrat_core::scan::Aggregate;
use quadrat_core::time::Interval;
use quadrat_core::{DataType, Result, Value, invalid};

use super::bind::{Binder, Place};
use super::{check_depth, position_or_push};
use crate::query::aggregates::{AGGREGATES, Arguments, Context, Definition};
use crate::query::parse::{Call, Syntax};

const MAX_MEASURES: usize = 1000;

/// A measure as the query asks for it.
#[derive(PartialEq)]
pub struct Request {
    /// `None` asks only whether the table goes back as far as the period.
    aggregate: Option<(&'static Definition, Arguments)>,
    offset: Option<Interval>,
    data_type: DataType,
}

/// A measure as it is read after the merge.
pub struct Measure {
    pub data_type: DataType,
    /// A position in [`Measures::offsets`].
    pub offset: usize,
    /// A position in [`Measures::merges`]. Without one the measure is TRUE. Either way, it is NULL
    /// for a period before the table's first event.
    pub merge: Option<usize>,
    /// The merges whose counts an estimate can't exceed.
    pub ceilings: Vec<usize>,
}

/// One reading of one of the scan's aggregates: `SUM(x)` and `AVG(x)` are two of the same.
#[derive(PartialEq)]
pub struct Merge {
    pub definition: &'static Definition,
    pub aggregate: usize,
}

#[derive(Default)]
pub struct Measures {
    pub list: Vec<Measure>,
    pub merges: Vec<Merge>,
    /// The distinct offsets. `None` is the row's own period.
    pub offsets: Vec<Option<Interval>>,
}

impl Binder<'_> {
    pub fn aggregate(&mut self, call: &Call, place: Place) -> Result<Expr> {
        let name = call.name.to_uppercase();
        if !place.measures {
            return Err(invalid!("{} can't hold an aggregate, such as {name}", place.name));
        }
        let definition = AGGREGATES
            .into_iter()
            .find(|definition| definition.name == call.name && definition.distinct == call.distinct)
            .ok_or_else(|| invalid!("{name}(DISTINCT ...) is not supported"))?;
        let argument = match &call.arguments[..] {
            [] if call.star && definition.takes_star => None,
            [only] => Some(self.expr(only, Place::of_rows("an aggregate's argument"))?),
            _ if definition.takes_star => {
                return Err(invalid!("{name} takes one argument, or `*`"));
            }
            _ => return Err(invalid!("{name} takes one argument")),
        };
        let conditions = self.conjuncts(call.filter.as_deref(), Place::of_rows("FILTER"))?;
        let uses_time = |condition: &Expr| {
            self.schema.time.is_some_and(|time| condition.columns().contains(&time))
        };
        if place.offset.is_some() && conditions.iter().any(uses_time) {
            return Err(invalid!(
                "a FILTER inside time_offset can't use the time column; give the range in WHERE"
            ));
        }
        // COUNT(*) is COUNT of something that is never NULL.
        let argument = argument.unwrap_or(Expr::literal(Value::Boolean(true), DataType::Boolean));
        let data_type = (definition.result_type)(argument.data_type)
            .ok_or_else(|| invalid!("{name} can't take {}", argument.data_type))?;
        let aggregate = Some((definition, Arguments { argument, conditions }));
        self.request(Request { aggregate, offset: place.offset, data_type })
    }

    pub fn time_offset(&mut self, measure: &Syntax, span: &Syntax, place: Place) -> Result<Expr> {
        if !place.measures {
            return Err(invalid!("{} can't hold time_offset", place.name));
        } else if place.offset.is_some() {
            return Err(invalid!(
                "time_offset inside time_offset is not supported; add the spans up"
            ));
        }
        let time = self.time_column("time_offset")?;
        let span =
            self.bind(span, Place::of_rows("the span of time_offset"))?.interval("time_offset")?;
        if span == Interval::default() || span.months < 0 || span.days < 0 || span.micros < 0 {
            return Err(invalid!("time_offset looks back, so its span must be above zero"));
        } else if self.schema.columns[time].data_type == DataType::Date && !span.is_whole_days() {
            return Err(invalid!(
                "the time column holds dates, so the span of time_offset must be whole days"
            ));
        }
        let offset = Some(span);
        let measure = self.expr(measure, Place { offset, ..place })?;
        if measure.columns().first().is_none_or(|first| *first < self.schema.columns.len()) {
            return Err(invalid!(
                "time_offset takes an aggregate, or an expression of aggregates and constants"
            ));
        }
        let data_type = measure.data_type;
        if matches!(measure.node, Node::Column(_)) {
            return Ok(measure);
        }
        // Before the first event the whole measure is NULL, whatever COALESCE it holds.
        let covered =
            self.request(Request { aggregate: None, offset, data_type: DataType::Boolean })?;
        Ok(Expr::call(
            Function::Case,
            vec![covered, measure, Expr::literal(Value::Null, data_type)],
            data_type,
        ))
    }

    fn request(&mut self, request: Request) -> Result<Expr> {
        let data_type = request.data_type;
        let position = position_or_push(&mut self.requests, request);
        if position == MAX_MEASURES {
            return Err(invalid!("the query has more than {MAX_MEASURES} different aggregates"));
        }
        Ok(Expr::column(self.schema.columns.len() + position, data_type))
    }

    pub fn has_offsets(&self) -> bool {
        self.requests.iter().any(|request| request.offset.is_some())
    }

    /// The measures, and the distinct aggregates that the shards compute for them.
    pub fn measures(&self) -> Result<(Measures, Vec<Aggregate>)> {
        let context = Context {
            actor: self.schema.actor,
            settings: self.settings,
            is_one_total: self.statement.group_by.is_empty() && !self.has_offsets(),
        };
        let (mut measures, mut aggregates) = (Measures::default(), Vec::new());
        for Request { aggregate, offset, data_type } in &self.requests {
            let mut merge = None;
            if let Some((definition, arguments)) = aggregate {
                arguments
                    .conditions
                    .iter()
                    .chain([&arguments.argument])
                    .try_for_each(check_depth)?;
                let aggregate =
                    position_or_push(&mut aggregates, (definition.plan)(arguments, &context));
                merge =
                    Some(position_or_push(&mut measures.merges, Merge { definition, aggregate }));
            }
            let offset = position_or_push(&mut measures.offsets, *offset);
            measures.list.push(Measure {
                data_type: *data_type,
                offset,
                merge,
                ceilings: Vec::new(),
            });
        }
        for (position, request) in self.requests.iter().enumerate() {
            let Some((definition, arguments)) = &request.aggregate else { continue };
            let bounds = (definition.ceilings)(arguments);
            let in_period =
                measures.list.iter().filter(|other| other.offset == measures.list[position].offset);
            let ceilings = in_period.filter_map(|other| other.merge).filter(|merge| {
                let other = &aggregates[measures.merges[*merge].aggregate];
                bounds.iter().any(|bound| is_same(bound, other))
            });
            measures.list[position].ceilings = ceilings.collect();
        }
        Ok((measures, aggregates))
    }
}

/// Whether two aggregates differ in the order of their conditions at most.
fn is_same(left: &Aggregate, right: &Aggregate) -> bool {
    let within = |some: &[Expr], all: &[Expr]| some.iter().all(|condition| all.contains(condition));
    left.kind == right.kind
        && within(&left.conditions, &right.conditions)
        && within(&right.conditions, &left.conditions)
}
