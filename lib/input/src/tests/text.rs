use quadrat_core::time::Zone;
use quadrat_core::{DataType, Result};

use super::{as_time, assert_refused, existing, named, printed, worded};
use crate::columns::row_sink::{RawCell, RowSink};
use crate::columns::survey::Survey;
use crate::values::syntax::RowPlace;
use crate::{DecimalMark, Options, TimeFormat};

/// Reads cells, separated by `|`, as the column `v`.
pub fn read(cells: &str, options: &Options) -> Result<String> {
    fn feed(cells: &str, rows: &mut impl RowSink) -> Result<()> {
        rows.column("v")?;
        for (line, text) in (1..).zip(cells.split('|')) {
            let cell = RawCell { column: 0, text, is_string: false };
            rows.row([cell].into_iter(), RowPlace::Line(line))?;
        }
        Ok(())
    }
    let mut survey = Survey::new(options, Some(crate::Separator::Byte(b',')));
    feed(cells, &mut survey)?;
    let mut column = String::new();
    let mut batcher = survey.batcher(&survey.types()?, |batch| {
        column += &printed(&batch, "v");
        Ok(())
    })?;
    feed(cells, &mut batcher)?;
    batcher.finish()?;
    Ok(column)
}

fn format(format: &str) -> Options {
    Options { time_format: Some(format.parse().unwrap()), ..as_time() }
}

#[track_caller]
pub fn assert_reads(options: &Options, cases: &[(&str, &str)]) {
    for (cells, expected) in cases {
        assert_eq!(read(cells, options).as_deref(), Ok(*expected), "{cells}");
    }
}

#[test]
fn types_come_from_every_value() {
    assert_reads(
        &Options::default(),
        &[
            ("1|-20|NA|0", "integer: 1|-20|∅|0"),
            (
                "9223372036854775807|-9223372036854775808",
                "integer: 9223372036854775807|-9223372036854775808",
            ),
            ("4|4.4|1e3|.5|NaN|-inf|null", "float: 4.0|4.4|1000.0|0.5|NaN|-inf|∅"),
            (
                "0.30000000000000004|0.10000000000000001|1.000000000000000056e-01",
                "float: 0.30000000000000004|0.1|0.1",
            ),
            ("TRUE|false|n/a", "boolean: true|false|∅"),
            ("2024-02-29|31 Jan 2024", "date: 2024-02-29|2024-01-31"),
            ("2024-06-01|2024-06-01 12:00", "timestamp: 2024-06-01T00:00:00Z|2024-06-01T12:00:00Z"),
            ("\u{2212}5|1", "integer: -5|1"),
            ("\u{2212}1,5|-1.000", "float: -1.5|-1000.0"),
            ("1,234.5|12", "float: 1234.5|12.0"),
            ("1,234,567|1,000", "integer: 1234567|1000"),
            ("9,99|1 234,50|2.2e-16", "float: 9.99|1234.5|2.2e-16"),
            ("12,5|1.234,5|1\u{a0}000", "float: 12.5|1234.5|1000.0"),
        ],
    );
}

#[test]
fn what_no_type_holds_as_written_is_text() {
    for cells in [
        "7|007",
        "1|x|NA",
        "+14155550100",
        "1|9223372036854775808",
        "1|123456789012345678901234567890",
        "1.5|1e999",
        "1.5|1e-999",
        "192.168.100.200",
        "yes|no",
        "none|NA",
        "555 123 456",
        "$9.99",
        "2023-02-29",
        "01/02/2024",
        "2024-06-01T12:00:00.000000001Z",
    ] {
        assert_eq!(read(cells, &Options::default()), Ok(format!("text: {cells}")));
    }
}

