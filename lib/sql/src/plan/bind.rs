//! Binding: syntax to typed expressions.
//!
//! While binding, a measure or a window function is a column with a far higher number than FROM's
//! own, so one tree can hold them all.
//! [`super::grouping`] later restates each tree in terms of keys and measures.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;

use quadrat_core::expr::{Comparison, Expr, Function, MAX_DEPTH, Node};
use quadrat_core::{DataType, Result, Value, invalid};

use super::Question;
use super::arithmetic::counted_unit;
use super::definitions::Definitions;
use super::frames::Frame;
use super::functions::ONLY_A_CONDITION;
use super::measures::Request;
use super::operand::{Operand, Types};
use super::source::{Named, Source};
use super::subqueries::{Input, Subquery};
use super::subtotals::SubtotalKey;
use super::top_values::Ranking;
use super::windows::WindowCall;
use crate::parse::{Statement, Syntax, too_deep};
use crate::settings::Settings;

/// What the query may grow to once names, `BETWEEN` and the like are written out. Each of those
/// repeats an operand, so nesting them doubles the size at each level.
const MAX_TERMS: usize = 400_000;
/// Text counts as one more term for every so many bytes.
pub const TERM_BYTES: usize = 64;
static NO_DEFINITIONS: BTreeMap<String, String> = BTreeMap::new();

/// Where an expression stands, and so what it may use.
#[derive(Clone, Copy)]
pub struct ExprPlace {
    /// For messages.
    pub name: &'static str,
    pub measures: bool,
    /// Whether a `top_values` key may stand here.
    pub keys: bool,
    pub windows: bool,
    /// The period that the calls around it give to a measure.
    pub frame: Frame,
    /// Whether it is inside `total`.
    pub is_total: bool,
}

impl ExprPlace {
    /// A place that sees one row of the table at a time.
    pub const fn of_rows(name: &'static str) -> Self {
        Self {
            name,
            measures: false,
            keys: false,
            windows: false,
            frame: Frame::OWN,
            is_total: false,
        }
    }

    /// A place that sees one group at a time.
    pub const fn of_groups(name: &'static str) -> Self {
        Self { measures: true, keys: true, ..Self::of_rows(name) }
    }

    /// The same, after the windows are computed.
    pub const fn of_results(name: &'static str) -> Self {
        Self { windows: true, ..Self::of_groups(name) }
    }
}

/// What a `SELECT` is bound in.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    pub question: Question<'a>,
    /// See [`Types::parameter_types`].
    pub parameter_types: &'a [Cell<Option<DataType>>],
    pub tally: &'a Tally,
    /// In a subquery of an expression: the names of the `SELECT` around it, which it can't use.
    pub outer_names: &'a [Named],
}

/// What all the `SELECT`s of a statement add to.
#[derive(Default)]
pub struct Tally {
    terms: Cell<usize>,
    depth: Cell<usize>,
    /// For each `IN` with a subquery: whether it stands under a `NOT`.
    pub negated_sets: RefCell<Vec<bool>>,
    /// The same for each whose subquery has run, and gave a NULL.
    pub negated_null_sets: RefCell<Vec<bool>>,
    /// The subqueries that must run before it can be planned.
    pub needs: RefCell<Vec<Subquery>>,
    pub inputs: RefCell<Vec<Input>>,
}

impl<'a> Surroundings<'a> {
    pub fn types(self) -> Types<'a> {
        Types {
            zone: &self.question.settings.zone,
            parameter_types: self.parameter_types,
            needs: &self.tally.needs,
        }
    }
}

impl Tally {
    pub fn charge(&self, terms: usize) -> Result<()> {
        let total = &self.terms;
        total.update(|it| it + terms);
        if total.get() > MAX_TERMS {
            return Err(invalid!(
                "the query has more than {MAX_TERMS} terms once its names, parameters and shorthands \
                 (BETWEEN, NULLIF, CASE x WHEN) are written out; simplify it"
            ));
        }
        Ok(())
    }

