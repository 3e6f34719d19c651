//! What a query may use: memory from a budget, time until a deadline, and the CPU pool.

mod cores;
mod job;
pub mod machine;
mod memory;
mod share;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Instant;

use quadrat_core::{Error, Result};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use self::cores::Cores;
pub use self::cores::STACK_BYTES;
pub use self::job::{Finally, Job};
use self::memory::Budget;
pub use self::memory::{Kept, Reservation};
pub use self::share::{Portion, Share, patiently};

/// The CPU pool and the memory budget, which all the servers in a process share.
#[derive(Clone)]
pub struct Resources {
    cores: Arc<Cores>,
    jobs: Arc<AtomicUsize>,
    budget: Arc<Budget>,
    /// The MiB of the budget that no running query expects to use.
    unclaimed: Arc<Semaphore>,
    /// What index builds may take together.
    pub indexing: Arc<Share>,
    /// Present if all the jobs are one query's, so that their time adds up.
    computed_nanos: Option<Arc<AtomicU64>>,
}

impl Resources {
    /// A pool that uses `cores` at a time (0 for all), and a budget for all work.
    pub fn new(cores: usize, budget_bytes: usize) -> Self {
        let all = || std::thread::available_parallelism().map_or(1, usize::from);
        let (reserved_bytes, kept_bytes) = Default::default();
        let budget = Arc::new(Budget { bytes: budget_bytes, reserved_bytes, kept_bytes });
        Self {
            cores: Cores::new(if cores == 0 { all() } else { cores }),
            jobs: Arc::default(),
            indexing: Share::new(budget_bytes / 2, Reservation::new(&budget)),
            budget,
            unclaimed: Arc::new(Semaphore::new(whole_mib(budget_bytes) as usize)),
            computed_nanos: None,
        }
    }

    /// The same resources, for the jobs of one query.
    pub fn for_one_query(&self) -> Self {
        Self { computed_nanos: Some(Arc::default()), ..self.clone() }
    }

    /// Jobs on the pool, running or waiting.
    pub fn jobs(&self) -> usize {
        self.jobs.load(Relaxed)
    }

    pub fn budget_bytes(&self) -> usize {
        self.budget.bytes
    }

    /// What work in progress holds.
    pub fn reserved_bytes(&self) -> usize {
        self.budget.reserved_bytes.load(Relaxed).saturating_sub(self.kept_bytes())
    }

    /// What caches hold between calls.
    pub fn kept_bytes(&self) -> usize {
        self.budget.kept_bytes.load(Relaxed)
    }

    pub fn keep(&self) -> Kept {
        Kept(self.reserve())
    }

    pub fn share(&self, bytes: usize) -> Arc<Share> {
        Share::new(bytes, self.reserve())
    }

    /// An empty reservation.
    pub fn reserve(&self) -> Reservation {
        Reservation::new(&self.budget)
    }

    /// Waits until the budget has room for `expected_bytes` beside what other queries expect to
    /// use. A query that expects more than the whole budget waits until it is alone, and one that
    /// expects under 1 MiB never waits. Nothing is reserved yet, since the guess may be wrong.
    pub async fn admit(&self, expected_bytes: usize) -> Option<OwnedSemaphorePermit> {
        match whole_mib(expected_bytes.min(self.budget.bytes)) {
            0 => None,
            mib => self.unclaimed.clone().acquire_many_owned(mib).await.ok(),
        }
    }

    /// Runs `work` on the CPU pool. Dropping the future makes its [`Job::check`] fail.
    pub async fn run<T: Send + 'static>(
        &self,
        deadline: Instant,
        work: impl FnOnce(&Job) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let caller = Arc::new(());
        let job = Job {
            cores: self.cores.clone(),
            jobs: self.jobs.clone(),
            computed_nanos: self.computed_nanos.clone().unwrap_or_default(),
            budget: self.reserve(),
            deadline,
            caller: Arc::downgrade(&caller),
        };
        let (sender, receiver) = tokio::sync::oneshot::channel();
        self.jobs.fetch_add(1, Relaxed);
        let jobs = self.jobs.clone();
        let counted = Finally(move || _ = jobs.fetch_sub(1, Relaxed));
        let computed = job.computed();
        let run = move || {
            let outcome = catch_unwind(AssertUnwindSafe(|| job.run(work)));
            drop(counted);
            if let Ok(outcome) = outcome {
                _ = sender.send(outcome);
            }
        };
        self.cores.start(computed, Box::new(run));
        let panicked = |_| Error::Internal("the query met a fault; the server's log has it".into());
        receiver.await.map_err(panicked)?
    }
}

