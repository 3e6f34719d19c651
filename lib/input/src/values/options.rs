//! What is known about the input before it is read.

use std::str::FromStr;

use encoding_rs::{Encoding, UTF_8};
use quadrat_core::LoadOption::Type;
use quadrat_core::time::Zone;
use quadrat_core::{Column, DataType, Error, Result, invalid, message, misread, same_name, shown};

use super::time_format::TimeFormat;

/// An option that changes what a file means also belongs in [`crate::digest_of_file`].
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The table's columns that hold values. Their types guide how input is read.
    pub existing: Vec<Column>,
    /// Types that the user named. A value is rounded or cut to fit such a type.
    pub types: Vec<Column>,
    pub actor: Option<String>,
    pub time: Option<String>,
    /// Text that is NULL in every column.
    pub nulls: Vec<String>,
    pub time_format: Option<TimeFormat>,
    /// The zone of times that have no offset; UTC without one.
    pub zone: Option<Zone>,
    pub decimal_mark: Option<DecimalMark>,
    pub encoding: Option<&'static Encoding>,
    /// Folders named `key=value` give columns to the files in them.
    pub reads_folders: bool,
    /// Bad rows are set aside, and have no say in the types.
    pub has_rejects: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    Point,
    Comma,
}

impl DecimalMark {
    pub fn name(self) -> &'static str {
        match self {
            Self::Point => "point",
            Self::Comma => "comma",
        }
    }
}

impl FromStr for DecimalMark {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = [Self::Point, Self::Comma].into_iter().find(|mark| mark.name() == name);
        found.ok_or_else(|| invalid!("a decimal mark is `point` or `comma`"))
    }
}

/// Where a column's type comes from. The surer it is, the more spellings it takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Basis {
    /// From the values alone.
    #[default]
    Inferred,
    /// From the table: `12.0` is then an integer, and `yes` a boolean.
    Existing,
    /// From the user, who thereby accepts rounding.
    Named,
}

/// What the options say about one column.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Guide {
    pub data_type: Option<DataType>,
    pub basis: Basis,
    pub is_actor: bool,
    pub is_time: bool,
}

impl Guide {
    /// Whether a value may be wrong for the column, which otherwise turns to text to hold it.
    pub fn is_strict(self) -> bool {
        self.is_time || self.data_type.is_some_and(|data_type| data_type != DataType::Text)
    }

    /// The type in which a column of NULLs travels.
    pub fn placeholder_type(self) -> DataType {
        if self.is_time { DataType::Timestamp } else { DataType::Text }
    }

    /// Whether a column of integers may turn into one of floats.
    pub fn may_widen(self) -> bool {
        self.data_type == Some(DataType::Integer) && self.basis == Basis::Existing && !self.is_actor
    }
}

impl Options {
    /// Refuses named types that contradict each other, the table or the time column.
    pub fn check(&self) -> Result<()> {
        for Column { name, data_type } in &self.types {
            let column = shown(name);
            if type_in(&self.types, name) != Some(*data_type) {
                return Err(misread!("{} gives column {} two types", Type, column));
            }
            if self.guide(name).is_time && !data_type.is_time() {
                let must = message!("its {} must be date or timestamp", Type);
                return Err(misread!("{} is the time column, so {}", column, must));
            }
            if let Some(held) = type_in(&self.existing, name)
                && held != *data_type
                && (held, *data_type) != (DataType::Integer, DataType::Float)
            {
                let cannot =
                    message!("{} can't make it {}; load into a new table", Type, data_type);
                let clash = message!("column {} is {} in the table, and {}", column, held, cannot);
                return Err(Error::OptionConflict(clash));
            }
        }
        Ok(())
    }

    pub(crate) fn guide(&self, name: &str) -> Guide {
        let is = |role: &Option<String>| role.as_deref().is_some_and(|role| same_name(role, name));
        let (data_type, basis) = match (type_in(&self.types, name), type_in(&self.existing, name)) {
            (Some(named), _) => (Some(named), Basis::Named),
            (None, Some(held)) => (Some(held), Basis::Existing),
            (None, None) => (None, Basis::Inferred),
        };
        Guide { data_type, basis, is_actor: is(&self.actor), is_time: is(&self.time) }
    }

    pub(crate) fn text_encoding(&self) -> &'static Encoding {
        self.encoding.unwrap_or(UTF_8)
    }

    #[inline]
    pub(crate) fn is_null(&self, text: &str) -> bool {
        self.nulls.iter().any(|null| null == text)
    }
}

fn type_in(columns: &[Column], name: &str) -> Option<DataType> {
    let found = columns.iter().find(|column| same_name(&column.name, name));
    found.map(|column| column.data_type)
}
