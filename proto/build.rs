//! Generates the gRPC code with protox, so that building needs no protoc.

use std::path::PathBuf;

const FILES: [&str; 3] =
    ["quadrat/v1/query.proto", "quadrat/v1/table.proto", "quadrat/internal/v1/shard.proto"];
/// The messages that are read or written as JSON, field for field.
const JSON_MESSAGES: [(&[&str], &str); 4] = [
    (&["EstimatePredicateRequest", "EstimateJoinRequest"], REQUEST),
    (&["ListTablesResponse", "DescribeTableResponse", "Table", "Column", "Definition"], REPLY),
    (&["GetStatusResponse", "ShardServerStatus"], REPLY),
    (&["EstimateRowsResponse", "EstimatePredicateResponse"], REPLY),
];
const REQUEST: &str = "#[derive(serde::Deserialize)] #[serde(deny_unknown_fields)]";
const REPLY: &str = "#[derive(serde::Serialize)]";
/// Their fields that JSON spells differently, with serde's options for each.
const JSON_FIELDS: [(&[&str], &str); 7] = [
    (&["EstimatePredicateRequest.method", "EstimateJoinRequest.method"], NULL_AS_EMPTY),
    (&["Table.time", "Table.first_time", "Table.last_time", "Table.expire_after"], EMPTY_AS_NULL),
    (&["GetStatusResponse.problem", "ShardServerStatus.problem"], EMPTY_AS_NULL),
    (&["Table.expiry_hold"], "skip_serializing_if = \"String::is_empty\""),
    (&["ListTablesResponse.warnings"], "skip_serializing_if = \"Vec::is_empty\""),
    (&["Column.type"], "serialize_with = \"crate::json::type_name\""),
    (&["DescribeTableResponse.table"], "flatten"),
];
const NULL_AS_EMPTY: &str = "default, deserialize_with = \"crate::json::null_as_empty\"";
const EMPTY_AS_NULL: &str = "serialize_with = \"crate::json::empty_as_null\"";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=quadrat");
    // Rows in bulk are `Bytes`, so that passing them on copies nothing.
    let mut builder =
        tonic_prost_build::configure().bytes(".quadrat.v1").bytes("arrow_ipc").bytes("actorless");
    for (names, attribute) in JSON_MESSAGES {
        for name in names {
            builder = builder.message_attribute(format!(".quadrat.v1.{name}"), attribute);
        }
    }
    for (names, option) in JSON_FIELDS {
        for name in names {
            let attribute = format!("#[serde({option})]");
            builder = builder.field_attribute(format!(".quadrat.v1.{name}"), attribute);
        }
    }
    builder.compile_fds(protox::compile(FILES, ["."])?)?;

    // Reflection serves the public files alone.
    let (internal, public) = FILES.into_iter().partition::<Vec<_>, _>(|it| it.contains("internal"));
    let out = PathBuf::from(std::env::var("OUT_DIR")?);
    for (name, files) in [("public.descriptors", public), ("internal.descriptors", internal)] {
        let descriptors = prost::Message::encode_to_vec(&protox::compile(files, ["."])?);
        std::fs::write(out.join(name), descriptors)?;
    }
    Ok(())
}
