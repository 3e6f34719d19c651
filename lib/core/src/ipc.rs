//! Record batches as Arrow IPC streams: the form in which rows travel.
//!
//! Arrow validates the arrays that it decodes, but a few bytes can still declare a great many
//! values. So the messages are measured before decoding, and the batches after it.

use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch};
use arrow_buffer::Buffer;
use arrow_ipc::reader::StreamDecoder;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{ArrowError, DataType};
use bytes::Bytes;

use crate::{Error, Result, invalid};

/// The most that one stream may hold once dictionaries and NULLs are written out.
pub const MAX_UNPACKED_BYTES: usize = 512 << 20;

const VALUE_BYTES: usize = 8;
const CONTINUATION: [u8; 4] = [0xff; 4];

/// One whole stream: the schema, then the batch.
pub fn encode(batch: &RecordBatch) -> Result<Vec<u8>> {
    let write = || {
        let bytes = Vec::with_capacity(unpacked_bytes(batch) + 256 * (batch.num_columns() + 2));
        let mut writer = StreamWriter::try_new(bytes, batch.schema_ref())?;
        writer.write(batch)?;
        writer.into_inner()
    };
    write().map_err(|error| Error::Internal(format!("can't encode Arrow IPC: {error}")))
}

/// The batches of one whole stream. A schema alone gives one batch with no rows.
pub fn decode(bytes: Bytes) -> Result<Vec<RecordBatch>> {
    let unreadable = |cause: &str| {
        invalid!("can't read the Arrow IPC data: {cause}; send a whole, uncompressed IPC stream")
    };
    check_messages(&bytes).map_err(unreadable)?;
    // Arrow asserts some of what it assumes about its input.
    let batches = catch_unwind(AssertUnwindSafe(|| read_batches(bytes.into())))
        .map_err(|_| unreadable("it is malformed"))?
        .map_err(|error| unreadable(&error.to_string()))?;
    let mut total_bytes = 0usize;
    for batch in &batches {
        total_bytes = total_bytes.saturating_add(unpacked_bytes(batch));
        if total_bytes > MAX_UNPACKED_BYTES {
            return Err(invalid!(
                "the Arrow IPC data unpacks to more than {} MiB; send fewer rows in each message",
                MAX_UNPACKED_BYTES >> 20
            ));
        }
    }
    Ok(batches)
}

/// About what a batch takes in Quadrat's types: eight bytes a value, and its text.
pub fn unpacked_bytes(batch: &RecordBatch) -> usize {
    let columns = batch.columns().iter().map(|column| array_bytes(column));
    saturating_sum(columns).max(batch.num_rows().saturating_mul(VALUE_BYTES))
}

fn array_bytes(array: &dyn Array) -> usize {
    let rows = 0..array.len();
    let inner_bytes = match array.data_type() {
        DataType::Utf8 => {
            let offsets = array.as_string::<i32>().value_offsets();
            (offsets[array.len()] - offsets[0]) as usize
        }
        DataType::Utf8View => {
            saturating_sum(array.as_string_view().lengths().map(|it| it as usize))
        }
        DataType::LargeUtf8 | DataType::Binary | DataType::LargeBinary | DataType::BinaryView => {
            saturating_sum(rows.map(|row| text_bytes(array, row)))
        }
        DataType::Struct(_) => {
            saturating_sum(array.as_struct().columns().iter().map(|c| array_bytes(c)))
        }
        DataType::Dictionary(..) if !array.as_any_dictionary().values().is_empty() => {
            let dictionary = array.as_any_dictionary();
            let keys = dictionary.normalized_keys().into_iter();
            saturating_sum(keys.map(|key| text_bytes(dictionary.values(), key)))
        }
        DataType::RunEndEncoded(..) => {
            let values = array.as_any_ree().values();
            let longest = (0..values.len()).map(|run| text_bytes(values, run)).max();
            longest.unwrap_or(0).saturating_mul(array.len())
        }
        _ => 0,
    };
    inner_bytes.saturating_add(array.len().saturating_mul(VALUE_BYTES))
}

fn text_bytes(array: &dyn Array, row: usize) -> usize {
    match array.data_type() {
        DataType::Utf8 => array.as_string::<i32>().value(row).len(),
        DataType::LargeUtf8 => array.as_string::<i64>().value(row).len(),
        DataType::Utf8View => array.as_string_view().value(row).len(),
        DataType::Binary => array.as_binary::<i32>().value(row).len(),
        DataType::LargeBinary => array.as_binary::<i64>().value(row).len(),
        DataType::BinaryView => array.as_binary_view().value(row).len(),
        _ => 0,
    }
}

fn saturating_sum(sizes: impl Iterator<Item = usize>) -> usize {
    sizes.fold(0, usize::saturating_add)
}

