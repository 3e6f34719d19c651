//! `GetStatistics`.

use std::sync::Arc;
use std::time::Instant;

use futures::{StreamExt, TryStreamExt, stream};
use quadrat_core::result::{Accuracy, Cell};
use quadrat_core::time::Zone;
use quadrat_core::{Column, DataType, Result, Value, invalid};
use quadrat_proto::{to_value, v1};
use quadrat_sketch::statistics::{Bucket, HeavyHitter};
use quadrat_store::Table;

use super::{
    ColumnStatistics, current, deadline_within, keys, position_in, table_named, with_own_advice,
};
use crate::Backend;

/// So that a stock client can read the reply.
const MAX_NAMED_COLUMNS: usize = 64;
/// Few, so that a wide table's statistics need not all be in memory.
const COLUMNS_AT_ONCE: usize = 4;
const TOP_VALUES: usize = 255;
const BUCKETS: usize = 16;

pub async fn report(
    backend: &Backend,
    request: v1::GetStatisticsRequest,
    caller_deadline: Option<Instant>,
) -> Result<v1::GetStatisticsResponse> {
    if request.columns.len() > MAX_NAMED_COLUMNS {
        return Err(invalid!(
            "name at most {MAX_NAMED_COLUMNS} columns at a time, or none for all"
        ));
    }
    let table = table_named(backend, &request.table, deadline_within(caller_deadline)).await;
    let (table, _lease) = table.map_err(with_own_advice)?;
    let in_detail = !request.columns.is_empty();
    let positions: Vec<_> = match in_detail {
        true => {
            request.columns.iter().map(|name| position_in(&table, name)).collect::<Result<_>>()?
        }
        false => (0..table.schema.columns.len()).collect(),
    };
    let each = positions
        .into_iter()
        .map(|position| column_report(backend, &table, position, in_detail, caller_deadline));
    let columns = stream::iter(each).buffered(COLUMNS_AT_ONCE).try_collect().await;
    let columns = columns.map_err(with_own_advice)?;
    Ok(v1::GetStatisticsResponse { columns, version: table.version })
}

/// Each column has its own time, so that no table is too wide to report on.
async fn column_report(
    backend: &Backend,
    table: &Arc<Table>,
    position: usize,
    in_detail: bool,
    caller_deadline: Option<Instant>,
) -> Result<v1::ColumnStatistics> {
    let deadline = deadline_within(caller_deadline);
    let statistics = current(backend, table, &[position], deadline).await?;
    let column = table.schema.columns[position].clone();
    let describe = move |_: &_| Ok(describe(&column, &statistics.columns[&position], in_detail));
    backend.resources.run(deadline, describe).await
}

fn describe(column: &Column, known: &ColumnStatistics, in_detail: bool) -> v1::ColumnStatistics {
    let (summary, zone) = (&known.summary, Zone::utc());
    let value = |key: &[u8]| Some(to_value(keys::cell(key, column.data_type), &zone));
    let count = |count: u64, interval: Option<(f64, f64)>| {
        let accuracy =
            interval.map_or(Accuracy::Exact, |(low, high)| Accuracy::Estimate { low, high });
        Some(to_value(Cell { value: Value::Integer(count as i64), accuracy }, &zone))
    };
    let top_value = |HeavyHitter { key, rows, most_rows, .. }| v1::TopValue {
        value: value(&key),
        rows: count(rows, (rows < most_rows).then_some((rows as f64, most_rows as f64))),
    };
    let bucket = |Bucket { last, rows, margin, density }| {
        let interval =
            margin.map(|margin| ((rows - margin).max(0.0).floor(), (rows + margin).ceil()));
        v1::HistogramBucket {
            last: value(&last),
            rows: count(rows.round() as u64, interval),
            density,
        }
    };

    let values = summary.rows();
    let (size_bytes, max_length) = match column.data_type {
        DataType::Text => summary.text_bytes(),
        DataType::Boolean => (values, 1),
        DataType::Date => (4 * values, 4),
        DataType::Integer | DataType::Float | DataType::Timestamp => (8 * values, 8),
    };
    let null = || Some(v1::Value::default());
    let (min, max) = summary.ends().map_or((null(), null()), |(min, max)| (value(min), value(max)));
    let distinct = summary.distinct();
    let interval = (!distinct.exact).then_some((distinct.low as f64, distinct.high as f64));
    let ((top_values, most_unlisted_rows), histogram) = match in_detail {
        true => (summary.top_values(TOP_VALUES), summary.histogram(BUCKETS)),
        false => Default::default(),
    };
    v1::ColumnStatistics {
        column: Some(column.into()),
        rows: known.rows,
        nulls: known.nulls(),
        distinct: count(distinct.value, interval),
        min,
        max,
        avg_length: (values > 0).then(|| size_bytes as f64 / values as f64),
        max_length: (values > 0).then_some(max_length),
        size_bytes,
        statistics_bytes: summary.size_bytes() as u64,
        sample_bytes: known.sample.size_bytes() as u64,
        top_values: top_values.into_iter().map(top_value).collect(),
        most_unlisted_rows: in_detail.then_some(most_unlisted_rows),
        histogram: histogram.into_iter().map(bucket).collect(),
    }
}
