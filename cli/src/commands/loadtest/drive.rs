//! Sends the queries, and records how each ends.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;
use quadrat_core::{Error, Result};
use quadrat_proto::v1::QueryRequest;
use quadrat_proto::v1::query_service_client::QueryServiceClient;
use quadrat_service::{Link, from_status};
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::report::{Record, shortened};
use super::{Window, within};

/// Bounds this process's memory when a server stops answering an open loop.
const MAX_UNANSWERED: usize = 20_000;
/// A longer mix is reported only as a whole: each record holds a histogram.
const MAX_REPORTED_QUERIES: usize = 50;

pub struct Driver {
    client: QueryServiceClient<Link>,
    mix: Vec<String>,
    timeout: Duration,
    sent: AtomicUsize,
    /// All queries together, then each of the mix.
    records: Mutex<Vec<Record>>,
}

impl Driver {
    pub fn new(client: QueryServiceClient<Link>, mix: Vec<String>, timeout: Duration) -> Self {
        let reported = if mix.len() <= MAX_REPORTED_QUERIES { &mix[..] } else { &[] };
        let each = reported.iter().map(|sql| Record::new(sql.trim()));
        let records = Mutex::new([Record::new("all queries")].into_iter().chain(each).collect());
        Self { client, mix, timeout, sent: AtomicUsize::new(0), records }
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

    pub(super) async fn closed_loop(self: &Arc<Self>, clients: u32, window: &Arc<Window>) {
        let client = |driver: Arc<Self>, window: Arc<Window>| async move {
            while window.is_open() {
                driver.send(Instant::now()).await;
            }
        };
        (0..clients)
            .map(|_| client(self.clone(), window.clone()))
            .collect::<JoinSet<_>>()
            .join_all()
            .await;
    }

    /// Latency counts from when a query was due, so a stall shows in every query that it delays.
    pub(super) async fn open_loop(self: &Arc<Self>, rate: f64, window: &Window) {
        let mut unanswered = JoinSet::new();
        for number in 0u64.. {
            let due = window.start + Duration::from_secs_f64(number as f64 / rate);
            if !window.reaches(due).await {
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

    pub fn summarize<T>(&self, read: impl FnOnce(&Record) -> T) -> T {
        read(&self.records.lock()[0])
    }

    pub fn records(&self) -> Vec<Record> {
        self.records.lock().clone()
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
        let mut records = self.records.lock();
        records[0].add(outcome, latency);
        if let Some(own) = records.get_mut(1 + position) {
            own.add(outcome, latency);
        }
    }

    /// Reads every page, and keeps none.
    async fn ask(&self, sql: &str) -> Result<()> {
        let request = QueryRequest { sql: sql.to_owned(), params: Vec::new() };
        within(self.timeout, async {
            let mut pages =
                self.client.clone().query(request).await.map_err(from_status)?.into_inner();
            let mut is_whole = false;
            while let Some(page) = pages.message().await.map_err(from_status)? {
                is_whole = page.summary.is_some();
            }
            is_whole.then_some(()).ok_or_else(|| Error::Unavailable("the reply was cut off".into()))
        })
        .await
    }
}
