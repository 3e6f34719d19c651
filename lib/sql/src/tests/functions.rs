//! What the planner makes of calls, and what it refuses.

use quadrat_core::DataType::{Date, Float, Integer, Text, Timestamp};

use super::describing::described;
use super::refusals::assert_refused;
use super::*;
use crate::SqlWriter;

fn key(expression: &str) -> quadrat_core::expr::Expr {
    planned(&format!("SELECT count(*) FROM t GROUP BY {expression}")).main.scan.keys[0].clone()
}

#[track_caller]
fn assert_call_refused(expression: &str, expected: &str) {
    assert_refused(&format!("SELECT max({expression}) FROM t"), expected);
}

#[test]
fn a_shorthand_is_planned_as_the_form_that_shards_have_a_fast_path_for() {
    for (shorthand, plain) in [
        ("date(ts)", "ts::date"),
        ("hour(ts)", "extract(hour FROM ts)"),
        ("date_part('dow', ts)", "extract(dow FROM ts)"),
        ("to_char(ts, 'YYYY-MM')", "to_char(ts::date, 'YYYY-MM')"),
        ("ts >= to_timestamp('2024-01-12 06', 'YYYY-MM-DD HH24')", "ts >= '2024-01-12 06:00'"),
        ("item = ANY('{3,1}')", "item IN (1, 3)"),
        ("platform <> ALL(ARRAY['a', 'b'])", "platform NOT IN ('a', 'b')"),
        ("platform::json ->> 'a'", "platform ->> 'a'"),
        ("floor(item)", "item"),
    ] {
        assert_eq!(key(shorthand), key(plain), "{shorthand}");
    }
    let writer = SqlWriter { schema: &schema(), zone: &Zone::utc() };
    let hourly = "to_char(time_bucket('1 hour', ts), 'Dy HH24')";
    assert_eq!(writer.expr(&key("to_char(ts, 'Dy HH24')")), hourly);
}

#[test]
fn explain_writes_a_call_as_sql() {
    let writer = SqlWriter { schema: &schema(), zone: &Zone::utc() };
    for sql in [
        "split_part(lower(platform), '/', 2)",
        "(platform ->> 'a') ~* 'x'",
        "ts AT TIME ZONE 'Asia/Tokyo'",
        "ts::timestamp AT TIME ZONE 'Asia/Tokyo'",
        "ts + amount * INTERVAL '1 month'",
        "try_cast(platform AS integer) // 2",
        "amount::numeric(5, 2)",
        "try_cast(platform AS json)",
    ] {
        assert_eq!(writer.expr(&key(sql)), sql);
    }
}

#[test]
fn a_pattern_may_be_a_parameter_whose_value_is_not_known_yet() {
    let sql = "SELECT to_char(ts, $1), max(ts AT TIME ZONE $2), max(to_date($3, 'YYYY')), max(log($4, $5))
        FROM t WHERE regexp_like(platform, $6, $7) AND item = ANY($8) AND left(platform, $9) = 'a'
        GROUP BY 1";
    let parameters = vec![Text, Text, Text, Float, Float, Text, Text, Integer, Integer];
    assert_eq!(described(sql, &[]).unwrap(), (vec![Text, Timestamp, Date, Float], parameters));
}

