//! A port's open connections: how many there may be, and when one has been useless for too long.
//!
//! A full port closes the connection that has been idle the longest, so idle clients can't keep
//! others out. One that has a request in progress is closed only if its reader stops.

use std::collections::HashMap;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use super::calls::Protocol;

/// How long a client may take over a request's head, or go without reading what it is sent.
pub const MAX_SILENCE: Duration = Duration::from_secs(30);
/// Longer than load balancers keep theirs by default, so that they are the ones to close.
const MAX_HTTP_IDLE: Duration = Duration::from_secs(75);
/// gRPC's clients expect a connection to last, and pings find those that are dead.
const MAX_GRPC_IDLE: Duration = Duration::from_secs(3600);
/// A person's `psql` stays open, and has settings that would be lost.
const MAX_POSTGRES_IDLE: Duration = Duration::from_secs(24 * 3600);

pub(super) struct Connections {
    pub protocol: Protocol,
    max: usize,
    /// By the address of its state.
    open: Arc<Mutex<HashMap<usize, Activity>>>,
}

/// What one connection is doing.
#[derive(Clone)]
pub(super) struct Activity(Arc<Mutex<State>>);

struct State {
    requests: usize,
    /// When a request last ended or, over HTTP, a reply last moved.
    last_used: Instant,
    /// Since when a request has been on its way, with none in progress.
    awaited_since: Option<Instant>,
    /// Since when the client has taken nothing of what there is to send.
    stalled_since: Option<Instant>,
    is_closed: bool,
    /// Of whoever waits to read, and to write.
    wakers: [Option<Waker>; 2],
}

impl State {
    fn close(&mut self) {
        self.is_closed = true;
        self.wakers.iter_mut().filter_map(Option::take).for_each(Waker::wake);
    }
}

impl Connections {
    pub fn new(protocol: Protocol, max: usize) -> Self {
        Self { protocol, max, open: Arc::default() }
    }

    /// `None` if the port is full of connections that are all at work.
    pub fn admit(&self, stream: TcpStream) -> Option<Connection> {
        let mut open = self.open.lock();
        if open.len() >= self.max {
            let idle = open.iter().filter_map(|(key, activity)| {
                let state = activity.0.lock();
                (state.requests == 0).then_some((state.last_used, *key))
            });
            let (_, key) = idle.min()?;
            open.remove(&key)?.0.lock().close();
        }
        let now = Instant::now();
        let activity = Activity(Arc::new(Mutex::new(State {
            requests: 0,
            last_used: now,
            awaited_since: Some(now),
            stalled_since: None,
            is_closed: false,
            wakers: Default::default(),
        })));
        open.insert(activity.key(), activity.clone());
        Some(Connection { stream, activity, protocol: self.protocol, open: self.open.clone() })
    }

    pub fn close_overdue(&self, now: Instant) {
        let max_idle = match self.protocol {
            Protocol::Http => MAX_HTTP_IDLE,
            Protocol::Grpc => MAX_GRPC_IDLE,
            Protocol::Postgres => MAX_POSTGRES_IDLE,
        };
        let is_late = |since: Option<Instant>| since.is_some_and(|it| it + MAX_SILENCE <= now);
        self.open.lock().retain(|_, activity| {
            let mut state = activity.0.lock();
            let is_idle = state.requests == 0 && state.last_used + max_idle <= now;
            if is_idle || is_late(state.awaited_since) || is_late(state.stalled_since) {
                state.close();
            }
            !state.is_closed
        });
    }
}

impl Activity {
    fn key(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    /// The request is in progress until what this gives is dropped.
    pub fn begin_request(self) -> impl Drop + Send + Sync {
        let mut state = self.0.lock();
        (state.requests, state.awaited_since) = (state.requests + 1, None);
        drop(state);
        crate::resources::Finally(move || {
            let mut state = self.0.lock();
            (state.requests, state.last_used) = (state.requests - 1, Instant::now());
        })
    }
}

/// A socket that fails once its port has given up on it.
pub(super) struct Connection {
    pub stream: TcpStream,
    pub activity: Activity,
    protocol: Protocol,
    open: Arc<Mutex<HashMap<usize, Activity>>>,
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.open.lock().remove(&self.activity.key());
    }
}

const READING: usize = 0;
const WRITING: usize = 1;

