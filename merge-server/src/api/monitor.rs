//! What becomes of each query: its metrics, and the log of slow ones at `GET /v1/slow-queries`.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::State;
use axum::routing::get;
use axum::{Json, Router};
use parking_lot::Mutex;
use prometheus::{Histogram, HistogramOpts, IntCounter, IntCounterVec, Opts};
use quadrat_core::result::QueryResult;
use quadrat_core::{Error, Result};
use quadrat_service::serve::{LATENCY_BUCKETS_SECONDS, MetricValue, Metrics};
use quadrat_service::{Trace, code_name};
use quadrat_sql::parse::without_values;
use serde::Serialize;
use serde_json::json;
use tracing::Span;

use super::{Admission, Api};
use crate::Backend;

const MAX_SLOW_QUERIES: usize = 100;
const MAX_TEXT_BYTES: usize = 4096;
/// Each has a series from the start, since Prometheus sees no increase in a series that is new.
const CODES: [&str; 11] = [
    "ok",
    "cancelled",
    "data_loss",
    "deadline_exceeded",
    "failed_precondition",
    "internal",
    "invalid_argument",
    "not_found",
    "permission_denied",
    "resource_exhausted",
    "unavailable",
];

pub struct Monitor {
    queries: IntCounterVec,
    latencies: Histogram,
    sampled: IntCounter,
    slow: IntCounter,
    rows_scanned: IntCounter,
    threshold: Duration,
    /// Newest first.
    slow_queries: Mutex<VecDeque<SlowQuery>>,
}

#[derive(Clone, Serialize)]
struct SlowQuery {
    /// When it ended.
    time: String,
    trace_id: Option<String>,
    sql: String,
    elapsed_ms: f64,
    queued_ms: f64,
    rows_scanned: Option<u64>,
    code: &'static str,
    error: Option<String>,
}

impl SlowQuery {
    /// The message of an error that the query or a row caused may quote a value too.
    fn forget_values(&mut self) {
        self.sql = without_values(&self.sql);
        if self.code == "invalid_argument" {
            self.error = Some("the message is left out, since it may quote a value".into());
        }
    }
}

impl Monitor {
    /// A query that takes `threshold` or longer is slow.
    pub fn new(metrics: &Metrics, threshold: Duration) -> Result<Self> {
        let counter = |name, help| metrics.add(IntCounter::new(name, help));
        let queries = Opts::new("quadrat_queries_total", "Queries that have ended.");
        let queries = metrics.add(IntCounterVec::new(queries, &["code"]))?;
        CODES.iter().for_each(|code| queries.with_label_values(&[code]).reset());
        let latencies =
            HistogramOpts::new("quadrat_query_duration_seconds", "Time to queue and run a query.");
        Ok(Self {
            queries,
            latencies: metrics
                .add(Histogram::with_opts(latencies.buckets(LATENCY_BUCKETS_SECONDS.into())))?,
            sampled: counter("quadrat_sampled_queries_total", "Answers with an inexact number.")?,
            slow: counter("quadrat_slow_queries_total", "Queries that took --slow-query or more.")?,
            rows_scanned: counter("quadrat_rows_scanned_total", "Rows read for answers.")?,
            threshold,
            slow_queries: Mutex::default(),
        })
    }

    /// Takes the values out of the slow queries so far.
    pub(super) fn forget_values(&self) {
        self.slow_queries.lock().iter_mut().for_each(SlowQuery::forget_values);
    }

    pub(super) fn begin<'a>(&'a self, sql: &'a str) -> TrackedQuery<'a> {
        TrackedQuery {
            monitor: self,
            sql,
            trace: Trace::current(),
            span: Span::current(),
            started: Instant::now(),
            queued: None,
            outcome: None,
        }
    }
}

/// One query. It reports when it is dropped, because the slowest are those whose callers give up.
pub(super) struct TrackedQuery<'a> {
    monitor: &'a Monitor,
    sql: &'a str,
    trace: Option<Trace>,
    span: Span,
    started: Instant,
    queued: Option<Duration>,
    /// The rows scanned.
    outcome: Option<Result<u64>>,
}

