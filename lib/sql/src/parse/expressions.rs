//! sqlparser's expressions, lowered to [`Syntax`].

use quadrat_core::expr::Function::{Arithmetic, Compare};
use quadrat_core::expr::{MAX_DEPTH, OPERATORS};
use quadrat_core::{DataType, Error, Result, Value, invalid};
use sqlparser::ast::{self, BinaryOperator, Expr, UnaryOperator};

use super::casts::{cast, is_zoneless};
use super::from::NamedQuery;
use super::{
    Output, Over, ParameterUse, Rows, SentAs, Statement, Syntax, check_terms, excerpt, refuse_any,
    too_deep, unsupported,
};

#[derive(Default)]
pub struct Lowering {
    /// The highest `$n` met so far.
    pub parameters: usize,
    pub parameter_uses: Vec<(usize, ParameterUse)>,
    pub sent_as: Vec<Option<SentAs>>,
    pub selects: usize,
    /// The names of `WITH` that are in reach, innermost last.
    pub named_queries: Vec<NamedQuery>,
    /// Those of the `SELECT` at hand.
    pub named_windows: Vec<(String, Over)>,
    depth: usize,
}

impl Lowering {
    pub fn lower(&mut self, expr: &Expr) -> Result<Syntax> {
        if self.depth == MAX_DEPTH {
            return Err(too_deep());
        }
        self.depth += 1;
        let syntax = self.node(expr);
        self.depth -= 1;
        self.parameter_uses.extend(syntax.as_ref().ok().and_then(Syntax::parameter_use));
        syntax
    }

    pub fn optional(&mut self, expr: Option<&Expr>) -> Result<Option<Syntax>> {
        expr.map(|expr| self.lower(expr)).transpose()
    }

    fn boxed(&mut self, expr: &Expr) -> Result<Box<Syntax>> {
        self.lower(expr).map(Box::new)
    }

    fn pair(&mut self, left: &Expr, right: &Expr) -> Result<Box<[Syntax; 2]>> {
        Ok(Box::new([self.lower(left)?, self.lower(right)?]))
    }

