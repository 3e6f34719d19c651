//! The table of functions. An entry has a function's names, its signature, its line in the manual
//! and its kernel, and lies in the file for its topic.

use serde::{Deserialize, Serialize};

use super::kernel::Kernel;
use super::scalar::Prepared;
use super::{
    cast_functions, choice_functions, json_functions, number_functions, regex_functions,
    text_functions, time_functions, url_functions,
};
use crate::{DataType, Result};

/// By the headings of `docs/functions.md`.
pub(super) const TOPICS: [(&str, &[Entry]); 8] = [
    ("Text", text_functions::ENTRIES),
    ("Regular expressions", regex_functions::ENTRIES),
    ("URLs", url_functions::ENTRIES),
    ("JSON in text", json_functions::ENTRIES),
    ("Numbers", number_functions::ENTRIES),
    ("Choices", choice_functions::ENTRIES),
    ("Times", time_functions::ENTRIES),
    ("Casts", cast_functions::ENTRIES),
];

/// As in PostgreSQL. A kernel holds all of its arguments at once.
pub const MAX_ARGUMENTS: usize = 100;

/// Entries may share a name. A call means the first that its arguments fit.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    /// The first is the function's own. A name in capitals can't be typed: a syntax stands for it.
    pub names: &'static [&'static str],
    pub takes: &'static [Takes],
    /// How many of the last arguments may be left out.
    pub optional: usize,
    /// Whether the last argument may be given many times.
    pub repeats: bool,
    /// How it is written. With `meaning`, this is its line in the manual.
    pub usage: &'static [&'static str],
    pub meaning: &'static str,
    pub body: Body,
    /// Whether sound arguments can fail it.
    pub can_fail: bool,
    /// Whether it keeps or reverses the order of its first argument, while the others stay the same.
    pub is_monotone: bool,
    /// Whether it gives a value although an argument is NULL.
    pub sees_nulls: bool,
    /// Whether it gives an integer back unchanged.
    pub keeps_integers: bool,
    /// Reads the arguments that are [`Takes::Constant`], once for a query.
    pub(super) prepare: fn(&[&str]) -> Result<Prepared>,
}

/// What an argument must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Takes {
    Text,
    Integer,
    /// A number, which the planner casts to float.
    Float,
    /// An integer or a float.
    Number,
    /// A date or a timestamp.
    Time,
    /// A time, which the planner casts to timestamp.
    Instant,
    /// Text that is the same in every row, such as a pattern.
    Constant,
    /// Any value, which the planner casts to text unless it is a boolean.
    Shown,
    /// Any value. The planner casts all the arguments to one type.
    Alike,
    Any,
}

#[derive(Clone, Copy, Debug)]
pub enum Body {
    /// Computes a column of this type, or else of the first argument's.
    Kernel(Option<DataType>, Kernel),
    /// Stands for this SQL, in which `$1` is the first argument.
    Sql(&'static str),
    /// The planner writes it out, mostly as a [`super::Function`] that shards have fast paths for.
    Planned,
}

impl Entry {
    pub fn all() -> impl Iterator<Item = &'static Self> {
        TOPICS.iter().flat_map(|(_, entries)| *entries)
    }

    pub fn named(name: &str) -> impl Iterator<Item = &'static Self> {
        Self::all().filter(move |entry| entry.names.contains(&name))
    }

    pub fn name(&self) -> &'static str {
        self.names[0]
    }

    pub fn takes_count(&self, count: usize) -> bool {
        count + self.optional >= self.takes.len() && (self.repeats || count <= self.takes.len())
    }

    pub fn takes_at(&self, position: usize) -> Takes {
        self.takes.get(position).or(self.takes.last()).copied().unwrap_or(Takes::Any)
    }

    pub(super) const fn new(names: &'static [&'static str], takes: &'static [Takes]) -> Self {
        Self {
            names,
            takes,
            optional: 0,
            repeats: false,
            usage: &[],
            meaning: "",
            body: Body::Planned,
            can_fail: false,
            is_monotone: false,
            sees_nulls: false,
            keeps_integers: false,
            prepare: |_| Ok(Prepared::Nothing),
        }
    }

    pub(super) const fn manual(self, usage: &'static [&'static str], gives: &'static str) -> Self {
        Self { usage, meaning: gives, ..self }
    }

    pub(super) const fn gives(self, data_type: DataType, kernel: Kernel) -> Self {
        Self { body: Body::Kernel(Some(data_type), kernel), ..self }
    }

    pub(super) const fn gives_its_type(self, kernel: Kernel) -> Self {
        Self { body: Body::Kernel(None, kernel), ..self }
    }

    pub(super) const fn means(self, sql: &'static str) -> Self {
        Self { body: Body::Sql(sql), ..self }
    }

    pub(super) const fn prepared_by(self, prepare: fn(&[&str]) -> Result<Prepared>) -> Self {
        Self { prepare, ..self }
    }

    pub(super) const fn optional(self, optional: usize) -> Self {
        Self { optional, ..self }
    }

    pub(super) const fn repeating(self) -> Self {
        Self { repeats: true, ..self }
    }

    pub(super) const fn failing(self) -> Self {
        Self { can_fail: true, ..self }
    }

    pub(super) const fn monotone(self) -> Self {
        Self { is_monotone: true, ..self }
    }

    pub(super) const fn seeing_nulls(self) -> Self {
        Self { sees_nulls: true, ..self }
    }

    pub(super) const fn keeping_integers(self) -> Self {
        Self { keeps_integers: true, ..self }
    }
}
