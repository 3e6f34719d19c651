//! The functions that only queries of the catalog have. They borrow all others from Quadrat's SQL.

use std::time::Duration;

use quadrat_core::{MAX_VALUE_BYTES, Value};
use quadrat_sql::MAX_TIMEOUT;

use super::contents::UTF8_ENCODING;
use super::objects::{Catalog, USER_OID, path_of};
use super::schema::PUBLIC;
use crate::identifiers::quoted;
use crate::known_settings::SERVER_VERSION;
use crate::{Base, Datum, Result, SqlError, Type, refusal, text};

const MAX_SERIES: i64 = 100_000;
const BOOL: Type = Base::Bool.one();
const INT: Type = Base::Int4.one();
const BIG: Type = Base::Int8.one();
const NAME: Type = Base::Name.one();
const TEXT: Type = Base::Text.one();
const TABLE: Type = Base::Regclass.one();
const ARRAY: Type = Base::Text.array();

pub struct Function {
    /// With a space between them.
    names: &'static str,
    /// What the first arguments are cast to.
    pub takes: &'static [Type],
    pub gives: Gives,
    body: fn(Arguments) -> Result<Datum>,
    /// Whether a NULL argument gives NULL.
    is_strict: bool,
    /// Whether it gives an array whose items are each a row.
    pub is_set: bool,
    /// Whether a query that calls it is one of the catalog.
    pub is_own: bool,
    pub needs_user_tables: bool,
}

#[derive(Clone, Copy)]
pub enum Gives {
    Only(Type),
    /// The type that holds all its arguments.
    Common,
    /// That of its first argument's items.
    Item,
}

const fn own(
    names: &'static str,
    takes: &'static [Type],
    gives: Type,
    body: fn(Arguments) -> Result<Datum>,
) -> Function {
    let gives = Gives::Only(gives);
    Function {
        names,
        takes,
        gives,
        body,
        is_strict: true,
        is_set: false,
        is_own: true,
        needs_user_tables: false,
    }
}

const fn of_tables(function: Function) -> Function {
    Function { needs_user_tables: true, ..function }
}

/// One that a query of events has too, or an operator.
const fn shared(function: Function) -> Function {
    Function { is_own: false, ..function }
}

const fn of_any(names: &'static str, body: fn(Arguments) -> Result<Datum>) -> Function {
    Function { gives: Gives::Common, is_strict: false, ..own(names, &[], TEXT, body) }
}

const fn set(function: Function) -> Function {
    Function { is_set: true, ..function }
}