    pub fn add_null_set(&self) {
        self.negated_null_sets.borrow_mut().push(false);
    }

    pub fn add_set(&self) -> usize {
        let mut sets = self.negated_sets.borrow_mut();
        sets.push(false);
        sets.len() - 1
    }
}

pub struct Binder<'a> {
    pub statement: &'a Statement,
    pub around: Surroundings<'a>,
    /// A property or an `IN` adds a step to it, and a column after the others.
    pub source: Source,
    pub settings: &'a Settings,
    pub types: Types<'a>,
    /// The measures met so far, each once.
    pub requests: Vec<Request>,
    /// The window functions met so far, each once.
    pub windows: Vec<WindowCall>,
    /// The properties and the subqueries of `IN` met so far, each with its column.
    pub properties: Vec<(WindowCall, Expr)>,
    pub memberships: Vec<(Arc<Statement>, Expr)>,
    pub definitions: Definitions<'a>,
    /// The aliases being written out.
    pub open_aliases: Vec<&'a Syntax>,
    /// Empty unless the statement has subtotals, or asks for `GROUPING`.
    pub subtotal_keys: Vec<SubtotalKey<'a>>,
    /// The uses of `top_values` met so far, each once.
    pub rankings: Vec<Ranking>,
    /// The measures that those rank by.
    pub ranking_requests: Vec<Request>,
    /// While a function that stands for other SQL is written out: what `$1` and so on are in it.
    pub shorthand_arguments: Option<Vec<Operand>>,
}

impl<'a> Binder<'a> {
    pub fn new(statement: &'a Statement, source: Source, around: Surroundings<'a>) -> Self {
        let question = around.question;
        let mut binder = Self {
            statement,
            around,
            settings: question.settings,
            types: around.types(),
            requests: Vec::new(),
            windows: Vec::new(),
            properties: Vec::new(),
            memberships: Vec::new(),
            definitions: Definitions::new(
                source
                    .definitions
                    .map_or(&NO_DEFINITIONS, |table| question.facts_of(table).definitions),
            ),
            open_aliases: Vec::new(),
            subtotal_keys: Vec::new(),
            rankings: Vec::new(),
            ranking_requests: Vec::new(),
            shorthand_arguments: None,
            source,
        };
        if binder.source.times.len() > 1 {
            binder.guess_time_of_periods();
        }
        binder
    }

    pub fn expr(&mut self, syntax: &Syntax, place: ExprPlace) -> Result<Expr> {
        self.bind(syntax, place)?.settled()
    }

    /// A condition, cut at each `AND` and without the parts that are always true.
    pub fn conjuncts(&mut self, syntax: Option<&Syntax>, place: ExprPlace) -> Result<Vec<Expr>> {
        let Some(syntax) = syntax else { return Ok(Vec::new()) };
        let is_tuple_test = |it: &Syntax| matches!(it, Syntax::InQuery(subject, _) if matches!(**subject, Syntax::Tuple(_)));
        if let Syntax::InQuery(subject, subquery) = syntax
            && let Syntax::Tuple(parts) = &**subject
        {
            return self.tuple_in_subquery(parts, subquery, place).map(Expr::into_conjuncts);
        }
        match syntax {
            Syntax::And(parts) if parts.iter().any(is_tuple_test) => {
                let each = parts.iter().map(|part| self.conjuncts(Some(part), place));
                Ok(each.collect::<Result<Vec<_>>>()?.concat())
            }
            _ => self.condition(syntax, place, place.name).map(Expr::into_conjuncts),
        }
    }

    pub fn condition(&mut self, syntax: &Syntax, place: ExprPlace, taker: &str) -> Result<Expr> {
        match syntax {
            Syntax::Call(call) if call.name == ONLY_A_CONDITION => self.call_anywhere(call, place),
            _ => self.types.require(self.bind(syntax, place)?, DataType::Boolean, taker),
        }
    }