#[test]
fn a_late_value_counts_like_an_early_one() {
    for (early, late, data_type) in [
        ("4", "4.4", "float"),
        ("4", "04", "text"),
        ("4.5", "x", "text"),
        ("4", "4,5", "float"),
        ("1,5", "1.5", "text"),
        ("9007199254740993", "9223372036854775808", "text"),
        ("9007199254740993", "09007199254740993", "text"),
        ("2024-06-01 12:00", "2024-06-31 12:00", "text"),
    ] {
        let column = read(&(format!("{early}|").repeat(3000) + late), &Options::default()).unwrap();
        assert!(column.starts_with(data_type), "{early} then {late}");
    }
}

#[test]
fn rounding_takes_consent() {
    for (cells, place, rounded) in [
        ("9007199254740993|0.5", "line 1", "float: 9007199254740992.0|0.5"),
        ("0.5|0.1234567890123456789", "line 2", "float: 0.5|0.12345678901234568"),
        ("0.5|1152921504606847000", "line 2", "float: 0.5|1.152921504606847e18"),
    ] {
        let ways_out = [place, "column `v`", "--type v=float", "--type v=text"];
        assert_refused(read(cells, &Options::default()), &ways_out);
        assert_eq!(read(cells, &named(DataType::Float)).unwrap(), rounded);
        assert_eq!(read(cells, &named(DataType::Text)), Ok(format!("text: {cells}")));
    }
    let nanos = "2024-06-01T12:00:00.123456789Z";
    assert_refused(read(nanos, &as_time()), &["microsecond", "--type v=timestamp"]);
    assert_reads(&named(DataType::Timestamp), &[(nanos, "timestamp: 2024-06-01T12:00:00.123456Z")]);
    assert_reads(&named(DataType::Float), &[("$9.99|-$1,200.50|12%", "float: 9.99|-1200.5|12.0")]);
    assert_refused(read("9,99 €", &existing(DataType::Float)), &["--type v=float drops the unit"]);
    assert_refused(read("1.5", &named(DataType::Integer)), &["not a whole number"]);
}

#[test]
fn the_table_guides_the_reading() {
    use DataType::{Boolean, Date, Float, Integer, Text};
    assert_reads(&existing(Text), &[("1|NA", "text: 1|NA")]);
    assert_reads(&existing(Float), &[("1", "float: 1.0")]);
    assert_reads(
        &existing(Integer),
        &[("42.0|1e3", "integer: 42|1000"), ("42|0.25", "float: 42.0|0.25")],
    );
    assert_reads(&existing(Boolean), &[("1|no", "boolean: true|false")]);
    assert_reads(&existing(Date), &[("2024-06-01 00:00:00", "date: 2024-06-01")]);
    assert_refused(read("2024-06-01 00:01", &existing(Date)), &["time of day", "--type v=date"]);
    assert_refused(read("1|x", &existing(Integer)), &["line 2", "`x` is not a number"]);
    assert_refused(read("007", &existing(Integer)), &["leading zero"]);
    assert_reads(&named(Integer), &[("007", "integer: 7")]);
    let actor = Options { actor: Some("v".into()), ..existing(Integer) };
    assert_refused(read("0.5", &actor), &["not a whole number"]);
    assert_refused(Options { types: super::v(Text), ..existing(Integer) }.check(), &["is integer"]);
}

#[test]
fn one_instant_in_many_spellings() {
    for text in [
        "2024-06-01T12:00Z",
        "2024-06-01t12:00:00z",
        "2024-06-01 12:00:00.000000000",
        "2024-06-01 12:00:00 UTC",
        "2024-06-01 14:00:00+02",
        "2024-06-01T17:30:00+05:30",
        "2024-06-01T07:00:00,0 -0500",
        "2024-06-01T14:00+02:00[Europe/Paris]",
        "2024/6/1 12:00 PM",
        "2024-Jun-01 12:00\u{202f}PM",
        "20240601T120000Z",
        "20240601120000",
        "202406011200",
        "1 June 2024 12:00",
        "Jun 1, 2024, 12:00 pm",
        "Sat, 01 Jun 2024 12:00:00 GMT",
        "01/Jun/2024:05:00:00 -0700",
        "1717243200",
        "1717243200.0",
        "1.7172432e9",
        "1717243200000",
        "1717243200000000",
        "1717243200000000000",
    ] {
        assert_reads(&as_time(), &[(text, "timestamp: 2024-06-01T12:00:00Z")]);
    }
    assert_reads(
        &as_time(),
        &[
            ("1717243200.25", "timestamp: 2024-06-01T12:00:00.250Z"),
            ("2024-06-01 12:30 AM", "timestamp: 2024-06-01T00:30:00Z"),
            ("19970101|NA", "date: 1997-01-01|∅"),
            ("01/02/2024|31.01.2024", "date: 2024-02-01|2024-01-31"),
            ("01/02/2024|1/31/2024", "date: 2024-01-02|2024-01-31"),
            ("0001-01-01|9999-12-31", "date: 0001-01-01|9999-12-31"),
        ],
    );
}

