//! `top_values`: a key that keeps the values which win a ranking, and lumps the rest together.
//!
//! The ranking is a query of its own. So a statement is planned twice: first to find its rankings,
//! and again once their winners are known.

use quadrat_core::DataType::{Boolean, Integer, Text};
use quadrat_core::expr::{Expr, Function};
use quadrat_core::{Result, Value, invalid};

use super::bind::{Binder, ExprPlace, terms};
use super::distinct;
use super::operand::{Operand, literal};
use crate::parse::{OrderTerm, Output, Statement, Syntax};

const MAX_VALUES: i64 = 10_000;
const MAX_RANKINGS: usize = 8;
const OTHERS: &str = "All others";

pub struct Ranking {
    /// The value, the measure and the count: what makes two calls the same.
    bound: (Expr, Expr, i64),
    /// Gives the winners in its first column.
    pub statement: Statement,
    /// What the call stands for: an expression of `keys`.
    pub label: Expr,
    /// Whether a row is among the others, and its value if it isn't. Grouping by these and not by
    /// the label keeps the others apart from a value that is spelled like them.
    pub keys: [Expr; 2],
}

impl Ranking {
    pub fn value(&self) -> &Expr {
        &self.bound.0
    }
}

impl Binder<'_> {
    pub fn top_values(
        &mut self,
        value: &Syntax,
        count: &Syntax,
        measure: Option<&Syntax>,
        place: ExprPlace,
    ) -> Result<Expr> {
        if !place.keys {
            return Err(invalid!("top_values is a group key, and can't stand in {}", place.name));
        }
        let rows = Syntax::count_of_rows();
        let measure = measure.unwrap_or(&rows);
        let bound = self.ranked_by(value, count, measure)?;
        if let Some(same) = self.rankings.iter().find(|ranking| ranking.bound == bound) {
            let label = same.label.clone();
            return self.charge(terms(&label)).map(|()| label);
        } else if self.rankings.len() == MAX_RANKINGS {
            return Err(invalid!("the query has more than {MAX_RANKINGS} different top_values"));
        }
        let winners =
            self.around.question.winners.get(self.rankings.len()).map_or(&[][..], Vec::as_slice);
        let keys = keys(&bound.0, winners);
        let others = Expr::literal(Value::Text(OTHERS.into()), Text);
        let shown = self.types.cast(Operand::Typed(keys[1].clone()), Text)?;
        let label = Expr::call(Function::Case, vec![keys[0].clone(), others, shown], Text);
        self.charge(terms(&label))?;

        let position = |number| Syntax::Literal(Value::Integer(number));
        let statement = Statement {
            outputs: [value, measure].map(|it| Output::unnamed(it.clone())).into(),
            from: self.statement.from.clone(),
            joins: self.statement.joins.clone(),
            filter: self.statement.filter.clone(),
            group_by: vec![position(1)],
            order_by: vec![OrderTerm { syntax: position(2), descending: true, nulls_first: false }],
            limit: Some(position(bound.2)),
            ..Statement::default()
        };
        self.rankings.push(Ranking { bound, statement, label: label.clone(), keys });
        Ok(label)
    }

    fn ranked_by(
        &mut self,
        value: &Syntax,
        count: &Syntax,
        measure: &Syntax,
    ) -> Result<(Expr, Expr, i64)> {
        let place = ExprPlace::of_rows("the value or the count of top_values");
        let value = self.expr(value, place)?;
        let count =
            self.types.require(self.bind(count, place)?, Integer, "the count of top_values")?;
        let Some(&Value::Integer(count @ 1..=MAX_VALUES)) = literal(&count) else {
            return Err(invalid!("top_values takes a constant count, from 1 to {MAX_VALUES}"));
        };
        // The ranking's measures are not the query's, so they are numbered apart.
        std::mem::swap(&mut self.requests, &mut self.ranking_requests);
        let place = ExprPlace { keys: false, ..ExprPlace::of_groups("the measure of top_values") };
        let measure = self.measure(measure, place, "top_values");
        std::mem::swap(&mut self.requests, &mut self.ranking_requests);
        if let Some(window) = self.ranking_requests.iter().find_map(|r| r.frame.reach.function()) {
            return Err(invalid!(
                "top_values ranks over the whole range, so it can't take {window}"
            ));
        }
        Ok((value, measure?, count))
    }

    /// The keys to group by, with those of each ranking in place of its label.
    pub fn without_labels(&self, keys: Vec<Expr>) -> Result<Vec<Expr>> {
        if self.rankings.iter().any(|ranking| !keys.contains(&ranking.label)) {
            return Err(invalid!("top_values must be a whole key of GROUP BY"));
        }
        let parts = |key| self.ranking_of(&key).map_or(vec![key], |ranking| ranking.keys.to_vec());
        Ok(distinct(keys.into_iter().flat_map(parts)))
    }

    pub fn ranking_of(&self, label: &Expr) -> Option<&Ranking> {
        self.rankings.iter().find(|ranking| ranking.label == *label)
    }
}

fn keys(value: &Expr, winners: &[Value]) -> [Expr; 2] {
    let mut listed: Vec<_> = winners.iter().filter(|winner| !winner.is_null()).cloned().collect();
    listed.sort_unstable();
    let null_wins = Expr::literal(Value::Boolean(listed.len() < winners.len()), Boolean);
    let is_listed = Expr::call(Function::In(listed), vec![value.clone()], Boolean);
    let wins = Expr::call(Function::Coalesce, vec![is_listed.clone(), null_wins], Boolean);
    let null = Expr::literal(Value::Null, value.data_type);
    [
        Expr::call(Function::Not, vec![wins], Boolean),
        Expr::call(Function::Case, vec![is_listed, value.clone(), null], value.data_type),
    ]
}