    pub fn bind(&mut self, syntax: &Syntax, place: ExprPlace) -> Result<Operand> {
        self.charge(1)?;
        // Parsing bounds the depth of each text, but a name brings another text into it.
        let depth = &self.around.tally.depth;
        if depth.get() == 2 * MAX_DEPTH {
            return Err(too_deep());
        }
        depth.update(|it| it + 1);
        let operand = self.node(syntax, place);
        depth.update(|it| it - 1);
        operand
    }

    fn node(&mut self, syntax: &Syntax, place: ExprPlace) -> Result<Operand> {
        if let Some(key) = self.as_subtotal_key(syntax, place)? {
            return Ok(Operand::Typed(key));
        }
        let types = self.types;
        let expr = match syntax {
            Syntax::Name(parts) => return self.name(parts, place),
            Syntax::TimeColumn => self.source.column(self.time_column("a range or a bucket")?),
            Syntax::ActorColumn => self.source.actor(),
            Syntax::Listed(position) => self.named(*position)?,
            Syntax::AllColumns(_) => return Err(invalid!("`*` can't stand in {}", place.name)),
            Syntax::Tuple(_) => {
                return Err(invalid!(
                    "a tuple can only be counted, by COUNT(DISTINCT ...) or a set operation, or tested with =, <> or IN; \
                     with IN and a subquery, it must be a whole condition of WHERE, without NOT"
                ));
            }
            Syntax::Literal(value) => return self.value(value),
            Syntax::Parameter(number) => return self.parameter(*number),
            Syntax::Interval(amount, unit) => return self.interval(amount, unit.as_deref(), place),
            Syntax::Cast(operand, to) => types.cast(self.bind(operand, place)?, *to)?,
            Syntax::And(parts) => {
                types.test(Function::And, self.conditions(parts, place, "AND")?)?
            }
            Syntax::Or(parts) => types.test(Function::Or, self.conditions(parts, place, "OR")?)?,
            Syntax::Not(operand) => {
                let Tally { negated_sets, negated_null_sets, .. } = self.around.tally;
                let before =
                    [negated_sets, negated_null_sets].map(|sets| (sets, sets.borrow().len()));
                let operand = self.condition(operand, place, "NOT")?;
                before.iter().for_each(|(sets, first)| sets.borrow_mut()[*first..].fill(true));
                types.test(Function::Not, vec![operand])?
            }
            Syntax::IsNull(operand) => {
                types.test(Function::IsNull, vec![self.expr(operand, place)?])?
            }
            Syntax::IsTruth(operand, truth) => {
                let mut condition = self.condition(operand, place, "IS TRUE or IS FALSE")?;
                if !truth {
                    condition = types.test(Function::Not, vec![condition])?;
                }
                let never = Expr::literal(Value::Boolean(false), DataType::Boolean);
                types.test(Function::Coalesce, vec![condition, never])?
            }
            Syntax::IsSame(operands) => {
                let [left, right] = self.pair(operands, place)?;
                let equal =
                    types.compare(Comparison::Equal, self.copy(&left)?, self.copy(&right)?)?;
                let is_null =
                    |operand: Operand| types.test(Function::IsNull, vec![operand.settled()?]);
                let both_null = types.test(Function::And, vec![is_null(left)?, is_null(right)?])?;
                types.test(Function::Coalesce, vec![equal, both_null])?
            }
            Syntax::Compare(how @ (Comparison::Equal | Comparison::NotEqual), operands)
                if matches!(operands[0], Syntax::Tuple(_)) =>
            {
                let is_equal = self.membership(&operands[0], &operands[1..], place)?;
                match how {
                    Comparison::Equal => is_equal,
                    _ => types.test(Function::Not, vec![is_equal])?,
                }
            }
            Syntax::Compare(comparison, operands) => {
                let [left, right] = self.pair(operands, place)?;
                types.compare(*comparison, left, right)?
            }
            Syntax::Between(operands) => {
                let [subject, low, high] = &**operands;
                let subject = self.bind(subject, place)?;
                let from = self.compare_copy(&subject, Comparison::GreaterOrEqual, low, place)?;
                let high = self.bind(high, place)?;
                let to = types.compare(Comparison::LessOrEqual, subject, high)?;
                types.test(Function::And, vec![from, to])?
            }
            Syntax::In(subject, list) => self.membership(subject, list, place)?,
            Syntax::InQuery(subject, subquery) => self.in_subquery(subject, subquery, place)?,
            Syntax::Scalar(subquery) => self.scalar_subquery(subquery)?,
            Syntax::Like { operands, ignore_case, escape } => {
                let [subject, pattern] = self.pair(operands, place)?;
                let text = |operand| types.require(operand, DataType::Text, "LIKE");
                let like = Function::Like { ignore_case: *ignore_case, escape: *escape };
                types.test(like, vec![text(subject)?, text(pattern)?])?
            }
            Syntax::Negate(operand) => match self.bind(operand, place)? {
                Operand::Interval(span) => return Ok(Operand::Interval(span.negated())),
                Operand::Steps(step, count) => return Ok(Operand::Steps(step.negated(), count)),
                Operand::Typed(span) if span.data_type == DataType::Interval => {
                    types.like_first(Function::Negate, vec![span])?
                }
                other => types.like_first(Function::Negate, vec![types.number(other, "`-`")?])?,
            },
            Syntax::Arithmetic(operator, operands) => {
                let [left, right] = self.pair(operands, place)?;
                return types.arithmetic(*operator, left, right);
            }
            Syntax::Concat(parts) => {
                let texts =
                    parts.iter().map(|part| types.cast(self.bind(part, place)?, DataType::Text));
                types.call(Function::Concat, texts.collect::<Result<_>>()?, DataType::Text)?
            }
            Syntax::Case { subject, branches, otherwise } => {
                self.case(subject.as_deref(), branches, otherwise, place)?
            }
            Syntax::Call(call) if call.name == "grouping" => self.grouping(call, place)?,
            Syntax::Call(call) => self.call(call, place)?,
        };
        Ok(Operand::Typed(expr))
    }

