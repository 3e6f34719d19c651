//! Work in progress on the CPU pool: when it stops, when it gives way, and how it spreads over
//! several cores.

use std::cell::Cell;
use std::panic::resume_unwind;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use quadrat_core::expr::metering_text;
use quadrat_core::{Error, Result};

use super::Reservation;
use super::cores::{Cores, thread_builder};

/// Shorter work is done before a second thread would have started.
const ALONE_FOR: Duration = Duration::from_micros(500);

thread_local! {
    /// Up to when this thread's time on its core has been added to its query's.
    static COUNTED_UNTIL: Cell<Instant> = Cell::new(Instant::now());
}

pub struct Job {
    pub(super) cores: Arc<Cores>,
    /// How many jobs there are, running or waiting.
    pub(super) jobs: Arc<AtomicUsize>,
    /// How long its query has had a core, over all its jobs and threads.
    pub(super) computed_nanos: Arc<AtomicU64>,
    /// Always empty. Each of its threads has a sibling, for the text that expressions make.
    pub(super) budget: Reservation,
    pub(super) deadline: Instant,
    /// It is gone once the caller has stopped waiting.
    pub(super) caller: Weak<()>,
}

impl Job {
    /// Gives way to shorter queries, and fails once nobody wants the result. Long loops call it at
    /// least every millisecond or so. A lock that is held across it must be taken by [`Self::lock`].
    pub fn check(&self) -> Result<()> {
        let now = self.give_way();
        if self.caller.strong_count() == 0 {
            Err(Error::Cancelled("the query was cancelled".into()))
        } else if now >= self.deadline {
            Err(Error::Timeout("the query ran out of time; raise `timeout` or ask for less".into()))
        } else {
            Ok(())
        }
    }

    /// For loops that can't stop, such as a sort. Gives the time at which it went on.
    pub fn give_way(&self) -> Instant {
        let now = self.count_time();
        if !self.cores.is_wanted(now, self.computed()) {
            return now;
        }
        self.wait(|| ());
        Instant::now()
    }

    /// Leaves the core to others while `blocked` waits for something.
    pub fn wait<T>(&self, blocked: impl FnOnce() -> T) -> T {
        self.leave_core();
        let _afterwards = Finally(|| self.take_core());
        blocked()
    }

    /// Whoever has the lock may be waiting for a core, so this doesn't keep one meanwhile.
    pub fn lock<'a, T>(&self, mutex: &'a Mutex<T>) -> MutexGuard<'a, T> {
        mutex.try_lock().unwrap_or_else(|| self.wait(|| mutex.lock()))
    }

    /// Hands out `tasks` in order, to workers that each keep one state. Gives at least one state.
    ///
    /// Workers are added as it goes, up to this job's share of the cores. Splitting work costs a
    /// merge, so a busy pool doesn't split.
    pub fn fold<T: Send, S: Send>(
        &self,
        tasks: impl IntoIterator<Item = T, IntoIter: Send>,
        start: impl Fn() -> S + Sync,
        step: impl Fn(&mut S, T) -> Result<()> + Sync,
    ) -> Result<Vec<S>> {
        let tasks = Mutex::new(Some(tasks.into_iter().peekable()));
        let next = || tasks.lock().as_mut()?.next();
        let has_more = || tasks.lock().as_mut().is_some_and(|rest| rest.peek().is_some());
        let work = |before_task: &mut dyn FnMut()| {
            // A worker that fails stops the others too.
            let _at_the_end = Finally(|| *tasks.lock() = None);
            let mut state = start();
            // No worker waits for a core while it has a task that it has yet to begin.
            while let Some(task) = self.check().map(|()| next())? {
                before_task();
                step(&mut state, task)?;
            }
            Ok(state)
        };
        let help = || {
            self.take_core();
            let _at_the_end = Finally(|| self.leave_core());
            has_more().then(|| self.metered(|| work(&mut || ())))
        };
        let started = Instant::now();
        thread::scope(|scope| {
            let mut helpers = Vec::new();
            let first = work(&mut || {
                let lacking = self.share_of_cores().saturating_sub(1 + helpers.len());
                if lacking > 0 && started.elapsed() >= ALONE_FOR && has_more() {
                    let spawn = |_| thread_builder().spawn_scoped(scope, help).ok();
                    helpers.extend((0..lacking.min(1 + helpers.len())).filter_map(spawn));
                }
            });
            let mut states = vec![first];
            if !helpers.is_empty() {
                let ended = helpers.into_iter().map(|helper| helper.join());
                let ended: Vec<_> = self.wait(|| ended.collect());
                states.extend(
                    ended.into_iter().flat_map(|it| it.unwrap_or_else(|e| resume_unwind(e))),
                );
            }
            states.into_iter().collect()
        })
    }

    /// The result of each task, in the tasks' order.
    pub fn map<T: Send, R: Send>(
        &self,
        tasks: impl IntoIterator<Item = T, IntoIter: Send>,
        work: impl Fn(T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let step = |results: &mut Vec<_>, (number, task)| {
            results.push((number, work(task)?));
            Ok(())
        };
        let results = self.fold(tasks.into_iter().enumerate(), Vec::new, step)?;
        let mut results: Vec<_> = results.into_iter().flatten().collect();
        results.sort_unstable_by_key(|(number, _)| *number);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }

    /// How many jobs share the pool, this one included.
    pub fn job_count(&self) -> usize {
        self.jobs.load(Relaxed).max(1)
    }

    /// Runs `work` on a thread that has just been given a core.
    pub(super) fn run<T>(&self, work: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        COUNTED_UNTIL.set(Instant::now());
        let _at_the_end = Finally(|| _ = self.count_time());
        self.check().and_then(|()| self.metered(|| work(self)))
    }

    fn metered<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut memory = self.budget.sibling();
        metering_text(Box::new(move |bytes| memory.grow_to(bytes)), work)
    }

    pub(super) fn computed(&self) -> Duration {
        Duration::from_nanos(self.computed_nanos.load(Relaxed))
    }

    fn share_of_cores(&self) -> usize {
        self.cores.count.div_ceil(self.job_count())
    }

    fn take_core(&self) {
        self.cores.take(self.computed());
        COUNTED_UNTIL.set(Instant::now());
    }

    fn leave_core(&self) {
        self.count_time();
        self.cores.give_back();
    }

    fn count_time(&self) -> Instant {
        let now = Instant::now();
        let since = COUNTED_UNTIL.replace(now);
        self.computed_nanos.fetch_add((now - since).as_nanos() as u64, Relaxed);
        now
    }
}

/// Runs when it is dropped, and so also after an error or a panic.
pub struct Finally<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for Finally<F> {
    fn drop(&mut self) {
        self.0();
    }
}
