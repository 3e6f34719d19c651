//! Binding a call to an entry of the table of functions, by the entry's signature.

use quadrat_core::DataType::{Boolean, Date, Float, Integer, Text, Timestamp};
use quadrat_core::expr::{Body, Entry, Expr, Function, MAX_ARGUMENTS, Node, Scalar, Takes};
use quadrat_core::time::{Bucket, DAY_MICROS};
use quadrat_core::{DataType, Result, Value, invalid};

use super::bind::{Binder, ExprPlace, TERM_BYTES, terms};
use super::operand::{Operand, Types, literal};
use crate::parse;

/// The entry that a call means. Quoted text is taken for text where an entry allows that. If no entry
/// fits, it is the first with so many arguments, whose binding will then say what is wrong.
pub fn entry_for(name: &str, arguments: &[Operand]) -> Option<&'static Entry> {
    let entries = || Entry::named(name).filter(|entry| entry.takes_count(arguments.len()));
    let fitting = |untyped: Option<DataType>| {
        entries().find(|entry| {
            let types = arguments.iter().map(|argument| argument.data_type().or(untyped));
            types.enumerate().all(|(at, it)| it.is_none_or(|it| fits(entry.takes_at(at), it)))
        })
    };
    fitting(Some(Text)).or_else(|| fitting(None)).or_else(|| entries().next())
}

fn fits(takes: Takes, data_type: DataType) -> bool {
    match takes {
        Takes::Text | Takes::Constant => data_type == Text,
        Takes::Integer => data_type == Integer,
        Takes::Float | Takes::Number => data_type.is_number(),
        Takes::Time | Takes::Instant => data_type.is_time(),
        Takes::Shown | Takes::Alike | Takes::Any => true,
    }
}

impl Binder<'_> {
    /// A call of an entry that stands for other SQL.
    pub fn shorthand(
        &mut self,
        (entry, name): (&Entry, &str),
        sql: &str,
        arguments: Vec<Operand>,
    ) -> Result<Expr> {
        let taken = arguments.into_iter().enumerate().map(|(at, it)| match entry.takes_at(at) {
            Takes::Any | Takes::Constant => Ok(it),
            takes => self.types.argument(takes, it, &format!("`{name}`")).map(Operand::Typed),
        });
        let (taken, (syntax, _)) = (taken.collect::<Result<_>>()?, parse::expression(sql)?);
        let outer = self.shorthand_arguments.replace(taken);
        let bound = self.expr(&syntax, ExprPlace::of_rows("a call"));
        self.shorthand_arguments = outer;
        bound
    }

    /// A call of an entry that has a kernel. If it `forgives`, a row that it would fail is NULL.
    pub fn computed(
        &self,
        (entry, name): (&'static Entry, &str),
        arguments: Vec<Operand>,
        forgives: bool,
    ) -> Result<Expr> {
        let (types, place) = (self.types, &format!("`{name}`"));
        if arguments.len() > MAX_ARGUMENTS {
            return Err(invalid!("{place} takes at most {MAX_ARGUMENTS} arguments"));
        }
        let mut arguments = if entry.takes == [Takes::Alike] {
            types.unify(arguments, place)?
        } else {
            let each = arguments.into_iter().enumerate();
            each.map(|(at, it)| types.argument(entry.takes_at(at), it, place))
                .collect::<Result<_>>()?
        };
        let data_type = match entry.body {
            Body::Kernel(Some(data_type), _) => data_type,
            _ if entry.keeps_integers && arguments[0].data_type == Integer => {
                return Ok(arguments.swap_remove(0));
            }
            _ => arguments[0].data_type,
        };
        if entry.name() == "AT TIME ZONE" && may_be_reading(&arguments[0]) {
            return Err(invalid!(
                "it is unclear whether the time before this AT TIME ZONE is an instant or a clock's \
                 reading; cast it to timestamptz for the one, or to timestamp for the other"
            ));
        }
        // An arrow checks its JSON itself, so the text need not be read twice.
        if let ("->" | "->>", Node::Call(cast, text)) = (entry.name(), &arguments[0].node)
            && cast.is("JSON")
            && cast.can_fail()
            && literal(&arguments[1]).is_some_and(|key| !key.is_null())
        {
            arguments[0] = text[0].clone();
        }
        // A parameter's stand-in is seldom a sound pattern, and the query is bound again before it runs.
        let is_describing = !types.parameter_types.is_empty();
        match self.prepared_call(entry, arguments.clone(), data_type, forgives) {
            Err(_) if is_describing => {
                Ok(Expr::call(Function::Scalar(Scalar::unprepared(entry)), arguments, data_type))
            }
            call => call,
        }
    }

    fn prepared_call(
        &self,
        entry: &'static Entry,
        mut arguments: Vec<Expr>,
        data_type: DataType,
        forgives: bool,
    ) -> Result<Expr> {
        let constants = arguments.iter().enumerate();
        let constants = constants.filter(|(at, _)| entry.takes_at(*at) == Takes::Constant);
        let constants = constants.map(|(_, constant)| match literal(constant) {
            Some(Value::Text(text)) => Some(text.as_str()),
            _ => None,
        });
        let Some(constants) = constants.collect::<Option<Vec<_>>>() else {
            return Ok(Expr::literal(Value::Null, data_type));
        };
        let function = Scalar::new(entry, &constants)?.forgiving(forgives);
        self.charge(function.prepared_bytes() / TERM_BYTES)?;
        // In DuckDB a date is always at midnight, and in PostgreSQL it is at its first instant.
        let is_midnight = entry.name() == "strftime" && arguments[0].data_type == Date;
        if let Some(step) = function.step_micros().filter(|_| !is_midnight) {
            arguments[0] = self.types.coarsened(arguments[0].clone(), step)?;
        }
        let call = self.types.call(Function::Scalar(function), arguments, data_type)?;
        // Constants can make a far longer one.
        if literal(&call).is_some() {
            self.charge(terms(&call))?;
        }
        Ok(call)
    }

    pub fn try_cast(&self, operand: Operand, to: DataType) -> Result<Expr> {
        let expr = operand.settled()?;
        let probe = self.types.cast(Operand::Typed(Expr::column(0, expr.data_type)), to)?;
        match probe.can_fail() {
            true => self.types.call(own("CAST", true)?, vec![expr], to),
            false => self.types.cast(Operand::Typed(expr), to),
        }
    }
}

