//! What a `SELECT` reads: a step, the conditions on its rows, and the names that FROM gives.
//!
//! A name stands for an expression of the step's columns. So a plain subquery adds no step, and is
//! the same as writing its expressions out.

use std::ops::Range;

use quadrat_core::expr::{Expr, Function, Node};
use quadrat_core::relation::{Relation, Step};
use quadrat_core::{Column, DataType, Result, Schema, Value, invalid, same_name};

use super::SortKey;
use crate::parse::{SCHEMA, excerpt};

#[derive(Clone)]
pub struct Source {
    pub step: Step,
    /// Whether it reads results on the merge server. All its rows are then one actor's, which is a
    /// column that no name stands for.
    pub is_merged: bool,
    /// There: the columns that hold each row's place in its result.
    pub places: Vec<usize>,
    /// What the step gives. The names are for messages.
    pub schema: Schema,
    /// Those of a subquery's HAVING or QUALIFY. Its rows lack what these leave out.
    pub sealed_conditions: Vec<Expr>,
    /// Those of a subquery's WHERE, which become part of the WHERE around it, and so of its range.
    pub conditions: Vec<Expr>,
    /// A subquery's ORDER BY, for a SELECT that lists its rows.
    pub order: Vec<SortKey>,
    pub names: Vec<Named>,
    /// One of them is the schema's time.
    pub times: Vec<Time>,
    /// The table that FROM starts with, by its position among the statement's.
    pub table: usize,
    /// The table whose named expressions are in reach, unless their names could mean another's columns.
    pub definitions: Option<usize>,
    /// Whether FROM is one table and nothing more, and whether any of its items is a table.
    pub is_table: bool,
    pub names_table: bool,
    pub mixes_tables: bool,
    /// For messages.
    pub title: String,
}

/// A column that holds a table's time, or a least or greatest of it.
#[derive(Clone)]
pub struct Time {
    pub column: usize,
    pub table: usize,
    /// After a join: the columns of the side that it is the time of.
    pub side: Option<Range<usize>>,
}

#[derive(Clone)]
pub struct Named {
    /// The item of FROM that it belongs to.
    pub item: Option<String>,
    pub name: String,
    pub expr: Expr,
    pub visibility: Visibility,
    /// Its position in its item.
    pub place: usize,
    /// Whether USING or a named expression of a joined table reads it, so that no clause need name it.
    pub is_read: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Visibility {
    Listed,
    /// A named expression, which `*` leaves out.
    Unlisted,
    /// The right side's column of USING. A name without its item means the left side's.
    Shadowed,
}

impl Source {
    pub fn of_table(table: usize, name: &str, schema: &Schema) -> Self {
        let named = |(position, column): (usize, &Column)| Named {
            item: Some(name.into()),
            ..Named::new(position, column.name.clone(), Expr::column(position, column.data_type))
        };
        Self {
            step: Step::Read(table),
            is_merged: false,
            places: Vec::new(),
            schema: schema.clone(),
            sealed_conditions: Vec::new(),
            conditions: Vec::new(),
            order: Vec::new(),
            names: schema.columns.iter().enumerate().map(named).collect(),
            times: Vec::from_iter(schema.time.map(|column| Time { column, table, side: None })),
            table,
            definitions: Some(table),
            is_table: true,
            names_table: true,
            mixes_tables: false,
            title: format!("`{name}`"),
        }
    }

    /// Reads one of a statement's [inputs](super::Input), which has this schema.
    pub fn of_input(input: usize, schema: &Schema) -> Self {
        let (mut source, place) = (Self::of_table(0, "", schema), schema.actor - 1);
        source.names.truncate(place);
        source.names.iter_mut().for_each(|named| named.item = None);
        Self {
            step: Step::Read(input),
            is_merged: true,
            places: vec![place],
            definitions: None,
            is_table: false,
            names_table: false,
            title: if place == 0 { "a SELECT without FROM" } else { "the subquery" }.into(),
            ..source
        }
    }

