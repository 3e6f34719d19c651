//! What a query may use: memory from a budget, time until a deadline, and the CPU pool.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Instant;

use quadrat_core::{Error, Result};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// A thread's stack must hold the deepest expression, even in a build without optimisation.
pub const STACK_BYTES: usize = 16 << 20;

/// The CPU pool and the memory budget, which all the servers in a process share.
#[derive(Clone)]
pub struct Resources(Arc<Shared>);

struct Shared {
    pool: rayon::ThreadPool,
    jobs: AtomicUsize,
    budget_bytes: usize,
    reserved_bytes: AtomicUsize,
    /// The MiB of the budget that no running query expects to use.
    unclaimed: Arc<Semaphore>,
}

impl Resources {
    /// A pool of `threads` threads (0 for one per core), and a budget for all running queries.
    pub fn new(threads: usize, budget_bytes: usize) -> Result<Self> {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .stack_size(STACK_BYTES)
            .thread_name(|number| format!("quadrat-cpu-{number}"))
            .build()
            .map_err(|error| Error::Exhausted(format!("can't start the CPU pool: {error}")))?;
        Ok(Self(Arc::new(Shared {
            pool,
            jobs: AtomicUsize::new(0),
            budget_bytes,
            reserved_bytes: AtomicUsize::new(0),
            unclaimed: Arc::new(Semaphore::new(whole_mib(budget_bytes) as usize)),
        })))
    }

    /// Jobs on the pool, running or waiting.
    pub fn jobs(&self) -> usize {
        self.0.jobs.load(Relaxed)
    }

    pub fn budget_bytes(&self) -> usize {
        self.0.budget_bytes
    }

    pub fn reserved_bytes(&self) -> usize {
        self.0.reserved_bytes.load(Relaxed)
    }

    /// An empty reservation, which gives back all that it took when it is dropped.
    pub fn reserve(&self) -> Reservation {
        Reservation { shared: self.0.clone(), bytes: AtomicUsize::new(0) }
    }

    /// Waits until the budget has room for `expected_bytes` beside what other queries expect to
    /// use. A query that expects more than the whole budget waits until it is alone, and one that
    /// expects under 1 MiB never waits. Nothing is reserved yet, since the guess may be wrong.
    pub async fn admit(&self, expected_bytes: usize) -> Option<OwnedSemaphorePermit> {
        match whole_mib(expected_bytes.min(self.0.budget_bytes)) {
            0 => None,
            mib => self.0.unclaimed.clone().acquire_many_owned(mib).await.ok(),
        }
    }

    /// Runs `work` on the CPU pool. Dropping the future makes its [`Job::check`] fail.
    pub async fn run<T: Send + 'static>(
        &self,
        deadline: Instant,
        work: impl FnOnce(&Job) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let caller = Arc::new(());
        let job = Job { shared: self.0.clone(), deadline, caller: Arc::downgrade(&caller) };
        let (sender, receiver) = tokio::sync::oneshot::channel();
        self.0.jobs.fetch_add(1, Relaxed);
        self.0.pool.spawn(move || {
            // A panic that reached rayon would abort the server.
            let outcome = catch_unwind(AssertUnwindSafe(|| job.check().and_then(|()| work(&job))));
            job.shared.jobs.fetch_sub(1, Relaxed);
            if let Ok(outcome) = outcome {
                _ = sender.send(outcome);
            }
        });
        let panicked = |_| Error::Internal("the query met a fault; the server's log has it".into());
        receiver.await.map_err(panicked)?
    }
}

fn whole_mib(bytes: usize) -> u32 {
    u32::try_from(bytes >> 20).unwrap_or(u32::MAX)
}

/// Work in progress on the CPU pool.
pub struct Job {
    shared: Arc<Shared>,
    deadline: Instant,
    /// It is gone once the caller has stopped waiting.
    caller: Weak<()>,
}

impl Job {
    /// Fails once nobody wants the result. Long loops call it every millisecond or so.
    pub fn check(&self) -> Result<()> {
        if self.caller.strong_count() == 0 {
            Err(Error::Cancelled("the query was cancelled".into()))
        } else if Instant::now() >= self.deadline {
            Err(Error::Timeout("the query ran out of time; raise `timeout` or ask for less".into()))
        } else {
            Ok(())
        }
    }

