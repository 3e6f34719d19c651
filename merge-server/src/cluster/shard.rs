//! One shard, whichever of its replicas answers.

use std::sync::Arc;
use std::time::Duration;

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use quadrat_core::{Error, Result};
use quadrat_proto::internal::Identity;
use quadrat_proto::internal::shard_service_client::ShardServiceClient;
use quadrat_service::{Link, from_status};
use tokio::time::sleep;
use tonic::{Code, Status};

use super::ClusterInner;
use super::choice::listed;
use super::hedge::Pace;
use super::replica::{Caller, Replica};
use super::report::{ServerReport, ShardId};

/// How often a running call is looked at.
const TICK: Duration = Duration::from_millis(25);

pub type ShardClient = ShardServiceClient<Link>;

#[derive(Clone)]
pub struct Shard {
    pub(super) shard_id: ShardId,
    /// As they were when the shard set was chosen, also those that are down. Never empty.
    pub(super) replicas: Vec<Arc<Replica>>,
    pub(super) cluster: Arc<ClusterInner>,
}

/// A replica that has been chosen for a call.
pub struct Target {
    /// What the request must say that it expects.
    pub identity: Identity,
    replica: Arc<Replica>,
    _running: Arc<()>,
}

impl Target {
    pub fn client(&self) -> ShardClient {
        self.replica.client.clone()
    }

    /// The error for a call to it that failed. It names the server, unless the request is at fault.
    pub fn blame(&self, status: Status) -> Error {
        let Identity { shard, shards, .. } = self.identity;
        let label = ShardId { shard, shards }.at(&self.replica.report().location());
        match (status.code(), from_status(status)) {
            (Code::InvalidArgument, error) => error,
            (Code::Unimplemented, _) => {
                Error::Unavailable(format!("{label} is no longer a shard server"))
            }
            // The caller is still here, and was let in, so neither is its own doing.
            (Code::Cancelled | Code::Unauthenticated | Code::PermissionDenied, error) => {
                Error::Unavailable(error.to_string()).context(label)
            }
            (_, error) => error.context(label),
        }
    }
}

/// Whether another replica might do better.
fn is_worth_moving(error: &Error) -> bool {
    !matches!(error, Error::Invalid(_) | Error::Flawed(..) | Error::Timeout(_))
}

impl Shard {
    pub fn label(&self) -> String {
        let locations = self.replicas.iter().map(|replica| replica.report().location());
        self.shard_id.at(&listed(locations, " or "))
    }

    pub fn is_replicated(&self) -> bool {
        self.replicas.len() > 1
    }

    pub fn first_choice(&self) -> Target {
        let best = self.replicas.iter().min_by_key(|replica| replica.standing());
        self.engage(best.unwrap_or(&self.replicas[0]))
    }

    /// Makes a call that may be made twice, on one replica after another until one answers. With a
    /// `pace`, a slow replica is raced against another.
    pub async fn ask<T, F: Future<Output = Result<T, Status>>>(
        &self,
        pace: Option<&Pace>,
        call: impl Fn(ShardClient, Identity) -> F,
    ) -> Result<T> {
        self.ask_some_replica(pace, |_| false, call).await.map(|(_, reply)| reply)
    }

    /// The same, and which replica answered. A refusal is an answer, but it wins no race.
    pub async fn ask_some_replica<T, F: Future<Output = Result<T, Status>>>(
        &self,
        pace: Option<&Pace>,
        is_refusal: fn(&T) -> bool,
        call: impl Fn(ShardClient, Identity) -> F,
    ) -> Result<(Target, T)> {
        let (mut tried, mut running) = (Vec::new(), Vec::new());
        let mut attempts = FuturesUnordered::new();
        let mut next = Some(self.first_choice());
        self.cluster.hedge_budget.note_call();
        loop {
            if let Some(target) = next.take() {
                tried.push(target.replica.clone());
                running.push(target.replica.clone());
                let reply = call(target.client(), target.identity.clone());
                attempts.push(reply.map(|reply| (target, reply)));
            }
            let (target, reply) = tokio::select! {
                biased;
                Some(ended) = attempts.next() => ended,
                () = sleep(TICK) => {
                    next = self.hedge(&tried, &running, pace);
                    continue;
                }
            };
            let is_other = |replica: &Arc<Replica>| !Arc::ptr_eq(replica, &target.replica);
            let error = match reply {
                Ok(reply) if is_refusal(&reply) && running.len() > 1 => {
                    running.retain(is_other);
                    continue;
                }
                Ok(reply) => {
                    // These had a head start, and lost.
                    running.iter().take_while(|it| is_other(it)).for_each(|it| it.shun());
                    return Ok((target, reply));
                }
                Err(status) => target.blame(status),
            };
            self.give_up_on(&target, error.clone())?;
            running.retain(is_other);
            if running.is_empty() {
                let spare =
                    self.spare(&tried, ServerReport::is_usable).ok_or_else(|| error.clone())?;
                next = Some(self.retry_on(&spare, &error));
            }
        }
    }

