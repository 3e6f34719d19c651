//! What one query of the catalog sees: the tables, the session, and the names of both.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use quadrat_core::time::Zone;
use quadrat_core::{Column, DataType, Value, shown};
use xxhash_rust::xxh3::xxh3_64;

use super::schema::{Relation, SCHEMAS, SYSTEM_TABLES};
use crate::identifiers::quoted;
use crate::tokens::Tokens;
use crate::{Base, Datum, Field, Result, Settings, Type, cast, refusal, text};

/// Everything belongs to the one user, whatever name it gave.
pub const USER_OID: u32 = 10;
const FIRST_FUNCTION_OID: u32 = 9000;
/// As in PostgreSQL, lower numbers are the system's. Some clients hold one in 31 bits.
const USER_OIDS: std::ops::Range<u32> = 16_384..i32::MAX as u32;

pub struct UserTable {
    pub name: String,
    pub columns: Vec<Column>,
    pub rows: u64,
    pub stored_bytes: u64,
}

pub struct Catalog {
    user_tables: BTreeMap<u32, Relation>,
    pub(super) process_id: i32,
    /// A query may change them.
    pub settings: RefCell<Settings>,
    /// What `pg_sleep` asked for. The caller does the waiting, so that it takes no thread.
    pub sleep: Cell<Duration>,
}

impl Catalog {
    /// A table's number comes from its name, so every server gives the same one.
    pub fn new(tables: Vec<UserTable>, settings: Settings, process_id: i32) -> Self {
        let mut user_tables = BTreeMap::new();
        for UserTable { name, columns, rows, stored_bytes } in tables {
            let hash = xxh3_64(name.to_lowercase().as_bytes()) % USER_OIDS.len() as u64;
            let mut oid = USER_OIDS.start + hash as u32;
            while user_tables.contains_key(&oid) {
                oid += 1;
            }
            let field = |it: Column| Field { name: it.name, of: Base::from(it.data_type).one() };
            let fields = columns.into_iter().map(field).collect();
            user_tables.insert(
                oid,
                Relation { oid, schema: SCHEMAS[1], name, fields, rows, stored_bytes },
            );
        }
        Self { user_tables, process_id, settings: settings.into(), sleep: Cell::default() }
    }

    pub(super) fn relations(&self) -> impl Iterator<Item = &Relation> {
        SYSTEM_TABLES.iter().chain(self.user_tables.values())
    }

    pub(super) fn relation(&self, oid: i64) -> Option<&Relation> {
        let oid = oid.try_into().ok()?;
        self.user_tables.get(&oid).or_else(|| SYSTEM_TABLES.iter().find(|it| it.oid == oid))
    }

    pub(super) fn zone(&self) -> Arc<Zone> {
        self.settings.borrow().zone().clone()
    }

    pub(super) fn user(&self) -> String {
        self.settings.borrow().user.to_string()
    }

    pub(super) fn database(&self) -> String {
        self.settings.borrow().database.to_string()
    }

    /// The number of what a `regclass` or its like names.
    pub(super) fn find(&self, kind: Base, name: &str) -> Option<u32> {
        if kind == Base::Regtype {
            return Type::named(name).map(Type::oid);
        }
        let path = path_of(name).ok()?;
        let last = path.last()?;
        match kind {
            Base::Regclass => self.relations().find(|it| it.is_named(&path)).map(|it| it.oid),
            Base::Regproc => function_oid(last),
            Base::Regnamespace => SCHEMAS.iter().find(|it| it.1 == last).map(|it| it.0),
            _ => (*last == self.user()).then_some(USER_OID),
        }
    }

    fn name_of(&self, kind: Base, oid: i64) -> String {
        let name = u32::try_from(oid).ok().and_then(|oid| match kind {
            Base::Regclass => self.relation(oid.into()).map(|it| match it.is_visible() {
                true => quoted(&it.name),
                false => format!("{}.{}", it.schema.1, it.name),
            }),
            Base::Regtype => Type::of_oid(oid).map(Type::title),
            Base::Regproc => functions().find(|it| it.0 == oid).map(|it| it.1.into()),
            Base::Regnamespace => SCHEMAS.iter().find(|it| it.0 == oid).map(|it| it.1.into()),
            _ => (oid == USER_OID).then(|| quoted(&self.user())),
        });
        name.unwrap_or_else(|| if oid == 0 { "-".into() } else { oid.to_string() })
    }

