//! Shares a number of cores among jobs, so that short ones overtake long ones.
//!
//! A job runs on a thread of its own, but only while it holds a *core*. Whoever waits for a core is
//! *due* after as long as its query has already computed, and the one that is due first goes next.
//! So a new query goes before all that have run for a while, and yet none waits for ever.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// A thread's stack must hold the deepest expression, even in a build without optimisation.
pub const STACK_BYTES: usize = 16 << 20;
/// Queries that have computed for longer than this all count as equally long.
const MAX_DELAY: Duration = Duration::from_secs(1);
/// A change of threads empties the CPU's cache, so a job only gives way to one that is due at least
/// this much sooner.
const MIN_LEAD: Duration = Duration::from_millis(2);
const IDLE_THREAD_LIFE: Duration = Duration::from_secs(10);

type Work = Box<dyn FnOnce() + Send>;

pub struct Cores {
    pub count: usize,
    state: Mutex<State>,
    /// When the first waiter is due, so that a running job can look without the lock.
    first_due: AtomicU64,
    started: Instant,
}

struct State {
    free: usize,
    /// By when each is due, and then in order of arrival.
    waiters: BTreeMap<(u64, u64), Waiter>,
    arrivals: u64,
    idle_threads: Vec<(ThreadId, SyncSender<Work>)>,
}

enum Waiter {
    /// It has no thread yet.
    New(Work),
    Paused(SyncSender<()>),
}

impl Cores {
    pub fn new(count: usize) -> Arc<Self> {
        let (waiters, idle_threads) = Default::default();
        let state = Mutex::new(State { free: count, waiters, arrivals: 0, idle_threads });
        Arc::new(Self { count, state, first_due: u64::MAX.into(), started: Instant::now() })
    }

    /// Runs `work` on another thread once it has a core. `work` must not panic.
    pub fn start(self: &Arc<Self>, computed: Duration, work: Work) {
        self.request(computed, Waiter::New(work));
    }

    /// Blocks until this thread has a core.
    pub fn take(self: &Arc<Self>, computed: Duration) {
        let (sender, granted) = sync_channel(1);
        self.request(computed, Waiter::Paused(sender));
        _ = granted.recv();
    }

    pub fn give_back(self: &Arc<Self>) {
        let next = self.next_waiter(&mut self.state.lock());
        if let Some(waiter) = next {
            self.grant(waiter);
        }
    }

    /// Whether a job that has a core should give it to a waiter.
    pub fn is_wanted(&self, now: Instant, computed: Duration) -> bool {
        let delay = computed.min(MAX_DELAY);
        // Jobs of a similar length take ever longer turns.
        let lead = MIN_LEAD.max(delay / 2).as_nanos() as u64;
        self.first_due.load(Relaxed).saturating_add(lead) < self.due(now, delay)
    }

    fn due(&self, now: Instant, computed: Duration) -> u64 {
        (now - self.started + computed.min(MAX_DELAY)).as_nanos() as u64
    }

    fn request(self: &Arc<Self>, computed: Duration, waiter: Waiter) {
        let mut state = self.state.lock();
        if state.free > 0 {
            state.free -= 1;
            drop(state);
            return self.grant(waiter);
        }
        state.arrivals += 1;
        let place = (self.due(Instant::now(), computed), state.arrivals);
        state.waiters.insert(place, waiter);
        self.first_due.fetch_min(place.0, Relaxed);
    }

    /// Who gets a core that has just been left. If nobody does, it is free.
    fn next_waiter(&self, state: &mut State) -> Option<Waiter> {
        let next = state.waiters.pop_first();
        let first_due = state.waiters.first_key_value().map_or(u64::MAX, |((due, _), _)| *due);
        self.first_due.store(first_due, Relaxed);
        state.free += usize::from(next.is_none());
        next.map(|(_, waiter)| waiter)
    }

    fn grant(self: &Arc<Self>, waiter: Waiter) {
        let work = match waiter {
            Waiter::Paused(granted) => {
                _ = granted.send(());
                return;
            }
            Waiter::New(work) => work,
        };
        // The thread that worked last has the warmest cache.
        let idle = self.state.lock().idle_threads.pop();
        if let Some((_, thread)) = idle {
            _ = thread.send(work);
            return;
        }
        let cores = self.clone();
        if let Err(error) = thread_builder().spawn(move || cores.serve(work)) {
            tracing::error!("can't start a thread for a query: {error}");
            self.give_back();
        }
    }

    fn serve(self: Arc<Self>, mut work: Work) {
        let (id, (sender, inbox)) = (thread::current().id(), sync_channel(1));
        loop {
            work();
            let mut state = self.state.lock();
            match self.next_waiter(&mut state) {
                Some(Waiter::New(next)) => {
                    work = next;
                    continue;
                }
                Some(Waiter::Paused(granted)) => _ = granted.send(()),
                None => {}
            }
            state.idle_threads.push((id, sender.clone()));
            drop(state);
            work = loop {
                if let Ok(next) = inbox.recv_timeout(IDLE_THREAD_LIFE) {
                    break next;
                }
                // If it is no longer listed, work is on its way.
                if self.state.lock().idle_threads.extract_if(.., |it| it.0 == id).count() > 0 {
                    return;
                }
            };
        }
    }
}

pub fn thread_builder() -> thread::Builder {
    thread::Builder::new().name("quadrat-cpu".into()).stack_size(STACK_BYTES)
}