    /// Makes a replica that failed the last choice. Gives the error back if no other would do better.
    pub fn give_up_on(&self, failed: &Target, error: Error) -> Result<()> {
        if !is_worth_moving(&error) {
            return Err(error);
        }
        failed.replica.shun();
        Ok(())
    }

    /// For a call that can't be raced: ends once `target` has stopped answering and another replica
    /// could take over.
    pub async fn until_replaceable(&self, target: &Target) -> Error {
        loop {
            sleep(TICK).await;
            let report = target.replica.report();
            let tried = std::slice::from_ref(&target.replica);
            if !report.is_usable() && self.spare(tried, ServerReport::serves).is_some() {
                return Error::Unavailable(report.explain());
            }
        }
    }

    /// The replica to take over from one that has failed with `error`, if there is any use.
    pub async fn successor(&self, failed: &Target, error: &Error) -> Option<Target> {
        self.give_up_on(failed, error.clone()).ok()?;
        let spare = || self.spare(std::slice::from_ref(&failed.replica), ServerReport::is_usable);
        if spare().is_none() {
            self.cluster.members.refresh(None, |_| spare().is_some()).await;
        }
        spare().map(|spare| self.retry_on(&spare, error))
    }

    fn hedge(
        &self,
        tried: &[Arc<Replica>],
        running: &[Arc<Replica>],
        pace: Option<&Pace>,
    ) -> Option<Target> {
        let is_gone = running.iter().all(|replica| !replica.report().is_usable());
        let is_lagging = pace.is_some() && running.iter().all(|it| it.standing().is_lagging);
        let is_late = running.len() == 1 && pace.is_some_and(Pace::is_late);
        if !(is_gone || is_lagging || is_late) {
            return None;
        }
        let spare = self.spare(tried, ServerReport::serves)?;
        let is_sure_gain = is_gone || is_lagging && !spare.standing().is_lagging;
        (is_sure_gain || is_late && self.cluster.hedge_budget.try_spend()).then(|| {
            self.cluster.counters.lock().hedges += 1;
            self.engage(&spare)
        })
    }

    /// The best of the shard's other replicas, as they are now.
    fn spare(
        &self,
        tried: &[Arc<Replica>],
        will_do: fn(&ServerReport) -> bool,
    ) -> Option<Arc<Replica>> {
        let (replicas, reports) = self.cluster.members.all();
        let all = replicas.into_iter().zip(reports);
        all.filter(|(_, report)| report.shard_id == Some(self.shard_id) && will_do(report))
            .map(|(replica, _)| replica)
            .filter(|replica| !tried.iter().any(|other| Arc::ptr_eq(replica, other)))
            .min_by_key(|replica| replica.standing())
    }

    fn retry_on(&self, replica: &Arc<Replica>, error: &Error) -> Target {
        tracing::debug!("trying another replica: {error}");
        self.cluster.counters.lock().retries += 1;
        self.engage(replica)
    }

    fn engage(&self, replica: &Arc<Replica>) -> Target {
        let ShardId { shard, shards } = self.shard_id;
        let Caller { store, protocol, .. } = &self.cluster.caller;
        let identity =
            Identity { store_id: store.id().to_owned(), shard, shards, protocol: *protocol };
        Target { identity, replica: replica.clone(), _running: replica.begin_call() }
    }
}