    fn node(&mut self, expr: &Expr) -> Result<Syntax> {
        if let Some(call) = self.phrase(expr)? {
            return Ok(call);
        }
        Ok(match expr {
            Expr::Identifier(name) => Syntax::Name(vec![name.value.clone()]),
            Expr::CompoundIdentifier(parts) => {
                Syntax::Name(parts.iter().map(|part| part.value.clone()).collect())
            }
            Expr::Nested(inner) => self.lower(inner)?,
            Expr::Value(value) => self.value(&value.value)?,
            Expr::TypedString(ast::TypedString { data_type, value, uses_odbc_syntax: _ }) => {
                // In PostgreSQL, `date null` is the column `date` under an alias.
                let is_word = matches!(value.value, ast::Value::Null | ast::Value::Boolean(_));
                refuse_any([(is_word, "a type's name before NULL, TRUE or FALSE")])?;
                cast(self.value(&value.value)?, data_type, false)?
            }
            Expr::Cast { kind, expr, data_type, format } => {
                refuse_any([
                    (*kind == ast::CastKind::SafeCast, "SAFE_CAST"),
                    (format.is_some(), "CAST with FORMAT"),
                ])?;
                let operand = self.lower(expr)?;
                if let (Syntax::Parameter(number), true) = (&operand, is_zoneless(data_type)) {
                    self.parameter_uses.push((*number, ParameterUse::Reading));
                }
                cast(operand, data_type, *kind == ast::CastKind::TryCast)?
            }
            Expr::Interval(interval) => self.interval(interval)?,
            Expr::IsNull(inner) => Syntax::IsNull(self.boxed(inner)?),
            Expr::IsNotNull(inner) => Syntax::IsNull(self.boxed(inner)?).negated_if(true),
            Expr::IsTrue(inner) => Syntax::IsTruth(self.boxed(inner)?, true),
            Expr::IsNotTrue(inner) => Syntax::IsTruth(self.boxed(inner)?, true).negated_if(true),
            Expr::IsFalse(inner) => Syntax::IsTruth(self.boxed(inner)?, false),
            Expr::IsNotFalse(inner) => Syntax::IsTruth(self.boxed(inner)?, false).negated_if(true),
            Expr::IsNotDistinctFrom(left, right) => Syntax::IsSame(self.pair(left, right)?),
            Expr::IsDistinctFrom(left, right) => {
                Syntax::IsSame(self.pair(left, right)?).negated_if(true)
            }
            Expr::In { expr, target, negated, global } => {
                refuse_any([(*global, "GLOBAL IN")])?;
                let list = match target {
                    ast::InTarget::List(list) => list,
                    ast::InTarget::Subquery(query) => {
                        return Ok(Syntax::InQuery(self.boxed(expr)?, self.subquery(query)?)
                            .negated_if(*negated));
                    }
                    _ => return Err(unsupported("IN with anything but a list or a subquery")),
                };
                let list = list.iter().map(|item| self.lower(item)).collect::<Result<_>>()?;
                Syntax::In(self.boxed(expr)?, list).negated_if(*negated)
            }
            Expr::Between { expr, negated, low, high } => {
                let operands = [self.lower(expr)?, self.lower(low)?, self.lower(high)?];
                Syntax::Between(Box::new(operands)).negated_if(*negated)
            }
            Expr::Like { negated, any, expr: subject, pattern, escape_char }
            | Expr::ILike { negated, any, expr: subject, pattern, escape_char } => {
                refuse_any([(*any, "LIKE ANY")])?;
                let like = Syntax::Like {
                    operands: self.pair(subject, pattern)?,
                    ignore_case: matches!(expr, Expr::ILike { .. }),
                    escape: escape(self.optional(escape_char.as_deref())?)?,
                };
                like.negated_if(*negated)
            }
            Expr::UnaryOp { op, expr } => self.unary(op, expr)?,
            Expr::BinaryOp { left, op, right } => self.binary(left, op, right)?,
            Expr::Case { case_token: _, end_token: _, operand, conditions, else_result } => {
                let subject = self.optional(operand.as_deref())?.map(Box::new);
                let branches = conditions
                    .iter()
                    .map(|ast::CaseWhen { condition, result }| Ok(*self.pair(condition, result)?))
                    .collect::<Result<_>>()?;
                let otherwise = self.optional(else_result.as_deref())?;
                let otherwise = Box::new(otherwise.unwrap_or(Syntax::Literal(Value::Null)));
                Syntax::Case { subject, branches, otherwise }
            }
            Expr::Extract { field, syntax: _, expr } => {
                let field = match field {
                    ast::DateTimeField::Custom(name) => name.value.to_lowercase(),
                    known => known.to_string().to_lowercase(),
                };
                Syntax::call("extract", vec![Syntax::text(field), self.lower(expr)?])
            }
            Expr::Ceil { expr, field } => self.rounding("ceil", expr, field)?,
            Expr::Floor { expr, field } => self.rounding("floor", expr, field)?,
            Expr::Tuple(parts) => {
                check_terms("a tuple", parts.len())?;
                Syntax::Tuple(parts.iter().map(|part| self.lower(part)).collect::<Result<_>>()?)
            }
            Expr::Subquery(query) => Syntax::Scalar(self.subquery(query)?),
            Expr::Exists { subquery, negated } => {
                let rows = Statement::reading(Rows::Subquery(self.subquery(subquery)?));
                let outputs = vec![Output::unnamed(Syntax::integer(1))];
                let first = Statement { outputs, limit: Some(Syntax::integer(1)), ..rows };
                Syntax::IsNull(Syntax::Scalar(first.into()).into()).negated_if(!negated)
            }
            Expr::CompoundFieldAccess { root, access_chain } => {
                self.subscript(root, access_chain)?
            }
            Expr::Function(function) => Syntax::Call(self.call(function)?),
            other => return Err(refusal(other)),
        })
    }

    fn value(&mut self, value: &ast::Value) -> Result<Syntax> {
        Ok(match value {
            ast::Value::Null => Syntax::Literal(Value::Null),
            ast::Value::Boolean(truth) => Syntax::Literal(Value::Boolean(*truth)),
            ast::Value::Number(digits, false) => number(digits)?,
            ast::Value::SingleQuotedString(text) => Syntax::text(text),
            ast::Value::Placeholder(name) => {
                let number = name.strip_prefix('$').and_then(|digits| digits.parse().ok());
                let number: usize = number.filter(|number| *number > 0).ok_or_else(|| {
                    invalid!("`{}` is not a parameter; write $1, $2 and so on", excerpt(name))
                })?;
                self.parameters = self.parameters.max(number);
                let parameter = Syntax::Parameter(number - 1);
                match self.sent_as.get(number - 1) {
                    Some(Some(SentAs::Instant | SentAs::Reading)) => {
                        Syntax::Cast(Box::new(parameter), DataType::Timestamp)
                    }
                    _ => parameter,
                }
            }
            other => {
                return Err(unsupported(format!("the literal `{}`", excerpt(&other.to_string()))));
            }
        })
    }

    fn interval(&mut self, interval: &ast::Interval) -> Result<Syntax> {
        let ast::Interval {
            value,
            leading_field,
            leading_precision,
            last_field,
            fractional_seconds_precision,
        } = interval;
        refuse_any([
            (last_field.is_some(), "INTERVAL with TO"),
            (
                leading_precision.or(*fractional_seconds_precision).is_some(),
                "INTERVAL with a precision",
            ),
        ])?;
        let unit = leading_field.as_ref().map(|unit| unit.to_string().to_lowercase());
        Ok(Syntax::Interval(self.boxed(value)?, unit))
    }