impl Connection {
    /// Ends once there is a byte to read, and leaves it to be read.
    pub async fn first_byte(&self) -> io::Result<u8> {
        let mut byte = [0];
        let peek = |context: &mut Context| {
            self.poll_open(READING, context)?;
            self.stream.poll_peek(context, &mut ReadBuf::new(&mut byte))
        };
        match std::future::poll_fn(peek).await? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            _ => Ok(byte[0]),
        }
    }

    fn poll_open(&self, direction: usize, context: &Context) -> io::Result<()> {
        let mut state = self.activity.0.lock();
        state.wakers[direction] = Some(context.waker().clone());
        if state.is_closed { Err(io::ErrorKind::TimedOut.into()) } else { Ok(()) }
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        self.poll_open(READING, context)?;
        let read = Pin::new(&mut self.stream).poll_read(context, buffer);
        if read.is_ready() && self.protocol == Protocol::Http {
            let mut state = self.activity.0.lock();
            if state.requests == 0 {
                state.awaited_since.get_or_insert_with(Instant::now);
            }
        }
        read
    }
}

impl AsyncWrite for Connection {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        parts: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        self.poll_open(WRITING, context)?;
        let written = Pin::new(&mut self.stream).poll_write_vectored(context, parts);
        let (mut state, now) = (self.activity.0.lock(), Instant::now());
        state.stalled_since = written.is_pending().then(|| state.stalled_since.unwrap_or(now));
        // An HTTP reply is still being sent after its request has ended.
        if written.is_ready() && self.protocol == Protocol::Http {
            state.last_used = now;
        }
        written
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

/// Raises this process's limit on open files as far as it may, and gives the limit.
#[cfg(unix)]
pub fn raise_file_limit() -> Option<u64> {
    use rustix::process::{Resource::Nofile, Rlimit, getrlimit, setrlimit};
    /// Some systems refuse an endless limit, and macOS one above this.
    const MODEST: u64 = 10_240;
    let Rlimit { current, maximum } = getrlimit(Nofile);
    let wanted = current.map(|current| current.max(maximum.unwrap_or(MODEST)));
    _ = setrlimit(Nofile, Rlimit { current: wanted, maximum });
    getrlimit(Nofile).current
}

#[cfg(not(unix))]
pub fn raise_file_limit() -> Option<u64> {
    None
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;

    use super::*;

    async fn connect(port: &Connections) -> (TcpStream, Option<Connection>) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        (client, port.admit(listener.accept().await.unwrap().0))
    }

    fn is_closed(connection: &Option<Connection>) -> bool {
        connection.as_ref().unwrap().activity.0.lock().is_closed
    }

    fn begin(connection: &Option<Connection>) -> impl Drop + use<> {
        connection.as_ref().unwrap().activity.clone().begin_request()
    }

    #[tokio::test]
    async fn a_full_port_closes_its_longest_idle_connection_and_never_a_busy_one() {
        let port = Connections::new(Protocol::Http, 3);
        let all = [connect(&port).await, connect(&port).await, connect(&port).await];
        let _oldest = begin(&all[0].1);
        let fourth = connect(&port).await;
        assert_eq!(all.each_ref().map(|it| is_closed(&it.1)), [false, true, false]);
        let _others = (begin(&all[2].1), begin(&fourth.1));
        assert!(connect(&port).await.1.is_none());
    }

    #[tokio::test]
    async fn half_a_request_and_a_stalled_reader_get_less_time_than_an_idle_connection() {
        let port = Connections::new(Protocol::Http, 9);
        let [mut half, mut stalled] = [connect(&port).await, connect(&port).await];
        let [silent, idle, busy] =
            [connect(&port).await, connect(&port).await, connect(&port).await];
        drop((begin(&half.1), begin(&idle.1)));
        let _running = (begin(&busy.1), begin(&stalled.1));
        half.0.write_all(b"GET /").await.unwrap();
        half.1.as_mut().unwrap().read_exact(&mut [0; 5]).await.unwrap();
        while stalled.1.as_mut().unwrap().write(&[0; 1 << 16]).now_or_never().is_some() {}

        let closed_after = |seconds| {
            port.close_overdue(Instant::now() + Duration::from_secs(seconds));
            [&silent, &half, &stalled, &idle, &busy].map(|it| is_closed(&it.1))
        };
        assert_eq!(closed_after(10), [false; 5]);
        assert_eq!(closed_after(30), [true, true, true, false, false]);
        assert_eq!(closed_after(75), [true, true, true, true, false]);
    }
}
