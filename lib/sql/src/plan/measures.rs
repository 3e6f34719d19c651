//! Binding measures: aggregates, each over a period and at a level.

use quadrat_core::expr::{Direction, Expr, Function};
use quadrat_core::relation::Funnel;
use quadrat_core::time::Interval;
use quadrat_core::{DataType, Result, Value, invalid};
use quadrat_sketch::{HASH_CODES, SetOperation};

use super::bind::{Binder, ExprPlace};
use super::cycles::is_cyclic;
use super::frames::Frame;
use super::operand::literal;
use super::source::actor_guards;
use super::{check_depth, position_or_push};
use crate::aggregates::{
    AGGREGATES, AggregateFunction, Arguments, EXACT_QUANTILE, Nature, Signature, Takes, floats_of,
    is_not_null,
};
use crate::parse::{Call, Syntax};

/// While binding, a measure is a column numbered from here.
pub const FIRST_MEASURE: usize = 1 << 24;
const MAX_MEASURES: usize = 1000;
const ARGUMENT: ExprPlace = ExprPlace::of_rows("an aggregate's argument");

/// A measure as the query asks for it.
#[derive(PartialEq)]
pub struct Request {
    pub asked: Asked,
    pub frame: Frame,
    /// Whether it is inside `total`.
    pub is_total: bool,
    pub data_type: DataType,
}

#[derive(PartialEq)]
pub enum Asked {
    /// Only whether the table goes back as far as the period.
    Coverage,
    Aggregate(&'static Signature, Arguments),
    /// Only a group of one actor has it. The argument has a flag for each step. Last is the time.
    Funnel(Funnel, Arguments, Expr),
    Sets {
        operation: SetOperation,
        sides: [Arguments; 2],
        /// How far the second side's period lies before the first's.
        before: Option<Interval>,
    },
}

impl Asked {
    pub fn arguments(&self) -> &[Arguments] {
        match self {
            Self::Coverage => &[],
            Self::Aggregate(_, arguments) | Self::Funnel(_, arguments, _) => {
                std::slice::from_ref(arguments)
            }
            Self::Sets { sides, .. } => sides,
        }
    }
}

impl Request {
    pub fn nature(&self) -> Nature {
        match self.asked {
            Asked::Coverage | Asked::Funnel(..) => Nature::Other,
            Asked::Aggregate(signature, _) => signature.nature,
            Asked::Sets { .. } => Nature::Count,
        }
    }

    /// What it counts the distinct values of.
    pub fn counted(&self) -> Option<&Expr> {
        match &self.asked {
            Asked::Aggregate(Signature { takes: Takes::DistinctValueOrTuple, .. }, arguments)
            | Asked::Sets { sides: [arguments, _], .. } => Some(&arguments.argument),
            _ => None,
        }
    }

    /// Its two frames, which differ only for a set operation over time.
    pub fn frames(&self) -> [Frame; 2] {
        match self.asked {
            Asked::Sets { before, .. } => [self.frame, Frame { before, ..self.frame }],
            _ => [self.frame; 2],
        }
    }
}

impl ExprPlace {
    pub fn takes_measure(self, name: &str) -> Result<()> {
        if self.measures {
            return Ok(());
        }
        Err(invalid!("{} can't hold an aggregate, such as {name}", self.name))
    }
}

pub fn is_aggregate(name: &str) -> bool {
    AGGREGATES.iter().any(|aggregate| aggregate.name == name)
}

impl Binder<'_> {
    pub fn aggregate(&mut self, call: &Call, place: ExprPlace) -> Result<Expr> {
        place.takes_measure(&call.name.to_uppercase())?;
        let (asked, data_type, is_interval) = self.aggregate_call(call, ARGUMENT, place.frame)?;
        let column = self.request(asked, data_type, place)?;
        Ok(self.types.interval_if(is_interval, column))
    }

