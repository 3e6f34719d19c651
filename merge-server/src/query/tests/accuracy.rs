use quadrat_core::result::{Accuracy, Cell};
use quadrat_sketch::HASH_END;

use super::*;

/// 8192 actors below a tenth of the hashes.
const SAMPLE: (u64, u64) = (8192, HASH_END / 10);

/// The cell of `expression`, in which `$U` is an estimate of 81,920 and `$N` is exactly 100,000.
fn cell(expression: &str) -> Cell {
    let expression = expression.replace("$U", "count(DISTINCT user_id)").replace("$N", "count(*)");
    let sql =
        format!("SELECT count(DISTINCT user_id), count(*), {expression} FROM t GROUP BY platform");
    answer(&sql, [page([[text("tv")]], [actors(&[SAMPLE]), counts([100_000])])]).rows[0][2].clone()
}

fn ends() -> (f64, f64) {
    let Cell { value: Value::Integer(81_920), accuracy: Accuracy::Estimate { low, high } } =
        cell("$U")
    else {
        panic!("{:?}", cell("$U"));
    };
    (low, high)
}

#[test]
fn arithmetic_and_monotone_functions_carry_the_ends() {
    let (low, high) = ends();
    for (expression, low, high) in [
        ("$U + $N", low + 1e5, high + 1e5),
        ("$N - $U", 1e5 - high, 1e5 - low),
        ("$U * -2", high * -2.0, low * -2.0),
        ("-$U", -high, -low),
        ("$N / $U", 1e5 / high, 1e5 / low),
        ("$N / nullif($U, 0)", 1e5 / high, 1e5 / low),
        ("$N / nullif($U * 1.0, 0)", 1e5 / high, 1e5 / low),
        ("$U - $U", low - high, high - low),
        ("abs($U - 81920)", 0.0, (high - 81_920.0).max(81_920.0 - low)),
        ("floor($U / 1000)", (low / 1000.0).floor(), (high / 1000.0).floor()),
        ("round($U, -2)", (low / 100.0).round() * 100.0, (high / 100.0).round() * 100.0),
        ("($U / 7)::int", (low / 7.0).round(), (high / 7.0).round()),
        ("coalesce($U, 0)", low, high),
        ("CASE WHEN $N > 5 THEN $U END", low, high),
    ] {
        assert_eq!(cell(expression).accuracy, Accuracy::Estimate { low, high }, "{expression}");
    }
}

#[test]
fn anything_else_that_depends_on_an_estimate_is_unknown() {
    for expression in [
        "1 / ($U - 81900)",
        "1 / ($U - 81920)",
        "coalesce(1 / ($U - 81920), 0)",
        "$U % 7",
        "$U > 50000",
        "$U IN (1, 2)",
        "$U::text",
        "$U::boolean",
        "'n=' || $U",
        "hash_code($U)",
        "current_date + $U",
        "round(1.5, $U - 81920)",
        "CASE WHEN $U > 50000 THEN 1 ELSE 0 END",
        "$U > 50000 AND $N > 5",
    ] {
        assert_eq!(cell(expression).accuracy, Accuracy::Unknown, "{expression}");
    }
}

#[test]
fn what_an_estimate_cannot_change_is_exact() {
    for expression in [
        "coalesce($N, $U)",
        "CASE WHEN $N > 5 THEN $N ELSE $U END",
        "$U + NULL",
        "$U / 0",
        "$U > 0",
        "$U IS NULL",
        "$U > 50000 OR $N > 5",
    ] {
        assert_eq!(cell(expression).accuracy, Accuracy::Exact, "{expression}");
    }
}

#[test]
fn a_count_of_the_same_rows_caps_an_estimate() {
    let estimate = |unique: &str, count: &str, threshold| {
        let sql =
            format!("SELECT count(DISTINCT user_id) {unique}, {count} FROM t GROUP BY platform");
        let finished =
            answer(&sql, [page([[text("tv")]], [actors(&[(8192, threshold)]), counts([81_000])])]);
        let Cell { value: Value::Integer(value), accuracy: Accuracy::Estimate { high, .. } } =
            finished.rows[0][0]
        else {
            panic!("{sql}");
        };
        (value, high)
    };
    let (capped, free) = ((81_000, 81_000.0), (81_920, ends().1));
    let filter = "FILTER (WHERE item = 1 AND amount > 2)";
    assert_eq!(estimate("", "count(*)", SAMPLE.1), capped);
    assert_eq!(estimate("", "count(user_id)", SAMPLE.1), capped);
    assert_eq!(
        estimate(filter, "count(*) FILTER (WHERE amount > 2 AND item = 1)", SAMPLE.1),
        capped
    );
    assert_eq!(estimate("", "count(item)", SAMPLE.1), free);
    assert_eq!(estimate("", &format!("count(*) {filter}"), SAMPLE.1), free);
    assert_eq!(
        estimate("", "count(item)", HASH_END / 1000),
        (TABLE_ROWS as i64, TABLE_ROWS as f64)
    );
}

#[test]
fn choosing_rows_by_an_estimate_gives_a_warning() {
    let warnings = |clauses: &str, second: (u64, u64)| {
        let sql = format!("SELECT count(DISTINCT user_id) AS n FROM t GROUP BY platform {clauses}");
        answer(&sql, [page([[text("tv")], [text("web")]], [actors(&[(5, 0), second])])])
            .warnings
            .concat()
    };
    assert!(warnings("HAVING n > 10", SAMPLE).starts_with("HAVING"));
    assert!(warnings("ORDER BY n LIMIT 1", SAMPLE).starts_with("ORDER BY"));
    assert!(warnings("ORDER BY n OFFSET 1", SAMPLE).starts_with("ORDER BY"));
    assert_eq!(warnings("ORDER BY n LIMIT 2", SAMPLE), "");
    assert_eq!(warnings("ORDER BY platform, n LIMIT 1", SAMPLE), "");
    assert_eq!(warnings("HAVING n > 1 ORDER BY n LIMIT 1", (9, 0)), "");
}
