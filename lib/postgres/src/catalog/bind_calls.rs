//! Binds calls: of the catalog's own functions, of aggregates, and of any that Quadrat's SQL has.

use quadrat_core::Value;
use quadrat_sql::parse::Syntax;
use quadrat_sql::plan::constant_type;
use sqlparser::ast::{self, Expr as Sql, FunctionArguments};

use super::aggregates::Reducer;
use super::bind_query::direction;
use super::binder::{Binder, not_supported, path_of, refused};
use super::functions::{Function, Gives};
use super::plan::{Aggregate, Direction, Expr, Node, Wanted, Window};
use crate::{Base, Result};

impl Binder {
    pub fn call(&mut self, call: &ast::Function) -> Result<Expr> {
        let name = path_of(&call.name).pop().unwrap_or_default();
        let list = match &call.args {
            FunctionArguments::Subquery(query) if name == "array" => {
                return self.subquery(query, Wanted::Array);
            }
            FunctionArguments::Subquery(query) => {
                return self
                    .subquery(query, Wanted::Value)
                    .map(|only| self.function(&name, vec![only]));
            }
            FunctionArguments::None => return Ok(self.function(&name, Vec::new())),
            FunctionArguments::List(list) => list,
        };
        match (&call.over, Reducer::named(&name)) {
            (Some(ast::WindowType::WindowSpec(window)), _)
                if name == "row_number" && window.window_name.is_none() =>
            {
                let window = Window {
                    partition: self.exprs(&window.partition_by)?,
                    order: self.order(&window.order_by)?,
                };
                let windows = &mut self.scope()?.windows;
                windows.push(window);
                Ok(Node::RowNumber(windows.len() - 1).of(Base::Int8.one()))
            }
            (Some(_), _) => Ok(refused(not_supported("any window but row_number()"))),
            (None, Some(reducer)) => self.aggregate(reducer, list, call.filter.as_deref()),
            (None, None) => self.arguments(&list.args).map(|it| self.function(&name, it)),
        }
    }

    /// `*` counts as a constant.
    pub fn arguments(&mut self, arguments: &[ast::FunctionArg]) -> Result<Vec<Expr>> {
        let argument = |it: &ast::FunctionArg| match it {
            ast::FunctionArg::Unnamed(ast::FunctionArgExpr::Expr(expr)) => self.expr(expr),
            ast::FunctionArg::Unnamed(ast::FunctionArgExpr::Wildcard) => {
                Ok(Expr::constant(Value::Boolean(true), Base::Bool))
            }
            _ => Ok(refused(not_supported("this kind of argument"))),
        };
        arguments.iter().map(argument).collect()
    }

    fn order(&mut self, terms: &[ast::OrderByExpr]) -> Result<Vec<(Expr, Direction)>> {
        terms.iter().map(|term| Ok((self.expr(&term.expr)?, direction(term)))).collect()
    }

    fn aggregate(
        &mut self,
        reducer: Reducer,
        list: &ast::FunctionArgumentList,
        filter: Option<&Sql>,
    ) -> Result<Expr> {
        self.scope()?.has_aggregate = true;
        let bare = self.scope()?.bare.len();
        let arguments = self.arguments(&list.args)?;
        let order = match &list.clauses[..] {
            [] => Vec::new(),
            [ast::FunctionArgumentClause::OrderBy(terms)] => self.order(terms)?,
            _ => return Ok(refused(not_supported("this clause of an aggregate"))),
        };
        let Some((takes, gives)) = arguments.first().and_then(|first| reducer.types(first.of))
        else {
            return Ok(refused(not_supported("this aggregate of this type")));
        };
        let aggregate = Aggregate {
            reducer,
            arguments: arguments.into_iter().map(|it| self.cast(it, takes)).collect(),
            is_distinct: list.duplicate_treatment == Some(ast::DuplicateTreatment::Distinct),
            order,
            filter: filter.map(|it| self.typed(it, Base::Bool)).transpose()?,
        };
        self.scope()?.bare.truncate(bare);
        Ok(Node::Aggregate(aggregate.into()).of(gives))
    }

    pub fn function(&mut self, name: &str, arguments: Vec<Expr>) -> Expr {
        if let ("pg_typeof", [only]) = (name, &arguments[..]) {
            self.reads_catalog = true;
            return Expr::constant(Value::Integer(only.of.oid().into()), Base::Regtype);
        }
        let Some(function) = Function::named(name) else {
            return self.borrow(arguments, |parameters| Syntax::call(name, parameters));
        };
        self.reads_catalog |= function.is_own;
        self.needs_user_tables |= function.needs_user_tables;
        let first = arguments.first().map(|it| it.of).filter(|it| !it.is_unknown());
        let (arguments, of) = match function.gives {
            Gives::Common => self.unify(arguments),
            Gives::Item => (arguments, first.map_or(Base::Text, |it| it.base).one()),
            Gives::Only(of) => (arguments, of),
        };
        let mut takes = function.takes.iter().copied();
        let cast = |argument: Expr| match takes.next().filter(|to| !to.is_unknown()) {
            // Any array will do where one is taken.
            Some(to) if to.is_array && argument.of.is_array => argument,
            Some(to) => self.cast(argument, to),
            None => argument,
        };
        Node::Call(function, arguments.into_iter().map(cast).collect()).of(of)
    }

    /// An expression that Quadrat's SQL computes. `build` is given a parameter for each argument.
    pub fn borrow(
        &mut self,
        arguments: Vec<Expr>,
        build: impl FnOnce(Vec<Syntax>) -> Syntax,
    ) -> Expr {
        let syntax = build((0..arguments.len()).map(Syntax::Parameter).collect());
        let is_text = matches!(syntax, Syntax::Concat(_) | Syntax::Call(_));
        let held = |it: &Expr| {
            if is_text && it.of.base.is_reference() { Base::Text } else { it.of.base }.holds()
        };
        let known =
            Vec::from_iter(arguments.iter().map(|it| (!it.of.is_unknown()).then(|| held(it))));
        constant_type(&syntax, &known).map_or_else(refused, |(gives, takes)| {
            let cast = |(argument, to): (Expr, _)| self.comparable(argument, Base::from(to).one());
            let arguments = arguments.into_iter().zip(takes).map(cast).collect();
            Node::Borrowed(self.new_number(), syntax.into(), arguments).of(Base::from(gives).one())
        })
    }

    /// A call that SQL spells with words.
    pub fn phrase(&mut self, written: &Sql) -> Result<Expr> {
        let (name, arguments) = match written {
            Sql::Position { expr, r#in } => ("strpos", vec![Some(r#in), Some(expr)]),
            Sql::Substring { expr, substring_from: Some(from), substring_for, .. } => {
                ("substring", vec![Some(expr), Some(from), substring_for.as_ref()])
            }
            Sql::Trim { trim_where, trim_what, expr, trim_characters: None } => {
                let name = match trim_where {
                    None | Some(ast::TrimWhereField::Both) => "trim",
                    Some(ast::TrimWhereField::Leading) => "ltrim",
                    Some(ast::TrimWhereField::Trailing) => "rtrim",
                };
                (name, vec![Some(expr), trim_what.as_ref()])
            }
            // Spelling it out would recurse, however deep it is.
            _ => return Ok(refused(not_supported("one of its expressions"))),
        };
        let arguments = self.exprs(arguments.into_iter().flatten().map(|it| &**it))?;
        Ok(self.function(name, arguments))
    }
}
