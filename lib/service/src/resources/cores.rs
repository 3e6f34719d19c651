//! Shares a number of cores among jobs, so that short ones overtake long ones.
//!
//! A job runs on a thread of its own, but only while it holds a *core*. Whoever waits for a core is
//! *due* after as long as its query has already computed, and the one that is due first goes next.
//! So a new query goes before all that have run for a while, and yet none waits for ever.
//!
//! A job gives way only where it checks. Some steps can't, such as growing a table of millions, so a
//! short query doesn't wait for a job that has been *silent* for a while: it runs beside it.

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
const SILENT_AFTER: Duration = Duration::from_millis(2);
const SHORT_QUERY: Duration = Duration::from_millis(100);
const IDLE_THREAD_LIFE: Duration = Duration::from_secs(10);

thread_local! {
    /// When this thread last looked for waiters.
    static LAST_HEARD: Arc<AtomicU64> = Arc::default();
}

type Work = Box<dyn FnOnce() + Send>;

pub struct Cores {
    pub count: usize,
    state: Mutex<State>,
    /// When the first waiter is due, so that a running job can look without the lock.
    first_due: AtomicU64,
    started: Instant,
}

struct State {
    /// How many cores have been given out. Beside silent jobs, that is more than there are.
    taken: usize,
    /// When each thread that has one was last heard.
    holders: Vec<Arc<AtomicU64>>,
    /// By when each is due, and then in order of arrival. Each comes with its query's time so far.
    waiters: BTreeMap<(u64, u64), (Waiter, Duration)>,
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
        let (holders, waiters, idle_threads) = Default::default();
        let state = Mutex::new(State { taken: 0, holders, waiters, arrivals: 0, idle_threads });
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
        self.begin_turn();
    }

    pub fn give_back(self: &Arc<Self>) {
        let next = self.next_waiter(&mut self.state.lock());
        if let Some(waiter) = next {
            self.grant(waiter);
        }
    }

    /// Whether a job that has a core should give it to a waiter.
    pub fn is_wanted(&self, now: Instant, computed: Duration) -> bool {
        LAST_HEARD.with(|heard| heard.store(self.due(now, Duration::ZERO), Relaxed));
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
        if self.has_room(&state, computed) {
            state.taken += 1;
            drop(state);
            return self.grant(waiter);
        }
        state.arrivals += 1;
        let place = (self.due(Instant::now(), computed), state.arrivals);
        state.waiters.insert(place, (waiter, computed));
        self.first_due.fetch_min(place.0, Relaxed);
    }

    fn has_room(&self, state: &State, computed: Duration) -> bool {
        let silent = || {
            let now = self.due(Instant::now(), Duration::ZERO);
            let is_silent = |heard: &&Arc<AtomicU64>| {
                heard.load(Relaxed) + (SILENT_AFTER.as_nanos() as u64) < now
            };
            state.holders.iter().filter(is_silent).count().min(self.count)
        };
        // An endless run of silent short queries must not keep the cores from the rest.
        let is_none_overdue = || {
            self.first_due.load(Relaxed).saturating_add(MAX_DELAY.as_nanos() as u64)
                > self.due(Instant::now(), Duration::ZERO)
        };
        state.taken < self.count
            || computed < SHORT_QUERY && state.taken < self.count + silent() && is_none_overdue()
    }

    fn begin_turn(&self) {
        let heard = LAST_HEARD.with(Arc::clone);
        heard.store(self.due(Instant::now(), Duration::ZERO), Relaxed);
        self.state.lock().holders.push(heard);
    }

    /// Takes this thread's core back, and says who gets it.
    fn next_waiter(&self, state: &mut State) -> Option<Waiter> {
        LAST_HEARD.with(|ours| state.holders.retain(|heard| !Arc::ptr_eq(heard, ours)));
        state.taken -= 1;
        let (_, (_, computed)) = state.waiters.first_key_value()?;
        let next = self.has_room(state, *computed).then(|| state.waiters.pop_first())??;
        let first_due = state.waiters.first_key_value().map_or(u64::MAX, |((due, _), _)| *due);
        self.first_due.store(first_due, Relaxed);
        state.taken += 1;
        Some(next.1.0)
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
            self.begin_turn();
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
