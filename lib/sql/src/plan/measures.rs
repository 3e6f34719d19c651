//! Binding measures: aggregates, each over a period and at a level.

use quadrat_core::expr::{Expr, Function};
use quadrat_core::time::Interval;
use quadrat_core::{DataType, Result, Value, invalid};
use quadrat_sketch::{HASH_CODES, SetOperation};

use super::bind::{Binder, ExprPlace};
use super::frames::Frame;
use super::operand::literal;
use super::{check_depth, position_or_push};
use crate::aggregates::{AGGREGATES, Arguments, Nature, Signature, Takes};
use crate::parse::{Call, Syntax};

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
            Self::Aggregate(_, arguments) => std::slice::from_ref(arguments),
            Self::Sets { sides, .. } => sides,
        }
    }
}

impl Request {
    pub fn nature(&self) -> Nature {
        match self.asked {
            Asked::Coverage => Nature::Other,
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

impl Binder<'_> {
    pub fn aggregate(&mut self, call: &Call, place: ExprPlace) -> Result<Expr> {
        let name = call.name.to_uppercase();
        place.takes_measure(&name)?;
        let signature = AGGREGATES
            .iter()
            .find(|signature| {
                signature.name == call.name && signature.is_distinct() == call.distinct
            })
            .ok_or_else(|| invalid!("{name}(DISTINCT ...) is not supported"))?;
        let (argument, share) = match (signature.takes, &call.arguments[..]) {
            // COUNT(*) is COUNT of something that is never NULL.
            (Takes::ValueOrStar, []) if call.star => {
                (Expr::literal(Value::Boolean(true), DataType::Boolean), None)
            }
            (Takes::Value | Takes::ValueOrStar, [only]) => (self.expr(only, ARGUMENT)?, None),
            (Takes::DistinctValueOrTuple, [only]) => (self.counted(only)?, None),
            (Takes::ValueAndShare, [value, share]) => {
                (self.expr(value, ARGUMENT)?, Some(self.share(share, &name)?))
            }
            (takes, _) => return Err(invalid!("{name} takes {}", takes.usage())),
        };
        if signature.nature == Nature::Sketch && self.settings.hash_codes < HASH_CODES {
            return Err(invalid!(
                "{name} can't go with `sample`: it would pass for a sketch of all the rows; drop `sample`"
            ));
        }
        let conditions = self.filter(call.filter.as_deref(), "FILTER", place.frame)?;
        let data_type = (signature.result_type)(argument.data_type)
            .ok_or_else(|| invalid!("{name} can't take {}", argument.data_type))?;
        let arguments = Arguments { argument, conditions, share };
        self.request(Asked::Aggregate(signature, arguments), data_type, place)
    }

    /// What a unique count tells apart: a value or a tuple.
    pub fn counted(&mut self, syntax: &Syntax) -> Result<Expr> {
        let Syntax::Tuple(parts) = syntax else { return self.expr(syntax, ARGUMENT) };
        let parts = parts.iter().map(|part| self.expr(part, ARGUMENT));
        let parts = parts.collect::<Result<_>>()?;
        self.types.call(Function::Tuple, parts, DataType::Integer)
    }

    /// The conjuncts of a condition on the rows of one measure.
    pub fn filter(
        &mut self,
        syntax: Option<&Syntax>,
        name: &'static str,
        frame: Frame,
    ) -> Result<Vec<Expr>> {
        let conditions = self.conjuncts(syntax, ExprPlace::of_rows(name))?;
        if let Some((time, taker)) = self.schema.time.zip(frame.looks_back())
            && conditions.iter().any(|condition| condition.columns().contains(&time))
        {
            return Err(invalid!(
                "{name} inside {taker} can't use the time column; give the range in WHERE"
            ));
        }
        Ok(conditions)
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
        Ok(Expr::column(self.schema.columns.len() + position, data_type))
    }

    /// Whether the shards are to group by periods, in place of a bucket.
    pub fn has_periods(&self) -> bool {
        let mut frames = self.requests.iter().flat_map(Request::frames);
        self.settings.fill_gaps || frames.any(|frame| frame != Frame::OWN)
    }
}
