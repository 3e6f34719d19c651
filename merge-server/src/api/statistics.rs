//! `GetStatistics`, `EstimatePredicate` and `EstimateJoin`, for gRPC and HTTP alike.

use std::sync::Arc;
use std::time::Instant;

use futures::{StreamExt, TryStreamExt, stream};
use quadrat_core::result::{Accuracy, Cell};
use quadrat_core::time::Zone;
use quadrat_core::{Column, DataType, Error, Result, Value, did_you_mean, invalid, shown};
use quadrat_proto::{to_value, v1};
use quadrat_sketch::statistics::{Bucket, HeavyHitter, Method};
use quadrat_store::{Lease, Table};

use super::Api;
use crate::Backend;
use crate::query::facts_of;
use crate::statistics::{ColumnStatistics, TIMEOUT, cell};

/// So that a stock client can read the reply.
const MAX_NAMED_COLUMNS: usize = 64;
/// Few, so that a wide table's statistics need not all be in memory.
const COLUMNS_AT_ONCE: usize = 4;
const TOP_VALUES: usize = 255;
const BUCKETS: usize = 16;

impl Api {
    /// Runs one of the calls below when its turn comes.
    pub(super) async fn statistics_in_turn<T>(
        &self,
        deadline: Option<Instant>,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        self.in_turn(deadline, async { work.await.map_err(with_own_advice) }).await
    }
}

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
    let (table, _lease) =
        table_named(backend, &request.table, deadline_within(caller_deadline)).await?;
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
    let columns = stream::iter(each).buffered(COLUMNS_AT_ONCE).try_collect().await?;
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
    let statistics = backend.statistics.current(table, &[position], deadline).await?;
    let column = table.schema.columns[position].clone();
    let describe = move |_: &_| Ok(describe(&column, &statistics.columns[&position], in_detail));
    backend.resources.run(deadline, describe).await
}

fn describe(column: &Column, known: &ColumnStatistics, in_detail: bool) -> v1::ColumnStatistics {
    let (summary, zone) = (&known.summary, Zone::utc());
    let value = |key: &[u8]| Some(to_value(cell(key, column.data_type), &zone));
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
        DataType::Integer | DataType::Float | DataType::Timestamp | DataType::Interval => {
            (8 * values, 8)
        }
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

pub async fn estimate_predicate(
    backend: &Backend,
    request: v1::EstimatePredicateRequest,
    caller_deadline: Option<Instant>,
) -> Result<v1::EstimatePredicateResponse> {
    let (method, deadline) = (method_named(&request.method)?, deadline_within(caller_deadline));
    let (table, _lease) = table_named(backend, &request.table, deadline).await?;
    let (shared, version) = (table.clone(), table.version);
    let binding = move |_: &_| {
        quadrat_sql::bind_predicate(&shared.name, &facts_of(&shared), &request.predicate)
    };
    let condition = backend.resources.run(deadline, binding).await?;
    let statistics = backend.statistics.current(&table, &condition.columns(), deadline).await?;
    let estimating = move |_: &_| statistics.estimate(&condition, method);
    let (rows, statistics_bytes) = backend.resources.run(deadline, estimating).await?;
    Ok(v1::EstimatePredicateResponse {
        rows,
        method: method.name().into(),
        statistics_bytes,
        version,
    })
}

pub async fn estimate_join(
    backend: &Backend,
    request: v1::EstimateJoinRequest,
    caller_deadline: Option<Instant>,
) -> Result<v1::EstimateJoinResponse> {
    let (method, deadline) = (method_named(&request.method)?, deadline_within(caller_deadline));
    let (left, left_at, _lease) = column_named(backend, &request.left, deadline).await?;
    let (right, right_at, _lease) = column_named(backend, &request.right, deadline).await?;
    let columns = (&left.schema.columns[left_at], &right.schema.columns[right_at]);
    let reply = |rows: f64| v1::EstimateJoinResponse {
        rows: rows.round() + 0.0,
        method: method.name().into(),
    };
    // A column that holds only NULLs has no settled type.
    if !(left.has_values(columns.0) && right.has_values(columns.1)) {
        return Ok(reply(0.0));
    }
    let (left_type, right_type) = (columns.0.data_type, columns.1.data_type);
    if left_type != right_type && !(left_type.is_number() && right_type.is_number()) {
        return Err(invalid!(
            "can't join {} ({left_type}) with {} ({right_type}); both must be numbers, or of one type",
            shown(&request.left),
            shown(&request.right)
        ));
    }
    let left = backend.statistics.current(&left, &[left_at], deadline).await?;
    let right = backend.statistics.current(&right, &[right_at], deadline).await?;
    let joining = backend.resources.run(deadline, move |_| {
        Ok(left.columns[&left_at].summary.join_rows(&right.columns[&right_at].summary, method))
    });
    joining.await.map(reply)
}

/// A table's name has no dot, and a column's may.
async fn column_named(
    backend: &Backend,
    name: &str,
    deadline: Instant,
) -> Result<(Arc<Table>, usize, Lease)> {
    let Some((table, column)) = name.split_once('.') else {
        return Err(invalid!("name each side of a join as TABLE.COLUMN, not as {}", shown(name)));
    };
    let (table, lease) = table_named(backend, table, deadline).await?;
    position_in(&table, column).map(|position| (table, position, lease))
}

fn method_named(name: &str) -> Result<Method> {
    let found = Method::ALL.into_iter().find(|method| method.name().eq_ignore_ascii_case(name));
    found.or(name.is_empty().then_some(Method::Auto)).ok_or_else(|| {
        let known = Method::ALL.map(Method::name).join(", ");
        invalid!("no method {}; the methods are {known}", shown(name))
    })
}

fn position_in(table: &Table, name: &str) -> Result<usize> {
    table.schema.position(name).ok_or_else(|| {
        let hint = did_you_mean(name, table.schema.columns.iter().map(|column| &*column.name));
        invalid!("no column {} in `{}`{hint}", shown(name), table.name)
    })
}

fn deadline_within(caller_deadline: Option<Instant>) -> Instant {
    caller_deadline.into_iter().fold(Instant::now() + TIMEOUT, Instant::min)
}

/// Only a query has a `timeout` to raise.
fn with_own_advice(error: Error) -> Error {
    let stage = match error {
        Error::Overdue(stage) => format!(" {stage}"),
        Error::Timeout(_) => String::new(),
        other => return other,
    };
    Error::Timeout(format!("the call ran out of time{stage}; try again, or check `quadrat status`"))
}

/// The store may be slow, and has no deadline of its own.
async fn table_named(
    backend: &Backend,
    name: &str,
    deadline: Instant,
) -> Result<(Arc<Table>, Lease)> {
    let late = |_| Error::Overdue("while reading the store".into());
    let table = tokio::time::timeout_at(deadline.into(), backend.store.table(name));
    let table = table.await.map_err(late)??;
    Ok((table.clone(), backend.store.lease(&table)))
}
