//! Holds back each message of a gRPC load until there is memory for it.
//!
//! tonic reads a whole message before a handler sees any of it. But each begins with its length, so
//! the body can wait there, and the client then waits too.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, BodyDataStream, Bytes};
use axum::extract::{Request, State};
use futures::{StreamExt, stream};
use quadrat_proto::MAX_MESSAGE_BYTES;
use quadrat_service::resources::{Portion, Share};
use tokio::time::timeout;

const LOAD_PATH: &str = "/quadrat.v1.TableService/Load";
/// A flag, and the length in four bytes.
const PREFIX_BYTES: usize = 5;
/// A call's window holds as much anyway.
const UNCOUNTED_BYTES: usize = 512 << 10;
/// What a call waits for at least, so that few are let in on a short first message.
const LEAST_BYTES: usize = 4 << 20;
/// A call whose client sends nothing for so long gives its memory back.
const MAX_IDLE: Duration = Duration::from_secs(1);

/// The middleware.
pub async fn hold_back(State(share): State<Arc<Share>>, request: Request) -> Request {
    if request.uri().path() != LOAD_PATH {
        return request;
    }
    request.map(|body| {
        let intake = Intake {
            chunks: body.into_data_stream(),
            lengths: Lengths::default(),
            share,
            portion: None,
        };
        Body::from_stream(stream::unfold(intake, async |mut intake| {
            Some((intake.next().await?, intake))
        }))
    })
}

struct Intake {
    chunks: BodyDataStream,
    lengths: Lengths,
    share: Arc<Share>,
    /// It is kept from one message to the next, as tonic's buffer is.
    portion: Option<Portion>,
}

impl Intake {
    async fn next(&mut self) -> Option<Result<Bytes, axum::Error>> {
        let chunk = match timeout(MAX_IDLE, self.chunks.next()).await {
            Ok(chunk) => chunk?,
            Err(_) => {
                self.portion.take_if(|_| self.lengths.bytes_left == 0);
                self.chunks.next().await?
            }
        };
        // A longer message is tonic's to refuse.
        let counted = UNCOUNTED_BYTES..=MAX_MESSAGE_BYTES;
        let longest = chunk.as_ref().ok().and_then(|chunk| self.lengths.longest_in(chunk));
        match (longest.filter(|bytes| counted.contains(bytes)), &self.portion) {
            (None, _) => {}
            // Calls that waited while they held memory would wait for each other.
            (Some(bytes), Some(held)) => held.memory.set_for_load(bytes.max(held.memory.bytes())),
            (Some(bytes), None) => {
                self.portion.insert(self.share.portion()).grow_to(bytes.max(LEAST_BYTES)).await
            }
        }
        Some(chunk)
    }
}

/// Follows the messages through a body.
#[derive(Default)]
struct Lengths {
    prefix: Vec<u8>,
    /// Of the current message.
    bytes_left: usize,
}

impl Lengths {
    /// The longest of the messages whose prefix ends in this chunk.
    fn longest_in(&mut self, mut chunk: &[u8]) -> Option<usize> {
        let mut longest = None;
        loop {
            let skipped = self.bytes_left.min(chunk.len());
            (chunk, self.bytes_left) = (&chunk[skipped..], self.bytes_left - skipped);
            let taken;
            (taken, chunk) = chunk.split_at((PREFIX_BYTES - self.prefix.len()).min(chunk.len()));
            self.prefix.extend_from_slice(taken);
            let [_, a, b, c, d] = self.prefix[..] else { return longest };
            self.prefix.clear();
            self.bytes_left = u32::from_be_bytes([a, b, c, d]) as usize;
            longest = longest.max(Some(self.bytes_left));
        }
    }
}

#[cfg(test)]
#[test]
fn lengths_are_found_however_the_body_is_cut() {
    let message =
        |length: u32| [&[0][..], &length.to_be_bytes(), &vec![9; length as usize]].concat();
    let body = [3, 0, 300, 7].map(message).concat();
    let found = |size| {
        let mut lengths = Lengths::default();
        Vec::from_iter(body.chunks(size).filter_map(|chunk| lengths.longest_in(chunk)))
    };
    assert_eq!([found(1), found(4)], [[3, 0, 300, 7]; 2]);
    assert_eq!([found(100), found(1000)], [vec![300, 7], vec![300]]);
}