static FUNCTIONS: &[Function] = &[
    // The session.
    own("version", &[], TEXT, |_| Ok(format!("PostgreSQL {SERVER_VERSION}").into())),
    own("current_schema", &[], NAME, |_| Ok(quadrat_sql::parse::SCHEMA.into())),
    own("current_schemas", &[BOOL], Base::Name.array(), |it| {
        let implicit = (it.get(0)?.truth() == Some(true)).then_some("pg_catalog");
        Ok(texts(implicit.into_iter().chain([quadrat_sql::parse::SCHEMA])))
    }),
    own("current_database current_catalog", &[], NAME, |it| Ok(it.catalog.database().into())),
    own("current_user current_role session_user user", &[], NAME, |it| {
        Ok(it.catalog.user().into())
    }),
    own("pg_backend_pid", &[], INT, |it| Ok(it.catalog.process_id.into())),
    own("current_setting", &[TEXT, BOOL], TEXT, |it| {
        match it.catalog.settings.borrow().get(it.text(0)?) {
            Err(_) if it.all.get(1).and_then(Datum::truth) == Some(true) => Ok(Datum::NULL),
            value => value.map(Datum::from),
        }
    }),
    own("set_config", &[TEXT, TEXT, BOOL], TEXT, |it| {
        let mut settings = it.catalog.settings.borrow_mut();
        settings.set(it.text(0)?, Some(it.text(1)?), it.get(2)?.truth() == Some(true))?;
        settings.get(it.text(0)?).map(Datum::from)
    }),
    own("pg_sleep", &[Base::Float8.one()], TEXT, |it| {
        let Datum::One(Value::Float(seconds)) = it.get(0)? else { return Err(misuse()) };
        let more =
            Duration::try_from_secs_f64(seconds.min(MAX_TIMEOUT.as_secs_f64())).unwrap_or_default();
        it.catalog.sleep.update(|sleep| (sleep + more).min(MAX_TIMEOUT));
        Ok("".into())
    }),
    own("pg_client_encoding getdatabaseencoding", &[], NAME, |_| Ok("UTF8".into())),
    own("pg_my_temp_schema", &[], Base::Oid.one(), |_| Ok(0.into())),
    own("pg_advisory_unlock_all pg_tablespace_location", &[], TEXT, |_| Ok("".into())),
    // What Quadrat has none of.
    own("pg_is_in_recovery pg_is_other_temp_schema pg_relation_is_publishable", &[], BOOL, |_| {
        Ok(false.into())
    }),
    own(
        "obj_description col_description shobj_description pg_get_expr pg_get_constraintdef pg_get_indexdef \
         pg_get_viewdef pg_get_triggerdef pg_get_partkeydef pg_get_serial_sequence pg_get_function_result \
         pg_get_function_arguments",
        &[],
        TEXT,
        |_| Ok(Datum::NULL),
    ),
    own("pg_indexes_size", &[], BIG, |_| Ok(0.into())),
    set(own("pg_partition_ancestors", &[], TABLE, |_| Ok(Datum::NULL))),
    // Objects.
    of_tables(own("pg_table_is_visible", &[BIG], BOOL, |it| {
        Ok(it.catalog.relation(it.integer(0)?).map(|table| table.is_visible()).into())
    })),
    own(
        "pg_type_is_visible pg_function_is_visible pg_collation_is_visible pg_has_role",
        &[],
        BOOL,
        |_| Ok(true.into()),
    ),
    own(
        "has_table_privilege has_schema_privilege has_database_privilege has_column_privilege has_any_column_privilege",
        &[],
        BOOL,
        |it| {
            let asked = it.text(it.all.len().saturating_sub(1))?.to_lowercase();
            Ok(asked
                .split(',')
                .any(|one| ["select", "usage", "connect"].contains(&one.trim()))
                .into())
        },
    ),
    own("pg_get_userbyid", &[BIG], NAME, |it| match it.integer(0)? {
        oid if oid == i64::from(USER_OID) => Ok(it.catalog.user().into()),
        oid => Ok(format!("unknown (OID={oid})").into()),
    }),
    own("pg_encoding_to_char", &[BIG], NAME, |it| {
        Ok(if it.integer(0)? == i64::from(UTF8_ENCODING) { "UTF8" } else { "" }.into())
    }),
    Function {
        is_strict: false,
        ..own("format_type", &[BIG, BIG], TEXT, |it| {
            let title = |oid: i64| oid.try_into().ok().and_then(Type::of_oid).map(Type::title);
            Ok(it
                .get(0)?
                .integer()
                .map(|oid| title(oid).unwrap_or(if oid == 0 { "-" } else { "???" }.into()))
                .into())
        })
    },
    of_tables(own("to_regclass", &[TEXT], TABLE, |it| {
        Ok(it.catalog.find(Base::Regclass, it.text(0)?).into())
    })),
    own("to_regtype", &[TEXT], Base::Regtype.one(), |it| {
        Ok(it.catalog.find(Base::Regtype, it.text(0)?).into())
    }),
    of_tables(own("pg_table_size pg_relation_size pg_total_relation_size", &[TABLE], BIG, |it| {
        Ok(it.catalog.relation(it.integer(0)?).map(|table| table.stored_bytes as i64).into())
    })),
    of_tables(own("pg_database_size", &[], BIG, |it| {
        let tables = it.catalog.relations().filter(|table| table.schema.0 == PUBLIC);
        Ok(tables.map(|table| table.stored_bytes as i64).sum::<i64>().into())
    })),
    // Text.
    own("pg_size_pretty", &[BIG], TEXT, |it| {
        let bytes = it.integer(0)? as f64;
        let units = ["bytes", "kB", "MB", "GB", "TB"].into_iter().zip(0..);
        let mut sizes = units.map(|(unit, power)| ((bytes / 1024_f64.powi(power)).round(), unit));
        Ok(sizes
            .find(|(size, unit)| size.abs() < 10_240.0 || *unit == "TB")
            .map(|(size, unit)| format!("{size} {unit}"))
            .into())
    }),
    own("quote_ident", &[TEXT], TEXT, |it| Ok(quoted(it.text(0)?).into())),
    own("quote_literal", &[TEXT], TEXT, |it| Ok(literal(it.text(0)?).into())),
    own("parse_ident", &[TEXT], ARRAY, |it| Ok(texts(path_of(it.text(0)?)?))),
    Function { is_strict: false, ..shared(own("format", &[TEXT; 16], TEXT, format)) },
    // Arrays.
    Function {
        gives: Gives::Item,
        ..shared(own("[]", &[ARRAY, BIG], TEXT, |it| {
            let position = usize::try_from(it.integer(1)?).ok().and_then(|it| it.checked_sub(1));
            let items = it.array(0)?;
            Ok(position.and_then(|position| items.get(position)).cloned().into())
        }))
    },
    own("array_length array_upper", &[ARRAY, BIG], INT, |it| Ok(it.length()?.into())),
    own("array_lower", &[ARRAY, BIG], INT, |it| Ok(it.length()?.map(|_| 1).into())),
    own("cardinality", &[ARRAY], INT, |it| Ok((it.array(0)?.len() as i64).into())),
    own("array_position", &[ARRAY], INT, |it| {
        let wanted = it.get(1)?.clone().into_value()?;
        Ok(it.array(0)?.iter().position(|item| *item == wanted).map(|at| at as i64 + 1).into())
    }),
    own("array_to_string", &[ARRAY, TEXT], TEXT, |it| {
        let (items, between) = (it.array(0)?, it.text(1)?);
        check_size(items.len().saturating_mul(between.len()))?;
        let items = items.iter().filter(|item| !item.is_null());
        Ok(Vec::from_iter(
            items.map(|item| text::spelled(&item.clone().into(), &it.catalog.zone())),
        )
        .join(between)
        .into())
    }),
    own("string_to_array", &[TEXT, TEXT], ARRAY, |it| match (it.text(0)?, it.text(1)?) {
        ("", _) => Ok(Datum::Array(Vec::new())),
        (whole, "") => Ok(texts([whole])),
        (whole, between) => Ok(texts(whole.split(between))),
    }),
    of_any("array_cat", |it| {
        let arrays = Vec::from_iter((0..it.all.len()).filter_map(|at| it.array(at).ok()));
        Ok((!arrays.is_empty()).then(|| Datum::Array(arrays.concat())).into())
    }),
    Function {
        gives: Gives::Item,
        ..set(own("unnest", &[ARRAY], TEXT, |it| match it.all {
            [only] => Ok(only.clone()),
            _ => Err(misuse()),
        }))
    },
    set(own("generate_subscripts", &[ARRAY, BIG], INT, |it| {
        series(1, it.length()?.unwrap_or(0), 1)
    })),
    shared(set(own("generate_series", &[BIG; 3], BIG, |it| {
        series(it.integer(0)?, it.integer(1)?, it.integer(2).unwrap_or(1))
    }))),
    // These also take arrays, and keep the catalog's types.
    shared(of_any("coalesce", |it| Ok(it.all.iter().find(|it| !it.is_null()).cloned().into()))),
    shared(of_any("nullif", |it| {
        Ok(if it.get(0)? == it.get(1)? { Datum::NULL } else { it.get(0)?.clone() })
    })),
    shared(own("&", &[BIG; 2], BIG, |it| Ok((it.integer(0)? & it.integer(1)?).into()))),
    shared(own("|", &[BIG; 2], BIG, |it| Ok((it.integer(0)? | it.integer(1)?).into()))),
    shared(own(">>", &[BIG; 2], BIG, |it| Ok((it.integer(0)? >> (it.integer(1)? & 63)).into()))),
];

