//! The rows of the catalog's tables. One that isn't here is empty: Quadrat has no indexes,
//! constraints, views or triggers.

use quadrat_core::{DataType, Value};

use super::objects::{Catalog, USER_OID, function_oid, functions, type_function};
use super::schema::{PG_CATALOG, PUBLIC, Relation, SCHEMAS};
use crate::identifiers::{HALF_RESERVED, RESERVED};
use crate::{Base, Datum, Field, Result, Type};

/// Some columns by name. Any other is 0, false, `''` for a `"char"`, or NULL.
type Cells = Vec<(&'static str, Datum)>;
type Rows<'a> = Box<dyn Iterator<Item = Cells> + 'a>;
type Contents = fn(&Catalog) -> Rows;

const DATABASE_OID: u32 = 5;
pub const UTF8_ENCODING: i32 = 6;
const TABLESPACE_OID: u32 = 1663;
const COLLATION_OID: u32 = 100;

macro_rules! cells {
    ($($name:ident: $value:expr),* $(,)?) => { vec![$((stringify!($name), Datum::from($value))),*] };
}

/// Those that list users' tables.
const OF_USER_TABLES: [(&str, Contents); 6] = [
    ("pg_class", |catalog| Box::new(catalog.relations().map(class))),
    ("pg_attribute", |catalog| Box::new(columns(catalog).map(attribute))),
    ("pg_tables", |catalog| {
        Box::new(catalog.relations().map(
            |it| cells!(schemaname: it.schema.1, tablename: &*it.name, tableowner: catalog.user()),
        ))
    }),
    ("pg_stat_user_tables", |catalog| {
        Box::new(catalog.relations().filter(|it| it.schema.0 == PUBLIC).map(|it| {
            cells!(relid: it.oid, schemaname: it.schema.1, relname: &*it.name, n_live_tup: it.rows as i64)
        }))
    }),
    ("tables", |catalog| {
        Box::new(catalog.relations().map(|it| {
            cells!(
                table_catalog: catalog.database(), table_schema: it.schema.1, table_name: &*it.name,
                table_type: "BASE TABLE", is_insertable_into: "NO", is_typed: "NO",
            )
        }))
    }),
    ("columns", |catalog| Box::new(columns(catalog).map(|it| standard_column(catalog, it)))),
];

const OTHERS: [(&str, Contents); 12] = [
    ("pg_namespace", |_| {
        Box::new(SCHEMAS.iter().map(|it| cells!(oid: it.0, nspname: it.1, nspowner: USER_OID)))
    }),
    ("schemata", |catalog| {
        Box::new(SCHEMAS.iter().map(|it| {
            cells!(catalog_name: catalog.database(), schema_name: it.1, schema_owner: catalog.user())
        }))
    }),
    ("pg_type", |_| Box::new(Type::all().map(data_type))),
    ("pg_proc", |_| {
        Box::new(functions().map(|(oid, name)| {
            cells!(
                oid: oid, proname: name, pronamespace: PG_CATALOG, proowner: USER_OID, prokind: "f",
                proargtypes: Datum::Array(Vec::new()),
            )
        }))
    }),
    ("pg_database", |catalog| {
        one(cells!(
            oid: DATABASE_OID, datname: catalog.database(), datdba: USER_OID, encoding: UTF8_ENCODING,
            datlocprovider: "c", datallowconn: true, datconnlimit: -1, dattablespace: TABLESPACE_OID,
            datcollate: "C", datctype: "C.UTF-8",
        ))
    }),
    ("pg_tablespace", |_| {
        one(cells!(oid: TABLESPACE_OID, spcname: "pg_default", spcowner: USER_OID))
    }),
    ("pg_collation", |_| {
        one(cells!(
            oid: COLLATION_OID, collname: "default", collnamespace: PG_CATALOG, collowner: USER_OID,
            collprovider: "d", collisdeterministic: true, collencoding: -1,
        ))
    }),
    ("character_sets", |_| {
        one(cells!(character_set_name: "UTF8", character_repertoire: "UCS", form_of_use: "UTF8"))
    }),
    ("pg_roles", |catalog| {
        one(cells!(
            oid: USER_OID, rolname: catalog.user(), rolinherit: true, rolcanlogin: true, rolconnlimit: -1,
        ))
    }),
    ("pg_user", |catalog| one(cells!(usename: catalog.user(), usesysid: USER_OID))),
    ("pg_settings", |catalog| {
        let all = catalog.settings.borrow().all();
        Box::new(
            all.into_iter()
                .map(|(name, value)| cells!(name: name, setting: value, vartype: "string")),
        )
    }),
    ("pg_get_keywords", |_| {
        let words = |list: &'static str, code| {
            list.split(' ').map(move |word| cells!(word: word, catcode: code))
        };
        Box::new(words(RESERVED, "R").chain(words(HALF_RESERVED, "C")))
    }),
];

pub fn lists_user_tables(table: &Relation) -> bool {
    OF_USER_TABLES.iter().any(|it| it.0 == table.name)
}