impl TrackedQuery<'_> {
    pub(super) fn leave_queue(&mut self) {
        self.queued = Some(self.started.elapsed());
    }

    pub(super) fn end(self, outcome: &Result<QueryResult>) {
        if let Ok(result) = outcome {
            self.monitor.sampled.inc_by((!result.is_exact()).into());
            self.monitor.rows_scanned.inc_by(result.stats.rows_scanned);
        }
        self.end_with(outcome.as_ref().map(|it| it.stats.rows_scanned).map_err(Error::clone));
    }

    pub(super) fn end_with(mut self, rows_scanned: Result<u64>) {
        self.outcome = Some(rows_scanned);
    }
}

impl Drop for TrackedQuery<'_> {
    fn drop(&mut self) {
        let (monitor, elapsed) = (self.monitor, self.started.elapsed());
        let abandoned = || Err(Error::Cancelled("the caller went away".into()));
        let outcome = self.outcome.take().unwrap_or_else(abandoned);
        let code = outcome.as_ref().map_or_else(code_name, |_| "ok");
        monitor.queries.with_label_values(&[code]).inc();
        monitor.latencies.observe(elapsed.as_secs_f64());
        if elapsed < monitor.threshold {
            return;
        }
        monitor.slow.inc();
        let query = SlowQuery {
            time: format!("{:.3}", jiff::Timestamp::now()),
            trace_id: self.trace.map(Trace::trace_id),
            sql: shortened(self.sql),
            elapsed_ms: millis(elapsed),
            queued_ms: millis(self.queued.unwrap_or(elapsed)),
            rows_scanned: outcome.as_ref().ok().copied(),
            code,
            error: outcome.err().map(|error| shortened(&error.to_string())),
        };
        // A log is kept for long, and read by people who have no token.
        let mut logged = query.clone();
        logged.forget_values();
        let SlowQuery { sql, elapsed_ms, queued_ms, rows_scanned, error, .. } = &logged;
        self.span.in_scope(|| {
            tracing::warn!(sql, elapsed_ms, queued_ms, rows_scanned, code, error, "slow query");
        });
        let mut slow_queries = monitor.slow_queries.lock();
        slow_queries.truncate(MAX_SLOW_QUERIES - 1);
        slow_queries.push_front(query);
    }
}

fn millis(span: Duration) -> f64 {
    span.as_micros() as f64 / 1000.0
}

fn shortened(text: &str) -> String {
    match (0..=MAX_TEXT_BYTES).rev().find_map(|end| text.get(..end)) {
        Some(start) if start.len() < text.len() => format!("{start} ..."),
        _ => text.to_owned(),
    }
}

pub fn routes() -> Router<Api> {
    let list = async |State(Api { monitor, .. })| {
        let queries = monitor.slow_queries.lock();
        Json(json!({"threshold_ms": millis(monitor.threshold), "queries": *queries}))
    };
    Router::new().route("/v1/slow-queries", get(list))
}

/// How the queue, the cluster and expiry stand.
pub(super) async fn readings(backend: Arc<Backend>, admission: Arc<Admission>) -> Vec<MetricValue> {
    let (running, queued, limit) = admission.load();
    let tables = backend.store.tables_last_seen();
    let on_hold = tables.iter().filter(|table| table.expiry_hold().is_some()).count() as u32;
    let gauges = [
        ("quadrat_queries_running", "Queries that are running.", running),
        ("quadrat_queries_queued", "Queries that are waiting their turn.", queued),
        ("quadrat_queries_queue_limit", "How many queries may wait.", limit),
        ("quadrat_expiry_on_hold", "Tables whose expiry doubts the clock.", on_hold),
        (
            "quadrat_store_full",
            "1 while the store has no room.",
            backend.cluster.is_store_full().into(),
        ),
    ];
    let counts = backend.cluster.counts();
    let totals = [
        ("quadrat_shard_retries_total", "Calls repeated after a failure.", counts.retries),
        ("quadrat_shard_hedges_total", "Calls repeated because one was slow.", counts.hedges),
        ("quadrat_partial_answers_total", "Answers that lacked a shard.", counts.partial_answers),
    ];
    let replicas = (0..).zip(counts.replicas).map(|(shard, ready)| {
        MetricValue::gauge("quadrat_shard_replicas", "Ready servers.", ready.into()).of_shard(shard)
    });
    replicas
        .chain(gauges.map(|(name, help, value)| MetricValue::gauge(name, help, value.into())))
        .chain(totals.map(|(name, help, total)| MetricValue::counter(name, help, total)))
        .collect()
}
