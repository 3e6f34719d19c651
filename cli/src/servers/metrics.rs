//! The metrics that are read off a process and its shard servers.

use std::future::ready;

use quadrat_core::Result;
use quadrat_service::resources::Resources;
use quadrat_service::resources::machine::status_bytes;
use quadrat_service::serve::{MetricValue, Metrics};
use quadrat_shard_server::ShardServer;

pub fn of_process(resources: &Resources) -> Result<Metrics> {
    let (metrics, resources) = (Metrics::new()?, resources.clone());
    metrics.watch(move || ready(process_values(&resources)));
    Ok(metrics)
}

pub fn watch_index(metrics: &Metrics, server: ShardServer) {
    metrics.watch(move || ready(index_values(&server)));
}

fn process_values(resources: &Resources) -> Vec<MetricValue> {
    let resident = status_bytes("VmRSS:").map(|bytes| {
        (
            "process_resident_memory_bytes",
            "Memory in use, mapped index files included.",
            bytes as usize,
        )
    });
    let (reserved, budget) = (resources.reserved_bytes(), resources.budget_bytes());
    [
        ("quadrat_memory_reserved_bytes", "What work in progress holds of the budget.", reserved),
        ("quadrat_memory_kept_bytes", "What is kept of it between calls.", resources.kept_bytes()),
        ("quadrat_memory_budget_bytes", "What the two may hold together.", budget),
        ("quadrat_cpu_jobs", "Jobs on the CPU pool, running or waiting.", resources.jobs()),
    ]
    .into_iter()
    .chain(resident)
    .map(|(name, help, value)| MetricValue::gauge(name, help, value as f64))
    .collect()
}

fn index_values(server: &ShardServer) -> Vec<MetricValue> {
    let index = server.description();
    let shard = index.identity.unwrap_or_default().shard;
    [
        ("quadrat_index_lag_files", "Committed files that are yet to be indexed.", index.lag_files),
        ("quadrat_index_rows", "Rows in the index.", index.rows),
        ("quadrat_index_bytes", "The size of the index.", index.index_bytes),
    ]
    .map(|(name, help, value)| MetricValue::gauge(name, help, value as f64).of_shard(shard))
    .into()
}