fn contents(table: &Relation) -> Option<Contents> {
    OF_USER_TABLES.iter().chain(&OTHERS).find(|it| it.0 == table.name).map(|it| it.1)
}

pub fn is_empty(table: &Relation) -> bool {
    contents(table).is_none()
}

/// Gives each row to `take`.
pub fn read(
    table: &Relation,
    catalog: &Catalog,
    mut take: impl FnMut(Vec<Datum>) -> Result<()>,
) -> Result<()> {
    let blank = |field: &Field| match (field.of.base, field.of.base.holds()) {
        _ if field.of.is_array || table.schema.0 != PG_CATALOG => Datum::NULL,
        (Base::Char, _) => "".into(),
        (_, DataType::Float) => Value::Float(0.0).into(),
        (_, of @ (DataType::Integer | DataType::Boolean)) => Value::from_i64(of, 0).into(),
        _ => Datum::NULL,
    };
    let blank = Vec::from_iter(table.fields.iter().map(blank));
    for cells in contents(table).into_iter().flat_map(|contents| contents(catalog)) {
        let mut row = blank.clone();
        for (name, datum) in cells {
            let position = table.fields.iter().position(|field| field.name == name);
            row[position.expect("a listed column")] = datum;
        }
        take(row)?;
    }
    Ok(())
}

fn one<'a>(cells: Cells) -> Rows<'a> {
    Box::new([cells].into_iter())
}

fn class(table: &Relation) -> Cells {
    cells!(
        oid: table.oid, relname: &*table.name, relnamespace: table.schema.0, relowner: USER_OID,
        reltuples: Value::Float(table.rows as f64), relpersistence: "p", relkind: "r",
        relnatts: table.fields.len() as i64, relispopulated: true, relreplident: "d",
    )
}

/// Each with its table and its position from 1.
fn columns(catalog: &Catalog) -> impl Iterator<Item = (&Relation, i32, &Field)> {
    catalog
        .relations()
        .flat_map(|table| (1..).zip(&table.fields).map(move |(at, it)| (table, at, it)))
}

fn storage(of: Type) -> &'static str {
    if of.length() < 0 { "x" } else { "p" }
}

fn collation(of: Type) -> u32 {
    if of.base.facts().category == 'S' { COLLATION_OID } else { 0 }
}

fn attribute((table, position, Field { name, of }): (&Relation, i32, &Field)) -> Cells {
    cells!(
        attrelid: table.oid, attname: &**name, atttypid: of.oid(), attstattarget: -1,
        attlen: i32::from(of.length()), attnum: position, attndims: i32::from(of.is_array), atttypmod: -1,
        attalign: "i", attstorage: storage(*of), attislocal: true, attcollation: collation(*of),
    )
}

fn standard_column(catalog: &Catalog, (table, position, field): (&Relation, i32, &Field)) -> Cells {
    let bits = i32::from(field.of.length()) * 8;
    let (precision, scale, time_precision) = match field.of.base {
        _ if field.of.is_array => (None, None, None),
        Base::Int2 | Base::Int4 | Base::Int8 => (Some(bits), Some(0), None),
        Base::Float4 => (Some(24), None, None),
        Base::Float8 => (Some(53), None, None),
        Base::Date => (None, None, Some(0)),
        Base::Timestamptz => (None, None, Some(6)),
        _ => (None, None, None),
    };
    cells!(
        table_catalog: catalog.database(), table_schema: table.schema.1, table_name: &*table.name,
        column_name: &*field.name, ordinal_position: position, is_nullable: "YES",
        data_type: if field.of.is_array { "ARRAY".into() } else { field.of.title() },
        numeric_precision: precision, numeric_precision_radix: precision.map(|_| 2), numeric_scale: scale,
        datetime_precision: time_precision, udt_catalog: catalog.database(), udt_schema: "pg_catalog",
        udt_name: field.of.name(), dtd_identifier: position.to_string(), is_self_referencing: "NO",
        is_identity: "NO", identity_cycle: "NO", is_generated: "NEVER", is_updatable: "NO",
    )
}

fn data_type(of: Type) -> Cells {
    let facts = of.base.facts();
    let function = |job| function_oid(&type_function(of, job));
    let (category, item, array) =
        if of.is_array { ('A', facts.oid, 0) } else { (facts.category, 0, facts.array_oid) };
    cells!(
        oid: of.oid(), typname: of.name(), typnamespace: PG_CATALOG, typowner: USER_OID,
        typlen: i32::from(of.length()), typbyval: (1..=8).contains(&of.length()),
        typtype: if "PX".contains(category) { "p" } else { "b" }, typcategory: category.to_string(),
        typisdefined: true, typdelim: ",", typelem: item, typarray: array, typinput: function("in"),
        typoutput: function("out"), typreceive: function("recv"), typsend: function("send"), typalign: "i",
        typstorage: storage(of), typtypmod: -1, typcollation: collation(of),
    )
}