#[test]
fn a_doubtful_time_is_refused() {
    for text in [
        "45444",
        "2024",
        "0",
        "12345678",
        "01/02/24",
        "2024-13-01",
        "2024-06-01 25:00",
        "2024-06-01 12:00 EST",
        "Mon, 01 Jun 2024",
        "01/02/2024",
        "2024060112",
    ] {
        assert_refused(read(text, &as_time()), &["line 1", text, "--time-format"]);
    }
    assert_refused(read("1717243200|1717243200000", &as_time()), &["line 2", "epoch-seconds"]);
    assert_refused(read("31/01/2024|01/31/2024", &as_time()), &["line 2", "day first"]);
    assert_refused(read("9999-12-31T23:00-05:00", &as_time()), &["outside the years"]);
}

#[test]
fn a_short_year_is_read_where_the_column_settles_the_order() {
    assert_reads(
        &as_time(),
        &[
            (
                "1/5/26 9:00 AM|1/15/26 9:00 PM",
                "timestamp: 2026-01-05T09:00:00Z|2026-01-15T21:00:00Z",
            ),
            ("5.1.68|15.1.69", "date: 2068-01-05|1969-01-15"),
            ("5-Jan-26|15-JAN-26", "date: 2026-01-05|2026-01-15"),
            ("99/01/15", "date: 1999-01-15"),
        ],
    );
    // It could be a birthday, or a version.
    assert_reads(&Options::default(), &[("1/15/26", "text: 1/15/26")]);
    assert_refused(read("1/15/55", &named(DataType::Date)), &["--time-format"]);
}

#[test]
fn the_suggested_patterns_are_those_that_fit() {
    for (text, readings) in [
        ("1/5/26 9:00 AM", &["2026-05-01T09:00:00Z", "2026-01-05T09:00:00Z"][..]),
        ("15.01.26 21:30:05.25", &["2026-01-15T21:30:05.250Z", "2015-01-26T21:30:05.250Z"]),
        ("01/02/2024, 3:04pm", &["2024-02-01T15:04:00Z", "2024-01-02T15:04:00Z"]),
        ("15-Jan-26", &["2026-01-15", "2015-01-26"]),
        ("01/02/03", &["2003-02-01", "2003-01-02", "2001-02-03"]),
    ] {
        let message = worded(read(text, &as_time()).unwrap_err());
        let patterns = message.split('\'').skip(1).step_by(2);
        let columns = patterns.map(|pattern| read(text, &format(pattern)).unwrap());
        let times = Vec::from_iter(columns.map(|it| it.split_once(' ').unwrap().1.to_owned()));
        assert_eq!(times, readings, "{message}");
    }
}

#[test]
fn a_pattern_takes_no_slip_for_a_time() {
    assert_refused(read("1/5/26", &format("%m/%d/%Y")), &["%y its last two digits"]);
    assert_reads(&format("%m/%d/%Y"), &[("1/5/0026", "date: 0026-01-05")]);
    assert!("%Y-%m-%d %H:%m".parse::<TimeFormat>().is_err());
}

