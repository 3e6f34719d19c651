//! The first few of very many groups are those that sorting them all would give.

use std::cmp::Reverse;

use super::*;

const ROWS: i64 = 240_000;
/// Far too little to hold every group.
const SMALL_BUDGET: [&str; 2] = ["--memory-budget", "24MiB"];

/// Each group's key and measure: greatest measure first, and then by key with NULL last.
fn ranked<'e, K: Ord + Clone + Into<Value>, M: Ord + Copy + Into<Value>>(
    events: impl IntoIterator<Item = &'e Event>,
    key: impl Fn(&Event) -> Option<K>,
    measure: impl Fn(&[&Event]) -> M,
) -> Vec<Value> {
    let mut rows =
        Vec::from_iter(grouped(events, key).into_iter().map(|(key, all)| (key, measure(&all))));
    rows.sort_by_key(|(key, measure)| (Reverse(*measure), key.is_none(), key.clone()));
    rows.into_iter().map(|(key, measure)| Value::from(vec![key.into(), measure.into()])).collect()
}

#[test]
fn a_top_ten_fits_a_budget_that_its_groups_do_not() {
    let (cluster, events) = (Cluster::up_with(2, &SMALL_BUDGET), events(ROWS));
    // The first load's segments are large, and the second's are not.
    events.chunks(events.len() * 9 / 10).for_each(|some| load(&cluster, "t", some));
    let error = cluster.try_query("SELECT id, COUNT(DISTINCT who) FROM t GROUP BY 1").unwrap_err();
    assert_eq!(error["code"], "resource_exhausted");

    let (page, count) = (|it: &Event| it.page.clone(), |all: &[&Event]| all.len());
    let of_kind = |all: &[&Event]| all.iter().filter(|it| it.kind == 4).count();
    let cases = [
        ("page, COUNT(DISTINCT who) FROM t", ranked(&events, page, users)),
        (
            "page, COUNT(*) FROM t WHERE amount >= 100",
            ranked(events.iter().filter(|it| it.amount >= 100), page, count),
        ),
        ("page, COUNT(*) FILTER (WHERE kind = 4) FROM t", ranked(&events, page, of_kind)),
        ("who, COUNT(*) FROM t", ranked(&events, |it| it.user, count)),
        // No count of rows tells these apart.
        ("id, COUNT(DISTINCT who) FROM t", ranked(&events, |it| Some(it.id), users)),
        ("page, SUM(amount) FROM t", ranked(&events, page, amount)),
        (
            "(id / 2)::integer, MAX(amount) FROM t WHERE id % 2 = 0",
            ranked(
                events.iter().filter(|it| it.id % 2 == 0),
                |it| Some(it.id / 2),
                |all| all[0].amount,
            ),
        ),
    ];
    for (select, expected) in cases {
        let result =
            cluster.query(&format!("SELECT {select} GROUP BY 1 ORDER BY 2 DESC LIMIT 10 OFFSET 2"));
        assert_eq!(
            (&result["rows"], &result["warnings"]),
            (&json!(expected[2..12]), &json!([])),
            "{select}"
        );
    }

    // The winners have most users and most amounts between them, but few of the pairs.
    let mut pairs = Vec::from_iter(grouped(&events, |it| (it.user.is_none(), it.user, it.amount)));
    pairs.sort_by_key(|(_, all)| all.iter().map(|it| it.id).min());
    let expected = pairs[..3000].iter().map(|((_, user, amount), _)| json!([user, amount]));
    assert!(
        cluster.rows("SELECT who, amount FROM t GROUP BY 1, 2 ORDER BY MIN(id) LIMIT 3000")
            == Value::from_iter(expected)
    );
    // An estimate breaks the tie at the cut, in whichever slices those two groups are.
    let tied =
        cluster.query("SELECT id FROM t GROUP BY 1 ORDER BY COUNT(*), quantile(id, 0.5) LIMIT 1");
    assert_eq!(tied["rows"], json!([[0]]));
    assert!(tied["warnings"][0].as_str().unwrap().contains("ORDER BY ranked estimates"));

    let repeated = "SELECT page, kind, COUNT(*) FROM t GROUP BY 1, 2 HAVING COUNT(*) = 3 LIMIT 20";
    let groups = grouped(events.iter().filter(|it| it.page.is_some()), |it| (&it.page, it.kind));
    let expected = groups
        .iter()
        .filter(|(_, all)| all.len() == 3)
        .map(|((page, kind), _)| json!([page, kind, 3]));
    assert_eq!(cluster.rows(repeated), Value::from_iter(expected.take(20)));
    assert_eq!(cluster.rows("SELECT id FROM t GROUP BY 1 HAVING COUNT(*) > 1 LIMIT 5"), json!([]));
}

#[test]
fn leaders_give_the_estimates_and_the_warning_of_a_whole_scan_from_few_rows() {
    let (cluster, mut events) = (Cluster::up_with(3, &["--memory-budget", "128MiB"]), events(ROWS));
    // It has many rows, and so leads by them, but one user.
    events
        .iter_mut()
        .take(9000)
        .for_each(|it| (it.page, it.user) = (Some("/robot".into()), Some(1)));
    load(&cluster, "t", &events);
    for settings in ["unique_limit = 30", "unique_limit = 200, sampler = 'halving'", "exact = true"]
    {
        for counted in ["who", "amount"] {
            let sql = |limit| {
                format!(
                    "SELECT page, COUNT(DISTINCT {counted}) FROM t GROUP BY 1 ORDER BY 2 DESC LIMIT {limit} SETTINGS {settings}"
                )
            };
            // Past 10,000 rows, every group is merged.
            let (top, whole) = (cluster.query(&sql(5)), cluster.query(&sql(10_001)));
            for part in ["rows", "accuracy"] {
                assert_eq!(top[part], json!(whole[part].as_array().unwrap()[..5]), "{}", sql(5));
            }
            assert_eq!(top["warnings"], whole["warnings"], "{}", sql(5));
            let hashes = |result: &Value| result["stats"]["hashes_received"].as_u64().unwrap();
            assert!(hashes(&top) <= hashes(&whole) / 4, "{}", sql(5));
        }
    }
}