impl Function {
    pub fn named(name: &str) -> Option<&'static Self> {
        FUNCTIONS.iter().find(|function| function.names.split(' ').any(|it| it == name))
    }

    pub fn call(&self, all: &[Datum], catalog: &Catalog) -> Result<Datum> {
        match self.is_strict && all.iter().any(Datum::is_null) {
            true => Ok(Datum::NULL),
            false => (self.body)(Arguments { all, catalog }).map_err(|error| SqlError {
                error: error.error.context(self.names.split(' ').next().unwrap_or_default()),
                ..error
            }),
        }
    }
}

#[derive(Clone, Copy)]
struct Arguments<'a> {
    all: &'a [Datum],
    catalog: &'a Catalog,
}

impl<'a> Arguments<'a> {
    fn get(self, position: usize) -> Result<&'a Datum> {
        self.all.get(position).ok_or_else(misuse)
    }

    fn integer(self, position: usize) -> Result<i64> {
        self.get(position)?.integer().ok_or_else(misuse)
    }

    fn text(self, position: usize) -> Result<&'a str> {
        if let Datum::One(Value::Text(text)) = self.get(position)? {
            Ok(text)
        } else {
            Err(misuse())
        }
    }

    fn array(self, position: usize) -> Result<&'a [Value]> {
        if let Datum::Array(items) = self.get(position)? { Ok(items) } else { Err(misuse()) }
    }

    /// Of the first, along the level that the second names. An empty array has no level.
    fn length(self) -> Result<Option<i64>> {
        let (length, level) = (self.array(0)?.len() as i64, self.integer(1)?);
        Ok((length > 0 && level == 1).then_some(length))
    }
}

