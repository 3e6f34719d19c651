//! `VALUES` and `generate_series`: rows that are worked out while planning.

use quadrat_core::DataType::{Integer, Timestamp};
use quadrat_core::expr::{Data, State, Vector};
use quadrat_core::sub_result::SubResult;
use quadrat_core::time::TIMESTAMPS;
use quadrat_core::{Column, Result, Value, invalid};

use super::bind::{Binder, ExprPlace, Surroundings};
use super::operand::{Operand, literal};
use super::source::Source;
use super::subqueries::Input;
use crate::parse::{Call, Statement, Syntax};

const MAX_SERIES_ROWS: usize = 1_000_000;
const SERIES_ROWS_PER_TERM: usize = 32;

impl Surroundings<'_> {
    pub fn source_of_values(self, rows: &[Vec<Syntax>]) -> Result<Source> {
        let column = |at: usize| {
            let operands = self.operands(rows.iter().map(|row| &row[at]), "VALUES")?;
            let exprs = self.types().unify(operands, "VALUES")?;
            let values: Vec<_> =
                exprs.iter().map(|it| constant(literal(it), "VALUES")).collect::<Result<_>>()?;
            Ok((format!("column{}", at + 1), Vector::from_values(exprs[0].data_type, values)))
        };
        Ok(self.source_of_vectors((0..rows[0].len()).map(column).collect::<Result<_>>()?))
    }

    /// `generate_series` includes its end, and `range` doesn't.
    pub fn source_of_series(self, Call { name, arguments, .. }: &Call) -> Result<Source> {
        let (types, mut operands) = (self.types(), self.operands(arguments, name)?);
        if operands.len() == 1 {
            operands.insert(0, Value::Integer(0).into());
        }
        if operands.len() == 2
            && operands.iter().all(|it| it.data_type().is_none_or(|it| it == Integer))
        {
            operands.push(Value::Integer(1).into());
        }
        let Ok([start, end, step]) = <[_; 3]>::try_from(operands) else {
            return Err(invalid!(
                "wrong use of `{name}`; write {name}(1, 10) or {name}(DATE '2026-01-01', DATE '2026-01-31', INTERVAL '1 day')"
            ));
        };
        let data_type =
            if step.data_type().is_some_and(|it| it.is_number()) { Integer } else { Timestamp };
        let number = |operand: Operand| {
            let expr = match data_type {
                Integer => types.require(operand, Integer, name)?,
                _ => types.cast(operand, Timestamp)?,
            };
            constant(literal(&expr), name).map(Value::as_i64)
        };
        let (start, end) = (number(start)?, number(end)?);
        let span = (data_type == Timestamp).then(|| step.interval(name)).transpose()?;
        let direction = match span {
            Some(span) => Some(span.nominal_micros()),
            None => number(step)?,
        };
        let next = |it: &i64| match span {
            Some(span) => span.add_to(*it, types.zone).filter(|it| TIMESTAMPS.contains(it)),
            None => it.checked_add(direction?),
        };
        if direction == Some(0) {
            return Err(invalid!("the step of `{name}` can't be 0"));
        }
        let is_before_end = |it: &i64| match end.zip(direction) {
            Some((end, _)) if *it == end => name != "range",
            Some((end, direction)) => (*it < end) == (direction > 0),
            None => false,
        };
        let all = std::iter::successors(start, next).take_while(is_before_end);
        let numbers = Vec::from_iter(all.take(MAX_SERIES_ROWS + 1));
        if numbers.len() > MAX_SERIES_ROWS {
            return Err(invalid!(
                "`{name}` gives more than {MAX_SERIES_ROWS} rows, which is the limit"
            ));
        }
        // Each use of it is worked out and kept apart.
        self.tally.charge(numbers.len() / SERIES_ROWS_PER_TERM)?;
        let states = vec![State::Valid; numbers.len()];
        Ok(self.source_of_vectors(vec![(
            name.clone(),
            Vector::new(data_type, Data::Integers(numbers), states),
        )]))
    }

    /// Binds expressions that read no table.
    fn operands<'s>(
        self,
        all: impl IntoIterator<Item = &'s Syntax>,
        taker: &str,
    ) -> Result<Vec<Operand>> {
        let (statement, no_rows) = (Statement::default(), Input::default().schema());
        let source = Source { title: taker.into(), ..Source::of_input(0, &no_rows) };
        let mut binder = Binder::new(&statement, source, self);
        all.into_iter().map(|it| binder.bind(it, ExprPlace::of_rows("FROM"))).collect()
    }

    fn source_of_vectors(self, vectors: Vec<(String, Vector)>) -> Source {
        let column =
            |(name, it): &(String, Vector)| Column { name: name.clone(), data_type: it.data_type };
        let (columns, rows) = (vectors.iter().map(column).collect(), vectors[0].1.len());
        let vectors = vectors.into_iter().map(|(_, vector)| (vector.into(), None)).collect();
        let written = SubResult { rows, columns: vectors, ..SubResult::default() };
        self.source_of_input(Input { parts: Vec::new(), written: Some(written), columns })
    }
}

fn constant<'v>(value: Option<&'v Value>, taker: &str) -> Result<&'v Value> {
    value.ok_or_else(|| invalid!("{taker} takes constants, and subqueries whose values are exact"))
}
