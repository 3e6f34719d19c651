//! A request's body, decompressed a little at a time, and held to its limit before and after.

use std::io::Write;
use std::time::Duration;

use axum::body::{Body, BodyDataStream};
use axum::http::{HeaderMap, StatusCode, header};
use bytes::{Buf, Bytes};
use flate2::write::MultiGzDecoder;
use futures::{Stream, StreamExt, stream};
use quadrat_core::{Error, Result, invalid, shown};
use quadrat_service::serve::{HttpError, MAX_SILENCE};
use tokio::time::timeout;

const MAX_BODY_BYTES: u64 = 64 << 20;
/// How long the rest of a refused body is read and thrown away.
const MAX_DISCARDING: Duration = Duration::from_secs(10);
/// Little enough to decompress on one of tokio's threads.
const CHUNK_BYTES: usize = 256 << 10;

pub struct Upload {
    body: BodyDataStream,
    gzip: Option<Box<MultiGzDecoder<Vec<u8>>>>,
    /// Received, and not yet decompressed.
    pending: Bytes,
    max_silence: Duration,
    sent_bytes: u64,
    plain_bytes: u64,
    /// For a failure that HTTP has a status of its own for.
    status: Option<StatusCode>,
}

impl Upload {
    pub fn new(body: Body) -> Self {
        let (body, pending) = (body.into_data_stream(), Bytes::new());
        Self {
            body,
            gzip: None,
            pending,
            max_silence: MAX_SILENCE,
            sent_bytes: 0,
            plain_bytes: 0,
            status: None,
        }
    }

    /// Learns how the body is encoded, and refuses what the headers already rule out.
    pub fn read_headers(&mut self, headers: &HeaderMap) -> Result<()> {
        for encoding in headers.get_all(header::CONTENT_ENCODING) {
            match &*String::from_utf8_lossy(encoding.as_bytes()).to_ascii_lowercase() {
                "identity" | "" => {}
                "gzip" | "x-gzip" => self.gzip = Some(Box::new(MultiGzDecoder::new(Vec::new()))),
                other => {
                    self.status = Some(StatusCode::UNSUPPORTED_MEDIA_TYPE);
                    return Err(invalid!(
                        "can't read a body in the encoding {}; send it plain, or as gzip",
                        shown(other)
                    ));
                }
            }
        }
        let length = headers.get(header::CONTENT_LENGTH);
        let length = length.and_then(|length| length.to_str().ok()?.parse().ok());
        self.check_size(length.unwrap_or(0), "")
    }

    pub fn chunks(&mut self) -> impl Stream<Item = Result<Bytes>> {
        stream::try_unfold(self, |upload| async move {
            Ok(upload.next_chunk().await?.map(|chunk| (chunk, upload)))
        })
    }

    /// The response to a failed request. Most clients read none until they have sent all their
    /// body, and would see only a broken connection if the server stopped taking it.
    pub fn refuse(self, error: Error) -> HttpError {
        let Self { mut body, status, .. } = self;
        let discard = async move { while let Some(Ok(_)) = body.next().await {} };
        tokio::spawn(timeout(MAX_DISCARDING, discard));
        match status {
            Some(status) => HttpError(status, error),
            None => error.into(),
        }
    }

    async fn next_chunk(&mut self) -> Result<Option<Bytes>> {
        loop {
            let has_more = !self.pending.is_empty() || self.receive().await?;
            let chunk = match &mut self.gzip {
                Some(gzip) if self.sent_bytes > 0 => inflate(gzip, &mut self.pending)?,
                _ => std::mem::take(&mut self.pending),
            };
            self.plain_bytes += chunk.len() as u64;
            self.check_size(self.plain_bytes, " once decompressed")?;
            if !chunk.is_empty() || !has_more {
                return Ok(Some(chunk).filter(|chunk| !chunk.is_empty()));
            }
        }
    }

    /// Fills `pending`, unless the body has ended.
    async fn receive(&mut self) -> Result<bool> {
        while self.pending.is_empty() {
            self.pending = match timeout(self.max_silence, self.body.next()).await {
                Ok(None) => return Ok(false),
                Ok(Some(Ok(bytes))) => bytes,
                Ok(Some(Err(error))) => return Err(invalid!("can't read the body: {error}")),
                Err(_) => {
                    self.status = Some(StatusCode::REQUEST_TIMEOUT);
                    return Err(Error::Timeout(format!(
                        "the body stopped coming for {} s, so nothing was loaded",
                        self.max_silence.as_secs()
                    )));
                }
            };
        }
        // The reader of JSON would refuse this too, but couldn't name the header.
        if self.sent_bytes == 0 && self.gzip.is_none() && self.pending.starts_with(&[0x1f, 0x8b]) {
            return Err(invalid!("the body is gzip, so send it with `Content-Encoding: gzip`"));
        }
        self.sent_bytes += self.pending.len() as u64;
        self.check_size(self.sent_bytes, "").map(|()| true)
    }

    fn check_size(&mut self, bytes: u64, when: &str) -> Result<()> {
        if bytes <= MAX_BODY_BYTES {
            return Ok(());
        }
        self.status = Some(StatusCode::PAYLOAD_TOO_LARGE);
        Err(invalid!(
            "the body is over the limit of {} MiB{when}; send fewer rows in each request, or use \
             `quadrat load`",
            MAX_BODY_BYTES >> 20
        ))
    }
}

/// Takes enough of `input` for one chunk. No input means that the data has ended.
fn inflate(gzip: &mut MultiGzDecoder<Vec<u8>>, input: &mut Bytes) -> Result<Bytes> {
    let damaged = |error| invalid!("the body's gzip is damaged or cut short: {error}");
    if input.is_empty() {
        gzip.try_finish().map_err(damaged)?;
    }
    while !input.is_empty() && gzip.get_ref().len() < CHUNK_BYTES {
        match gzip.write(input).map_err(damaged)? {
            0 => return Err(damaged(std::io::ErrorKind::InvalidData.into())),
            taken => input.advance(taken),
        }
    }
    Ok(std::mem::take(gzip.get_mut()).into())
}

#[cfg(test)]
#[tokio::test]
async fn a_body_that_stalls_is_refused_with_408() {
    let stalling = stream::iter([Ok::<_, Error>("{}\n")]).chain(stream::pending());
    let max_silence = Duration::from_millis(10);
    let mut upload = Upload { max_silence, ..Upload::new(Body::from_stream(stalling)) };
    assert_eq!(upload.next_chunk().await, Ok(Some("{}\n".into())));
    let error = upload.next_chunk().await.unwrap_err();
    let HttpError(status, error) = upload.refuse(error);
    assert_eq!(status, StatusCode::REQUEST_TIMEOUT);
    assert!(error.to_string().contains("nothing was loaded"), "{error}");
}