fn misuse() -> SqlError {
    refusal!(WRONG_TYPE, "an argument is missing, or has the wrong type")
}

fn check_size(bytes: usize) -> Result<()> {
    match bytes {
        ..=MAX_VALUE_BYTES => Ok(()),
        _ => Err(refusal!(OVER_LIMIT, "it makes more than {MAX_VALUE_BYTES} bytes of text")),
    }
}

fn texts(items: impl IntoIterator<Item = impl Into<String>>) -> Datum {
    Datum::Array(items.into_iter().map(|item| Value::Text(item.into())).collect())
}

fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

fn series(first: i64, last: i64, step: i64) -> Result<Datum> {
    let [first, last, step] = [first, last, step].map(i128::from);
    let steps = (last - first).checked_div(step).ok_or_else(misuse)?;
    let count = if (last - first).signum() == -step.signum() { 0 } else { steps + 1 };
    if count > MAX_SERIES.into() {
        return Err(refusal!(OVER_LIMIT, "it gives more than {MAX_SERIES} rows"));
    }
    Ok(Datum::Array((0..count).map(|at| Value::Integer((first + at * step) as i64)).collect()))
}

/// With `%s`, `%I`, `%L` and `%%`.
fn format(arguments: Arguments) -> Result<Datum> {
    let (mut characters, mut made, mut next) = (arguments.text(0)?.chars(), String::new(), 0);
    while let Some(character) = characters.next() {
        let kind = if character == '%' { characters.next() } else { None };
        next += usize::from(kind.is_some_and(|kind| kind != '%'));
        match kind {
            None | Some('%') => made.push(character),
            Some('s') => text::write(arguments.get(next)?, &arguments.catalog.zone(), &mut made),
            Some('I') => made += &quoted(arguments.text(next)?),
            Some('L') if arguments.get(next)?.is_null() => made += "NULL",
            Some('L') => made += &literal(arguments.text(next)?),
            Some(_) => {
                return Err(refusal!(NOT_SUPPORTED, "only %s, %I and %L are supported here"));
            }
        }
    }
    Ok(made.into())
}