#[test]
fn a_spreadsheet_counts_days() {
    let days = format("spreadsheet-days");
    assert_reads(
        &days,
        &[
            ("61|25569|45444", "date: 1900-03-01|1970-01-01|2024-06-01"),
            ("45444.3756944444|45444,5", "timestamp: 2024-06-01T09:01:00Z|2024-06-01T12:00:00Z"),
        ],
    );
    for text in ["60", "-45444", "1e17", "1e30"] {
        assert_refused(read(text, &days), &[text]);
    }
    assert_refused(read("45444", &as_time()), &["spreadsheet-days"]);
}

#[test]
fn flags_settle_what_is_doubtful() {
    assert_reads(&format("%d/%m/%Y"), &[("01/02/2024", "date: 2024-02-01")]);
    assert_reads(
        &format("%m/%d/%y %I:%M %p"),
        &[("1/2/24 3:04 PM", "timestamp: 2024-01-02T15:04:00Z")],
    );
    assert_reads(&format("%Y%m%d%H"), &[("2024060112", "timestamp: 2024-06-01T12:00:00Z")]);
    assert_reads(
        &format("%F %R%z"),
        &[("2024-06-01 14:00+0200", "timestamp: 2024-06-01T12:00:00Z")],
    );
    assert_reads(
        &format("epoch-seconds"),
        &[("0|-1.5", "timestamp: 1970-01-01T00:00:00Z|1969-12-31T23:59:58.500Z")],
    );
    assert_refused(
        read("01/02/2024|2024-06-01", &format("%d/%m/%Y")),
        &["line 2", "doesn't match --time-format"],
    );
    assert_refused(read("01.02.2024", &format("%d/%m/%Y")), &["doesn't match --time-format"]);
    // The pattern may be for another column.
    assert_reads(&format("%d/%m/%Y"), &[("2024-06-01", "date: 2024-06-01")]);

    let paris = Options { zone: Some(Zone::named("Europe/Paris").unwrap()), ..as_time() };
    assert_reads(
        &paris,
        &[(
            "2024-06-01 14:00|2024-06-01 14:00Z",
            "timestamp: 2024-06-01T12:00:00Z|2024-06-01T14:00:00Z",
        )],
    );

    let mark = |mark| Options { decimal_mark: Some(mark), ..Options::default() };
    assert_refused(read("5|1,234", &Options::default()), &["line 2", "--decimal-mark"]);
    assert_reads(&mark(DecimalMark::Point), &[("5|1,234", "integer: 5|1234")]);
    assert_reads(
        &mark(DecimalMark::Comma),
        &[("5|1,234", "float: 5.0|1.234"), ("1.234", "integer: 1234")],
    );

    let nulls = Options { nulls: vec!["NA".into(), "-1".into()], ..Options::default() };
    assert_reads(&nulls, &[("x|NA|null", "text: x|∅|null"), ("-1|2", "integer: ∅|2")]);
}

#[test]
fn every_printed_float_comes_back() {
    use crate::values::number::float;
    use crate::values::options::Basis;
    let mut bits = 1_u64;
    for _ in 0..5000 {
        bits = bits.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        let (any, money) = (f64::from_bits(bits), (bits >> 24) as f64 / 100.0);
        for value in [any, money].into_iter().filter(|value| value.is_finite()) {
            for text in [format!("{value:?}"), format!("{value:.16e}"), format!("{value:.20e}")] {
                assert_eq!(float(&text, Basis::Inferred), Ok(value), "{text}");
            }
        }
    }
}

#[test]
fn an_impossible_date_does_not_turn_days_into_years() {
    assert_refused(read("15/01/26|28/02/26|30/02/26", &as_time()), &["line 3", "`30/02/26`"]);
    assert_reads(&as_time(), &[("97/01/15|01/02/03", "date: 1997-01-15|2001-02-03")]);
}

#[test]
fn a_unit_of_time_leaves_other_columns_alone() {
    for unit in ["epoch-seconds", "spreadsheet-days"] {
        let options = Options { time_format: Some(unit.parse().unwrap()), ..Options::default() };
        assert_reads(&options, &[("+14155550100", "text: +14155550100"), ("007", "text: 007")]);
    }
}
