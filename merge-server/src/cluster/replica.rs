//! One shard server: its connection, its health, and how busy this merge server keeps it.

use std::cmp::Reverse;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use quadrat_core::Result;
use quadrat_proto::MAX_MESSAGE_BYTES;
use quadrat_proto::internal::shard_service_client::ShardServiceClient;
use quadrat_proto::internal::{DescribeRequest, DescribeResponse, SweepRequest};
use quadrat_service::{Address, Dialer, Link, from_status};
use quadrat_sketch::SLOTS;
use quadrat_store::Store;
use tokio::time::{sleep, timeout};
use tonic::{Code, Status};

use super::report::{ServerReport, ServerState, ShardId};

const CHECK_INTERVAL: Duration = Duration::from_millis(500);
/// One check in so many tells of every table.
const COMPLETE_NEWS_EVERY: u64 = 40;
/// A server that leaves a check unanswered for this long gets no calls until it answers.
const MAX_SILENCE: Duration = Duration::from_secs(2);
/// How long after that the check is given up, and made again.
const MAX_WAIT: Duration = Duration::from_secs(10);
/// How long a server is the last choice, after a call to it failed or lost a race.
const SHUNNED_FOR: Duration = Duration::from_secs(2);

/// Who this merge server is, to its shard servers.
#[derive(Clone)]
pub struct Caller {
    pub store: Store,
    pub dialer: Dialer,
    pub protocol: u32,
}

pub struct Replica {
    /// Which of its name's addresses this is. Without one, the name is dialled as it stands.
    pub at: Option<SocketAddr>,
    pub client: ShardServiceClient<Link>,
    caller: Caller,
    health: Mutex<Health>,
    checks: AtomicU64,
    /// Each running call holds a clone, so the count of references ranks how busy the server is.
    calls: Arc<()>,
}

#[derive(Default)]
struct Health {
    report: ServerReport,
    /// Since when every check has found files still to index.
    behind_since: Option<Instant>,
    shunned_until: Option<Instant>,
    last_called: Option<Instant>,
}

/// Ranks the replicas of one shard, field by field. The one that sorts first is called.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Standing {
    state: Reverse<ServerState>,
    is_cut_off: bool,
    is_shunned: bool,
    pub is_lagging: bool,
    running_calls: usize,
    last_called: Option<Instant>,
}

impl Replica {
    /// Its health is watched for as long as it lives.
    pub fn start(name: &Address, at: Option<SocketAddr>, caller: &Caller) -> Result<Arc<Self>> {
        let client = ShardServiceClient::new(caller.dialer.link(name, at)?);
        let address = at.map_or_else(|| name.to_string(), |at| at.to_string());
        let report = ServerReport {
            name: name.to_string().into(),
            address: address.into(),
            ..ServerReport::default()
        };
        let replica = Arc::new(Self {
            at,
            client: client.max_decoding_message_size(MAX_MESSAGE_BYTES),
            caller: caller.clone(),
            health: Mutex::new(Health { report, ..Health::default() }),
            checks: AtomicU64::default(),
            calls: Arc::default(),
        });
        tokio::spawn(watch(Arc::downgrade(&replica)));
        Ok(replica)
    }

    pub fn report(&self) -> ServerReport {
        self.health.lock().report.clone()
    }

    pub fn standing(&self) -> Standing {
        let health = self.health.lock();
        // A stream always leaves a file or two for a moment, which is no reason to go elsewhere.
        let behind_for = health.report.asked.zip(health.behind_since).map(|(to, from)| to - from);
        Standing {
            state: Reverse(health.report.state.clone()),
            is_cut_off: health.report.is_cut_off,
            is_shunned: health.shunned_until.is_some_and(|until| until > Instant::now()),
            is_lagging: behind_for.is_some_and(|span| span >= CHECK_INTERVAL),
            running_calls: Arc::strong_count(&self.calls) - 1,
            last_called: health.last_called,
        }
    }

    /// What it returns counts as a running call until it is dropped.
    pub fn begin_call(&self) -> Arc<()> {
        self.health.lock().last_called = Some(Instant::now());
        self.calls.clone()
    }

    pub fn shun(&self) {
        self.health.lock().shunned_until = Some(Instant::now() + SHUNNED_FOR);
    }

