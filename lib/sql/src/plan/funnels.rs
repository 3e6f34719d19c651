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
        let ([SortKey { expr: time, descending: false, nulls_first }], None) = (order, &over.frame)
        else {
            return Ok(None);
        };
        // A row without a time takes no part, wherever it was asked to stand.
        *nulls_first = false;
        let (name, time) = (call.name.as_str(), time.data_type);
        Ok(match &call.arguments[..] {
            _ if !time.is_time() => None,
            [gap] if name == "session_start" => {
                Some((WindowFunction::SessionStart(self.positive_span(gap, name, time)?), time))
            }
            [span, steps @ ..] if name != "session_start" && !steps.is_empty() => {
                let (funnel, flags) = self.funnel_of(name, span, steps, time, place)?;
                let flags = position_or_push(columns, flags);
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
        let time = self.source.column(self.time_column("funnel")?).data_type;
        let ([span, steps @ ..], 2.., false) =
            (&call.arguments[..], call.arguments.len(), call.distinct)
        else {
            return Err(invalid!("wrong use of `funnel`; write {}", self.window_form("funnel")));
        };
        if self.source.times.len() > 1 {
            let form = self.window_form("funnel");
            return Err(invalid!(
                "FROM has several times that a funnel could follow; name one, as in {form}"
            ));
        }
        let (funnel, argument) =
            self.funnel_of("funnel", span, steps, time, ExprPlace::of_rows("a funnel's step"))?;
        let conditions = self.filter(call.filter.as_deref(), "FILTER", place.frame)?;
        self.request(
            Asked::Funnel(funnel, Arguments { argument, conditions, share: None }),
            Integer,
            place,
        )
    }

    /// Also gives a flag for each step.
    fn funnel_of(
        &mut self,
        name: &str,
        span: &Syntax,
        steps: &[Syntax],
        time: DataType,
        place: ExprPlace,
    ) -> Result<(Funnel, Expr)> {
        if steps.len() > MAX_FUNNEL_STEPS {
            return Err(invalid!(
                "{name} has {} steps, and the limit is {MAX_FUNNEL_STEPS}",
                steps.len()
            ));
        }
        let span = self.positive_span(span, name, time)?;
        let flags = steps.iter().map(|step| self.condition(step, place, "a funnel's step"));
        let flags = flags.collect::<Result<_>>()?;
        let funnel = Funnel {
            steps: steps.len(),
            span,
            entries: i64::MIN..i64::MAX,
            data_end: self.data_end(time)?,
        };
        Ok((funnel, self.types.call(Function::Flags, flags, Integer)?))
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

    /// The table's last event, as a time of this type.
    fn data_end(&self, data_type: DataType) -> Result<i64> {
        let facts = self.around.question.facts_of(self.source.table);
        let Some((time, events)) = facts.schema.time.zip(facts.events.as_ref()) else {
            return Ok(i64::MAX);
        };
        let last = Value::from_i64(facts.schema.columns[time].data_type, *events.usual.end());
        let last = self.types.cast(Operand::from(last), data_type)?;
        Ok(literal(&last).and_then(Value::as_i64).unwrap_or(i64::MAX))
    }
}
