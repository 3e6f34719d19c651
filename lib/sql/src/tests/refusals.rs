use quadrat_core::Error;

use super::*;

#[track_caller]
pub fn assert_refused(sql: &str, expected: &str) {
    let shown = parse::excerpt(sql);
    match plan_with(sql, &[]) {
        Err(Error::Invalid(message) | Error::Flawed(_, message)) => {
            assert!(message.contains(expected), "{shown}: {message}")
        }
        Err(other) => panic!("{shown}: {other:?}"),
        Ok(_) => panic!("{shown} was accepted"),
    }
}

#[test]
fn other_statements_and_clauses_are_refused_by_name() {
    for (sql, expected) in [
        ("", "empty"),
        ("-- nothing", "empty"),
        ("DELETE FROM t", "`DELETE` is not supported"),
        ("EXPLAIN ANALYZE SELECT count(*) FROM t", "`ANALYZE` is not supported"),
        ("WITH RECURSIVE a AS (SELECT 1 FROM t) SELECT count(*) FROM a", "try generate_series"),
        ("SELECT count(*) FROM t; SELECT count(*) FROM t", "more than one statement"),
        ("SELECT count(*) FROM t EXCEPT ALL SELECT count(*) FROM t", "EXCEPT ALL"),
        ("SELECT count(*) FROM t NATURAL JOIN u", "NATURAL JOIN"),
        (
            "SELECT count(*) FROM LATERAL (SELECT 1 FROM t) a",
            "LATERAL is not supported; try row_number",
        ),
        ("SELECT count(*) FROM other.t", "schema"),
        ("SELECT count(*) FROM t TABLESAMPLE SYSTEM (1)", "TABLESAMPLE"),
        ("SELECT count(*) FROM t FETCH FIRST 1 ROWS WITH TIES", "FETCH"),
        ("SELECT count(*) FROM t FOR UPDATE", "FOR UPDATE"),
        ("SELECT count(*) FROM t QUALIFY true", "QUALIFY"),
        ("SELECT count(*) INTO u FROM t", "INTO"),
        ("SELECT DISTINCT ON (2) * FROM t", "DISTINCT ON"),
        ("SELECT DISTINCT platform FROM t ORDER BY item", "can only use what SELECT lists"),
        ("SELECT u.* FROM t LIMIT 3", "names no table"),
        ("SELECT *, count(*) FROM t", "`ts` must be in GROUP BY"),
        ("SELECT * FROM t LIMIT 2000000 OFFSET 1", "at most 2000000"),
        ("SELECT platform FROM t HAVING true LIMIT 1", "HAVING needs an aggregate"),
        ("SELECT top_values(item, 3) FROM t LIMIT 3", "top_values needs a GROUP BY"),
        ("SELECT count(*) FROM t GROUP BY upper(top_values(item, 3))", "a whole key"),
        ("SELECT count(*) FROM t WHERE top_values(item, 3) = '1'", "can't stand in WHERE"),
        ("SELECT count(*) FROM t GROUP BY top_values(item, 0)", "from 1 to 10000"),
        ("SELECT count(*) FROM t GROUP BY top_values(item, 3, item)", "takes an aggregate"),
        (
            "SELECT 1 FROM t GROUP BY top_values(item, 3, cumulative(count(*)))",
            "can't take cumulative",
        ),
        ("SELECT count(*) FROM t SETTINGS fill_gaps = true", "fill_gaps needs a bucket"),
        (
            "SELECT retained(user_id, '6 days') FROM t GROUP BY date_trunc('week', ts)",
            "don't overlap",
        ),
        ("SELECT overlap(item, true, true) FROM t SETTINGS sample = 0.5", "takes only the actor"),
        ("SELECT theta_sketch(item) FROM t SETTINGS sample = 0.5", "can't go with `sample`"),
        ("SELECT count(*) FROM t GROUP BY CUBE (1, 2, 3, 4, 5, 6, 7)", "more than 64"),
        ("SELECT count(*) FROM t GROUP BY 'platform'", "constant"),
        ("SELECT count(*) FROM t GROUP BY 1", "GROUP BY can't hold an aggregate"),
        ("SELECT count(*) FROM t ORDER BY 2", "ORDER BY 2 is not a position"),
        ("SELECT count(*) FROM t LIMIT -1", "LIMIT takes a constant"),
        ("SELECT count(*) FROM t OFFSET item", "OFFSET takes a constant"),
        ("SELECT count(*) FROM t LIMIT 1 oops", "unexpected `oops` at line 1, column 32"),
        ("SELECT count(*) AS n FROM t WHERE n > 1", "WHERE can't hold an aggregate"),
        ("SELECT count(*) n, sum(item) n FROM t ORDER BY n", "more than one column"),
        ("SELECT count(*) FROM t WHERE count(*) > 1", "WHERE can't hold an aggregate"),
        ("SELECT count(*) FROM t WHERE item", "WHERE takes boolean, not integer"),
        ("SELECT count(*) FROM t WHERE item = $2", "uses $2"),
    ] {
        assert_refused(sql, expected);
    }
}