    /// Asks the server who and how it is.
    pub async fn check(&self) {
        let (asked, mut client) = (Instant::now(), self.client.clone());
        let Caller { store, protocol, .. } = &self.caller;
        let is_complete = self.checks.fetch_add(1, Relaxed).is_multiple_of(COMPLETE_NEWS_EVERY);
        let news = if is_complete { store.versions_known() } else { store.news() };
        let mut answer =
            pin!(client.describe(DescribeRequest { protocol: *protocol, news, is_complete }));
        let answer = match timeout(MAX_SILENCE, &mut answer).await {
            Ok(answer) => answer,
            Err(_) => {
                self.update(asked, |report| report.state = unusable("did not answer in time"));
                let Ok(answer) = timeout(MAX_WAIT, answer).await else { return };
                answer
            }
        };
        // A late answer says how the server is now, whatever later checks have missed.
        let is_late = answer.is_ok() && asked.elapsed() >= MAX_SILENCE;
        let asked = if is_late { Instant::now() } else { asked };
        self.update(asked, |report| match answer {
            Ok(answer) => self.take_in(answer.into_inner(), report),
            Err(status) => report.state = refusal(status),
        });
    }

    pub async fn sweep(&self) -> Result<()> {
        let swept = self.client.clone().sweep(SweepRequest {}).await;
        swept.map(drop).map_err(|status| {
            let label = self.report().label();
            from_status(status).context(format_args!("the cache of {label} was not cleaned up"))
        })
    }

    fn take_in(&self, answer: DescribeResponse, report: &mut ServerReport) {
        let identity = answer.identity.filter(|it| it.shard < it.shards && it.shards <= SLOTS);
        let Some(identity) = identity else {
            report.state = unusable("gave no valid shard number");
            return;
        };
        report.shard_id = Some(ShardId { shard: identity.shard, shards: identity.shards });
        let Caller { store, protocol, .. } = &self.caller;
        let is_ours = identity.store_id == store.id();
        if is_ours {
            store.hear(&answer.news);
        }
        report.finds_store_full = is_ours && answer.store_is_full;
        report.state = if !is_ours {
            unusable("reads another store; give every server the same --store")
        } else if identity.protocol != *protocol {
            unusable(format!(
                "is of another release: it speaks internal protocol {}, and this server {protocol}",
                identity.protocol
            ))
        } else if !answer.ready {
            ServerState::Indexing
        } else if answer.draining {
            ServerState::Draining
        } else {
            ServerState::Ready
        };
        (report.rows, report.index_bytes) = (answer.rows, answer.index_bytes);
        (report.lag_files, report.is_cut_off) = (answer.lag_files, answer.cut_off);
    }

    /// Does nothing if a later check has been answered first.
    fn update(&self, asked: Instant, change: impl FnOnce(&mut ServerReport)) {
        let mut health = self.health.lock();
        let Health { report, behind_since, .. } = &mut *health;
        if report.asked > Some(asked) {
            return;
        }
        let (was_usable, was_ready) = (report.is_usable(), report.state == ServerState::Ready);
        let is_first = report.asked.is_none();
        change(report);
        report.asked = Some(asked);
        if !report.is_usable() {
            (report.rows, report.index_bytes, report.lag_files) = (0, 0, 0);
        }
        *behind_since = (report.lag_files > 0).then(|| behind_since.unwrap_or(asked));
        if was_usable && !report.is_usable() {
            tracing::warn!("{}", report.explain());
        } else if !is_first && was_ready != (report.state == ServerState::Ready) {
            tracing::info!("{}", report.explain());
        }
    }
}

async fn watch(replica: Weak<Replica>) {
    while let Some(replica) = replica.upgrade() {
        replica.check().await;
        drop(replica);
        sleep(CHECK_INTERVAL).await;
    }
}

fn unusable(why: impl Into<Arc<str>>) -> ServerState {
    ServerState::Unusable(why.into())
}

fn refusal(status: Status) -> ServerState {
    match (status.code(), from_status(status)) {
        (Code::Unimplemented, _) => unusable("is not a shard server"),
        (Code::Unauthenticated | Code::PermissionDenied, _) => {
            unusable("refuses this server's token; give every server the same --token")
        }
        (_, error) => unusable(format!("can't be reached: {error}")),
    }
}