    /// `*` lists the columns of USING first.
    pub fn list_first(&mut self, using: &[usize]) {
        let firsts = Vec::from_iter(using.iter().map(|at| self.names[*at].clone()));
        let others = self.names.drain(..).enumerate().filter(|(at, _)| !using.contains(at));
        self.names = firsts.into_iter().chain(others.map(|(_, named)| named)).collect();
    }

    pub fn is_derived(&self) -> bool {
        !matches!(self.step, Step::Read(_))
    }

    pub fn column(&self, position: usize) -> Expr {
        Expr::column(position, self.schema.columns[position].data_type)
    }

    pub fn actor(&self) -> Expr {
        self.column(self.schema.actor)
    }

    pub fn actor_name(&self) -> &str {
        let named = self.names.iter().find(|named| named.expr == self.actor());
        named.map_or(&self.schema.columns[self.schema.actor].name, |named| &named.name)
    }

    /// Notes that the step gives one more column.
    pub fn add_column(&mut self, name: String, data_type: DataType) -> Expr {
        self.schema.columns.push(Column { name, data_type });
        self.column(self.schema.columns.len() - 1)
    }

    /// Takes the step out, as a relation with all its columns, for a new step to read.
    pub fn take_step(&mut self, conditions: Vec<Expr>) -> Relation {
        let conditions = [std::mem::take(&mut self.sealed_conditions), conditions].concat();
        let columns = (0..self.schema.columns.len()).map(|at| self.column(at)).collect();
        Relation {
            step: std::mem::replace(&mut self.step, Step::Read(self.table)),
            conditions,
            columns,
        }
    }

    /// The actor where `is_matched`, and otherwise NULL: what a left join makes of its right side's.
    pub fn actor_if(&self, is_matched: Expr) -> Expr {
        let (actor, data_type) = (self.actor(), self.actor().data_type);
        let arguments = vec![is_matched, actor, Expr::literal(Value::Null, data_type)];
        Expr::call(Function::Case, arguments, data_type)
    }
}

/// If `expr` is the column `actor` or else NULL: the conditions under which it is the actor.
pub fn actor_guards(expr: &Expr, actor: usize) -> Option<Vec<Expr>> {
    match &expr.node {
        Node::Column(position) => (*position == actor).then(Vec::new),
        Node::Call(Function::Case, arguments) => match &arguments[..] {
            [guard, value, Expr { node: Node::Literal(Value::Null), .. }] => {
                Some([vec![guard.clone()], actor_guards(value, actor)?].concat())
            }
            _ => None,
        },
        _ => None,
    }
}

/// A name's position. It may start with its item's, and a nested JSON key has dots of its own.
pub fn find_name(names: &[Named], parts: &[String], may_name_item: bool) -> Result<Option<usize>> {
    let only = |name: String, is_in_reach: &dyn Fn(&Named) -> bool| {
        let mut found = (0..names.len())
            .filter(|at| is_in_reach(&names[*at]) && same_name(&names[*at].name, &name));
        let first = found.next();
        match first.zip(found.next()) {
            None => Ok(first),
            Some((first, second)) => {
                let way_out = match (&names[first].item, &names[second].item) {
                    (Some(item), other) if Some(item) != other.as_ref() => {
                        format!("write {item}.{name}, or the like")
                    }
                    _ => "give one of them another name with AS".into(),
                };
                Err(invalid!("FROM has more than one column `{}`; {way_out}", excerpt(&name)))
            }
        }
    };
    if let [item, rest @ ..] = parts
        && may_name_item
        && !rest.is_empty()
        && let Some(found) = only(rest.join("."), &|named| named.is_of(item))?
    {
        return Ok(Some(found));
    }
    if let [schema, item, rest @ ..] = parts
        && may_name_item
        && same_name(schema, SCHEMA)
        && let Some(found) = only(rest.join("."), &|named| named.is_of(item))?
    {
        return Ok(Some(found));
    }
    only(parts.join("."), &|named| named.visibility != Visibility::Shadowed)
}

impl Named {
    pub fn new(place: usize, name: String, expr: Expr) -> Self {
        Self { item: None, name, expr, visibility: Visibility::Listed, place, is_read: false }
    }

    pub fn is_of(&self, item: &str) -> bool {
        self.item.as_ref().is_some_and(|own| same_name(own, item))
    }
}