#[test]
fn wrong_expressions_name_the_cause() {
    for (expression, expected) in [
        ("count(usr_id)", "no column `usr_id` in `t`; did you mean `user_id`?"),
        ("max(platform = \"web\")", "single quotes"),
        ("sum(CASE WHEN true THEN 1)", "END"),
        ("count(*), 'a' 'b'", "syntax error"),
        ("max(toDate(ts))", "x::date"),
        ("count(u.item)", "no column `u.item`"),
        ("platform, count(*)", "`platform` must be in GROUP BY"),
        ("count(item ORDER BY ts)", "ORDER BY ts"),
        ("count((item, platform))", "a tuple can only be counted"),
        ("count(DISTINCT item, platform)", "one argument"),
        ("count(DISTINCT *)", "one argument"),
        ("count(item, item)", "one argument"),
        ("min(DISTINCT item)", "MIN(DISTINCT ...)"),
        ("sum(platform)", "SUM can't take text"),
        ("sum(count(*))", "can't hold an aggregate"),
        ("rolling(count(*), '7 days')", "rolling needs a bucket"),
        ("rolling(cumulative(count(*)), '7 days')", "cumulative inside rolling"),
        ("total(item)", "total takes an aggregate"),
        ("retained(user_id)", "retained(value, '1 week')"),
        ("entered(user_id, '1 week')", "don't overlap"),
        ("overlap(user_id, item, true)", "takes boolean"),
        ("theta_sketch(amount)", "can't take float"),
        ("quantile(platform, 0.5)", "can't take text"),
        ("quantile(amount, 95)", "a constant share from 0 to 1"),
        ("approx_count_distinct(item)", "COUNT(DISTINCT x)"),
        ("max(lowr(platform))", "did you mean `lower`?"),
        ("abs(count(*)) FILTER (WHERE true)", "belong to aggregates"),
        ("round(1, 2, 3)", "round(number, places)"),
        ("max(platform = 5)", "can't compare text with integer"),
        ("max(platform IN ('a', 5))", "can't compare text with integer"),
        ("max(item = 'five')", "five"),
        ("max(day = 20240101)", "the number 20240101 is not a time"),
        ("max(ts > 1e30)", "the number 1e30 is not a time"),
        ("max(ts + ts)", "no timestamp + timestamp"),
        ("max(item LIKE '1%')", "LIKE takes text"),
        ("max(coalesce(item, platform))", "mixes integer and text"),
        ("max(ts::boolean)", "can't cast timestamp to boolean"),
        ("max(amount::time)", "TIME is not supported"),
        ("max(SAFE_CAST(platform AS int))", "SAFE_CAST"),
        ("max(item & 1)", "`&`"),
        ("max(date_trunc('fortnight', ts))", "fortnight"),
        ("count(*) + 10k", "`10k` is not a number"),
        ("count(*) + 9223372036854775808", "out of range"),
        ("count(*), INTERVAL '1 month'", "months have no fixed length"),
        ("time_offset(1, '1 day')", "takes an aggregate"),
        ("time_offset(count(*), '-1 day')", "above zero"),
        ("time_offset(count(*), platform)", "constant span"),
        ("time_offset(time_offset(count(*), '1 day'), '1 day')", "inside time_offset"),
        ("time_offset(count(*) FILTER (WHERE ts > '2024-02-01'), '1 day')", "FILTER inside"),
    ] {
        assert_refused(&format!("SELECT {expression} FROM t"), expected);
    }
}

