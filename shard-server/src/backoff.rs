//! Exponential back-off for work that keeps failing, and jitter for work that replicas all do.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use quadrat_core::Error;
use uuid::Uuid;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const MAX_PAUSE: Duration = Duration::from_secs(30);
/// A caller that isn't patient treats a transient error as permanent after this many in a row.
const MAX_TRANSIENT_FAILURES: u32 = 6;

/// The consecutive failures of each table or file, by its name.
#[derive(Default)]
pub(crate) struct Backoff(Mutex<HashMap<String, Failures>>);

struct Failures {
    count: u32,
    is_transient: bool,
    retry_at: Instant,
}

impl Backoff {
    pub fn is_due(&self, name: &str) -> bool {
        self.0.lock().get(name).is_none_or(|failures| failures.retry_at <= Instant::now())
    }

    pub fn names(&self) -> Vec<String> {
        self.0.lock().keys().cloned().collect()
    }

    /// Whether it fails in a way that is not worth waiting out.
    pub fn is_permanent(&self, name: &str, is_patient: bool) -> bool {
        let is_given_up = |it: &Failures| !is_patient && it.count >= MAX_TRANSIENT_FAILURES;
        self.0.lock().get(name).is_some_and(|it| !it.is_transient || is_given_up(it))
    }

    pub fn succeeded(&self, name: &str) {
        self.0.lock().remove(name);
    }

    pub fn failed(&self, name: &str, error: &Error) {
        let (mut all, now) = (self.0.lock(), Instant::now());
        // What has not been retried for this long no longer exists.
        all.retain(|_, failures| now < failures.retry_at + 10 * MAX_PAUSE);
        let before = all.get(name).map_or(0, |failures| failures.count);
        let pause = FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(before)).min(MAX_PAUSE);
        let is_transient =
            matches!(error, Error::Unavailable(_) | Error::Timeout(_) | Error::Exhausted(_));
        all.insert(
            name.into(),
            Failures { count: before + 1, is_transient, retry_at: now + pause },
        );
    }
}

/// From a half to one and a half times `pause`, at random.
pub(crate) fn jittered(pause: Duration) -> Duration {
    pause.mul_f64(0.5 + f64::from(Uuid::new_v4().as_bytes()[0]) / 256.0)
}
