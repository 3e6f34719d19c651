//! A few queries run, a bounded number wait in order of arrival, and the rest are refused at once.

use std::time::Instant;

use quadrat_core::{Error, Result};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout_at;

pub struct Admission {
    max_queries: u32,
    max_queued: u32,
    running: Semaphore,
    running_or_queued: Semaphore,
}

impl Admission {
    pub fn new(max_queries: u32, max_queued: u32) -> Self {
        Self {
            max_queries,
            max_queued,
            running: Semaphore::new(max_queries as usize),
            running_or_queued: Semaphore::new(max_queries as usize + max_queued as usize),
        }
    }

    /// How many queries are running, how many are waiting, and how many may wait.
    pub(super) fn load(&self) -> (u32, u32, u32) {
        let running = self.max_queries - self.running.available_permits() as u32;
        let free = self.running_or_queued.available_permits() as u32;
        let queued = (self.max_queries + self.max_queued - free).saturating_sub(running);
        (running, queued, self.max_queued)
    }

    /// A place in the queue, until it is dropped.
    pub(super) fn join(&self) -> Result<SemaphorePermit<'_>> {
        self.running_or_queued.try_acquire().map_err(|_| {
            Error::Exhausted(format!(
                "the server is busy, with {} queries running and {} waiting; \
                 try again later, or raise --max-queries or --max-queued",
                self.max_queries, self.max_queued
            ))
        })
    }

    /// Gives whoever has a place the right to run, until it is dropped.
    pub(super) async fn turn<'a>(
        &'a self,
        place: SemaphorePermit<'a>,
        deadline: Option<Instant>,
    ) -> Result<[SemaphorePermit<'a>; 2]> {
        let turn = self.running.acquire();
        let turn = match deadline {
            None => turn.await,
            Some(deadline) => timeout_at(deadline.into(), turn).await.map_err(|_| {
                Error::Timeout("the query ran out of time while it waited in the queue; raise `timeout` or --max-queries".into())
            })?,
        };
        Ok([turn.map_err(|error| Error::Internal(error.to_string()))?, place])
    }

    pub(super) async fn enter(
        &self,
        deadline: Option<Instant>,
    ) -> Result<[SemaphorePermit<'_>; 2]> {
        self.turn(self.join()?, deadline).await
    }
}

#[cfg(test)]
mod tests {
    use futures::poll;

    use super::*;

    #[tokio::test]
    async fn one_runs_one_waits_and_the_next_is_refused() {
        let admission = Admission::new(1, 1);
        let running = admission.enter(None).await.unwrap();
        let mut waiting = Box::pin(admission.enter(None));
        assert!(poll!(&mut waiting).is_pending());
        assert_eq!(admission.load(), (1, 1, 1));
        assert!(matches!(admission.enter(None).await, Err(Error::Exhausted(_))));
        drop(running);
        assert!(waiting.await.is_ok());
    }

    #[tokio::test]
    async fn a_caller_that_gives_up_frees_its_place() {
        let admission = Admission::new(1, 1);
        let _running = admission.enter(None).await.unwrap();
        for _ in 0..2 {
            assert!(matches!(admission.enter(Some(Instant::now())).await, Err(Error::Timeout(_))));
        }
    }
}
