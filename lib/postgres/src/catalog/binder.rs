//! What binding knows as it goes: the names in reach, the parameters' types, and how types meet.

use std::fmt::Display;
use std::sync::Arc;

use quadrat_core::{DataType, cut_short, shown};
use quadrat_sql::parse::{too_deep, unsupported};
use sqlparser::ast;

use super::plan::{Expr, Node, Query, Slots, Window};
use crate::identifiers::folded;
use crate::{Base, Field, Result, SqlError, Type, refusal};

/// `BETWEEN` and `CASE x` bind their subject more than once.
const MAX_TERMS: usize = 250_000;

#[derive(Default)]
pub struct Binder {
    /// The selects that are being bound, outermost first.
    pub scopes: Vec<Scope>,
    /// The names of `WITH` that are in reach, innermost last.
    pub named: Vec<NamedQuery>,
    pub parameter_types: Vec<Option<Type>>,
    pub reads_catalog: bool,
    pub needs_user_tables: bool,
    /// The outermost of `scopes` that has been read, since a subquery began.
    pub outermost_read: usize,
    /// How often a recursive query has read itself.
    pub working_reads: usize,
    depth: usize,
    terms: usize,
}

#[derive(Default)]
pub struct Scope {
    /// One for each slot.
    pub items: Vec<Item>,
    pub read: Slots,
    pub has_aggregate: bool,
    /// The slot and position of each column that has been read outside an aggregate.
    pub bare: Vec<(usize, usize)>,
    pub windows: Vec<Window>,
}

#[derive(Default)]
pub struct Item {
    pub name: String,
    pub fields: Vec<Field>,
    /// The columns that `USING` has made one with an earlier item's.
    pub merged: Vec<usize>,
}

pub struct NamedQuery {
    pub name: String,
    pub fields: Vec<Field>,
    /// How many selects were around it.
    pub depth: usize,
    /// While its own step is being bound, it has only its number.
    pub query: Result<Arc<Query>, usize>,
}

pub fn name_of(name: &ast::Ident) -> String {
    folded(&name.value, name.quote_style)
}

pub fn path_of(name: &ast::ObjectName) -> Vec<String> {
    name.0.iter().map(|part| part.as_ident().map(name_of).unwrap_or_default()).collect()
}

pub fn not_supported(what: impl Display) -> SqlError {
    let what = cut_short(&what.to_string(), 80);
    unsupported(format!("in a query of the catalog, {what}")).into()
}

/// An expression that fails only if it is evaluated.
pub fn refused(error: impl Into<SqlError>) -> Expr {
    Node::Refused(error.into()).of(Base::Unknown.one())
}

impl Binder {
    pub fn new(known: &[Option<Type>]) -> Self {
        Self { parameter_types: known.to_vec(), ..Self::default() }
    }

    /// Binds one level further in.
    pub fn nested<T>(&mut self, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == quadrat_core::expr::MAX_DEPTH {
            return Err(too_deep().into());
        }
        self.charge(1)?;
        self.depth += 1;
        let bound = bind(self);
        self.depth -= 1;
        bound
    }

    pub fn charge(&mut self, terms: usize) -> Result<()> {
        self.terms += terms;
        match self.terms {
            ..=MAX_TERMS => Ok(()),
            _ => Err(refusal!(OVER_LIMIT, "the query has more than {MAX_TERMS} terms")),
        }
    }

    /// One that nothing else in the query has.
    pub fn new_number(&mut self) -> usize {
        self.terms += 1;
        self.terms
    }

    pub fn scope(&mut self) -> Result<&mut Scope> {
        self.scopes.last_mut().ok_or_else(|| not_supported("this, outside a SELECT,"))
    }

    /// Also gives the slots of the innermost select that it reads.
    pub fn tracked<T>(&mut self, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, Slots)> {
        let before = std::mem::take(&mut self.scope()?.read);
        let bound = bind(self)?;
        let read = self.scope()?.read;
        self.scope()?.read |= before;
        Ok((bound, read))
    }

