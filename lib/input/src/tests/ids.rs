use std::sync::Arc;

use arrow_array::*;
use quadrat_core::DataType::{Float, Integer, Text};
use quadrat_core::Result;

use super::text::{assert_reads, read};
use super::{assert_refused, existing, named, printed};
use crate::{Options, normalize};

fn actor(options: Options) -> Options {
    Options { actor: Some("v".into()), ..options }
}

fn convert(ids: impl Array + 'static, options: Options) -> Result<String> {
    let batch = RecordBatch::try_from_iter([("v", Arc::new(ids) as ArrayRef)]).unwrap();
    Ok(printed(&normalize(&batch, &actor(options))?.0, "v"))
}

#[test]
fn only_a_whole_number_has_two_spellings() {
    assert_reads(
        &actor(Options::default()),
        &[
            ("123|123.0|-5.00|0.0|9007199254740993.0", "integer: 123|123|-5|0|9007199254740993"),
            ("123.0|ab|99999999999999999999.0", "text: 123|ab|99999999999999999999"),
            ("1|None|N/A", "integer: 1|∅|∅"),
        ],
    );
    for cells in [
        "1.1|1.10",
        "1234567890.1767603601|1234567890.1767603602",
        "1000|1e3",
        "12|+12",
        "7|007|007.0",
        "0|-0",
        "1|1.",
        "5e12|12e34",
        "true|TRUE",
        "2024-06-01|2024/6/1",
        "Nat",
    ] {
        assert_eq!(read(cells, &actor(Options::default())), Ok(format!("text: {cells}")));
    }
    assert_reads(&actor(existing(Text)), &[("123.0|1e3", "text: 123|1e3")]);
    for options in [actor(existing(Integer)), actor(named(Integer))] {
        assert_reads(&options, &[("123.0", "integer: 123")]);
        for id in ["1e3", "+12", "007", "1.5", "9223372036854775808"] {
            assert_refused(read(id, &options), &[id, "plain digits", "--type v=text"]);
        }
    }
}

#[test]
fn an_id_that_has_lost_digits_is_refused() {
    for id in ["1.23457E+15", "1,23457E+15", "1.23457e+06", "1E+15", "1.2345678912345678E17"] {
        for options in [Options::default(), existing(Integer), existing(Text)] {
            assert_refused(
                read(&format!("1|{id}"), &actor(options)),
                &["line 2", "digits may be lost"],
            );
        }
        assert_eq!(read(id, &actor(named(Text))), Ok(format!("text: {id}")));
    }
    for refused in [
        convert(Float64Array::from(vec![1.0, 9_007_199_254_740_992.0]), Options::default()),
        convert(Float64Array::from(vec![1.0, 1_234_567_890.176_760_4]), existing(Text)),
        convert(Float32Array::from(vec![1.0, 16_777_216.0]), existing(Integer)),
        convert(Float64Array::from(vec![1.0, f64::INFINITY]), Options::default()),
    ] {
        assert_refused(refused, &["row 2", "digits may be lost"]);
    }
}

#[test]
fn arrow_ids_are_integers_or_text() {
    let new = Options::default;
    let decimals = |digits| Decimal128Array::from(digits).with_precision_and_scale(38, 2).unwrap();
    for (converted, expected) in [
        (convert(Float64Array::from(vec![123.0, f64::NAN]), new()), "integer: 123|∅"),
        (convert(Float64Array::from(vec![123.0, 1.5]), new()), "text: 123|1.5"),
        (convert(Float32Array::from(vec![123.0, 1.1]), existing(Text)), "text: 123|1.1"),
        (convert(Float64Array::from(vec![None]), new()), "text: ∅"),
        (convert(UInt64Array::from(vec![7]), new()), "integer: 7"),
        (convert(UInt64Array::from(vec![7, 1 << 63]), new()), "text: 7|9223372036854775808"),
        (
            convert(decimals(vec![12_300, 900_719_925_474_099_300]), new()),
            "integer: 123|9007199254740993",
        ),
        (convert(decimals(vec![12_300, 150]), new()), "text: 123|1.50"),
        (convert(StringArray::from(vec!["123.0", "NA"]), new()), "text: 123|NA"),
        (convert(StringArray::from(vec!["123.0"]), existing(Integer)), "integer: 123"),
    ] {
        assert_eq!(converted.as_deref(), Ok(expected));
    }
}

#[test]
fn only_a_table_that_has_a_float_actor_keeps_one() {
    assert_refused(read("1.5", &actor(named(Float))), &["a float would merge"]);
    assert_refused(convert(Int64Array::from(vec![1]), named(Float)), &["a float would merge"]);
    assert_reads(&actor(existing(Float)), &[("1.50|1e3|2", "float: 1.5|1000.0|2.0")]);
    let both = Options { types: super::v(Float), ..existing(Float) };
    assert_eq!(convert(Int64Array::from(vec![1]), both).unwrap(), "float: 1.0");
}