    /// An aggregate whose arguments stand in `inner`, and its type. Intervals are added up as their
    /// microseconds, so it also says whether the result is to be read as an interval.
    pub fn aggregate_call(
        &mut self,
        call: &Call,
        inner: ExprPlace,
        frame: Frame,
    ) -> Result<(Asked, DataType, bool)> {
        let name = call.name.to_uppercase();
        let signature = AGGREGATES
            .iter()
            .find(|signature| {
                signature.name == call.name
                    && signature.is_distinct() == call.distinct
                    && signature.is_descending() == call.descending
            })
            .ok_or_else(|| invalid!("{name}(DISTINCT ...) is not supported"))?;
        // COUNT(*) is COUNT of something that is never NULL.
        let star = Expr::literal(Value::Boolean(true), DataType::Boolean);
        let (mut conditions, mut share, mut result_of) = (Vec::new(), None, None);
        let mut separator = None;
        let mut argument = match (signature.takes, &call.arguments[..]) {
            (Takes::ValueOrStar, []) => star,
            (Takes::Value | Takes::DistinctValue | Takes::ValueOrStar, [only]) => {
                self.expr(only, inner)?
            }
            (Takes::Condition, [only]) => {
                conditions = self.condition(only, inner, &name)?.into_conjuncts();
                star
            }
            (Takes::DistinctValueOrTuple, [only]) => {
                let value;
                (value, conditions) = self.counted(only, inner)?;
                value
            }
            (Takes::ValueAndShare, [value, asked]) => {
                let value = self.expr(value, inner)?;
                share = Some(self.share(asked, &name)?);
                value
            }
            (Takes::ValueAtHalf, [value]) => {
                share = Some(0.5);
                self.expr(value, inner)?
            }
            (Takes::TwoNumbers, [first, second]) => {
                let first = self.types.number(self.bind(first, inner)?, &name)?;
                let second = self.types.number(self.bind(second, inner)?, &name)?;
                Expr::call(Function::Tuple, vec![first, second], DataType::Integer)
            }
            (Takes::ValueAndKey { descending }, [value, key]) => {
                let (value, key) = (self.expr(value, inner)?, self.expr(key, inner)?);
                conditions = [&value, &key].map(|it| is_not_null(it.clone())).into();
                result_of = Some(value.data_type);
                self.packed_row(
                    value,
                    vec![(key, Direction { descending, nulls_first: descending })],
                )?
            }
            (Takes::OrderedValue { is_reversed }, [value]) if !call.order.is_empty() => {
                let (value, order) =
                    (self.expr(value, inner)?, self.order_in(call, is_reversed, inner)?);
                result_of = Some(value.data_type);
                self.packed_row(value, order)?
            }
            (Takes::ValueAndSeparator, [_, rest @ ..]) if rest.len() <= 1 => {
                let (packed, value) = self.packed_text(call, inner)?;
                conditions.push(is_not_null(value));
                separator = Some(self.separator(rest.first())?);
                packed
            }
            (takes, _) => return Err(invalid!("{name} takes {}", takes.usage())),
        };
        if signature.nature == Nature::Sketch && self.settings.hash_codes < HASH_CODES {
            return Err(invalid!(
                "{name} can't go with `sample`: it would pass for a sketch of all the rows; drop `sample`"
            ));
        }
        if matches!(signature.takes, Takes::Condition) {
            self.check_apart_from_time(&conditions, "a condition", frame)?;
        }
        let filter =
            self.conjuncts(call.filter.as_deref(), ExprPlace { name: "FILTER", ..inner })?;
        self.check_apart_from_time(&filter, "FILTER", frame)?;
        conditions.extend(filter);
        use AggregateFunction::{Avg, AvgDistinct, Quantile, Sum, SumDistinct};
        let is_interval = argument.data_type == DataType::Interval
            && matches!(signature.function, Sum | Avg | SumDistinct | AvgDistinct | Quantile);
        if is_interval {
            argument = Expr::call(Function::Cast, vec![argument], DataType::Integer);
        }
        let data_type = (signature.result_type)(result_of.unwrap_or(argument.data_type))
            .ok_or_else(|| invalid!("{name} can't take {}", argument.data_type))?;
        // Between two dates there are only instants.
        if (argument.data_type, data_type) == (DataType::Date, DataType::Timestamp) {
            argument = Expr::call(Function::Cast, vec![argument], data_type);
        }
        let mut signature = signature;
        if signature.function == Quantile && self.settings.exact_quantiles {
            (signature, argument) = (&EXACT_QUANTILE, floats_of(argument).remove(0));
        }
        Ok((
            Asked::Aggregate(signature, Arguments { argument, conditions, share, separator }),
            data_type,
            is_interval,
        ))
    }