    fn unary(&mut self, operator: &UnaryOperator, operand: &Expr) -> Result<Syntax> {
        let digits = match operand {
            Expr::Value(ast::ValueWithSpan {
                value: ast::Value::Number(digits, false),
                span: _,
            }) => Some(digits),
            _ => None,
        };
        match (operator, digits) {
            (UnaryOperator::Not, _) => Ok(Syntax::Not(self.boxed(operand)?)),
            // The least integer has no positive twin to negate.
            (UnaryOperator::Minus, Some(digits)) => number(&format!("-{digits}")),
            (UnaryOperator::Minus, None) => Ok(Syntax::Negate(self.boxed(operand)?)),
            (UnaryOperator::Plus, Some(digits)) => number(digits),
            (other, _) => Err(unsupported(format!("the prefix operator `{other}`"))),
        }
    }

    fn binary(&mut self, left: &Expr, operator: &BinaryOperator, right: &Expr) -> Result<Syntax> {
        Ok(match operator {
            BinaryOperator::And => Syntax::And(self.chain(left, operator, right)?),
            BinaryOperator::Or => Syntax::Or(self.chain(left, operator, right)?),
            BinaryOperator::StringConcat => Syntax::Concat(self.chain(left, operator, right)?),
            other => {
                let symbol = other.to_string();
                match OPERATORS.into_iter().find(|(known, _)| *known == symbol) {
                    Some((_, Compare(how))) => Syntax::Compare(how, self.pair(left, right)?),
                    Some((_, Arithmetic(how))) => Syntax::Arithmetic(how, self.pair(left, right)?),
                    _ => return Err(unsupported(format!("the operator `{}`", excerpt(&symbol)))),
                }
            }
        })
    }

    /// The operands of `a OR b OR c`, which the parser nests to the left, as one level.
    fn chain(
        &mut self,
        mut rest: &Expr,
        operator: &BinaryOperator,
        last: &Expr,
    ) -> Result<Vec<Syntax>> {
        let mut operands = vec![last];
        while let Expr::BinaryOp { left, op, right } = rest
            && op == operator
        {
            operands.push(right);
            rest = left;
        }
        operands.push(rest);
        operands.into_iter().rev().map(|operand| self.lower(operand)).collect()
    }

    fn rounding(
        &mut self,
        name: &str,
        operand: &Expr,
        field: &ast::CeilFloorKind,
    ) -> Result<Syntax> {
        if *field != ast::CeilFloorKind::DateTimeField(ast::DateTimeField::NoDateTime) {
            return Err(invalid!("`{name}` takes one number; for times, use date_trunc"));
        }
        Ok(Syntax::call(name, vec![self.lower(operand)?]))
    }
}

fn number(written: &str) -> Result<Syntax> {
    let digits = written.replace('_', "");
    let value = if digits.contains(['.', 'e', 'E']) {
        let float = digits.parse().ok().filter(|float: &f64| float.is_finite());
        Value::Float(
            float.ok_or_else(|| invalid!("`{}` is out of range for a float", excerpt(written)))?,
        )
    } else {
        Value::Integer(digits.parse().map_err(|_| {
            invalid!(
                "`{}` is out of range for an integer; add `.0` to make it a float",
                excerpt(written)
            )
        })?)
    };
    Ok(Syntax::Literal(value))
}

fn escape(clause: Option<Syntax>) -> Result<Option<char>> {
    match clause {
        None => Ok(Some('\\')),
        Some(Syntax::Literal(Value::Text(text))) if text.chars().count() <= 1 => {
            Ok(text.chars().next())
        }
        Some(_) => Err(invalid!("ESCAPE takes one character in quotes, or '' for none")),
    }
}

fn refusal(expr: &Expr) -> Error {
    unsupported(match expr {
        Expr::AnyOp { .. } => "ANY after anything but `=`",
        Expr::AllOp { .. } => "ALL after anything but `<>`",
        Expr::SimilarTo { .. } => "SIMILAR TO",
        Expr::RLike { .. } => "REGEXP or RLIKE",
        Expr::Collate { .. } => "COLLATE",
        Expr::Convert { .. } => "CONVERT",
        Expr::Overlay { .. } => "OVERLAY",
        Expr::Array(_) => "an array, except in `= ANY(...)`,",
        Expr::IsUnknown(_) | Expr::IsNotUnknown(_) => "IS UNKNOWN",
        Expr::JsonAccess { .. } => "a subscript or field access",
        other => return unsupported(format!("`{}`", excerpt(&other.to_string()))),
    })
}
