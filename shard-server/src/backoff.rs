//! Spacing out the attempts at work that keeps failing, and work that replicas would all do at once.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use quadrat_core::Error;
use uuid::Uuid;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const MAX_PAUSE: Duration = Duration::from_secs(30);
/// Unless it is waited out, an error that may pass is taken to last after so many in a row.
const PASSING_FAILURES: u32 = 6;

/// The failures in a row of some things, by name.
#[derive(Default)]
pub(crate) struct Backoff(Mutex<HashMap<String, Failures>>);

struct Failures {
    count: u32,
    may_pass: bool,
    retry_at: Instant,
}

impl Backoff {
    pub fn is_due(&self, name: &str) -> bool {
        self.0.lock().get(name).is_none_or(|failures| failures.retry_at <= Instant::now())
    }

    /// Whether it fails in a way that is not worth waiting out.
    pub fn is_lasting(&self, name: &str, is_patient: bool) -> bool {
        let is_given_up = |it: &Failures| !is_patient && it.count >= PASSING_FAILURES;
        self.0.lock().get(name).is_some_and(|it| !it.may_pass || is_given_up(it))
    }

    pub fn succeeded(&self, name: &str) {
        self.0.lock().remove(name);
    }

    pub fn failed(&self, name: &str, error: &Error) {
        let (mut all, now) = (self.0.lock(), Instant::now());
        // Nobody has come back for these, so they are gone.
        all.retain(|_, failures| now < failures.retry_at + 10 * MAX_PAUSE);
        let before = all.get(name).map_or(0, |failures| failures.count);
        let pause = FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(before)).min(MAX_PAUSE);
        let may_pass =
            matches!(error, Error::Unavailable(_) | Error::Timeout(_) | Error::Exhausted(_));
        all.insert(name.into(), Failures { count: before + 1, may_pass, retry_at: now + pause });
    }
}

/// From a half to one and a half times `pause`, at random.
pub(crate) fn jittered(pause: Duration) -> Duration {
    pause.mul_f64(0.5 + f64::from(Uuid::new_v4().as_bytes()[0]) / 256.0)
}
