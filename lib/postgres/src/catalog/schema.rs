//! The catalog's own tables. `tables.txt` lists each, and then its columns, as PostgreSQL names them.

use std::sync::LazyLock;

use crate::{Field, Type};

pub const PG_CATALOG: u32 = 11;
pub const PUBLIC: u32 = 2200;
pub const INFORMATION_SCHEMA: u32 = 13_000;
pub const SCHEMAS: [(u32, &str); 3] = [
    (PG_CATALOG, "pg_catalog"),
    (PUBLIC, quadrat_sql::parse::SCHEMA),
    (INFORMATION_SCHEMA, "information_schema"),
];
const FIRST_OID: u32 = 12_000;

pub struct Relation {
    pub oid: u32,
    /// An entry of [`SCHEMAS`].
    pub schema: (u32, &'static str),
    pub name: String,
    pub fields: Vec<Field>,
    pub rows: u64,
    pub stored_bytes: u64,
}

pub static SYSTEM_TABLES: LazyLock<Vec<Relation>> = LazyLock::new(|| {
    let mut tables = Vec::<Relation>::new();
    for word in include_str!("tables.txt").split_whitespace() {
        if let Some((schema, name)) = word.split_once('.') {
            tables.push(Relation {
                oid: FIRST_OID + tables.len() as u32,
                schema: SCHEMAS.into_iter().find(|it| it.1 == schema).expect("a listed schema"),
                name: name.into(),
                fields: Vec::new(),
                rows: 0,
                stored_bytes: 0,
            });
        } else if let Some((table, (name, of))) = tables.last_mut().zip(word.split_once(':')) {
            let of = Type::named(of).expect("a listed type");
            table.fields.push(Field { name: name.into(), of });
        }
    }
    tables
});

impl Relation {
    /// Whether a path such as `public.events` names it. Quadrat's names match in any letter case.
    pub fn is_named(&self, path: &[String]) -> bool {
        let is_in_schema = match path {
            [_] => self.is_visible(),
            [.., schema, _] => schema == self.schema.1,
            [] => false,
        };
        is_in_schema && path.last().is_some_and(|name| quadrat_core::same_name(name, &self.name))
    }

    /// Whether its name needs no schema.
    pub fn is_visible(&self) -> bool {
        self.schema.0 != INFORMATION_SCHEMA
    }
}
