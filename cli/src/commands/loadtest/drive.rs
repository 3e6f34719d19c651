//! Sends the queries, and records how each ends.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;
use quadrat_core::{Error, Result};
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::report::{CallStats, shortened};
use super::{Schedule, within};
use crate::client::Connection;

/// Bounds this process's memory when a server stops answering an open loop.
const MAX_UNANSWERED: usize = 20_000;
/// A longer mix is reported only as a whole: each query's figures need a histogram.
const MAX_REPORTED_QUERIES: usize = 50;

pub struct Driver {
    pub connection: Connection,
    mix: Vec<String>,
    timeout: Duration,
    sent: AtomicUsize,
    /// All queries together, then each of the mix.
    stats: Mutex<Vec<CallStats>>,
}

impl Driver {
    pub fn new(connection: Connection, mix: Vec<String>, timeout: Duration) -> Self {
        let reported = if mix.len() <= MAX_REPORTED_QUERIES { &mix[..] } else { &[] };
        let each = reported.iter().map(|sql| CallStats::new(sql.trim()));
        let stats = Mutex::new([CallStats::new("all queries")].into_iter().chain(each).collect());
        Self { connection, mix, timeout, sent: AtomicUsize::new(0), stats }
    }

    /// Runs the first statements once, uncounted, so that wrong SQL isn't measured as load.
    pub async fn warm_up(&self) -> Result<()> {
        for sql in self.mix.iter().take(MAX_REPORTED_QUERIES) {
            match self.ask(sql).await {
                Err(error @ (Error::Invalid(_) | Error::NotFound(_))) => {
                    return Err(error.context(format!("the mix's `{}`", shortened(sql))));
                }
                // The cluster is stalled or overloaded, which is for the test itself to report.
                Err(Error::Timeout(_) | Error::Unavailable(_)) => break,
                _ => {}
            }
        }
        Ok(())
    }

    pub(super) async fn closed_loop(self: &Arc<Self>, clients: u32, schedule: &Arc<Schedule>) {
        let client = |driver: Arc<Self>, schedule: Arc<Schedule>| async move {
            // On a busy machine, a short test may be over before this task first runs.
            driver.send(Instant::now()).await;
            while schedule.is_open() {
                driver.send(Instant::now()).await;
            }
        };
        (0..clients)
            .map(|_| client(self.clone(), schedule.clone()))
            .collect::<JoinSet<_>>()
            .join_all()
            .await;
    }

    /// Latency counts from when a query was due, so a stall shows in every query that it delays.
    pub(super) async fn open_loop(self: &Arc<Self>, rate: f64, schedule: &Schedule) {
        let mut unanswered = JoinSet::new();
        for number in 0u64.. {
            let due = schedule.start + Duration::from_secs_f64(number as f64 / rate);
            if !schedule.reaches(due).await {
                break;
            }
            while unanswered.try_join_next().is_some() {}
            if unanswered.len() < MAX_UNANSWERED {
                let driver = self.clone();
                unanswered.spawn(async move { driver.send(due).await });
            } else {
                let unsent = format!("not sent, with {MAX_UNANSWERED} queries unanswered");
                self.record(self.next(), &Err(Error::Cancelled(unsent)), due);
            }
        }
        unanswered.join_all().await;
    }

    pub fn progress(&self, elapsed: Duration) -> String {
        self.stats.lock()[0].progress(elapsed)
    }

    pub fn stats(&self) -> Vec<CallStats> {
        self.stats.lock().clone()
    }

    fn next(&self) -> usize {
        self.sent.fetch_add(1, Relaxed) % self.mix.len()
    }

    async fn send(&self, due: Instant) {
        let position = self.next();
        self.record(position, &self.ask(&self.mix[position]).await, due);
    }

    fn record(&self, position: usize, outcome: &Result<()>, due: Instant) {
        let latency = due.elapsed();
        let mut stats = self.stats.lock();
        stats[0].add(outcome, latency);
        if let Some(own) = stats.get_mut(1 + position) {
            own.add(outcome, latency);
        }
    }

    /// Reads every page, and keeps none.
    async fn ask(&self, sql: &str) -> Result<()> {
        within(self.timeout, self.connection.for_each_page(sql, &[], drop)).await
    }
}
