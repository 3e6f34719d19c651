//! An object store in memory whose log puts fail as scripted, and that counts its requests.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::{fmt, io};

use futures::stream::BoxStream;
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta,
    ObjectStore, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};

/// What becomes of one put of a log entry.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    pub is_stored: bool,
    pub answer: Answer,
    pub fails_next_read: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Answer {
    TimedOut,
    Exists,
    DiskFull,
}

#[derive(Debug, Default)]
pub struct Faulty {
    pub memory: InMemory,
    pub faults: Mutex<VecDeque<Fault>>,
    pub reads: AtomicUsize,
    pub listings: AtomicUsize,
    pub refused_puts: AtomicUsize,
    fails_next_read: AtomicBool,
    held_until: Mutex<Option<oneshot::Receiver<()>>>,
    pub put_is_held: Notify,
}

impl Faulty {
    /// The next put of a log entry waits for what this gives.
    pub fn hold_next_put(&self) -> oneshot::Sender<()> {
        let (release, released) = oneshot::channel();
        *self.held_until.lock() = Some(released);
        release
    }
}

fn failure(kind: io::ErrorKind) -> Error {
    Error::Generic { store: "faulty", source: Box::new(io::Error::from(kind)) }
}

impl fmt::Display for Faulty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("faulty")
    }
}

#[async_trait::async_trait]
impl ObjectStore for Faulty {
    async fn put_opts(
        &self,
        path: &Path,
        bytes: PutPayload,
        options: PutOptions,
    ) -> Result<PutResult> {
        // Lets a racing writer in between the look and the put.
        tokio::task::yield_now().await;
        let is_entry = path.as_ref().contains("/log/");
        let held = self.held_until.lock().take_if(|_| is_entry);
        if let Some(released) = held {
            self.put_is_held.notify_one();
            _ = released.await;
        }
        let Some(fault) = is_entry.then(|| self.faults.lock().pop_front()).flatten() else {
            let put = self.memory.put_opts(path, bytes, options).await;
            self.refused_puts.fetch_add(put.is_err().into(), SeqCst);
            return put;
        };
        if fault.is_stored {
            self.memory.put_opts(path, bytes, options).await?;
        }
        self.fails_next_read.store(fault.fails_next_read, SeqCst);
        Err(match fault.answer {
            Answer::TimedOut => failure(io::ErrorKind::TimedOut),
            Answer::DiskFull => failure(io::ErrorKind::StorageFull),
            Answer::Exists => Error::AlreadyExists { path: path.to_string(), source: "409".into() },
        })
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.memory.put_multipart_opts(path, options).await
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        self.reads.fetch_add(1, SeqCst);
        if self.fails_next_read.swap(false, SeqCst) {
            return Err(failure(io::ErrorKind::ConnectionReset));
        }
        self.memory.get_opts(path, options).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        self.memory.delete_stream(paths)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.listings.fetch_add(1, SeqCst);
        self.memory.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.memory.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.memory.copy_opts(from, to, options).await
    }
}