fn read_batches(mut buffer: Buffer) -> Result<Vec<RecordBatch>, ArrowError> {
    let mut decoder = StreamDecoder::new();
    let mut batches = Vec::new();
    while let Some(batch) = decoder.decode(&mut buffer)? {
        batches.push(batch);
    }
    decoder.finish()?;
    let schema = decoder.schema();
    let schema = schema.ok_or_else(|| ArrowError::IpcError("it has no schema".into()))?;
    if batches.is_empty() {
        batches.push(RecordBatch::new_empty(schema));
    }
    Ok(batches)
}

/// Refuses the messages whose decoding could take far more memory than they do.
fn check_messages(mut rest: &[u8]) -> Result<(), &'static str> {
    const CUT_SHORT: &str = "it is cut short, or is not in the streaming format";
    while !rest.is_empty() {
        rest = rest.strip_prefix(&CONTINUATION).unwrap_or(rest);
        let (length, after) = rest.split_first_chunk().ok_or(CUT_SHORT)?;
        let length = u32::from_le_bytes(*length) as usize;
        if length == 0 {
            return after.is_empty().then_some(()).ok_or("bytes follow its end");
        }
        let (header, after) = after.split_at_checked(length).ok_or(CUT_SHORT)?;
        let message = arrow_ipc::root_as_message(header).map_err(|_| "a header is malformed")?;
        let body_bytes = message.bodyLength() as usize;
        rest = after.get(body_bytes..).ok_or(CUT_SHORT)?;

        let dictionary = message.header_as_dictionary_batch();
        if dictionary.is_some_and(|dictionary| dictionary.isDelta()) {
            return Err("dictionary deltas are not supported");
        }
        let values = dictionary.and_then(|dictionary| dictionary.data());
        if let Some(batch) = values.or(message.header_as_record_batch()) {
            if batch.compression().is_some() {
                return Err("it is compressed");
            }
            let buffers = batch.buffers().into_iter().flatten();
            if saturating_sum(buffers.map(|buffer| buffer.length() as usize)) > body_bytes {
                return Err("its buffers are longer than its body");
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::{ArrayRef, DictionaryArray, Int8Array, Int64Array, NullArray, StringArray};

    use super::*;

    fn batch_of(column: impl Array + 'static) -> RecordBatch {
        RecordBatch::try_from_iter([("v", Arc::new(column) as ArrayRef)]).unwrap()
    }

    fn sample() -> RecordBatch {
        let numbers: ArrayRef = Arc::new(Int64Array::from(vec![Some(1), None, Some(-3)]));
        let words: ArrayRef = Arc::new(StringArray::from(vec![Some("é"), Some(""), None]));
        RecordBatch::try_from_iter([("n", numbers), ("w", words)]).unwrap()
    }

    fn stream_of(batch: &RecordBatch) -> Bytes {
        let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref()).unwrap();
        if batch.num_rows() > 0 {
            writer.write(batch).unwrap();
        }
        writer.into_inner().unwrap().into()
    }

    #[test]
    fn a_batch_survives_the_trip() {
        for batch in [sample(), sample().slice(1, 2), sample().slice(0, 0)] {
            assert_eq!(decode(encode(&batch).unwrap().into()).unwrap(), [batch]);
        }
    }

    #[test]
    fn a_schema_alone_keeps_its_columns() {
        let empty = sample().slice(0, 0);
        assert_eq!(decode(stream_of(&empty)).unwrap(), [empty]);
    }

    #[test]
    fn bad_bytes_are_refused() {
        let whole = encode(&sample()).unwrap();
        let twice = [&whole[..], &whole[..]].concat();
        for bytes in [&b""[..], b"a,b\n1,2\n", &whole[..whole.len() - 20], &twice] {
            let refusal = decode(Bytes::copy_from_slice(bytes));
            assert!(matches!(refusal, Err(Error::Invalid(_))), "{refusal:?}");
        }
    }

    #[test]
    fn a_changed_byte_gives_valid_arrays_or_a_refusal() {
        let whole = encode(&sample()).unwrap();
        for position in 0..whole.len() {
            for flip in [0x01, 0x80, 0xff] {
                let mut bytes = whole.clone();
                bytes[position] ^= flip;
                match decode(bytes.into()) {
                    Ok(batches) => {
                        for column in batches.iter().flat_map(RecordBatch::columns) {
                            column.to_data().validate_full().unwrap();
                        }
                    }
                    Err(error) => assert!(matches!(error, Error::Invalid(_))),
                }
            }
        }
    }

    #[test]
    fn a_small_stream_may_not_unpack_without_bound() {
        let long = Arc::new(StringArray::from(vec!["x".repeat(1 << 20)]));
        let repeated = DictionaryArray::new(Int8Array::from(vec![0; 2000]), long);
        for batch in [batch_of(NullArray::new(1 << 40)), batch_of(repeated)] {
            let refusal = decode(stream_of(&batch)).unwrap_err();
            assert!(refusal.to_string().contains("unpacks to more than"));
        }
    }
}
