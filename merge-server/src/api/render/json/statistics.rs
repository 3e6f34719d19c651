//! Statistics and estimates as JSON.

use quadrat_core::time::Zone;
use quadrat_proto::{to_cell, v1};
use serde_json::{Value as Json, json};

use super::{MAX_SAFE_INTEGER, accuracy, value};

pub fn statistics(reply: &v1::GetStatisticsResponse) -> Json {
    let columns: Vec<_> = reply.columns.iter().map(column_statistics).collect();
    json!({"columns": columns, "version": reply.version})
}

fn column_statistics(it: &v1::ColumnStatistics) -> Json {
    let mut object = json!(it.column.clone().unwrap_or_default());
    object["rows"] = it.rows.into();
    object["nulls"] = it.nulls.into();
    object = with_values(object, [("distinct", &it.distinct), ("min", &it.min), ("max", &it.max)]);
    object["avg_length"] = it.avg_length.into();
    object["max_length"] = it.max_length.into();
    object["size_bytes"] = it.size_bytes.into();
    object["statistics_bytes"] = it.statistics_bytes.into();
    object["sample_bytes"] = it.sample_bytes.into();
    let top =
        |it: &v1::TopValue| with_values(json!({}), [("value", &it.value), ("rows", &it.rows)]);
    object["top_values"] = it.top_values.iter().map(top).collect();
    object["most_unlisted_rows"] = it.most_unlisted_rows.into();
    let bucket = |it: &v1::HistogramBucket| {
        let mut bucket = with_values(json!({}), [("last", &it.last), ("rows", &it.rows)]);
        bucket["density"] = it.density.into();
        bucket
    };
    object["histogram"] = it.histogram.iter().map(bucket).collect();
    object
}

/// Adds each value under its name, and its accuracy under `NAME_accuracy`.
fn with_values<const N: usize>(mut object: Json, values: [(&str, &Option<v1::Value>); N]) -> Json {
    for (name, cell) in values {
        let (cell, zone) = (to_cell(cell.clone().unwrap_or_default()), Zone::utc());
        let accuracy = accuracy(&cell, &zone);
        object[name] = value(cell.value, &zone);
        object[format!("{name}_accuracy")] = accuracy;
    }
    object
}

pub fn join_estimate(reply: &v1::EstimateJoinResponse) -> Json {
    let rows = match reply.rows <= MAX_SAFE_INTEGER as f64 {
        true => Json::from(reply.rows as u64),
        false => Json::from(reply.rows),
    };
    json!({"rows": rows, "method": reply.method})
}
