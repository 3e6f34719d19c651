//! Binding `funnel`, `funnel_time` and `session_start`.

use quadrat_core::DataType::{Date, Integer};
use quadrat_core::expr::{Expr, Function};
use quadrat_core::relation::{Funnel, MAX_FUNNEL_STEPS, WindowFunction};
use quadrat_core::time::Interval;
use quadrat_core::{DataType, Result, Value, invalid};

use super::bind::{Binder, ExprPlace};
use super::measures::Asked;
use super::operand::{Operand, literal};
use super::{SortKey, position_or_push};
use crate::aggregates::Arguments;
use crate::parse::{Call, Over, Syntax};

impl Binder<'_> {
    /// The three as window functions. `None` if the call is not one of theirs.
    pub fn over_time(
        &mut self,
        call: &Call,
        over: &Over,
        order: &mut [SortKey],
        columns: &mut Vec<Expr>,
        place: ExprPlace,
    ) -> Result<Option<(WindowFunction, DataType)>> {
        let ([SortKey { expr: key, descending: false, nulls_first }], None) = (order, &over.frame)
        else {
            return Ok(None);
        };
        // A row without a time takes no part, wherever it was asked to stand.
        *nulls_first = false;
        let (name, time) = (call.name.as_str(), key.data_type);
        Ok(match &call.arguments[..] {
            _ if !time.is_time() => None,
            [gap] if name == "session_start" => {
                Some((WindowFunction::SessionStart(self.positive_span(gap, name, time)?), time))
            }
            [span, steps @ ..] if name != "session_start" && !steps.is_empty() => {
                let flags = position_or_push(columns, self.flags_of(name, steps, place)?);
                let funnel = self.funnel_of(name, span, steps.len(), key)?;
                Some(match name {
                    "funnel" => (WindowFunction::Funnel(flags, funnel), Integer),
                    _ => (WindowFunction::FunnelTime(flags, funnel), time),
                })
            }
            _ => None,
        })
    }

    /// `funnel` as an aggregate.
    pub fn funnel(&mut self, call: &Call, place: ExprPlace) -> Result<Expr> {
        place.takes_measure("funnel")?;
        self.time_column("funnel")?;
        let ([span, steps @ ..], 2.., false) =
            (&call.arguments[..], call.arguments.len(), call.distinct)
        else {
            return Err(invalid!("wrong use of `funnel`; write {}", self.window_form("funnel")));
        };
        let argument = self.flags_of("funnel", steps, ExprPlace::of_rows("a funnel's step"))?;
        let time = self.source.column(self.time_of_funnel(&argument)?.column);
        let funnel = self.funnel_of("funnel", span, steps.len(), &time)?;
        let conditions = self.filter(call.filter.as_deref(), "FILTER", place.frame)?;
        self.request(
            Asked::Funnel(funnel, Arguments::new(argument, conditions), time),
            Integer,
            place,
        )
    }

    /// A flag for each step.
    fn flags_of(&mut self, name: &str, steps: &[Syntax], place: ExprPlace) -> Result<Expr> {
        if steps.len() > MAX_FUNNEL_STEPS {
            return Err(invalid!(
                "{name} has {} steps, and the limit is {MAX_FUNNEL_STEPS}",
                steps.len()
            ));
        }
        let flags = steps.iter().map(|step| self.condition(step, place, "a funnel's step"));
        let flags = flags.collect::<Result<_>>()?;
        self.types.call(Function::Flags, flags, Integer)
    }

    fn funnel_of(
        &mut self,
        name: &str,
        span: &Syntax,
        steps: usize,
        time: &Expr,
    ) -> Result<Funnel> {
        let span = self.positive_span(span, name, time.data_type)?;
        Ok(Funnel { steps, span, entries: i64::MIN..i64::MAX, data_end: self.data_end(time)? })
    }

    fn positive_span(&mut self, syntax: &Syntax, name: &str, time: DataType) -> Result<Interval> {
        let span = self.bind(syntax, ExprPlace::of_rows("a span"))?.interval(name);
        let form = self.window_form(name);
        match span {
            Err(error) => Err(invalid!("{error}; the form is {form}")),
            Ok(span)
                if span == Interval::default()
                    || span.months < 0
                    || span.days < 0
                    || span.micros < 0 =>
            {
                Err(invalid!("the span of {name} must be above zero; write {form}"))
            }
            Ok(span) if time == Date && !span.is_whole_days() => {
                Err(invalid!("{name} follows dates here, so its span must be whole days"))
            }
            sound => sound,
        }
    }

    /// The last event of the table that `time` comes from, in its unit.
    fn data_end(&self, time: &Expr) -> Result<i64> {
        let (data_type, read) = (time.data_type, time.columns());
        let own = self.source.times.iter().find(|it| read.contains(&it.column));
        let facts = self.around.question.facts_of(own.map_or(self.source.table, |it| it.table));
        let Some((time, events)) = facts.schema.time.zip(facts.events.as_ref()) else {
            return Ok(i64::MAX);
        };
        let last = Value::from_i64(facts.schema.columns[time].data_type, *events.usual.end());
        let last = self.types.cast(Operand::from(last), data_type)?;
        Ok(literal(&last).and_then(Value::as_i64).unwrap_or(i64::MAX))
    }
}
