use std::sync::Arc;

use arrow_array::types::TimestampMicrosecondType;
use arrow_array::{
    ArrayRef, DurationMillisecondArray, Int64Array, IntervalYearMonthArray, StringArray,
    UInt64Array,
};
use parquet::data_type::{Int96, Int96Type};
use parquet::file::writer::SerializedFileWriter;
use quadrat_core::time::Zone;

use super::*;
use crate::columns::batch::BATCH_BYTES;

#[test]
fn a_parquet_dictionary_is_spelled_out_in_small_batches() {
    let values: ArrayRef = Arc::new(StringArray::from(vec!["x".repeat(10_000); 2000]));
    let batches = read(parquet_of(&RecordBatch::try_from_iter([("id", values)]).unwrap())).unwrap();
    assert_eq!(batches.iter().map(RecordBatch::num_rows).sum::<usize>(), 2000);
    assert!(batches.iter().all(|batch| batch.num_rows() * 10_000 <= 2 * BATCH_BYTES));
}

#[test]
fn a_large_arrow_batch_is_sent_in_small_ones() {
    let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(0..150_000));
    let whole = RecordBatch::try_from_iter([("id", ids)]).unwrap();
    let batches = read(arrow_file_of(&whole, None)).unwrap();
    assert_eq!(Vec::from_iter(batches.iter().map(RecordBatch::num_rows)), [65_536, 65_536, 18_928]);
    assert_eq!(batches[2].column(0).as_primitive::<Int64Type>().value(0), 131_072);
}

#[test]
fn times_of_96_bits_are_neither_wrapped_nor_cut() {
    let read_time = |julian_day: u32, nanos: u32| {
        let schema = parquet::schema::parser::parse_message_type("message m { required int96 t; }");
        let mut writer =
            SerializedFileWriter::new(Vec::new(), Arc::new(schema.unwrap()), Arc::default())
                .unwrap();
        let mut group = writer.next_row_group().unwrap();
        let mut column = group.next_column().unwrap().unwrap();
        let time = Int96::from(vec![nanos, 0, julian_day]);
        column.typed::<Int96Type>().write_batch(&[time], None, None).unwrap();
        column.close().unwrap();
        group.close().unwrap();
        // They are instants, which a zone doesn't move.
        let options = Options { zone: Some(Zone::named("Europe/Berlin").unwrap()), ..settings() };
        let batches = batches(&saved(writer.into_inner().unwrap()).1, &options)?;
        Result::<_>::Ok(batches[0].column(0).as_primitive::<TimestampMicrosecondType>().value(0))
    };
    // 9999-12-31 is Julian day 5,373,484, and 253,402,214,400 seconds after 1970.
    assert_eq!(read_time(5_373_484, 1000), Ok(253_402_214_400_000_001));
    assert!(worded(read_time(2_460_463, 1).unwrap_err()).contains("--type t=timestamp"));
}

#[test]
fn the_months_of_an_interval_are_not_dropped() {
    let months: ArrayRef = Arc::new(IntervalYearMonthArray::from(vec![14]));
    let file = parquet_of(&RecordBatch::try_from_iter([("v", months)]).unwrap());
    assert!(read(file).unwrap_err().to_string().contains("`v` has intervals with months"));
}

#[test]
fn an_arrow_batch_past_the_limit_is_refused_unread() {
    let ids: ArrayRef = Arc::new(Int64Array::from(vec![7; 12_344]));
    let batch = RecordBatch::try_from_iter([("id", ids)]).unwrap();
    let options = IpcWriteOptions::default().try_with_compression(Some(CompressionType::ZSTD));
    let mut packed =
        StreamWriter::try_new_with_options(Vec::new(), batch.schema_ref(), options.unwrap())
            .unwrap();
    packed.write(&batch).unwrap();
    for mut bytes in [
        arrow_stream_of(&batch),
        packed.into_inner().unwrap(),
        arrow_file_of(&batch, None),
        arrow_file_of(&batch, Some(CompressionType::LZ4_FRAME)),
    ] {
        assert_eq!(read(&bytes).unwrap()[0].num_rows(), 12_344);
        // The lengths of the values, and of the body that they are in, each grow by 4 GiB.
        for at in (0..bytes.len() - 7).step_by(4) {
            let number = u64::from_le_bytes(bytes[at..at + 8].try_into().unwrap());
            bytes[at + 4] += u8::from((12_344 * 8..12_344 * 9).contains(&number));
        }
        let message = read(&bytes).unwrap_err().to_string();
        assert!(message.contains("larger than the limit of 2 GiB"), "{message}");
    }
}

fn parquet_with(name: &str, values: impl arrow_array::Array + 'static) -> Vec<u8> {
    parquet_of(&RecordBatch::try_from_iter([(name, Arc::new(values) as ArrayRef)]).unwrap())
}

#[test]
fn a_footer_that_lists_too_few_rows_is_refused() {
    let mut bytes = parquet_with("id", Int64Array::from_iter_values(0..5));
    // In Thrift, the count of 5 rows is followed by the list of one row group.
    let count = bytes.windows(4).rposition(|it| it == [0x16, 5 << 1, 0x19, 0x1c]).unwrap() + 1;
    for listed in [0, 3] {
        bytes[count] = listed << 1;
        let message = worded(read(&bytes).unwrap_err());
        assert!(
            message.contains(&format!("lists {listed} rows, and its row groups 5")),
            "{message}"
        );
    }
}

#[test]
fn a_duration_keeps_its_unit() {
    let batches = read(parquet_with("v", DurationMillisecondArray::from(vec![90_500]))).unwrap();
    assert_eq!(batches[0].column(0).as_primitive::<Float64Type>().value(0), 90.5);
}

#[test]
fn the_last_id_of_a_file_has_a_say_in_the_actor_s_type() {
    let ids = UInt64Array::from_iter_values((0..70_000).chain([u64::MAX]));
    let batches = read(parquet_with("id", ids)).unwrap();
    assert_eq!(texts(&batches[0], 0)[7], Some("7"));
    assert_eq!(texts(&batches[1], 0).pop(), Some(Some("18446744073709551615")));
}