impl Types<'_> {
    fn argument(self, takes: Takes, operand: Operand, place: &str) -> Result<Expr> {
        match takes {
            Takes::Text => self.require(operand, Text, place),
            Takes::Integer => self.require(operand, Integer, place),
            Takes::Number => self.number(operand, place),
            Takes::Float => self.cast(Operand::Typed(self.number(operand, place)?), Float),
            Takes::Time => self.time(operand, place),
            Takes::Instant => self.cast(Operand::Typed(self.time(operand, place)?), Timestamp),
            Takes::Constant => match self.require(operand, Text, place)? {
                constant if literal(&constant).is_some() => Ok(constant),
                _ => Err(invalid!(
                    "{place} takes a constant here, in quotes or as a parameter; a pattern, key or zone that is computed is not supported"
                )),
            },
            Takes::Shown if operand.data_type() != Some(Boolean) => self.cast(operand, Text),
            Takes::Shown | Takes::Alike | Takes::Any => operand.settled(),
        }
    }

    /// The start of the `step` that a time is in. Shards compute a function of that once for each
    /// cell of time, and not for each row.
    fn coarsened(self, time: Expr, step: i64) -> Result<Expr> {
        match step {
            DAY_MICROS => self.cast(Operand::Typed(time), Date),
            1 => self.cast(Operand::Typed(time), Timestamp),
            _ => self.of_time(
                Function::Bucket(Bucket::Micros(step)),
                false,
                Operand::Typed(time),
                "",
            ),
        }
    }
}

/// A function of the table that takes no constants, for the planner's own use.
pub fn own(name: &str, forgives: bool) -> Result<Function> {
    let entry = Entry::named(name).next().ok_or_else(|| invalid!("no function `{name}`"))?;
    Ok(Function::Scalar(Scalar::new(entry, &[])?.forgiving(forgives)))
}

/// Whether PostgreSQL might give this time no zone, although the SQL next to it doesn't show that.
/// It comes of an earlier `AT TIME ZONE`, or of a date that was moved.
fn may_be_reading(time: &Expr) -> bool {
    let Node::Call(function, arguments) = &time.node else { return false };
    let is_of_date = || match &arguments[0].node {
        Node::Call(Function::Cast, only) => only[0].data_type == Date,
        _ => arguments[0].data_type == Date,
    };
    match function {
        _ if !time.data_type.is_time() || function.is("FROM TIME ZONE") => false,
        _ if ["AT TIME ZONE", "strptime", "make_timestamp"].iter().any(|it| function.is(it)) => {
            true
        }
        Function::AddInterval(_) if is_of_date() => true,
        _ if function.is("MOVED") && is_of_date() => true,
        _ => arguments.iter().any(may_be_reading),
    }
}
