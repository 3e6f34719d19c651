//! Binds names, constants, operators and subqueries.

use quadrat_core::expr::{Comparison, Function as Own, OPERATORS, Operator};
use quadrat_core::{DataType, Value, shown};
use quadrat_sql::parse::Syntax;
use sqlparser::ast::{self, BinaryOperator, Expr as Sql, UnaryOperator};

use super::binder::{Binder, common_type, name_of, not_supported, refused};
use super::functions::Function;
use super::plan::{Expr, Node, Wanted};
use crate::{Base, Result, Type, refusal};

/// As in PostgreSQL's protocol.
const MAX_PARAMETERS: usize = 65_535;

/// The operands of `a AND b AND c`, which the parser nests as deep as they are many.
pub fn operands_of<'a>(expr: &'a Sql, operator: &BinaryOperator) -> Vec<&'a Sql> {
    let (mut operands, mut pending) = (Vec::new(), vec![expr]);
    while let Some(next) = pending.pop() {
        match next {
            Sql::Nested(inner) => pending.push(inner),
            Sql::BinaryOp { left, op, right } if op == operator => pending.extend([&**right, left]),
            other => operands.push(other),
        }
    }
    operands
}

impl Binder {
    pub fn expr(&mut self, written: &Sql) -> Result<Expr> {
        let expr = self.nested(|binder| binder.node(written))?;
        Ok(if expr.is_set() {
            refused(not_supported("a function of several rows, within an expression,"))
        } else {
            expr
        })
    }

