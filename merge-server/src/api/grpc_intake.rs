//! Holds back each message of a gRPC load until there is memory for it.
//!
//! tonic reads a whole message before a handler sees any of it. But each begins with its length, so
//! the body can wait there, and the client then waits too.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use futures::{StreamExt, stream};
use quadrat_proto::MAX_MESSAGE_BYTES;
use quadrat_service::resources::{Share, patiently};
use quadrat_service::to_status;
use tonic::Status;

const LOAD_PATH: &str = "/quadrat.v1.TableService/Load";
/// A flag, and the length in four bytes.
const PREFIX_BYTES: usize = 5;
/// A call's window holds as much anyway.
const UNCOUNTED_BYTES: usize = 512 << 10;

/// The middleware. The memory is held until the call ends, as tonic's buffer is.
pub async fn hold_back(State(share): State<Arc<Share>>, request: Request) -> Request {
    if request.uri().path() != LOAD_PATH {
        return request;
    }
    request.map(|body| {
        let start = (body.into_data_stream(), Lengths::default(), share.portion());
        Body::from_stream(stream::try_unfold(
            start,
            async |(mut chunks, mut lengths, mut memory)| {
                let Some(chunk) = chunks.next().await else { return Ok::<_, Status>(None) };
                let chunk = chunk.map_err(|error| Status::from_error(error.into_inner()))?;
                // A longer message is tonic's to refuse.
                let counted = UNCOUNTED_BYTES..=MAX_MESSAGE_BYTES;
                if let Some(bytes) = lengths.longest_in(&chunk).filter(|it| counted.contains(it)) {
                    patiently(memory.grow_to(bytes)).await.map_err(to_status)?;
                }
                Ok(Some((chunk, (chunks, lengths, memory))))
            },
        ))
    })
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