    fn pair(&mut self, [left, right]: &[Syntax; 2], place: ExprPlace) -> Result<[Operand; 2]> {
        Ok([self.bind(left, place)?, self.bind(right, place)?])
    }

    /// A comparison of a subject that the expression uses again.
    pub fn compare_copy(
        &mut self,
        subject: &Operand,
        how: Comparison,
        other: &Syntax,
        place: ExprPlace,
    ) -> Result<Expr> {
        self.types.compare(how, self.copy(subject)?, self.bind(other, place)?)
    }

    fn parameter(&mut self, number: usize) -> Result<Operand> {
        match (&self.shorthand_arguments, self.around.question.parameters.get(number)) {
            (Some(arguments), _) => Ok(arguments[number].clone()),
            (None, Some(value)) => self.value(value),
            (None, None) => Ok(self.types.stand_in(number)),
        }
    }

    fn value(&mut self, value: &Value) -> Result<Operand> {
        self.charge(value_terms(value) - 1)?;
        Ok(value.clone().into())
    }

    fn interval(
        &mut self,
        amount: &Syntax,
        unit: Option<&str>,
        place: ExprPlace,
    ) -> Result<Operand> {
        let amount = self.bind(amount, place)?;
        let amount =
            if unit.is_some() { self.types.infer(amount, DataType::Integer) } else { amount };
        Ok(Operand::Interval(match (amount.constant(), unit) {
            (Some(Value::Integer(amount)), Some(unit)) => format!("{amount} {unit}").parse()?,
            (Some(Value::Text(amount)), Some(unit)) => format!("{amount} {unit}").parse()?,
            (_, Some(unit)) => {
                let count =
                    self.types.require(amount, DataType::Integer, "INTERVAL with a unit")?;
                return Ok(Operand::Steps(format!("1 {unit}").parse()?, count));
            }
            (_, None) => match counted_unit(&amount) {
                Some(steps) => return Ok(steps),
                // Text that is computed from a parameter's stand-in is seldom a span.
                None => match amount.interval("INTERVAL") {
                    Err(_)
                        if amount.constant().is_some()
                            && !self.types.parameter_types.is_empty() =>
                    {
                        "1 day".parse()?
                    }
                    span => span?,
                },
            },
        }))
    }

