//! What a load test measured: printed, and judged against its limits.

use std::collections::BTreeMap;
use std::time::Duration;

use hdrhistogram::Histogram;
use quadrat_core::{Error, Result, cut_short};
use quadrat_service::code_name;
use serde_json::{Value as Json, json};

use super::ingest::IngestStats;
use crate::output::{Format, counted, note, print_report};

const SIGNIFICANT_DIGITS: u8 = 3;
const SHOWN_CHARS: usize = 48;

/// How the calls of one kind ended.
#[derive(Clone)]
pub struct CallStats {
    name: String,
    /// Failures are apart, so that quick refusals can't flatter the latency of answers.
    answered_micros: Histogram<u64>,
    failed_micros: Histogram<u64>,
    /// By code: how many, and the first one's message.
    errors: BTreeMap<&'static str, (u64, String)>,
}

impl CallStats {
    pub fn new(name: &str) -> Self {
        let empty = Histogram::new(SIGNIFICANT_DIGITS).expect("up to five digits are allowed");
        let (answered_micros, failed_micros) = (empty.clone(), empty);
        Self { name: name.to_owned(), answered_micros, failed_micros, errors: BTreeMap::new() }
    }

    pub fn add(&mut self, outcome: &Result<()>, latency: Duration) {
        let micros = latency.as_micros() as u64;
        match outcome {
            Ok(()) => self.answered_micros += micros,
            Err(error) => {
                self.failed_micros += micros;
                self.errors.entry(code_name(error)).or_insert_with(|| (0, error.to_string())).0 +=
                    1;
            }
        }
    }

    pub fn progress(&self, elapsed: Duration) -> String {
        let (rate, errors) = (self.per_second(elapsed), counted(self.failed_micros.len(), "error"));
        let p99 = milliseconds(&self.answered_micros, 0.99).unwrap_or(0.0);
        format!("{rate} queries/s, p99 {p99} ms, {errors}")
    }

    fn per_second(&self, elapsed: Duration) -> f64 {
        (self.answered_micros.len() as f64 / elapsed.as_secs_f64() * 100.0).round() / 100.0
    }

    fn error_rate(&self) -> f64 {
        let failed = self.failed_micros.len();
        failed as f64 / (failed + self.answered_micros.len()).max(1) as f64
    }

    fn to_json(&self, elapsed: Duration) -> Json {
        let by_code = self.errors.iter().map(|(code, (count, _))| (*code, *count));
        json!({
            "name": self.name,
            "answered": self.answered_micros.len(),
            "per_second": self.per_second(elapsed),
            "p50_ms": milliseconds(&self.answered_micros, 0.5),
            "p95_ms": milliseconds(&self.answered_micros, 0.95),
            "p99_ms": milliseconds(&self.answered_micros, 0.99),
            "max_ms": milliseconds(&self.answered_micros, 1.0),
            "errors": self.failed_micros.len(),
            "error_rate": self.error_rate(),
            "errors_by_code": by_code.collect::<Json>(),
            "error_p99_ms": milliseconds(&self.failed_micros, 0.99),
        })
    }
}

fn milliseconds(micros: &Histogram<u64>, quantile: f64) -> Option<f64> {
    (!micros.is_empty()).then(|| (micros.value_at_quantile(quantile) as f64 / 10.0).round() / 100.0)
}

/// A statement on one short line.
pub fn shortened(sql: &str) -> String {
    let code = sql.lines().filter(|line| !line.trim_start().starts_with("--"));
    let line = code.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ");
    cut_short(&line, SHOWN_CHARS)
}

pub struct Report {
    pub elapsed: Duration,
    /// All queries together, then each of the mix.
    pub queries: Vec<CallStats>,
    pub loads: Option<IngestStats>,
}

impl Report {
    pub fn print(&self, format: Format) -> Result<()> {
        let to_json = |calls: &CallStats| calls.to_json(self.elapsed);
        let mut report = to_json(&self.queries[0]);
        report["seconds"] = json!(self.elapsed.as_secs_f64());
        report["queries"] = self.queries[1..].iter().map(to_json).collect();
        if let Some(IngestStats { calls, rows }) = &self.loads {
            report["loads"] = to_json(calls);
            report["loads"]["rows"] = json!(rows);
        }
        let row = |calls: &CallStats| {
            let mut row = to_json(calls);
            row["name"] = json!(shortened(&calls.name));
            row
        };
        let rows: Vec<_> = self.queries[1..].iter().chain(self.totals()).map(row).collect();
        let fields =
            ["name", "answered", "per_second", "p50_ms", "p95_ms", "p99_ms", "max_ms", "errors"];
        print_report(format, &report, &fields, &rows)?;
        for calls in self.totals() {
            for (code, (count, first)) in &calls.errors {
                note(format!(
                    "{}: {} with {code}; the first: {first}",
                    calls.name,
                    counted(*count, "error")
                ));
            }
        }
        Ok(())
    }

    /// Fails if a limit was passed, or if there is nothing to judge.
    pub fn judge(&self, max_p99: Option<Duration>, max_error_rate: Option<f64>) -> Result<()> {
        let failed = |cause: String| Err(Error::Conflict(format!("the load test failed: {cause}")));
        let Some(p99_ms) = milliseconds(&self.queries[0].answered_micros, 0.99) else {
            return failed("no query was answered".into());
        };
        if let Some(most) = max_p99.filter(|most| p99_ms > most.as_secs_f64() * 1000.0) {
            return failed(format!("p99 is {p99_ms} ms, above --max-p99 ({most:?})"));
        }
        for calls in self.totals() {
            let (name, rate) = (&calls.name, calls.error_rate());
            if let Some(most) = max_error_rate.filter(|most| rate > *most) {
                return failed(format!(
                    "{rate:.4} of {name} failed, above --max-error-rate ({most})"
                ));
            }
        }
        Ok(())
    }

    fn totals(&self) -> impl Iterator<Item = &CallStats> {
        self.queries.first().into_iter().chain(self.loads.iter().map(|loads| &loads.calls))
    }
}

#[cfg(test)]
#[test]
fn percentiles_are_of_answers_and_the_limits_judge_them() {
    let mut calls = CallStats::new("all queries");
    (1..=200).for_each(|ms| calls.add(&Ok(()), Duration::from_millis(ms)));
    (0..50).for_each(|_| calls.add(&Err(Error::Exhausted("busy".into())), Duration::ZERO));
    let elapsed = Duration::from_secs(4);
    let figures = calls.to_json(elapsed);
    for (field, expected) in
        [("p50_ms", 100.0), ("p95_ms", 190.0), ("p99_ms", 198.0), ("max_ms", 200.0)]
    {
        assert!((figures[field].as_f64().unwrap() / expected - 1.0).abs() < 0.001, "{figures}");
    }
    assert_eq!(figures["per_second"], 50.0);
    assert_eq!(figures["errors_by_code"], json!({"resource_exhausted": 50}));

    let report = Report { elapsed, queries: vec![calls], loads: None };
    assert!(report.judge(Some(Duration::from_millis(199)), Some(0.2)).is_ok());
    assert!(report.judge(Some(Duration::from_millis(197)), None).is_err());
    assert!(report.judge(None, Some(0.19)).is_err());
}
