//! Moves random parts of a query into named expressions, which must change nothing.

use super::random::Random;
use crate::reference::{Expr, Function, Measure, Query};

pub struct Names<'a> {
    random: &'a Random,
    /// Each name and its SQL, after those that it uses.
    pub definitions: Vec<(String, String)>,
}

impl<'a> Names<'a> {
    pub fn new(random: &'a Random) -> Self {
        Self { random, definitions: Vec::new() }
    }

    pub fn rewrite(&mut self, query: &Query) -> Query {
        let mut query = query.clone();
        let expressions = query.keys.iter_mut().chain(&mut query.range).chain(&mut query.filter);
        expressions.for_each(|expression| self.in_expression(expression));
        let rankings = query.top.iter_mut().flat_map(|top| &mut top.by);
        let tested = query.having.iter_mut().map(|having| &mut having.0);
        query
            .outputs
            .iter_mut()
            .chain(rankings)
            .chain(tested)
            .for_each(|measure| self.in_measure(measure));
        query
    }

    fn define(&mut self, sql: String) -> String {
        let name = format!("named_{}", self.definitions.len());
        self.definitions.push((name.clone(), sql));
        name
    }

    fn in_expression(&mut self, expression: &mut Expr) {
        if let Expr::Call(_, arguments) = expression {
            arguments.iter_mut().for_each(|argument| self.in_expression(argument));
        }
        // A literal takes its type from its place, and a tuple is no value.
        let is_free = !matches!(
            expression,
            Expr::Literal(_) | Expr::WallClock(_) | Expr::Call(Function::Tuple, _)
        );
        if is_free && self.random.one_in(6) {
            *expression = Expr::Name(self.define(expression.to_string()));
        }
    }

    fn in_measure(&mut self, measure: &mut Measure) {
        match measure {
            Measure::Aggregate(aggregate) => {
                let parts = aggregate.argument.iter_mut().chain(&mut aggregate.filter);
                parts.for_each(|part| self.in_expression(part));
            }
            Measure::Change(_, of, _) => self.in_expression(of),
            Measure::Overlap(of, conditions) => {
                conditions.iter_mut().chain([of]).for_each(|part| self.in_expression(part));
            }
            Measure::Arithmetic(left, _, right) => {
                self.in_measure(left);
                self.in_measure(right);
            }
            Measure::Over(_, inner) => self.in_measure(inner),
            Measure::Name(_) => {}
        }
        if self.random.one_in(3) {
            *measure = Measure::Name(self.define(measure.to_string()));
        }
    }
}