    fn conditions(&mut self, parts: &[Syntax], place: ExprPlace, taker: &str) -> Result<Vec<Expr>> {
        parts.iter().map(|part| self.condition(part, place, taker)).collect()
    }

    /// The constants become one set. Anything else in the list is compared on its own.
    fn membership(&mut self, subject: &Syntax, list: &[Syntax], place: ExprPlace) -> Result<Expr> {
        if let Syntax::Tuple(parts) = subject {
            return self.tuple_in_list(parts, list, place);
        }
        let types = self.types;
        let subject = self.bind(subject, place)?;
        let (mut values, mut tests) = (Vec::new(), Vec::new());
        for item in list {
            let beside = subject.data_type().unwrap_or(DataType::Text);
            let item = types.number_as_time(self.bind(item, place)?, beside, Comparison::Equal)?;
            let value = subject.data_type().map(|to| types.yielded(to, Comparison::Equal, &item));
            match value.transpose()?.flatten() {
                Some(value) => values.push(value),
                None => tests.push(types.compare(Comparison::Equal, self.copy(&subject)?, item)?),
            }
        }
        if !values.is_empty() {
            values.sort_unstable();
            values.dedup();
            tests.push(types.test(Function::In(values), vec![subject.settled()?])?);
        }
        match <[Expr; 1]>::try_from(tests) {
            Ok([only]) => Ok(only),
            Err(tests) => types.test(Function::Or, tests),
        }
    }

    fn case(
        &mut self,
        subject: Option<&Syntax>,
        branches: &[[Syntax; 2]],
        otherwise: &Syntax,
        place: ExprPlace,
    ) -> Result<Expr> {
        let types = self.types;
        let subject = subject.map(|subject| self.bind(subject, place)).transpose()?;
        let (mut conditions, mut results) = (Vec::new(), Vec::new());
        for [when, then] in branches {
            conditions.push(match &subject {
                Some(subject) => self.compare_copy(subject, Comparison::Equal, when, place)?,
                None => self.condition(when, place, "WHEN")?,
            });
            results.push(self.bind(then, place)?);
        }
        results.push(self.bind(otherwise, place)?);
        let results = types.unify(results, "CASE")?;
        let data_type = results[0].data_type;
        let mut conditions = conditions.into_iter();
        let arguments =
            results.into_iter().flat_map(|result| conditions.next().into_iter().chain([result]));
        types.call(Function::Case, arguments.collect(), data_type)
    }

    /// A second use of `operand`, counted against the limit.
    pub fn copy(&self, operand: &Operand) -> Result<Operand> {
        self.charge(match operand {
            Operand::Typed(expr) | Operand::Steps(_, expr) => terms(expr),
            Operand::Untyped(value, _) => value_terms(value),
            Operand::Interval(_) => 1,
        })?;
        Ok(operand.clone())
    }

    pub fn charge(&self, terms: usize) -> Result<()> {
        self.around.tally.charge(terms)
    }
}

pub fn terms(expr: &Expr) -> usize {
    match &expr.node {
        Node::Column(_) => 1,
        Node::Literal(value) => value_terms(value),
        Node::Call(function, arguments) => {
            let own = match function {
                Function::In(values) => values.iter().map(value_terms).sum(),
                Function::Scalar(function) => 1 + function.prepared_bytes() / TERM_BYTES,
                _ => 1,
            };
            own + arguments.iter().map(terms).sum::<usize>()
        }
    }
}

fn value_terms(value: &Value) -> usize {
    match value {
        Value::Text(text) => 1 + text.len() / TERM_BYTES,
        _ => 1,
    }
}