    pub fn column(&mut self, level: usize, slot: usize, column: usize) -> Expr {
        self.outermost_read = self.outermost_read.min(level);
        self.scopes[level].read |= 1 << slot;
        self.scopes[level].bare.push((slot, column));
        let of = self.scopes[level].items[slot].fields[column].of;
        Node::Column { up: self.scopes.len() - 1 - level, slot, column }.of(of)
    }

    /// The level, the slot and the position of a column.
    pub fn find(&self, item: Option<&str>, name: &str) -> Result<Option<(usize, usize, usize)>> {
        for (level, scope) in self.scopes.iter().enumerate().rev() {
            let items = scope.items.iter().enumerate();
            let items = items.filter(|(_, it)| item.is_none_or(|name| name == it.name));
            let mut found = items.filter_map(|(slot, it)| {
                let column = it.fields.iter().position(|field| field.name == name)?;
                (item.is_some() || !it.merged.contains(&column)).then_some((level, slot, column))
            });
            match (found.next(), found.next()) {
                (None, _) => {}
                (only, None) => return Ok(only),
                _ => {
                    return Err(refusal!(
                        AMBIGUOUS_COLUMN,
                        "the column {} is ambiguous",
                        shown(name)
                    ));
                }
            }
        }
        Ok(None)
    }

    pub fn cast(&mut self, mut expr: Expr, to: Type) -> Expr {
        if let (Node::Parameter(number), true) = (&expr.node, expr.of.is_unknown()) {
            // Only the catalog can read a table's name.
            let base = if to.base.is_reference() { Base::Text } else { to.base };
            let known = &mut self.parameter_types[*number];
            *known = known.or(Some(Type { base, ..to }).filter(|it| it.base != Base::Unknown));
            expr.of = known.unwrap_or(expr.of);
        }
        if expr.of == to || matches!(expr.node, Node::Refused(_)) {
            return expr.node.of(to);
        }
        self.needs_user_tables |= [expr.of.base, to.base].contains(&Base::Regclass);
        Node::Cast(expr.into()).of(to)
    }

    /// Casts them all to the one type that holds them, which it also gives.
    pub fn unify(&mut self, exprs: Vec<Expr>) -> (Vec<Expr>, Type) {
        match common_type(exprs.iter().map(|it| it.of)) {
            Ok(to) => (exprs.into_iter().map(|it| self.cast(it, to)).collect(), to),
            Err(error) => {
                (exprs.iter().map(|_| refused(error.clone())).collect(), Base::Unknown.one())
            }
        }
    }

    pub fn unify_pair(&mut self, pair: [Expr; 2]) -> Box<[Expr; 2]> {
        Box::new(match common_type(pair.iter().map(|it| it.of)) {
            Ok(to) => pair.map(|it| self.comparable(it, to)),
            Err(error) => [refused(error), Expr::null()],
        })
    }

    /// Needs no cast if its values compare with those of `to` as they are.
    pub fn comparable(&mut self, expr: Expr, to: Type) -> Expr {
        let is_alike = (expr.of.base.holds(), expr.of.is_array) == (to.base.holds(), to.is_array);
        if is_alike && expr.of.base != Base::Unknown { expr } else { self.cast(expr, to) }
    }
}

pub fn common_type(types: impl IntoIterator<Item = Type>) -> Result<Type> {
    let mut known = types.into_iter().filter(|it| !it.is_unknown());
    let first = known.next().unwrap_or(Base::Text.one());
    known.try_fold(first, |left, right| {
        let mixed = || refusal!(WRONG_TYPE, "can't mix {} and {}", left.title(), right.title());
        let base = match (left.base.holds(), right.base.holds()) {
            _ if left.is_array != right.is_array => return Err(mixed()),
            _ if left == right => left.base,
            (DataType::Integer, DataType::Integer) => {
                let is_number = |it: Base| matches!(it, Base::Int2 | Base::Int4 | Base::Int8);
                let rank = |it: &Base| (!is_number(*it), it.facts().length);
                std::cmp::max_by_key(right.base, left.base, rank)
            }
            (one, other) if one == other => one.into(),
            (one, other) if one.is_number() && other.is_number() => Base::Float8,
            (one, other) if one.is_time() && other.is_time() => Base::Timestamptz,
            _ => return Err(mixed()),
        };
        Ok(Type { base, ..left })
    })
}
