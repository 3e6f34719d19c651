//! What is known about the input before it is read.

use encoding_rs::{Encoding, UTF_8};
use quadrat_core::LoadOption::Type;
use quadrat_core::time::Zone;
use quadrat_core::{Column, DataType, Error, Result, message, misread, same_name, shown};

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
    pub separator: Option<Separator>,
    pub quotes: Option<Quotes>,
    pub encoding: Option<&'static Encoding>,
    /// Equal files in different folders named `key=value` are different loads.
    pub reads_folders: bool,
    /// Bad rows are set aside, and have no say in the types.
    pub has_rejects: bool,
    /// The input may neither add a column to `existing` nor change a type.
    pub has_fixed_columns: bool,
    /// Names that no column may have, in lower case.
    pub reserved_names: Vec<String>,
    /// The input is one of a stream's many. A string that looks like a time may do so by chance, so
    /// it is text unless its key says otherwise.
    pub is_batch: bool,
}

/// The value of an option that has only a few, each with a name.
pub trait Choice: Copy + PartialEq + 'static {
    const NAMED: &[(&str, Self)];

    fn name(self) -> &'static str {
        Self::NAMED.iter().find(|(_, choice)| *choice == self).map_or("", |(name, _)| name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    Point,
    Comma,
}

impl Choice for DecimalMark {
    const NAMED: &[(&str, Self)] = &[("point", Self::Point), ("comma", Self::Comma)];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Separator {
    Byte(u8),
    /// Any run of spaces and tabs, as between aligned columns.
    Spaces,
    /// The same, but for a single space, which is part of a value.
    Gaps,
}

impl Choice for Separator {
    /// Where several fit a file equally well, the earlier is taken.
    const NAMED: &[(&str, Self)] = &[
        ("comma", Self::Byte(b',')),
        ("tab", Self::Byte(b'\t')),
        ("semicolon", Self::Byte(b';')),
        ("pipe", Self::Byte(b'|')),
        ("space", Self::Spaces),
        ("two-spaces", Self::Gaps),
    ];
}

/// How CSV writes a quote that is part of a value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Quotes {
    /// As RFC 4180 says.
    #[default]
    Doubled,
    /// After a backslash, which also protects a separator or another backslash.
    Backslash,
    /// Quotes enclose nothing, so each is part of a value.
    None,
}

impl Choice for Quotes {
    const NAMED: &[(&str, Self)] =
        &[("doubled", Self::Doubled), ("backslash", Self::Backslash), ("none", Self::None)];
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
    /// See [`Options::has_fixed_columns`].
    pub is_fixed: bool,
    /// Its name is among [`Options::reserved_names`].
    pub is_reserved: bool,
    /// Strings that look like times are text, unless the column's type is known.
    pub keeps_strings: bool,
}

impl Guide {
    /// Whether a value may be wrong for the column, which otherwise turns to text to hold it.
    pub fn is_strict(self) -> bool {
        self.is_time || self.data_type.is_some_and(|data_type| data_type != DataType::Text)
    }

    /// Whether the column is read as [ids](super::id). An actor of any other type, which the table
    /// or the user has fixed, is read like other columns.
    #[inline]
    pub fn holds_ids(self) -> bool {
        self.is_actor
            && !self.is_time
            && matches!(self.data_type, None | Some(DataType::Integer | DataType::Text))
    }

    /// Whether the table lacks the column, and may not gain it.
    #[inline]
    pub fn is_forbidden(self) -> bool {
        self.is_reserved || self.is_fixed && self.basis == Basis::Inferred
    }

    /// Whether the user vouches that each value is text, however it looks.
    pub fn is_named_text(self) -> bool {
        self.basis == Basis::Named && self.data_type == Some(DataType::Text)
    }

    /// The type in which a column of NULLs travels.
    pub fn placeholder_type(self) -> DataType {
        if self.is_time { DataType::Timestamp } else { DataType::Text }
    }

    /// Whether a column of integers may turn into one of floats.
    pub fn may_widen(self) -> bool {
        self.data_type == Some(DataType::Integer)
            && self.basis == Basis::Existing
            && !self.is_actor
            && !self.is_fixed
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
                let cannot = message!(
                    "{} can't make it {}; {} can",
                    Type,
                    data_type,
                    alter_command(name, *data_type)
                );
                let clash = message!("column {} is {} in the table, and {}", column, held, cannot);
                return Err(Error::OptionConflict(clash));
            }
        }
        Ok(())
    }

    /// Apart from [`Self::check`], since it can only be asked once the table's columns are known.
    pub(crate) fn check_actor(&self) -> Result<()> {
        let is_float = |columns, name| type_in(columns, name) == Some(DataType::Float);
        match &self.actor {
            Some(actor) if is_float(&self.types, actor) && !is_float(&self.existing, actor) => {
                Err(misread!(
                    "{} is the actor, and a float would merge its ids; leave its {} out, or make it text",
                    shown(actor),
                    Type
                ))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn guide(&self, name: &str) -> Guide {
        let is = |role: &Option<String>| role.as_deref().is_some_and(|role| same_name(role, name));
        let (data_type, basis) = match (type_in(&self.types, name), type_in(&self.existing, name)) {
            (Some(named), _) => (Some(named), Basis::Named),
            (None, Some(held)) => (Some(held), Basis::Existing),
            (None, None) => (None, Basis::Inferred),
        };
        let (is_actor, is_time) = (is(&self.actor), is(&self.time));
        let keeps_strings = self.is_batch
            && basis == Basis::Inferred
            && self.time_format.is_none()
            && !is_time
            && !names_a_time(name);
        Guide {
            data_type,
            basis,
            is_actor,
            is_time,
            is_fixed: self.has_fixed_columns,
            is_reserved: self.reserved_names.iter().any(|it| same_name(it, name)),
            keeps_strings,
        }
    }

    pub(crate) fn text_encoding(&self) -> &'static Encoding {
        self.encoding.unwrap_or(UTF_8)
    }

    #[inline]
    pub(crate) fn is_null(&self, text: &str) -> bool {
        self.nulls.iter().any(|null| null == text)
    }
}

/// Whether a key's last word says that it holds times, as in `signed_up_at` or `birthDate`.
fn names_a_time(name: &str) -> bool {
    const WORDS: [&str; 10] =
        ["at", "on", "date", "day", "time", "datetime", "timestamp", "ts", "since", "until"];
    let word = name.rsplit(|it: char| !it.is_alphanumeric()).next().unwrap_or(name);
    let in_camel_case = &word[word.rfind(char::is_uppercase).unwrap_or(0)..];
    WORDS.iter().any(|it| it.eq_ignore_ascii_case(word) || it.eq_ignore_ascii_case(in_camel_case))
}

/// The command that gives a table's column another type.
pub fn alter_command(name: &str, data_type: DataType) -> String {
    let is_plain = name.chars().all(|it| it.is_alphanumeric() || matches!(it, '_' | '.'));
    let name = if is_plain { name } else { "COLUMN" };
    format!("`quadrat alter TABLE --type {name}={data_type}`")
}

fn type_in(columns: &[Column], name: &str) -> Option<DataType> {
    let found = columns.iter().find(|column| same_name(&column.name, name));
    found.map(|column| column.data_type)
}
