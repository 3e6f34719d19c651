use std::sync::Arc;

use arrow_array::builder::{ListBuilder, StringBuilder};
use arrow_array::types::Int8Type;
use arrow_array::*;
use arrow_schema::{DataType as Arrow, Field};
use quadrat_core::time::Zone;
use quadrat_core::{DataType, Error, Result};

use super::{as_time, assert_refused, existing, named, printed};
use crate::columns::arrow::Converter;
use crate::{ColumnTypes, Options, normalize};

fn batch(array: impl Array + 'static) -> RecordBatch {
    RecordBatch::try_from_iter([("v", Arc::new(array) as ArrayRef)]).unwrap()
}

fn stop(cause: Error, _row: &str) -> Result<()> {
    Err(cause)
}

fn convert(batch: &RecordBatch, options: &Options) -> Result<String> {
    Ok(printed(&Converter::new(options, &ColumnTypes::default()).convert(batch, &mut stop)?, "v"))
}

fn decimals(digits: Vec<i128>, scale: i8) -> RecordBatch {
    batch(Decimal128Array::from(digits).with_precision_and_scale(38, scale).unwrap())
}

#[test]
fn every_common_type_has_its_place() {
    let mut lists = ListBuilder::new(StringBuilder::new());
    lists.extend([Some(vec![Some("a,\"b"), None]), None, Some(vec![])]);
    let noon = "timestamp: 2024-06-01T12:00:00Z";
    for (batch, expected) in [
        (batch(Int8Array::from(vec![Some(-8), None])), "integer: -8|∅"),
        (batch(UInt64Array::from(vec![i64::MAX as u64])), "integer: 9223372036854775807"),
        (batch(Float32Array::from(vec![0.25, f32::NAN])), "float: 0.25|NaN"),
        (decimals(vec![1177, -5], 2), "float: 11.77|-0.05"),
        (decimals(vec![10_i128.pow(29)], 30), "float: 0.1"),
        (decimals(vec![(1 << 53) + 1], 0), "integer: 9007199254740993"),
        (decimals(vec![12], -2), "integer: 1200"),
        (batch(Date64Array::from(vec![86_400_000])), "date: 1970-01-02"),
        (batch(TimestampSecondArray::from(vec![1_717_243_200])), noon),
        (
            batch(
                TimestampMillisecondArray::from(vec![1_717_243_200_000])
                    .with_timezone("Asia/Tokyo"),
            ),
            noon,
        ),
        (batch(TimestampNanosecondArray::from(vec![1_717_243_200_000_000_000])), noon),
        (batch(DurationNanosecondArray::from(vec![90_000_000_000, 1])), "float: 90.0|1e-9"),
        (batch(DurationSecondArray::from(vec![90])), "float: 90.0"),
        (batch(Time32SecondArray::from(vec![3661])), "text: 01:01:01"),
        (batch(LargeStringArray::from(vec!["007", ""])), "text: 007|"),
        (batch(StringViewArray::from(vec![Some("NA"), None])), "text: NA|∅"),
        (
            batch(DictionaryArray::<Int8Type>::from_iter([Some("a"), None, Some("a")])),
            "text: a|∅|a",
        ),
        (batch(BinaryArray::from_vec(vec![b"a", b"\xff", b"\\xff"])), "text: a|\\xff|\\x5c786666"),
        (
            batch(FixedSizeBinaryArray::try_from_iter([[0xab; 16]].iter()).unwrap()),
            "text: abababab-abab-abab-abab-abababababab",
        ),
        (batch(lists.finish()), r#"text: ["a,\"b",null]|∅|[]"#),
        (batch(NullArray::new(2)), "text: ∅|∅"),
    ] {
        assert_eq!(printed(&normalize(&batch, &Options::default()).unwrap().0, "v"), expected);
    }
}

#[test]
fn what_would_change_is_refused_and_the_way_out_works() {
    for (batch, cause, as_text) in [
        (
            batch(UInt64Array::from(vec![1, u64::MAX])),
            "out of range",
            "text: 1|18446744073709551615",
        ),
        (
            decimals(vec![0, 1_234_567_890_123_456_789], 2),
            "more digits",
            "text: 0.00|12345678901234567.89",
        ),
        (
            batch(TimestampNanosecondArray::from(vec![0, -1])),
            "microsecond",
            "text: 1970-01-01T00:00:00|1969-12-31T23:59:59.999999999",
        ),
        (
            batch(TimestampSecondArray::from(vec![0, i64::MAX])),
            "outside the years",
            "text: 1970-01-01T00:00:00|9223372036854775807",
        ),
        (
            batch(Date32Array::from(vec![0, 20_240_601])),
            "outside the years",
            "text: 1970-01-01|20240601",
        ),
    ] {
        let parts = ["row 2, column `v`", cause, "--type v=text"];
        assert_refused(convert(&batch, &Options::default()), &parts);
        assert_eq!(convert(&batch, &named(DataType::Text)).unwrap(), as_text);
    }
    let nanos = batch(TimestampNanosecondArray::from(vec![1999]));
    assert_eq!(
        convert(&nanos, &named(DataType::Timestamp)).unwrap(),
        "timestamp: 1970-01-01T00:00:00.000001Z"
    );
    let huge = batch(Int64Array::from(vec![i64::MAX]));
    assert_refused(convert(&huge, &existing(DataType::Float)), &["more digits"]);
}

#[test]
fn the_table_and_the_flags_guide_arrow_too() {
    use DataType::{Float, Integer, Text, Timestamp};
    let paris = Options { zone: Some(Zone::named("Europe/Paris").unwrap()), ..Options::default() };
    let nulls = Options { nulls: vec!["NA".into()], ..Options::default() };
    for (batch, options, expected) in [
        (batch(Float64Array::from(vec![42.0])), existing(Integer), "integer: 42"),
        (batch(Float64Array::from(vec![42.0, 0.25])), existing(Integer), "float: 42.0|0.25"),
        (decimals(vec![4200], 2), existing(Integer), "float: 42.0"),
        (batch(Int32Array::from(vec![42])), existing(Float), "float: 42.0"),
        (batch(Int32Array::from(vec![42])), existing(Text), "text: 42"),
        (batch(StringArray::from(vec!["42", "NA"])), existing(Integer), "integer: 42|∅"),
        (batch(Date32Array::from(vec![1])), existing(Timestamp), "timestamp: 1970-01-02T00:00:00Z"),
        (batch(Int32Array::from(vec![19_970_101])), as_time(), "date: 1997-01-01"),
        (
            batch(Float64Array::from(vec![1_717_243_200.25])),
            as_time(),
            "timestamp: 2024-06-01T12:00:00.250Z",
        ),
        (batch(TimestampSecondArray::from(vec![3600])), paris, "timestamp: 1970-01-01T00:00:00Z"),
        (batch(StringViewArray::from(vec!["NA", "x"])), nulls, "text: ∅|x"),
    ] {
        assert_eq!(convert(&batch, &options).unwrap(), expected);
    }
}

#[test]
fn an_epoch_unit_holds_across_batches() {
    let (options, types) = (as_time(), ColumnTypes::default());
    let mut converter = Converter::new(&options, &types);
    converter.convert(&batch(Int64Array::from(vec![1_717_243_200])), &mut stop).unwrap();
    let millis = batch(Int64Array::from(vec![1_717_243_200_000]));
    assert_refused(converter.convert(&millis, &mut stop), &["row 2", "epoch-seconds"]);
}

#[test]
fn structs_become_dotted_columns() {
    let fields = vec![Field::new("x", Arrow::Int32, false)].into();
    let child: ArrayRef = Arc::new(Int32Array::from(vec![1, 2]));
    let parent = StructArray::new(fields, vec![child.clone()], Some(vec![true, false].into()));
    assert_eq!(
        printed(&normalize(&batch(parent.clone()), &Options::default()).unwrap().0, "v.x"),
        "integer: 1|∅"
    );

    let clash = RecordBatch::try_from_iter([("v", Arc::new(parent) as ArrayRef), ("V.x", child)]);
    assert_refused(
        normalize(&clash.unwrap(), &Options::default()),
        &["two columns are named `V.x`"],
    );
}

#[test]
fn a_null_applies_to_numbers_and_times_too() {
    let nulls = ["-1", "NaN", "1970-01-01", "x"].map(String::from).into();
    let options = Options { nulls, ..Options::default() };
    for (batch, expected) in [
        (batch(Int32Array::from(vec![Some(-1), Some(0), None])), "integer: ∅|0|∅"),
        (batch(Float32Array::from(vec![-1.0, -f32::NAN, -1.5])), "float: ∅|∅|-1.5"),
        (batch(Date32Array::from(vec![0, -1])), "date: ∅|1969-12-31"),
        (batch(TimestampSecondArray::from(vec![0, 1])), "timestamp: ∅|1970-01-01T00:00:01Z"),
    ] {
        assert_eq!(convert(&batch, &options).unwrap(), expected);
    }
}

#[test]
fn a_null_matches_the_nearest_float_of_the_stored_width() {
    let options = Options { nulls: vec!["-999.9".into()], ..Options::default() };
    let narrow = batch(Float32Array::from(vec![-999.9, 0.5]));
    assert_eq!(convert(&narrow, &options).unwrap(), "float: ∅|0.5");
    let wide = batch(Float64Array::from(vec![f64::from(-999.9_f32), -999.9]));
    assert_eq!(convert(&wide, &options).unwrap(), "float: -999.9000244140625|∅");
}
