//! Tables as JSON.

use quadrat_proto::v1;
use serde_json::{Value as Json, json};

use super::{column, or_null};

pub fn tables(reply: &v1::ListTablesResponse) -> Json {
    json!({"tables": reply.tables.iter().map(table).collect::<Json>()})
}

pub fn description(reply: &v1::DescribeTableResponse) -> Json {
    let definition = |it: &v1::Definition| json!({"name": it.name, "expression": it.expression});
    let mut object = table(&reply.table.clone().unwrap_or_default());
    object["definitions"] = reply.definitions.iter().map(definition).collect();
    object
}

fn table(table: &v1::Table) -> Json {
    json!({
        "name": table.name,
        "rows": table.rows,
        "version": table.version,
        "actor": table.actor,
        "time": or_null(&table.time),
        "first_time": or_null(&table.first_time),
        "last_time": or_null(&table.last_time),
        "stored_bytes": table.stored_bytes,
        "columns": table.columns.iter().map(|it| column(&it.name, it.type_name())).collect::<Json>(),
        "empty_columns": table.empty_columns,
        "expire_after": or_null(&table.expire_after),
    })
}
