//! Functions that SQL spells with words or signs of their own, lowered to calls.

use quadrat_core::{Result, Value};
use sqlparser::ast::{self, BinaryOperator, Expr, TrimWhereField};

use super::casts::{cast, is_zoneless};
use super::expressions::Lowering;
use super::{SentAs, Syntax, unsupported};

/// The call that `x = ANY(text)` becomes. After those two comes a NULL of the items' type, if the
/// text is cast to one.
pub const ANY_OF: &str = "ANY";

impl Lowering {
    /// `None` if `expr` is no such phrase.
    pub fn phrase(&mut self, expr: &Expr) -> Result<Option<Syntax>> {
        Ok(Some(match expr {
            Expr::Substring { expr, substring_from, substring_for, special: _, shorthand } => {
                let (text, start) = (self.lower(expr)?, self.optional(substring_from.as_deref())?);
                let count = self.optional(substring_for.as_deref())?;
                let start = start.or(count.as_ref().map(|_| Syntax::integer(1)));
                let name = if *shorthand { "substr" } else { "substring" };
                Syntax::call(name, [text].into_iter().chain(start).chain(count).collect())
            }
            Expr::Trim { trim_where, trim_what, expr, trim_characters } => {
                let name = match trim_where {
                    None | Some(TrimWhereField::Both) => "trim",
                    Some(TrimWhereField::Leading) => "ltrim",
                    Some(TrimWhereField::Trailing) => "rtrim",
                };
                let characters =
                    trim_what.as_deref().into_iter().chain(trim_characters.iter().flatten());
                self.call_of(name, [&**expr].into_iter().chain(characters))?
            }
            Expr::Position { expr: part, r#in: text } => self.call_of("strpos", [&**text, part])?,
            Expr::AtTimeZone { timestamp, time_zone } => {
                // Lowering comes first, since it bounds the depth.
                let arguments = vec![self.lower(timestamp)?, self.lower(time_zone)?];
                let name =
                    if self.is_reading(timestamp) { "FROM TIME ZONE" } else { "AT TIME ZONE" };
                Syntax::call(name, arguments)
            }
            Expr::AnyOp { left, compare_op: BinaryOperator::Eq, right, is_some: _ } => {
                self.any_of(left, right)?
            }
            Expr::AllOp { left, compare_op: BinaryOperator::NotEq, right } => {
                self.any_of(left, right)?.negated_if(true)
            }
            Expr::BinaryOp { left, op, right } => {
                let (name, is_negated) = match op {
                    BinaryOperator::PGRegexMatch => ("~", false),
                    BinaryOperator::PGRegexNotMatch => ("~", true),
                    BinaryOperator::PGRegexIMatch => ("~*", false),
                    BinaryOperator::PGRegexNotIMatch => ("~*", true),
                    BinaryOperator::Arrow => ("->", false),
                    BinaryOperator::LongArrow => ("->>", false),
                    BinaryOperator::Custom(sign) if sign == "//" => ("//", false),
                    // This is what sqlparser calls `^`, in every dialect but its own PostgreSQL.
                    BinaryOperator::BitwiseXor => ("power", false),
                    _ => return Ok(None),
                };
                self.call_of(name, [&**left, right])?.negated_if(is_negated)
            }
            _ => return Ok(None),
        }))
    }

    fn call_of<'e>(
        &mut self,
        name: &str,
        arguments: impl IntoIterator<Item = &'e Expr>,
    ) -> Result<Syntax> {
        let arguments = arguments.into_iter().map(|argument| self.lower(argument));
        Ok(Syntax::call(name, arguments.collect::<Result<_>>()?))
    }

    fn any_of(&mut self, subject: &Expr, array: &Expr) -> Result<Syntax> {
        let subject = self.lower(subject)?;
        let (array, item_type) = match bare(array) {
            Expr::Cast {
                kind: ast::CastKind::Cast | ast::CastKind::DoubleColon,
                expr,
                data_type: ast::DataType::Array(ast::ArrayElemTypeDef::SquareBracket(item, _)),
                format: None,
            } => (bare(expr), Some(&**item)),
            other => (other, None),
        };
        let typed = |item| match item_type {
            Some(name) => cast(item, name, false),
            None => Ok(item),
        };
        Ok(match array {
            Expr::Subquery(query) if item_type.is_none() => {
                Syntax::InQuery(Box::new(subject), self.subquery(query)?)
            }
            Expr::Array(ast::Array { elem, named: _ }) => {
                let items = elem.iter().map(|item| typed(self.lower(item)?));
                Syntax::In(Box::new(subject), items.collect::<Result<_>>()?)
            }
            text => match typed(match self.sent_as(text) {
                Some(SentAs::ArrayOf(items)) if item_type.is_none() => {
                    Syntax::Cast(Box::new(Syntax::Literal(Value::Null)), items)
                }
                _ => Syntax::Literal(Value::Null),
            })? {
                null @ (Syntax::Literal(_) | Syntax::Cast(..)) => {
                    Syntax::call(ANY_OF, vec![subject, self.lower(text)?, null])
                }
                _ => return Err(unsupported("an array of this type")),
            },
        })
    }

    fn sent_as(&self, parameter: &Expr) -> Option<SentAs> {
        let Expr::Value(ast::ValueWithSpan { value: ast::Value::Placeholder(name), .. }) =
            parameter
        else {
            return None;
        };
        let number: usize = name.strip_prefix('$')?.parse().ok()?;
        *self.sent_as.get(number.checked_sub(1)?)?
    }

    /// Whether a time is written as a reading of a clock, which in PostgreSQL is a timestamp without
    /// a zone. `AT TIME ZONE` turns that into an instant, and an instant into that.
    fn is_reading(&self, time: &Expr) -> bool {
        let is_date = |expr| type_of(expr) == Some(&ast::DataType::Date);
        match bare(time) {
            Expr::AtTimeZone { timestamp, .. } => !self.is_reading(timestamp),
            Expr::BinaryOp { left, op: BinaryOperator::Plus | BinaryOperator::Minus, right } => {
                let is_interval = |it: &Expr| !matches!(bare(it), Expr::Value(_));
                let moves = |time, by| self.is_reading(time) || (is_date(time) && is_interval(by));
                moves(left, right) || moves(right, left)
            }
            Expr::Function(ast::Function {
                name,
                args: ast::FunctionArguments::List(list),
                ..
            }) => {
                let is_one = |argument: &ast::FunctionArg| matches!(argument, ast::FunctionArg::Unnamed(ast::FunctionArgExpr::Expr(it)) if self.is_reading(it));
                matches!(&*name.to_string().to_lowercase(), "strptime" | "make_timestamp")
                    || list.args.iter().any(is_one)
            }
            other => {
                type_of(other).is_some_and(is_zoneless)
                    || self.sent_as(other) == Some(SentAs::Reading)
            }
        }
    }
}

fn bare(mut expr: &Expr) -> &Expr {
    while let Expr::Nested(inner) = expr {
        expr = inner;
    }
    expr
}

/// The type that a cast or a constant names.
fn type_of(expr: &Expr) -> Option<&ast::DataType> {
    match bare(expr) {
        Expr::Cast { data_type, .. } | Expr::TypedString(ast::TypedString { data_type, .. }) => {
            Some(data_type)
        }
        _ => None,
    }
}
