//! Arrow IPC: files, which are also known as Feather, and streams.
//!
//! The crate holds a batch in memory whole, so each is measured before it is decoded.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use arrow_buffer::Buffer;
use arrow_ipc::reader::{FileReader, StreamDecoder, read_footer_length};
use arrow_ipc::{Message, root_as_footer, root_as_message};
use quadrat_core::{Result, invalid};

use super::columnar::{Batches, guarded};
use crate::bytes::file::{InputFile, OnRead};
use crate::bytes::head;
use crate::values::options::Options;

const FORMAT: &str = "Arrow";
/// For a batch or a dictionary, decompressed.
const MAX_BATCH_BYTES: u64 = 2 << 30;
const CONTINUATION: [u8; 4] = [0xff; 4];

/// Before Arrow 0.15, a stream had no mark, and began with the length of its schema.
pub fn is_stream(start: &[u8]) -> bool {
    let is_schema = |header: Vec<u8>| {
        root_as_message(&header[8..]).is_ok_and(|it| it.header_as_schema().is_some())
    };
    start.starts_with(&CONTINUATION)
        || next_header(&mut &*start).is_ok_and(|header| header.is_some_and(is_schema))
}

pub fn file<'a>(input: &InputFile, _: &Options, on_read: OnRead<'a>) -> Result<Batches<'a>> {
    let mut file = input.seekable()?;
    check_blocks(&mut file)?;
    let mut reader = guarded(FORMAT, || FileReader::try_new_buffered(file, None))?;
    let (schema, batch_bytes) = (reader.schema(), input.bytes / reader.num_batches().max(1) as u64);
    let next =
        move || guarded(FORMAT, || reader.next().inspect(|_| on_read(batch_bytes)).transpose());
    Ok(Batches::new(schema, next))
}

pub fn stream<'a>(input: &InputFile, _: &Options, on_read: OnRead<'a>) -> Result<Batches<'a>> {
    let (mut bytes, mut decoder) = (input.reader(on_read)?, StreamDecoder::new());
    let mut first = next_message(&mut bytes)?.unwrap_or_default();
    guarded(FORMAT, || decoder.decode(&mut first))?;
    let schema = guarded(FORMAT, || decoder.schema().ok_or("it has no schema"))?;
    let next = move || {
        while let Some(mut message) = next_message(&mut bytes)? {
            if let Some(batch) = guarded(FORMAT, || decoder.decode(&mut message))? {
                return Ok(Some(batch));
            }
        }
        if !head(&mut bytes, 1)?.is_empty() {
            return Err(invalid!(
                "more follows the end of its Arrow stream; put each stream in a file of its own"
            ));
        }
        Ok(None)
    };
    Ok(Batches::new(schema, next))
}

/// Measures the messages that a file's footer lists.
fn check_blocks(file: &mut File) -> Result<()> {
    let footer = guarded(FORMAT, || {
        let length = read_footer_length(array_at(file, SeekFrom::End(-10))?);
        let length = length.map_err(io::Error::other)?;
        file.seek(SeekFrom::End(-10 - length as i64))?;
        append(file, length as u64, Vec::new())
    })?;
    let footer = guarded(FORMAT, || root_as_footer(&footer).map_err(|_| "a bad footer"))?;
    for block in footer.dictionaries().into_iter().chain(footer.recordBatches()).flatten() {
        check_size(block.bodyLength() as u64)?;
        let start = block.offset() as u64;
        guarded(FORMAT, || file.seek(SeekFrom::Start(start)))?;
        let Some(header) = next_header(file)? else { continue };
        let body = start.saturating_add(block.metaDataLength() as u64);
        check_unpacked(parsed(&header)?, |at| {
            array_at(file, SeekFrom::Start(body.saturating_add(at)))
        })?;
    }
    Ok(())
}

/// A stream's next message, whole and with its prefix.
fn next_message(bytes: &mut impl Read) -> Result<Option<Buffer>> {
    let Some(header) = next_header(bytes)? else { return Ok(None) };
    let (message, body_start) = (parsed(&header)?, header.len() as u64);
    let body_bytes = message.bodyLength() as u64;
    check_size(body_bytes)?;
    let whole = guarded(FORMAT, || append(bytes, body_bytes, header.clone()))?;
    check_unpacked(message, |at| {
        array_at(&mut io::Cursor::new(&whole), SeekFrom::Start(body_start.saturating_add(at)))
    })?;
    Ok(Some(Buffer::from_vec(whole)))
}

/// A message up to its body, after a prefix of eight bytes. None at the stream's end.
fn next_header(bytes: &mut impl Read) -> Result<Option<Vec<u8>>> {
    let mut length = head(&mut *bytes, 4)?;
    if length.is_empty() {
        return Ok(None);
    } else if length == CONTINUATION {
        length = head(&mut *bytes, 4)?;
    }
    let length = guarded(FORMAT, || <[u8; 4]>::try_from(length).map_err(|_| "it ends early"))?;
    let (prefix, length) = ([CONTINUATION, length].concat(), u32::from_le_bytes(length).into());
    check_size(length)?;
    (length > 0).then(|| guarded(FORMAT, || append(bytes, length, prefix))).transpose()
}

fn parsed(header: &[u8]) -> Result<Message<'_>> {
    guarded(FORMAT, || root_as_message(&header[8..]).map_err(|_| "a bad header"))
}

/// Each compressed buffer begins with its full length. `body_at` reads from the message's body.
fn check_unpacked(
    message: Message<'_>,
    mut body_at: impl FnMut(u64) -> io::Result<[u8; 8]>,
) -> Result<()> {
    let dictionary = message.header_as_dictionary_batch().and_then(|dictionary| dictionary.data());
    let batch = dictionary.or(message.header_as_record_batch());
    let buffers = batch.filter(|batch| batch.compression().is_some()).and_then(|b| b.buffers());
    let mut total = 0;
    for buffer in buffers.into_iter().flatten().filter(|buffer| buffer.length() > 0) {
        let full = i64::from_le_bytes(guarded(FORMAT, || body_at(buffer.offset() as u64))?);
        // -1 marks a buffer that is stored as it is.
        total += full.max(buffer.length()).max(0) as u64;
        check_size(total)?;
    }
    Ok(())
}

fn check_size(bytes: u64) -> Result<()> {
    if bytes > MAX_BATCH_BYTES {
        return Err(invalid!(
            "an Arrow batch is larger than the limit of {} GiB, or damaged; write smaller \
             batches, as pyarrow does with max_chunksize=65536",
            MAX_BATCH_BYTES >> 30
        ));
    }
    Ok(())
}

fn array_at<const N: usize>(bytes: &mut (impl Read + Seek), at: SeekFrom) -> io::Result<[u8; N]> {
    let mut array = [0; N];
    bytes.seek(at)?;
    bytes.read_exact(&mut array).map(|()| array)
}

/// Grows with the bytes that come, not with those that are promised.
fn append(bytes: &mut impl Read, count: u64, mut to: Vec<u8>) -> io::Result<Vec<u8>> {
    let read = bytes.take(count).read_to_end(&mut to)?;
    (read as u64 == count).then_some(to).ok_or(io::ErrorKind::UnexpectedEof.into())
}