#[test]
fn a_form_that_would_be_misread_is_refused_by_name() {
    for (expression, expected) in [
        (r"platform ~ '(a)\1'", r"back-reference `\1`"),
        ("platform ~ 'a(?=b)'", "lookahead"),
        (r"platform ~ '\ba'", r"the edge of a word is `\y`"),
        (r"regexp_extract(platform, '\ya')", r"`\y` is not supported"),
        ("platform ~ '[[:punct:]]'", "`[:punct:]` is not supported"),
        ("platform ~ 'a*+'", "nothing to repeat"),
        ("platform ~ user", "a pattern, key or zone that is computed"),
        ("regexp_replace(platform, 'a', 'b', 'n')", "the flag `n`"),
        ("regexp_matches(platform, 'a')", "only as a condition"),
        ("platform ->> '$.a[*]'", "JSON path `$.a[*]`"),
        ("json_extract(platform, '/a')", "JSON pointer"),
        ("to_char(ts, 'YYYY TZ')", "the field at `TZ`"),
        ("to_char(ts, 'YYYY-MM-DDTHH24')", "the field at `THH24`"),
        ("to_char(ts, 'SSSS')", "the field at `SSSS`"),
        ("to_char(amount, '999PR')", "the pattern `999PR` is not supported"),
        ("strftime(ts, '%Z')", "the field at `%Z`"),
        ("to_date(platform, 'IYYY-IW')", "can't read a time"),
        ("to_date(platform, 'MM-DD')", "no year"),
        ("ts AT TIME ZONE 'CET'", "ambiguous"),
        ("ts AT TIME ZONE '+05:00'", "no time zone `+05:00`"),
        ("(day + INTERVAL '9 hours') AT TIME ZONE 'UTC'", "an instant or a clock's reading"),
        ("datediff('week', day, ts)", "date_diff('week', a, b)"),
        ("item * INTERVAL '1 month'", "months have no fixed length"),
        ("ts + (ts - ts)", "only a constant one"),
        ("item > ANY('{1}')", "ANY after anything but `=`"),
        ("item = ANY('{{1},{2}}')", "not an array of one level"),
        ("item = ANY(platform)", "constant text"),
        ("platform::char(2)", "`CHAR(2)` is not supported"),
        ("try_cast(ts AS boolean)", "can't cast timestamp to boolean"),
        ("left(platform)", "write left(text, n)"),
        ("left(platform, 1.5)", "`left` takes integer, not float"),
        ("year(item)", "`year` takes a date or a timestamp"),
    ] {
        assert_call_refused(expression, expected);
    }
    let twice = "SELECT count(*) FROM (SELECT ts AT TIME ZONE 'UTC' AS wall FROM t)
        GROUP BY wall AT TIME ZONE 'Asia/Tokyo'";
    assert_refused(twice, "an instant or a clock's reading");
}

#[test]
fn patterns_and_constants_are_refused_past_their_limits() {
    let many = |call: &str, count| format!("coalesce({})", vec![call; count].join(", "));
    for (expression, expected) in [
        (format!("platform ~ '{}'", "a".repeat(17_000)), "longer than 16 KiB"),
        (format!("platform ~ '{}'", "(".repeat(10_000)), "at most 32 deep"),
        ("platform ~ '((a{200}){200}){200}'".into(), "more than 2 MiB"),
        (many("platform ~ '(a{200}){100}'", 100), "written out"),
        (format!("to_char(ts, '{}')", "-".repeat(257)), "at most 256 bytes"),
        (format!("platform -> '${}'", ".a".repeat(33)), "up to 32 keys"),
        (format!("concat({}item)", "item, ".repeat(100)), "at most 100 arguments"),
        ("repeat('ab', 9223372036854775807)".into(), "more than 1 MiB"),
        ("lpad('', 1048577)".into(), "more than 1 MiB"),
        ("replace(repeat('a', 2000), 'a', repeat('b', 2000))".into(), "more than 1 MiB"),
        ("regexp_replace(repeat('a', 1000000), 'a', '', 'g')".into(), "too many matches"),
        (many("repeat('a', 1000000)", 30), "written out"),
    ] {
        assert_call_refused(&expression, expected);
    }
}

#[test]
fn a_hint_means_the_same_or_mends_a_slip() {
    let hint = |name: &str| {
        let error =
            plan_with(&format!("SELECT {name}(item) FROM t"), &[]).err().unwrap().to_string();
        error.split_once("is not supported").unwrap().1.to_owned()
    };
    for (name, expected) in [
        ("uniqExact", "; write COUNT(DISTINCT x)"),
        ("sumIf", "; write SUM(x) FILTER (WHERE condition)"),
        ("toStartOfDay", "; write date_trunc('day', time)"),
        ("toDate", "; write x::date"),
        ("lenght", "; did you mean `length`?"),
        ("coutn", "; did you mean `count`?"),
        ("datetrnc", "; did you mean `datetrunc`?"),
    ] {
        assert_eq!(hint(name), expected);
    }
    for name in ["tower", "sin", "cos", "log1p", "exp2", "sha1", "to_number"] {
        assert_eq!(hint(name), "", "{name}");
    }
}