    pub(super) fn cast(&self, datum: Datum, from: Type, to: Type) -> Result<Datum> {
        let each = |items: Vec<Value>, from, to| {
            let items = items.into_iter().map(|item| self.cast_value(item, from, to));
            items.collect::<Result<_>>().map(Datum::Array)
        };
        match datum {
            _ if from == to || datum.is_null() => Ok(datum),
            Datum::Array(items) if to.is_array => each(items, from.base, to.base),
            Datum::Array(items) if to.is_textual() => {
                let base = if from.base.is_reference() { Base::Text } else { from.base };
                Ok(text::spelled(&each(items, from.base, base)?, &self.zone()).into())
            }
            Datum::One(Value::Text(spelled)) if to.is_array => {
                each(quadrat_sql::plan::array_items(&spelled)?, Base::Text, to.base)
            }
            Datum::One(value) if !to.is_array => {
                self.cast_value(value, from.base, to.base).map(Datum::One)
            }
            _ => Err(refusal!(WRONG_TYPE, "can't cast {} to {}", from.title(), to.title())),
        }
    }

    fn cast_value(&self, value: Value, from: Base, to: Base) -> Result<Value> {
        let value = match value {
            Value::Integer(oid) if from.is_reference() && to.holds() == DataType::Text => {
                Value::Text(self.name_of(from, oid))
            }
            Value::Text(name) if to.is_reference() && name.parse::<u32>().is_err() => {
                let missing = || match to {
                    Base::Regclass => refusal!(NO_TABLE, "no table {}", shown(&name)),
                    _ => refusal!(NO_OBJECT, "no {} {}", to.facts().name, shown(&name)),
                };
                Value::Integer(self.find(to, &name).ok_or_else(missing)?.into())
            }
            value => cast(value, to.holds(), &self.zone())?,
        };
        let fits = |number: i64| match to {
            Base::Int2 => i16::try_from(number).is_ok(),
            Base::Int4 => i32::try_from(number).is_ok(),
            Base::Int8 => true,
            _ => u32::try_from(number).is_ok(),
        };
        match value {
            Value::Integer(number) if !fits(number) => {
                Err(refusal!(BAD_VALUE, "{number} is out of range for {}", to.facts().title))
            }
            value => Ok(value),
        }
    }
}

/// The parts of a name such as `public."Events"`.
pub fn path_of(name: &str) -> Result<Vec<String>> {
    let mut tokens = Tokens::of(name)?;
    let path = tokens.path()?;
    if tokens.is_over() { Ok(path) } else { Err(tokens.unexpected()) }
}

/// The name of the function that reads or writes a type. Drivers tell types apart by these.
pub fn type_function(of: Type, job: &str) -> String {
    use Base::{Date, Interval, Json, Jsonb, Numeric, Timestamp, Timestamptz, Trigger, Uuid};
    match of.base {
        _ if of.is_array => format!("array_{job}"),
        Date | Interval | Json | Jsonb | Numeric | Timestamp | Timestamptz | Trigger | Uuid => {
            format!("{}_{job}", of.name())
        }
        _ => format!("{}{job}", of.name()),
    }
}

/// Those are all the functions that the catalog lists.
pub fn functions() -> impl Iterator<Item = (u32, &'static str)> {
    static NAMES: LazyLock<Vec<String>> = LazyLock::new(|| {
        let types = Base::ALL.iter().map(|base| base.one()).chain([Base::Text.array()]);
        types
            .flat_map(|of| ["in", "out", "recv", "send"].map(|job| type_function(of, job)))
            .collect()
    });
    (FIRST_FUNCTION_OID..).zip(NAMES.iter().map(String::as_str))
}

pub fn function_oid(name: &str) -> Option<u32> {
    functions().find(|it| it.1 == name).map(|it| it.0)
}
