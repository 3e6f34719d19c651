//! The types that results, parameters and the catalog have. Their numbers are PostgreSQL's.

use quadrat_core::DataType;

/// A type, or an array of it with one level.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub base: Base,
    pub is_array: bool,
}

pub(crate) struct Facts {
    pub oid: u32,
    pub array_oid: u32,
    pub name: &'static str,
    /// As `format_type` gives it.
    pub title: &'static str,
    /// In bytes, or negative if it varies.
    pub length: i16,
    pub category: char,
    holds: DataType,
}

macro_rules! bases {
    ($($base:ident $oid:literal $array_oid:literal $name:literal $title:literal $length:literal $category:literal $holds:ident;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Base { $($base),* }

        impl Base {
            pub(crate) const ALL: &[Self] = &[$(Self::$base),*];

            pub(crate) fn facts(self) -> &'static Facts {
                match self {
                    $(Self::$base => &Facts {
                        oid: $oid,
                        array_oid: $array_oid,
                        name: $name,
                        title: $title,
                        length: $length,
                        category: $category,
                        holds: DataType::$holds,
                    }),*
                }
            }
        }
    };
}

bases! {
    Bool 16 1000 "bool" "boolean" 1 'B' Boolean;
    Char 18 1002 "char" "\"char\"" 1 'Z' Text;
    Name 19 1003 "name" "name" 64 'S' Text;
    Int8 20 1016 "int8" "bigint" 8 'N' Integer;
    Int2 21 1005 "int2" "smallint" 2 'N' Integer;
    Int4 23 1007 "int4" "integer" 4 'N' Integer;
    Regproc 24 1008 "regproc" "regproc" 4 'N' Integer;
    Text 25 1009 "text" "text" -1 'S' Text;
    Oid 26 1028 "oid" "oid" 4 'N' Integer;
    Json 114 199 "json" "json" -1 'U' Text;
    Float4 700 1021 "float4" "real" 4 'N' Float;
    Float8 701 1022 "float8" "double precision" 8 'N' Float;
    Unknown 705 0 "unknown" "unknown" -2 'X' Text;
    Bpchar 1042 1014 "bpchar" "character" -1 'S' Text;
    Varchar 1043 1015 "varchar" "character varying" -1 'S' Text;
    Date 1082 1182 "date" "date" 4 'D' Date;
    Timestamp 1114 1115 "timestamp" "timestamp without time zone" 8 'D' Timestamp;
    Timestamptz 1184 1185 "timestamptz" "timestamp with time zone" 8 'D' Timestamp;
    Interval 1186 1187 "interval" "interval" 16 'T' Interval;
    Numeric 1700 1231 "numeric" "numeric" -1 'N' Float;
    Regclass 2205 2210 "regclass" "regclass" 4 'N' Integer;
    Regtype 2206 2211 "regtype" "regtype" 4 'N' Integer;
    Trigger 2279 0 "trigger" "trigger" 4 'P' Text;
    Uuid 2950 2951 "uuid" "uuid" 16 'U' Text;
    Jsonb 3802 3807 "jsonb" "jsonb" -1 'U' Text;
    Regnamespace 4089 4090 "regnamespace" "regnamespace" 4 'N' Integer;
    Regrole 4096 4097 "regrole" "regrole" 4 'N' Integer;
}

impl Base {
    pub const fn one(self) -> Type {
        Type { base: self, is_array: false }
    }

    pub const fn array(self) -> Type {
        Type { base: self, is_array: true }
    }

    /// Which kind of value stands for it.
    pub fn holds(self) -> DataType {
        self.facts().holds
    }

    /// Whether it is the number of something in the catalog, and shown as its name.
    pub(crate) fn is_reference(self) -> bool {
        use Base::{Regclass, Regnamespace, Regproc, Regrole, Regtype};
        matches!(self, Regclass | Regnamespace | Regproc | Regrole | Regtype)
    }
}

impl From<DataType> for Base {
    fn from(ours: DataType) -> Self {
        match ours {
            DataType::Integer => Self::Int8,
            DataType::Float => Self::Float8,
            DataType::Text => Self::Text,
            DataType::Boolean => Self::Bool,
            DataType::Date => Self::Date,
            DataType::Timestamp => Self::Timestamptz,
            DataType::Interval => Self::Interval,
        }
    }
}

impl Type {
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        Base::ALL.iter().flat_map(|base| [base.one(), base.array()]).filter(|it| it.oid() != 0)
    }

    pub fn of_oid(oid: u32) -> Option<Self> {
        Self::all().find(|it| it.oid() == oid)
    }

    /// Reads it as SQL spells it, such as `pg_catalog.int2[]` or `varchar(20)`.
    pub(crate) fn named(spelled: &str) -> Option<Self> {
        let spelled = spelled.trim().to_lowercase();
        let spelled = spelled.strip_prefix("pg_catalog.").unwrap_or(&spelled);
        let (name, is_array) = spelled.strip_suffix("[]").map_or((spelled, false), |it| (it, true));
        let name = match (name.split_once('('), name.split_once(')')) {
            (Some((before, _)), Some((_, after))) => &format!("{before}{after}"),
            _ => name,
        };
        let name = match name {
            "int" => "int4",
            "char" => "bpchar",
            "float" => "float8",
            "decimal" => "numeric",
            other => other,
        };
        let is_named = |it: &&Base| [it.facts().name, it.facts().title].contains(&name);
        Base::ALL.iter().find(is_named).map(|base| Self { base: *base, is_array })
    }

    pub fn oid(self) -> u32 {
        if self.is_array { self.base.facts().array_oid } else { self.base.facts().oid }
    }

    pub fn length(self) -> i16 {
        if self.is_array { -1 } else { self.base.facts().length }
    }

    /// Its name in `pg_type`.
    pub(crate) fn name(self) -> String {
        format!("{}{}", if self.is_array { "_" } else { "" }, self.base.facts().name)
    }

    pub fn title(self) -> String {
        format!("{}{}", self.base.facts().title, if self.is_array { "[]" } else { "" })
    }

    /// That of a quoted constant, a NULL or a parameter, until its place gives it one.
    pub(crate) fn is_unknown(self) -> bool {
        self == Base::Unknown.one()
    }

    pub(crate) fn is_textual(self) -> bool {
        !self.is_array && self.base.holds() == DataType::Text
    }
}
