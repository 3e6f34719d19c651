use std::io::Read;

use arrow_array::RecordBatch;
use encoding_rs::UTF_8;
use quadrat_core::{MAX_COLUMNS, MAX_VALUE_BYTES, Result};

use super::{assert_refused, printed};
use crate::bytes::lines::{Lines, MAX_LINE_BYTES};
use crate::columns::batch::BATCH_BYTES;
use crate::columns::names::MAX_NESTING;
use crate::{Options, json_rows};

fn read(text: impl AsRef<[u8]>) -> Result<Vec<RecordBatch>> {
    let mut batches = Vec::new();
    json_rows(
        || Ok(text.as_ref()),
        &Options::default(),
        |batch| {
            batches.push(batch);
            Ok(())
        },
    )?;
    Ok(batches)
}

#[test]
fn values_keep_their_meaning() {
    for (values, expected) in [
        (&[r#""""#, "null", r#""null""#][..], "text: |∅|null"),
        (&[r#""NA""#], "text: NA"),
        (&[r#""NaN""#], "text: NaN"),
        (&[r#""42""#], "text: 42"),
        (&["1", r#""""#], "text: 1|"),
        (&["1", r#""NA""#, "{}"], "integer: 1|∅|∅"),
        (&["1", r#""NaN""#], "float: 1.0|NaN"),
        (&["true", "false"], "boolean: true|false"),
        (&["true", "1.50"], "text: true|1.50"),
        (&["18446744073709551616", "1"], "text: 18446744073709551616|1"),
        (&[r#"[1.10,{"a":[]}]"#], r#"text: [1.10,{"a":[]}]"#),
        (&[r#""a\"\u00e9""#], "text: a\"é"),
        (&[r#""2024-06-01T12:00:00Z""#], "timestamp: 2024-06-01T12:00:00Z"),
    ] {
        let lines: String = values.iter().map(|value| format!("{{\"v\": {value}}}\r\n")).collect();
        assert_eq!(printed(&read(lines).unwrap()[0], "v"), expected);
    }
}

#[test]
fn keys_are_flattened_and_may_come_late() {
    let lines =
        "\u{feff}{\"n\":1}\n\n{}\n{\"geo\":{\"z\\u006fne\":\"n\",\"at\":{\"x\":2}},\"N\":3}";
    let batch = &read(lines).unwrap()[0];
    assert_eq!(printed(batch, "n"), "integer: 1|∅|3");
    assert_eq!(printed(batch, "geo.zone"), "text: ∅|∅|n");
    assert_eq!(printed(batch, "geo.at.x"), "integer: ∅|∅|2");
    assert_eq!(batch.num_columns(), 3);
}

#[test]
fn a_bad_line_is_named() {
    for (line, cause) in [
        (&br#"{"geo":{"zone":1},"geo.zone":2}"#[..], "`geo.zone` has two values"),
        (br#"{"a":1,"A":null}"#, "two values"),
        (br#"{"a":-Infinity}"#, "put quotes around"),
        (br#"{"":1}"#, "empty name"),
        (br#"{"a":1"#, "invalid JSON"),
        (br#"{"a":1} {"a":2}"#, "invalid JSON"),
        (br#"{"a":"\ud800"}"#, "invalid JSON"),
        (br#"[{"a":1}]"#, "not one JSON object"),
        (b"{\"a\":\"\xe9\"}", "--encoding"),
    ] {
        assert_refused(read([b"{}\n", line].concat()), &["line 2", cause]);
    }
}

#[test]
fn limits_hold_to_the_unit() {
    let nested = |depth| "{\"a\":".repeat(depth) + "1" + &"}".repeat(depth);
    assert_eq!(read(nested(MAX_NESTING)).unwrap()[0].num_columns(), 1);
    assert_refused(read(nested(MAX_NESTING + 1)), &["nested deeper"]);
    assert_refused(read(nested(20_000)), &["nested deeper"]);

    let keys = |count| (0..count).map(|key| format!("{{\"k{key}\":1}}\n")).collect::<String>();
    assert_eq!(read(keys(MAX_COLUMNS)).unwrap()[0].num_columns(), MAX_COLUMNS);
    assert_refused(read(keys(MAX_COLUMNS + 1)), &["limit of 2000"]);

    let long = |bytes| format!("{{\"v\":\"{}\"}}\n", "x".repeat(bytes));
    let batches = read(long(MAX_VALUE_BYTES).repeat(6)).unwrap();
    let rows = Vec::from_iter(batches.iter().map(RecordBatch::num_rows));
    assert_eq!(rows, [BATCH_BYTES / MAX_VALUE_BYTES, 2]);
    assert_refused(read(long(MAX_VALUE_BYTES + 1)), &["line 1, column `v`", "1 MiB"]);

    let mut endless = std::io::repeat(b'x').take(4 * MAX_LINE_BYTES as u64);
    assert_refused(Lines::new(&mut endless, UTF_8).next_line(), &["line 1", "16 MiB"]);
    assert!(endless.limit() > 2 * MAX_LINE_BYTES as u64);
}

#[test]
fn a_line_end_may_span_reads() {
    let mut lines = Lines::new(b"a\r".chain(&b"\nb\r"[..]).chain(&b"c"[..]), UTF_8);
    for expected in [Some((1, "a\r\n")), Some((2, "b\r")), Some((3, "c")), None] {
        assert_eq!(lines.next_line(), Ok(expected));
    }
}

#[test]
fn a_line_end_or_a_character_may_span_blocks() {
    for padding in (128 << 10) - 6..=128 << 10 {
        let first = "x".repeat(padding) + "€\r\n";
        let mut lines = Lines::new(first.as_bytes().chain(&b"b\n\xff"[..]), UTF_8);
        assert_eq!(lines.next_line(), Ok(Some((1, &*first))));
        assert_refused(lines.next_line(), &["line 3: the bytes are not valid UTF-8"]);
    }
}