    pub fn exprs<'a>(&mut self, written: impl IntoIterator<Item = &'a Sql>) -> Result<Vec<Expr>> {
        written.into_iter().map(|it| self.expr(it)).collect()
    }

    pub fn typed(&mut self, written: &Sql, base: Base) -> Result<Expr> {
        self.expr(written).map(|expr| self.cast(expr, base.one()))
    }

    fn node(&mut self, written: &Sql) -> Result<Expr> {
        let truth = |truth| Expr::constant(Value::Boolean(truth), Base::Bool);
        Ok(match written {
            Sql::Nested(inner) | Sql::Collate { expr: inner, .. } => self.expr(inner)?,
            Sql::Identifier(name) => self.name(&[name])?,
            Sql::CompoundIdentifier(path) => self.name(&Vec::from_iter(path))?,
            Sql::CompoundFieldAccess { root, access_chain } => {
                self.subscript(root, access_chain)?
            }
            Sql::Value(value) => self.value(&value.value)?,
            Sql::TypedString(it) => {
                self.value(&it.value.value).map(|text| self.cast_to(text, &it.data_type))?
            }
            Sql::Cast {
                kind: ast::CastKind::Cast | ast::CastKind::DoubleColon,
                expr,
                data_type,
                format: None,
            } => self.expr(expr).map(|operand| self.cast_to(operand, data_type))?,
            Sql::IsNull(it) | Sql::IsNotNull(it) => {
                let operands = Box::new([self.expr(it)?, Expr::null()]);
                Node::IsSame(operands).test().negated_if(matches!(written, Sql::IsNotNull(_)))
            }
            Sql::IsTrue(it) | Sql::IsNotTrue(it) | Sql::IsFalse(it) | Sql::IsNotFalse(it) => {
                let wanted = truth(matches!(written, Sql::IsTrue(_) | Sql::IsNotTrue(_)));
                let is_negated = matches!(written, Sql::IsNotTrue(_) | Sql::IsNotFalse(_));
                Node::IsSame(Box::new([self.typed(it, Base::Bool)?, wanted]))
                    .test()
                    .negated_if(is_negated)
            }
            Sql::IsDistinctFrom(left, right) => {
                Node::IsSame(self.pair(left, right)?).test().negated_if(true)
            }
            Sql::IsNotDistinctFrom(left, right) => Node::IsSame(self.pair(left, right)?).test(),
            Sql::Between { expr, negated, low, high } => {
                let low = Node::Compare(Comparison::GreaterOrEqual, self.pair(expr, low)?).test();
                let high = Node::Compare(Comparison::LessOrEqual, self.pair(expr, high)?).test();
                Node::Logic { decider: false, operands: vec![low, high] }
                    .test()
                    .negated_if(*negated)
            }
            Sql::In { expr, target, negated, .. } => {
                self.within(expr, target)?.negated_if(*negated)
            }
            Sql::AnyOp { left, compare_op, right, .. } => {
                self.any(left, compare_op, right, false)?
            }
            Sql::AllOp { left, compare_op, right } => self.any(left, compare_op, right, true)?,
            Sql::Like { negated, any: false, expr, pattern, escape_char }
            | Sql::ILike { negated, any: false, expr, pattern, escape_char } => {
                let escape = match escape_char.as_deref().map(|it| self.expr(it)).transpose()? {
                    None => Some('\\'),
                    Some(Expr { node: Node::Constant(Value::Text(text)), .. }) => {
                        text.chars().next()
                    }
                    Some(_) => return Ok(refused(not_supported("a computed ESCAPE"))),
                };
                let operands = self.exprs([&**expr, pattern])?;
                self.like(operands, matches!(written, Sql::ILike { .. }), escape)
                    .negated_if(*negated)
            }
            Sql::UnaryOp { op: UnaryOperator::Not, expr } => {
                self.typed(expr, Base::Bool)?.negated_if(true)
            }
            Sql::UnaryOp { op: UnaryOperator::Minus, expr } => {
                let operands =
                    vec![Expr::constant(Value::Integer(0), Base::Int4), self.expr(expr)?];
                self.arithmetic(Operator::Subtract, operands)
            }
            Sql::BinaryOp { op: op @ (BinaryOperator::And | BinaryOperator::Or), .. } => {
                let operands =
                    operands_of(written, op).into_iter().map(|it| self.typed(it, Base::Bool));
                Node::Logic {
                    decider: *op == BinaryOperator::Or,
                    operands: operands.collect::<Result<_>>()?,
                }
                .test()
            }
            Sql::BinaryOp { left, op, right } => self.operator(left, op, right)?,
            Sql::Case { operand, conditions, else_result, .. } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref())?
            }
            Sql::Array(array) => {
                let (items, of) = self.exprs(&array.elem).map(|items| self.unify(items))?;
                Node::Array(items).of(of.base.array())
            }
            Sql::Subquery(query) => self.subquery(query, Wanted::Value)?,
            Sql::Exists { subquery, negated } => {
                self.subquery(subquery, Wanted::Exists)?.negated_if(*negated)
            }
            Sql::Function(call) => self.call(call)?,
            other => self.phrase(other)?,
        })
    }

    fn pair(&mut self, left: &Sql, right: &Sql) -> Result<Box<[Expr; 2]>> {
        let pair = [self.expr(left)?, self.expr(right)?];
        Ok(self.unify_pair(pair))
    }

    fn name(&mut self, path: &[&ast::Ident]) -> Result<Expr> {
        let mut path = Vec::from_iter(path.iter().map(|part| name_of(part)));
        let (whole, name, item) = (path.join("."), path.pop().unwrap_or_default(), path.pop());
        match self.find(item.as_deref(), &name)? {
            Some((level, slot, column)) => Ok(self.column(level, slot, column)),
            None if whole.starts_with("current_") && Function::named(&name).is_some() => {
                Ok(self.function(&name, Vec::new()))
            }
            None => Err(refusal!(NO_COLUMN, "no column {} in the catalog", shown(&whole))),
        }
    }

    /// The parser reads `c.conkey[1]` as `c`, and then a dot and a subscript.
    fn subscript(&mut self, root: &Sql, chain: &[ast::AccessExpr]) -> Result<Expr> {
        let unsupported = || Ok(refused(not_supported("a field or a slice")));
        let Some((ast::AccessExpr::Subscript(ast::Subscript::Index { index }), dots)) =
            chain.split_last()
        else {
            return unsupported();
        };
        let parts = dots
            .iter()
            .map(|it| if let ast::AccessExpr::Dot(part) = it { Some(part) } else { None });
        let names = [Some(root)].into_iter().chain(parts);
        let path =
            names.map(|it| if let Some(Sql::Identifier(name)) = it { Some(name) } else { None });
        let array = match path.collect::<Option<Vec<_>>>() {
            Some(path) => self.name(&path)?,
            None if dots.is_empty() => self.expr(root)?,
            None => return unsupported(),
        };
        let index = self.expr(index)?;
        Ok(self.function("[]", vec![array, index]))
    }

    fn value(&mut self, value: &ast::Value) -> Result<Expr> {
        use ast::Value::{
            Boolean, DollarQuotedString, EscapedStringLiteral, Null, Number, Placeholder,
            SingleQuotedString,
        };
        Ok(match value {
            Null => Expr::null(),
            Boolean(truth) => Expr::constant(Value::Boolean(*truth), Base::Bool),
            SingleQuotedString(text)
            | EscapedStringLiteral(text)
            | DollarQuotedString(ast::DollarQuotedString { value: text, .. }) => {
                Expr::constant(Value::Text(text.clone()), Base::Unknown)
            }
            Number(digits, _) => match (digits.parse::<i64>(), digits.parse()) {
                (Ok(whole), _) if i32::try_from(whole).is_ok() => {
                    Expr::constant(Value::Integer(whole), Base::Int4)
                }
                (Ok(whole), _) => Expr::constant(Value::Integer(whole), Base::Int8),
                (_, Ok(float)) => Expr::constant(Value::Float(float), Base::Float8),
                _ => refused(not_supported(shown(digits))),
            },
            Placeholder(name) => {
                let number = name.strip_prefix('$').and_then(|digits| digits.parse().ok());
                let number: usize = number
                    .filter(|it| (1..=MAX_PARAMETERS).contains(it))
                    .ok_or_else(|| refusal!(SYNTAX, "{} is not a parameter", shown(name)))?;
                self.parameter_types.resize(number.max(self.parameter_types.len()), None);
                Node::Parameter(number - 1)
                    .of(self.parameter_types[number - 1].unwrap_or(Base::Unknown.one()))
            }
            _ => refused(not_supported("this kind of constant")),
        })
    }

    fn cast_to(&mut self, operand: Expr, written: &ast::DataType) -> Expr {
        let name = written.to_string();
        match Type::named(&name) {
            Some(to) => {
                self.reads_catalog |= to.base.is_reference();
                self.cast(operand, to)
            }
            None => refused(refusal!(NO_OBJECT, "no type {} in the catalog", shown(&name))),
        }
    }

    fn within(&mut self, subject: &Sql, target: &ast::InTarget) -> Result<Expr> {
        let subject = self.expr(subject)?;
        let array = match target {
            ast::InTarget::Subquery(query) => self.subquery(query, Wanted::Array)?,
            ast::InTarget::List(items) => {
                let mut items = self.exprs(items)?;
                items.insert(0, subject);
                let (mut items, of) = self.unify(items);
                let operands = [items.remove(0), Node::Array(items).of(of.base.array())];
                return Ok(Node::Any(Comparison::Equal, operands.into()).test());
            }
            _ => refused(not_supported("this kind of IN")),
        };
        Ok(self.any_of(Comparison::Equal, subject, array))
    }

    fn any(
        &mut self,
        subject: &Sql,
        operator: &BinaryOperator,
        array: &Sql,
        is_all: bool,
    ) -> Result<Expr> {
        use Comparison::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual};
        let Some(Own::Compare(how)) = own_operator(&sign_of(operator)) else {
            return Ok(refused(not_supported(format!("`{operator}` before ANY or ALL"))));
        };
        let opposites = [[Equal, NotEqual], [Less, GreaterOrEqual], [Greater, LessOrEqual]];
        let opposite = opposites
            .into_iter()
            .filter(|pair| pair.contains(&how))
            .flatten()
            .find(|it| *it != how);
        let subject = self.expr(subject)?;
        let array = match array {
            Sql::Subquery(query) => self.subquery(query, Wanted::Array)?,
            other => self.expr(other)?,
        };
        Ok(self
            .any_of(opposite.filter(|_| is_all).unwrap_or(how), subject, array)
            .negated_if(is_all))
    }

    fn any_of(&mut self, how: Comparison, subject: Expr, array: Expr) -> Expr {
        common_type([subject.of, array.of.base.one()]).map_or_else(refused, |of| {
            let operands = [self.comparable(subject, of), self.comparable(array, of.base.array())];
            Node::Any(how, operands.into()).test()
        })
    }

    fn operator(&mut self, left: &Sql, operator: &BinaryOperator, right: &Sql) -> Result<Expr> {
        let sign = sign_of(operator);
        let operands = match own_operator(&sign) {
            Some(Own::Compare(how)) => {
                return Ok(Node::Compare(how, self.pair(left, right)?).test());
            }
            Some(Own::Arithmetic(how)) => {
                return self.exprs([left, right]).map(|it| self.arithmetic(how, it));
            }
            _ => self.exprs([left, right])?,
        };
        let is_negated = sign.starts_with('!');
        Ok(match sign.trim_start_matches('!') {
            "||" if operands.iter().any(|it| it.of.is_array) => {
                let as_array = |it: Expr| match it.of {
                    of if of.is_array || of.is_unknown() => it,
                    of => Node::Array(vec![it]).of(of.base.array()),
                };
                self.function("array_cat", operands.into_iter().map(as_array).collect())
            }
            "||" => self.borrow(operands, Syntax::Concat),
            sign @ ("~~" | "~~*") => {
                self.like(operands, sign == "~~*", Some('\\')).negated_if(is_negated)
            }
            sign => self.function(sign, operands).negated_if(is_negated),
        })
    }

    fn like(&mut self, operands: Vec<Expr>, ignore_case: bool, escape: Option<char>) -> Expr {
        let operands_of_like = Box::new([0, 1].map(Syntax::Parameter));
        self.borrow(operands, |_| Syntax::Like { operands: operands_of_like, ignore_case, escape })
    }

    /// As in PostgreSQL, and unlike in a query of events, `7 / 2` is 3.
    fn arithmetic(&mut self, how: Operator, operands: Vec<Expr>) -> Expr {
        let of = common_type(operands.iter().map(|it| it.of));
        match how {
            Operator::Divide if of.is_ok_and(|it| it.base.holds() == DataType::Integer) => {
                self.function("//", operands)
            }
            _ => self.borrow(operands, |_| {
                Syntax::Arithmetic(how, Box::new([0, 1].map(Syntax::Parameter)))
            }),
        }
    }

    fn case(
        &mut self,
        subject: Option<&Sql>,
        branches: &[ast::CaseWhen],
        otherwise: Option<&Sql>,
    ) -> Result<Expr> {
        let mut test = |branch: &ast::CaseWhen| match subject {
            Some(subject) => {
                Ok(Node::Compare(Comparison::Equal, self.pair(subject, &branch.condition)?).test())
            }
            None => self.typed(&branch.condition, Base::Bool),
        };
        let tests: Vec<_> = branches.iter().map(&mut test).collect::<Result<_>>()?;
        let results = self.exprs(branches.iter().map(|it| &it.result).chain(otherwise))?;
        let (results, of) = self.unify(results);
        let mut results = results.into_iter();
        let branches = tests.into_iter().zip(results.by_ref()).map(<[_; 2]>::from).collect();
        Ok(Node::Case(branches, results.next().unwrap_or_else(Expr::null).into()).of(of))
    }

    pub fn subquery(&mut self, query: &ast::Query, wanted: Wanted) -> Result<Expr> {
        let before = std::mem::replace(&mut self.outermost_read, usize::MAX);
        let query = Box::new(self.query(query)?);
        let number = (self.outermost_read >= self.scopes.len().max(1)).then(|| self.new_number());
        self.outermost_read = self.outermost_read.min(before);
        let of = match (wanted, &super::bind_query::renamed(&query.fields, None)[..]) {
            (Wanted::Exists, _) => Base::Bool.one(),
            (Wanted::Value, [only]) => only.of,
            (Wanted::Array, [only]) => only.of.base.array(),
            _ => return Ok(refused(not_supported("a subquery of several columns, as a value,"))),
        };
        Ok(Node::Subquery { query, wanted, number }.of(of))
    }
}

/// psql writes `OPERATOR(pg_catalog.~)`.
fn sign_of(operator: &BinaryOperator) -> String {
    match operator {
        BinaryOperator::PGCustomBinaryOperator(path) => path.last().cloned().unwrap_or_default(),
        other => other.to_string(),
    }
}

fn own_operator(sign: &str) -> Option<Own> {
    OPERATORS.into_iter().find(|(known, _)| *known == sign).map(|(_, function)| function)
}