#[test]
fn an_offset_refuses_other_uses_of_the_time_column() {
    for (clauses, expected) in [
        ("WHERE ts < '2024-02-01' OR item = 1", "WHERE can only compare"),
        ("WHERE ts <> '2024-02-01'", "WHERE can only compare"),
        ("WHERE ts > day", "WHERE can only compare"),
        ("WHERE extract(day FROM ts) = 1", "WHERE can only compare"),
        ("WHERE ts::date IN ('2024-02-01', '2024-02-03')", "WHERE can only compare"),
        ("WHERE ts::date <> '2024-02-01'", "WHERE can only compare"),
        ("WHERE extract(hour FROM ts) = 1 OR ts::date = '2024-02-01'", "WHERE can only compare"),
        ("WHERE extract(month FROM ts) = 2", "WHERE can only compare"),
        ("WHERE extract(epoch FROM ts) > 1706745600", "WHERE can only compare"),
        ("GROUP BY date_trunc('week', ts), extract(month FROM ts)", "only one key"),
        ("WHERE to_char(ts, 'YYYY-MM-DD HH24') > '2024'", "WHERE can only compare"),
        ("GROUP BY ts", "plain bucket"),
        ("GROUP BY extract(year FROM ts)", "plain bucket"),
        ("GROUP BY date_trunc('day', ts), date_trunc('month', ts)", "only one key"),
        ("GROUP BY date_trunc('second', ts)", "more than 250000 periods"),
    ] {
        assert_refused(
            &format!("SELECT time_offset(count(*), '1 day') FROM t {clauses}"),
            expected,
        );
    }
}

#[test]
fn wrong_settings_are_refused() {
    for (settings, expected) in [
        ("timezone = 'UTC'", "did you mean `time_zone`?"),
        ("sample = 0", "above 0 and at most 1"),
        ("sample = 1.5", "above 0 and at most 1"),
        ("sample = 0.1, exact = true", "`exact = true` can't go with `sample`"),
        ("mode = 'fast', exact = true", "can't go with `mode = 'fast'`"),
        ("mode = 'fast', sample = 0.1", "can't go with `mode = 'fast'`"),
        ("mode = 'quick'", "complete or fast"),
        ("max_error = 0.01, unique_limit = 10", "each sets the limit"),
        ("max_error = 0", "between 0 and 1"),
        ("exact = true, EXACT = false", "twice"),
        ("exact = 2", "false or true"),
        ("sampler = halving", "single quotes"),
        ("unique_limit = 0", "from 1 to 1048576"),
        ("unique_limit = 1048577", "--max-unique-limit"),
        ("time_zone = 'Mars/Olympus'", "Mars/Olympus"),
        ("week_start = 'someday'", "someday"),
        ("timeout = 5", "such as '500ms'"),
        ("timeout = '2 hours'", "up to an hour"),
    ] {
        assert_refused(&format!("SELECT count(*) FROM t SETTINGS {settings}"), expected);
    }
}

#[test]
fn max_error_is_held_to_the_unique_limit_only_where_that_is_used() {
    for (settings, advice) in [
        ("max_error = 1e-300", "--max-unique-limit); raise `max_error`, or set exact = true"),
        ("max_error = 0.001, mode = 'fast'", "exact = true in place of mode = 'fast'"),
        ("max_error = 0.001, sample = 0.1", "exact = true in place of `sample`"),
    ] {
        planned(&format!("SELECT count(*), count(DISTINCT user_id) FROM t SETTINGS {settings}"));
        for select in [
            "count(DISTINCT item) FROM t",
            "total(count(DISTINCT user_id)) FROM t GROUP BY item",
            "count(*) FROM t GROUP BY top_values(item, 3, count(DISTINCT user_id))",
        ] {
            assert_refused(&format!("SELECT {select} SETTINGS {settings}"), advice);
        }
    }
}

#[test]
fn a_parameter_that_is_not_used_is_refused() {
    let error = plan_with("SELECT count(*) FROM t", &[Value::Integer(1)]).err().unwrap();
    assert!(error.to_string().contains("no $1"), "{error}");
}

#[test]
fn sizes_are_capped() {
    let nested = |open: &str, close: &str, times| {
        format!("{}item{}", open.repeat(times), close.repeat(times))
    };
    for (expression, expected) in [
        (format!("'{}'", "x".repeat(1 << 20)), "bytes long"),
        (format!("item IN ({}1)", "1,".repeat(170_000)), "more than 320000"),
        (nested("", "+1", 25_000), "words and operators"),
        (nested("", "+1", 19_000), "levels deep"),
        (nested("(", ")", 5000), "levels deep"),
        (nested("abs(", ")", 127), "levels deep"),
        (nested("", "::float::int", 70), "levels deep"),
        (nested("nullif(", ", 1)", 40), "written out"),
        (nested("CASE ", " WHEN 1 THEN 1 WHEN 2 THEN 2 END", 40), "written out"),
        (nested("(", " BETWEEN 1 AND 2)::int", 30), "written out"),
    ] {
        assert_refused(&format!("SELECT max({expression}) FROM t"), expected);
    }
    let repeated = format!("SELECT max(platform{}) FROM t", " || $1".repeat(1000));
    let error = plan_with(&repeated, &[text(&"x".repeat(1 << 20))]).err().unwrap();
    assert!(error.to_string().contains("written out"), "{error}");
}
