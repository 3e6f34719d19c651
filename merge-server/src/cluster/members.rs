//! The servers that the entries of `--shard-servers` stand for, as DNS changes.

use std::collections::{BTreeSet, HashSet};
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use futures::future::{join, join_all};
use parking_lot::Mutex;
use quadrat_core::Result;
use quadrat_service::Address;
use tokio::time::{sleep, timeout_at};

use super::replica::{Caller, Replica};
use super::report::ServerReport;

const LOOK_UP_INTERVAL: Duration = Duration::from_secs(2);
/// How long a refresh waits for a server that it can't do without.
const REFRESH_TIMEOUT: Duration = Duration::from_secs(5);
/// How long the other servers have, once those that answered are enough.
const STRAGGLER_TIMEOUT: Duration = Duration::from_millis(250);
const REFRESH_TICK: Duration = Duration::from_millis(10);

pub struct Members(Vec<Arc<ServerName>>);

struct ServerName {
    address: Address,
    caller: Caller,
    /// Never empty: while DNS gives nothing, the name itself stands for its servers.
    replicas: Mutex<Vec<Arc<Replica>>>,
    /// Held during a look-up, which may hang. It says when the last one began.
    looking_up: Arc<tokio::sync::Mutex<Option<Instant>>>,
}

impl Members {
    pub fn new(addresses: &[String], caller: &Caller) -> Result<Self> {
        let start = |address: &String| {
            let name = Arc::new(ServerName::new(address.parse()?, caller.clone())?);
            if !name.is_ip() {
                tokio::spawn(follow(Arc::downgrade(&name)));
            }
            Ok(name)
        };
        addresses.iter().map(start).collect::<Result<_>>().map(Self)
    }

    /// Each server once, with what is known of it.
    pub fn all(&self) -> (Vec<Arc<Replica>>, Vec<ServerReport>) {
        let mut seen = HashSet::new();
        let all = self.0.iter().flat_map(|name| name.servers());
        all.filter(|(_, report)| seen.insert(report.address.clone())).unzip()
    }

    pub fn reports(&self) -> Vec<ServerReport> {
        self.all().1
    }

    /// Looks every name up and checks every server, without waiting for the next turn to. It ends
    /// soon after `is_enough` holds of the new reports.
    pub async fn refresh(
        &self,
        deadline: Option<Instant>,
        is_enough: impl Fn(&[ServerReport]) -> bool,
    ) {
        let started = Instant::now();
        let deadline = deadline.into_iter().fold(started + REFRESH_TIMEOUT, Instant::min);
        let enough = async {
            loop {
                sleep(REFRESH_TICK).await;
                let mut reports = self.reports();
                reports.retain(|report| report.asked >= Some(started));
                if is_enough(&reports) {
                    return sleep(STRAGGLER_TIMEOUT).await;
                }
            }
        };
        tokio::select! {
            _ = join_all(self.0.iter().map(ServerName::refresh)) => {}
            _ = timeout_at(deadline.into(), enough) => {}
        }
    }
}

async fn follow(name: Weak<ServerName>) {
    while let Some(name) = name.upgrade() {
        name.look_up().await;
        drop(name);
        sleep(LOOK_UP_INTERVAL).await;
    }
}

impl ServerName {
    fn new(address: Address, caller: Caller) -> Result<Self> {
        let replicas = Mutex::new(vec![Replica::start(&address, None, &caller)?]);
        Ok(Self { address, caller, replicas, looking_up: Arc::default() })
    }

    fn is_ip(&self) -> bool {
        self.address.host().parse::<IpAddr>().is_ok()
    }

    /// A name such as `localhost` has an address of each IP version for one server, so only those
    /// of a version that has answered count, and IPv4's if both have.
    fn servers(&self) -> Vec<(Arc<Replica>, ServerReport)> {
        let replicas = self.replicas.lock();
        let mut servers: Vec<_> = replicas.iter().map(|it| (it.clone(), it.report())).collect();
        let is_v4 = |replica: &Replica| replica.at.is_none_or(|at| at.is_ipv4());
        let answered = servers.iter().filter(|(_, report)| report.shard_id.is_some());
        if let Some(version) = answered.map(|(replica, _)| is_v4(replica)).max() {
            servers.retain(|(replica, _)| is_v4(replica) == version);
        }
        servers
    }

    async fn refresh(self: &Arc<Self>) {
        let known = self.replicas.lock().clone();
        let check_new = async {
            if !self.is_ip() {
                self.look_up().await;
                let mut new = self.replicas.lock().clone();
                new.retain(|replica| !known.iter().any(|other| Arc::ptr_eq(replica, other)));
                join_all(new.iter().map(|replica| replica.check())).await;
            }
        };
        join(join_all(known.iter().map(|replica| replica.check())), check_new).await;
    }

    async fn look_up(self: &Arc<Self>) {
        let wanted = Instant::now();
        let mut began = self.looking_up.clone().lock_owned().await;
        if *began >= Some(wanted) {
            return;
        }
        let name = self.clone();
        let look_up = move || {
            *began = Some(Instant::now());
            let found = (name.address.host(), name.address.port()).to_socket_addrs();
            if let Err(error) = name.settle(found.map(BTreeSet::from_iter).unwrap_or_default()) {
                tracing::warn!("can't follow {}: {error}", name.address);
            }
        };
        _ = tokio::task::spawn_blocking(look_up).await;
    }

    /// Takes what DNS said. If that is nothing, DNS may be what is down, so the servers that still
    /// answer are kept.
    fn settle(&self, found: BTreeSet<SocketAddr>) -> Result<()> {
        let mut replicas = self.replicas.lock();
        let replica_at = |at: Option<SocketAddr>| match replicas.iter().find(|it| it.at == at) {
            Some(known) => Ok(known.clone()),
            None => Replica::start(&self.address, at, &self.caller),
        };
        if !found.is_empty() {
            *replicas = found.into_iter().map(Some).map(replica_at).collect::<Result<_>>()?;
        } else if !replicas.iter().any(|replica| replica.report().is_usable()) {
            *replicas = vec![replica_at(None)?];
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_name_has_a_server_for_each_address_and_keeps_those_that_stay() {
        // Ports of this test's own, where nothing answers.
        let listeners = [(); 3].map(|()| std::net::TcpListener::bind("127.0.0.1:0").unwrap());
        let [a, b, c] = listeners.each_ref().map(|listener| listener.local_addr().unwrap());
        let name = format!("localhost:{}", a.port()).parse().unwrap();
        let folder = tempfile::tempdir().unwrap();
        let store = quadrat_store::Store::open(folder.path().to_str().unwrap()).await.unwrap();
        let name = ServerName::new(name, Caller { store, dialer: Default::default(), protocol: 1 })
            .unwrap();
        let settle = |found: &[SocketAddr]| {
            name.settle(found.iter().copied().collect()).unwrap();
            let replicas = name.replicas.lock().clone();
            let expected = found.iter().copied().collect::<BTreeSet<_>>();
            assert_eq!(replicas.iter().filter_map(|it| it.at).collect::<BTreeSet<_>>(), expected);
            replicas
        };
        let at_b = |replicas: &[Arc<Replica>]| replicas.iter().find(|it| it.at == Some(b)).cloned();

        let (before, after) = (settle(&[a, b]), settle(&[b, c]));
        assert!(Arc::ptr_eq(&at_b(&before).unwrap(), &at_b(&after).unwrap()));
        assert_eq!(settle(&[]).len(), 1);
    }
}