    /// This job's share of the pool. Splitting work costs a merge, so a busy pool doesn't split.
    pub fn threads(&self) -> usize {
        let jobs = self.shared.jobs.load(Relaxed).max(1);
        self.shared.pool.current_num_threads().div_ceil(jobs)
    }
}

/// Memory taken from the budget.
pub struct Reservation {
    shared: Arc<Shared>,
    bytes: AtomicUsize,
}

impl Reservation {
    /// An empty reservation on the same budget, for a structure that is freed on its own.
    pub fn sibling(&self) -> Self {
        Self { shared: self.shared.clone(), bytes: AtomicUsize::new(0) }
    }

    /// Takes what it lacks of `bytes`. So it holds the most that a structure has ever needed.
    #[inline]
    pub fn grow_to(&mut self, bytes: usize) -> Result<()> {
        let held = *self.bytes.get_mut();
        if bytes > held { self.grow(bytes - held) } else { Ok(()) }
    }

    /// Takes `bytes` more, or refuses at once.
    pub fn grow(&self, bytes: usize) -> Result<()> {
        let budget = self.shared.budget_bytes;
        let fits = |reserved: usize| reserved.checked_add(bytes).filter(|sum| *sum <= budget);
        if self.shared.reserved_bytes.fetch_update(Relaxed, Relaxed, fits).is_ok() {
            self.bytes.fetch_add(bytes, Relaxed);
            return Ok(());
        }
        let budget_mib = budget as f64 / f64::from(1 << 20);
        Err(Error::Exhausted(format!(
            "the query needs more memory than is left of the memory budget ({budget_mib} MiB); \
             ask for fewer groups or a lower `unique_limit`, or raise --memory-budget"
        )))
    }

    /// Gives back `bytes` of what was taken.
    pub fn shrink(&self, bytes: usize) {
        self.bytes.fetch_sub(bytes, Relaxed);
        self.shared.reserved_bytes.fetch_sub(bytes, Relaxed);
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.shrink(self.bytes.load(Relaxed));
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn spin(job: &Job) -> Result<()> {
        loop {
            job.check()?;
        }
    }

    /// The pool has one thread, so each job can start only once the one before has stopped.
    #[tokio::test]
    async fn a_job_stops_when_its_caller_leaves_or_its_time_is_up_and_a_panic_is_an_error() {
        let resources = Resources::new(1, 0).unwrap();
        let (soon, never) = (Duration::from_millis(20), Instant::now() + Duration::from_secs(600));
        assert!(tokio::time::timeout(soon, resources.run(never, spin)).await.is_err());
        assert!(matches!(resources.run(Instant::now() + soon, spin).await, Err(Error::Timeout(_))));
        let fault = resources.run::<()>(never, |_| panic!("on purpose"));
        assert!(matches!(fault.await, Err(Error::Internal(_))));
        assert_eq!(resources.run(never, |_| Ok(7)).await, Ok(7));
    }

    #[tokio::test]
    async fn a_query_waits_for_the_memory_that_it_expects_and_a_small_one_passes_it() {
        let resources = Resources::new(1, 10 << 20).unwrap();
        let at_once =
            async |bytes| tokio::time::timeout(Duration::ZERO, resources.admit(bytes)).await.ok();
        let first = at_once(6 << 20).await.unwrap();
        assert!(at_once(5 << 20).await.is_none());
        assert!(at_once(4 << 20).await.is_some());
        drop(first);
        let _more_than_all = at_once(usize::MAX).await.unwrap();
        assert!(at_once(1 << 20).await.is_none());
        assert!(at_once(1000).await.is_some());
    }

    #[test]
    fn the_budget_is_shared_and_comes_back() {
        let resources = Resources::new(1, 100).unwrap();
        let (first, second) = (resources.reserve(), resources.reserve());
        first.grow(60).unwrap();
        assert!(matches!(second.grow(41), Err(Error::Exhausted(_))));
        drop(first);
        second.grow(100).unwrap();
    }
}