    /// What a unique count tells apart, a value or a tuple, and in which rows. The actor on the right
    /// of a left join is counted as the actor, in the rows that have a match.
    pub fn counted(&mut self, syntax: &Syntax, place: ExprPlace) -> Result<(Expr, Vec<Expr>)> {
        let Syntax::Tuple(parts) = syntax else {
            let (value, source) = (self.expr(syntax, place)?, &self.source);
            let guards = actor_guards(&value, source.schema.actor).filter(|_| source.is_derived());
            return Ok(guards.map_or((value, Vec::new()), |guards| (source.actor(), guards)));
        };
        let parts = parts.iter().map(|part| self.expr(part, place));
        let parts = parts.collect::<Result<_>>()?;
        Ok((self.types.call(Function::Tuple, parts, DataType::Integer)?, Vec::new()))
    }

    /// The conjuncts of a condition on the rows of one measure.
    pub fn filter(
        &mut self,
        syntax: Option<&Syntax>,
        name: &'static str,
        frame: Frame,
    ) -> Result<Vec<Expr>> {
        let conditions = self.conjuncts(syntax, ExprPlace::of_rows(name))?;
        self.check_apart_from_time(&conditions, name, frame).map(|()| conditions)
    }

    fn check_apart_from_time(&self, conditions: &[Expr], name: &str, frame: Frame) -> Result<()> {
        if let Some((time, taker)) = self.source.schema.time.zip(frame.looks_back())
            && !conditions.iter().all(|condition| is_cyclic(condition, time, &[frame]))
        {
            return Err(invalid!(
                "{name} inside {taker} can't use the time column, but for a field that comes round again, such \
                 as the hour or the weekday; give the range in WHERE"
            ));
        }
        Ok(())
    }

    fn share(&mut self, syntax: &Syntax, taker: &str) -> Result<f64> {
        let share = self.types.number(self.bind(syntax, ARGUMENT)?, taker)?;
        match literal(&share) {
            Some(&Value::Float(share @ 0.0..=1.0)) => Ok(share),
            Some(&Value::Integer(share @ 0..=1)) => Ok(share as f64),
            _ => Err(invalid!("{taker} takes {}", Takes::ValueAndShare.usage())),
        }
    }

    /// The column that stands for a measure.
    pub fn request(&mut self, asked: Asked, data_type: DataType, place: ExprPlace) -> Result<Expr> {
        for Arguments { argument, conditions, .. } in asked.arguments() {
            conditions.iter().chain([argument]).try_for_each(check_depth)?;
        }
        let request = Request { asked, frame: place.frame, is_total: place.is_total, data_type };
        let position = position_or_push(&mut self.requests, request);
        if position == MAX_MEASURES {
            return Err(invalid!("the query has more than {MAX_MEASURES} different aggregates"));
        }
        Ok(Expr::column(FIRST_MEASURE + position, data_type))
    }

    /// Whether the shards are to group by periods, in place of a bucket.
    pub fn has_periods(&self) -> bool {
        let mut frames = self.requests.iter().flat_map(Request::frames);
        self.settings.fill_gaps || frames.any(|frame| frame != Frame::OWN)
    }
}
