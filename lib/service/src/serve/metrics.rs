//! One server's Prometheus metrics. Events are counted as they happen; whatever some other part
//! already keeps track of is only read when Prometheus asks.

use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use prometheus::core::Collector;
use prometheus::{
    Counter, Gauge, HistogramOpts, HistogramVec, IntCounterVec, Opts, Registry, TextEncoder,
};
use quadrat_core::{Error, Result};

use super::calls::Call;

pub const LATENCY_BUCKETS_SECONDS: [f64; 16] = [
    0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0,
];

type MetricReader = Box<dyn Fn() -> BoxFuture<'static, Vec<MetricValue>> + Send>;

pub struct Metrics {
    registry: Registry,
    requests: IntCounterVec,
    latencies: HistogramVec,
    readers: Mutex<Vec<MetricReader>>,
}

/// A metric's value right now.
pub struct MetricValue {
    options: Opts,
    value: f64,
    is_counter: bool,
}

impl MetricValue {
    pub fn gauge(name: &str, help: &str, value: f64) -> Self {
        Self { options: Opts::new(name, help), value, is_counter: false }
    }

    pub fn counter(name: &str, help: &str, total: u64) -> Self {
        Self { is_counter: true, ..Self::gauge(name, help, total as f64) }
    }

    pub fn of_shard(self, shard: u32) -> Self {
        Self { options: self.options.const_label("shard", shard.to_string()), ..self }
    }
}

impl Metrics {
    pub fn new() -> Result<Self> {
        let registry = Registry::new();
        let requests = Opts::new("quadrat_requests_total", "Requests that have ended.");
        let requests = IntCounterVec::new(requests, &["protocol", "call", "code"]);
        let latencies = HistogramOpts::new("quadrat_request_duration_seconds", "Time to answer.");
        let latencies = latencies.buckets(LATENCY_BUCKETS_SECONDS.into());
        Ok(Self {
            requests: register(&registry, requests)?,
            latencies: register(&registry, HistogramVec::new(latencies, &["protocol", "call"]))?,
            registry,
            readers: Mutex::default(),
        })
    }

    /// Serves `metric`, and hands it back to be updated.
    pub fn add<M: Collector + Clone + 'static>(&self, metric: prometheus::Result<M>) -> Result<M> {
        register(&self.registry, metric)
    }

    /// Calls `read` for each scrape, and serves the values that it gives.
    pub fn watch<F>(&self, read: impl Fn() -> F + Send + 'static)
    where
        F: Future<Output = Vec<MetricValue>> + Send + 'static,
    {
        self.readers.lock().push(Box::new(move || read().boxed()));
    }

    pub(super) fn count_request(&self, call: Call, code: &str, elapsed: Duration) {
        let (protocol, name) = (call.protocol.name(), call.name);
        self.requests.with_label_values(&[protocol, name, code]).inc();
        self.latencies.with_label_values(&[protocol, name]).observe(elapsed.as_secs_f64());
    }

    /// In Prometheus's text format.
    pub(super) async fn scrape(&self, mut values: Vec<MetricValue>) -> Result<String> {
        let readers: Vec<_> = self.readers.lock().iter().map(|read| read()).collect();
        for reader in readers {
            values.extend(reader.await);
        }
        let now = Registry::new();
        for MetricValue { options, value, is_counter } in values {
            match is_counter {
                true => register(&now, Counter::with_opts(options))?.inc_by(value),
                false => register(&now, Gauge::with_opts(options))?.set(value),
            }
        }
        TextEncoder
            .encode_to_string(&[self.registry.gather(), now.gather()].concat())
            .map_err(fault)
    }
}

fn register<M: Collector + Clone + 'static>(
    registry: &Registry,
    metric: prometheus::Result<M>,
) -> Result<M> {
    let metric = metric.map_err(fault)?;
    registry.register(Box::new(metric.clone())).map_err(fault)?;
    Ok(metric)
}

fn fault(error: prometheus::Error) -> Error {
    Error::Internal(format!("a metric is at fault: {error}"))
}
