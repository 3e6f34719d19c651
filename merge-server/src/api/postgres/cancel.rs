//! A client cancels its query on a second connection, by a key that only it was told.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

type Running = Arc<Mutex<CancellationToken>>;

/// Each session's secret and its running request, by its process id.
#[derive(Clone, Default)]
pub struct Cancellations(Arc<Mutex<HashMap<i32, (i32, Running)>>>);

pub struct CancelKey {
    pub process_id: i32,
    pub secret: i32,
    running: Running,
    all: Cancellations,
}

impl Cancellations {
    /// The id is random too, so that one meant for another server seldom names a session here.
    pub fn new_key(&self) -> CancelKey {
        let random = || Uuid::new_v4().as_fields().0 as i32;
        loop {
            let (process_id, secret, running) = (random() & i32::MAX, random(), Running::default());
            if let Entry::Vacant(place) = self.0.lock().entry(process_id) {
                place.insert((secret, running.clone()));
                return CancelKey { process_id, secret, running, all: self.clone() };
            }
        }
    }

    pub fn cancel(&self, process_id: i32, secret: Option<i32>) {
        if let Some((_, running)) = self.0.lock().get(&process_id).filter(|it| Some(it.0) == secret)
        {
            running.lock().cancel();
        }
    }
}

impl CancelKey {
    /// A cancellation that came between requests is for none of those that follow.
    pub fn begin_request(&self) {
        *self.running.lock() = CancellationToken::new();
    }

    pub fn token(&self) -> CancellationToken {
        self.running.lock().clone()
    }
}

impl Drop for CancelKey {
    fn drop(&mut self) {
        self.all.0.lock().remove(&self.process_id);
    }
}