fn whole_mib(bytes: usize) -> u32 {
    u32::try_from(bytes >> 20).unwrap_or(u32::MAX)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::time::Duration;

    use parking_lot::Mutex;
    use quadrat_core::key::KeySet;

    use super::*;

    fn spin(job: &Job) -> Result<()> {
        loop {
            job.check()?;
        }
    }

    #[tokio::test]
    async fn a_job_stops_when_its_caller_leaves_or_its_time_is_up_and_a_panic_is_an_error() {
        let resources = Resources::new(1, 0);
        let (soon, never) = (Duration::from_millis(20), Instant::now() + Duration::from_secs(600));
        assert!(tokio::time::timeout(soon, resources.run(never, spin)).await.is_err());
        while resources.jobs() > 0 {
            tokio::task::yield_now().await;
        }
        assert!(matches!(resources.run(Instant::now() + soon, spin).await, Err(Error::Timeout(_))));
        let fault = resources.run::<()>(never, |_| panic!("on purpose"));
        assert!(matches!(fault.await, Err(Error::Internal(_))));
        assert_eq!(resources.run(never, |_| Ok(7)).await, Ok(7));
    }

    #[tokio::test]
    async fn short_jobs_overtake_endless_ones_that_share_a_lock_among_their_workers() {
        let (resources, never) = (Resources::new(2, 0), Instant::now() + Duration::from_secs(600));
        let steps = |count: usize| {
            let shared = Mutex::new(());
            resources.run(never, move |job| {
                let step = |done: &mut usize, _| {
                    let _held = job.lock(&shared);
                    std::thread::sleep(Duration::from_micros(100));
                    *done += 1;
                    job.check()
                };
                Ok(job.fold(0..count, || 0, step)?.into_iter().sum::<usize>())
            })
        };
        let endless = futures::future::join_all([usize::MAX; 3].map(steps));
        let short = async {
            for count in 0..40 {
                assert_eq!(steps(count).await, Ok(count));
            }
        };
        tokio::select! {
            biased;
            ended = endless => panic!("{ended:?}"),
            () = short => assert_eq!(resources.jobs(), 3),
        }
    }

    #[tokio::test]
    async fn only_a_short_query_runs_beside_a_job_that_cannot_give_way() {
        let (resources, never) = (Resources::new(1, 0), Instant::now() + Duration::from_secs(600));
        let (long, pause) = (resources.for_one_query(), Duration::from_millis(150));
        let sleep = move |_: &Job| {
            std::thread::sleep(pause);
            Ok(())
        };
        long.run(never, sleep).await.unwrap();
        let (release, released) = std::sync::mpsc::channel();
        let stuck = resources.run(never, move |_| Ok(released.recv()));
        let others = async {
            tokio::time::sleep(pause).await;
            assert_eq!(resources.run(never, |_| Ok(1)).await, Ok(1));
            assert!(tokio::time::timeout(pause, long.run(never, |_| Ok(2))).await.is_err());
            release.send(()).unwrap();
        };
        assert_eq!(tokio::join!(stuck, others).0, Ok(Ok(())));
        assert_eq!(long.run(never, |_| Ok(3)).await, Ok(3));
    }

    #[tokio::test]
    async fn tasks_spread_over_the_cores_and_a_workers_error_is_the_jobs() {
        let (resources, never) = (Resources::new(3, 0), Instant::now() + Duration::from_secs(600));
        let squares = |failing: usize| {
            resources.run(never, move |job| {
                job.map(0..100, |task| {
                    std::thread::sleep(Duration::from_millis(1));
                    let done = (task * task, std::thread::current().id());
                    if task == failing {
                        Err(Error::Invalid("on purpose".into()))
                    } else {
                        Ok(done)
                    }
                })
            })
        };
        let (results, threads): (Vec<_>, HashSet<_>) =
            squares(100).await.unwrap().into_iter().unzip();
        assert_eq!((results, threads.len()), ((0..100).map(|n| n * n).collect(), 3));
        assert_eq!(squares(70).await, Err(Error::Invalid("on purpose".into())));
    }

    #[tokio::test]
    async fn a_query_waits_for_the_memory_that_it_expects_and_a_small_one_passes_it() {
        let resources = Resources::new(1, 10 << 20);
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
        let resources = Resources::new(1, 100);
        let (first, second) = (resources.reserve(), resources.reserve());
        first.grow(60).unwrap();
        assert!(matches!(second.grow(41), Err(Error::Exhausted(_))));
        drop(first);
        second.grow(100).unwrap();
    }

    #[test]
    fn a_list_or_a_set_is_charged_before_it_grows() {
        let memory = Resources::new(1, 1000).reserve();
        let mut list = Vec::new();
        memory.lengthen(&mut list, 50, 0_u64).unwrap();
        assert!(memory.lengthen(&mut list, 51, 0).is_err());
        assert_eq!((list.capacity(), memory.bytes()), (50, 400));

        let (memory, mut keys) = (Resources::new(1, 100_000).reserve(), KeySet::default());
        while memory.make_room_for_keys(&mut keys, 1, 8).is_ok() {
            keys.intern(&keys.len().to_le_bytes());
            assert_eq!(memory.bytes(), keys.memory_bytes());
        }
        assert!(keys.len() > 1000);
    }
}
