use std::cmp::Reverse;
use std::ops::RangeInclusive;

use quadrat_core::Error;
use quadrat_core::result::Accuracy;
use quadrat_core::time::parse_date;
use quadrat_sketch::{HASH_END, Hashed, pack};

use super::*;

const NO_KEY: [[Value; 0]; 1] = [[]];

fn sorted_hashes(values: RangeInclusive<i64>) -> Vec<u64> {
    let mut hashes: Vec<_> = values.map(|value| Hashed::integer(value).hash).collect();
    hashes.sort_unstable();
    hashes
}

fn hashes(hashes: &[u64], threshold: u64) -> Partial {
    let mut bytes = Vec::new();
    pack(hashes, &mut bytes);
    Partial { hashes: bytes, ..actors(&[(hashes.len() as u64, threshold)]) }
}

fn sample_page(values: RangeInclusive<i64>) -> Page {
    let all = sorted_hashes(values);
    page(NO_KEY, [hashes(&all[..all.len().min(8192)], all.get(8192).copied().unwrap_or(0))])
}

#[test]
fn the_order_of_shards_changes_nothing() {
    let sql = "SELECT count(DISTINCT item) FROM t";
    let pages = [sample_page(1..=500), sample_page(1..=12_000), sample_page(1..=150_000)];
    let expected = 8192.0 * HASH_END as f64 / sorted_hashes(1..=150_000)[8192] as f64;
    let first = answer(sql, pages.clone());
    assert_eq!(values(&first), [[Value::Integer(expected.round() as i64)]]);
    assert!(matches!(first.rows[0][0].accuracy, Accuracy::Estimate { .. }));
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let mut shards: Vec<_> = order.iter().map(|shard| vec![pages[*shard].clone()]).collect();
        assert_eq!(try_answer(sql, shards.clone(), 1 << 30).unwrap().rows, first.rows);
        shards.insert(order[0], Vec::new());
        assert_eq!(try_answer(sql, shards, 1 << 30).unwrap().rows, first.rows);
    }
}

#[test]
fn a_group_may_go_on_over_many_pages() {
    let paged = |values| {
        sorted_hashes(values).chunks(20_000).map(|chunk| page(NO_KEY, [hashes(chunk, 0)])).collect()
    };
    let sql = "SELECT count(DISTINCT item) FROM t SETTINGS exact = true";
    let finished =
        try_answer(sql, vec![paged(1..=150_000), paged(100_001..=200_000)], 1 << 30).unwrap();
    assert_eq!(values(&finished), [[Value::Integer(200_000)]]);
    assert_eq!(finished.rows[0][0].accuracy, Accuracy::Exact);
}

#[test]
fn large_sets_are_compared_whichever_shards_and_pages_hold_them() {
    let none = || hashes(&[], 0);
    let pages = |values, is_first: bool| {
        let page = |chunk| {
            let some = hashes(chunk, 0);
            page(NO_KEY, if is_first { [some, none()] } else { [none(), some] })
        };
        Vec::from_iter(sorted_hashes(values).chunks(20_000).map(page))
    };
    let shards = vec![
        pages(1..=150_000, true),
        [pages(140_001..=160_000, true), pages(1..=7, false)].concat(),
        pages(100_001..=250_000, false),
    ];
    for (value, expected) in [("item", 60_007), ("user_id", 0)] {
        let sql =
            format!("SELECT overlap({value}, amount > 1, amount < 1) FROM t SETTINGS exact = true");
        let finished = try_answer(&sql, shards.clone(), 1 << 30).unwrap();
        assert_eq!(values(&finished), [[Value::Integer(expected)]], "{value}");
    }
}

#[test]
fn a_group_that_leads_on_no_shard_can_lead_overall() {
    let shard = |leader| page([[text(leader)], [text("steady")]], [counts([10, 9])]);
    let finished = answer(
        "SELECT platform, count(*) n FROM t GROUP BY 1 ORDER BY n DESC LIMIT 1",
        ["a", "b", "c"].map(shard),
    );
    assert_eq!(values(&finished), [[text("steady"), Value::Integer(27)]]);
}

#[test]
fn without_group_by_there_is_always_one_row() {
    let nothing = |sql| values(&try_answer(sql, vec![Vec::new()], 1 << 20).unwrap());
    let zero = Value::Integer(0);
    let expected =
        [[zero.clone(), zero.clone(), zero.clone(), Value::Null, Value::Null, Value::Null]];
    assert_eq!(
        nothing(
            "SELECT count(*), count(DISTINCT user_id), count(DISTINCT item), sum(item), avg(amount), min(ts) FROM t"
        ),
        expected
    );
    assert_eq!(nothing("SELECT time_offset(count(*), '1 day') FROM t"), [[zero]]);
    assert!(nothing("SELECT count(*) FROM t GROUP BY platform").is_empty());
}

#[test]
fn only_a_total_that_overflows_is_an_error() {
    let integers = |sum: i128| {
        page(NO_KEY, [Partial { integer_sums: sum.to_le_bytes().to_vec(), ..counts([2]) }])
    };
    let floats = |sum: f64| page(NO_KEY, [Partial { float_sums: vec![sum], ..counts([2]) }]);
    let fails = |sql, pages: [Page; 2]| {
        try_answer(sql, pages.map(|page| vec![page]).into(), 1 << 20).err().unwrap().to_string()
    };
    let (sum, huge) = ("SELECT sum(item) FROM t", 1 << 63);
    assert_eq!(values(&answer(sum, [huge, -1].map(integers))), [[Value::Integer(i64::MAX)]]);
    assert!(fails(sum, [huge, 0].map(integers)).contains("overflows"));
    assert_eq!(
        values(&answer("SELECT avg(item) FROM t", [huge, huge].map(integers))),
        [[Value::Float(2_f64.powi(62))]]
    );
    let sum = "SELECT sum(amount) FROM t";
    assert!(fails(sum, [f64::MAX; 2].map(floats)).contains("overflows"));
    assert_eq!(
        values(&answer(sum, [f64::INFINITY, 1.0].map(floats))),
        [[Value::Float(f64::INFINITY)]]
    );
}

#[test]
fn order_and_limit_agree_with_a_plain_sort() {
    // Few counts, so that most rows tie, and several blocks of rows.
    let mixed = |number: i64| Hashed::integer(number).hash;
    let groups: Vec<_> = (0..5000)
        .map(|item| {
            let platform = [text("tv"), text("web"), Value::Null][mixed(item) as usize % 3].clone();
            (platform, item * 7919 % 5000, mixed(-item) % 20)
        })
        .collect();
    let keys = groups.iter().map(|(platform, item, _)| [platform.clone(), Value::Integer(*item)]);
    let page = page(keys, [counts(groups.iter().map(|group| group.2).collect::<Vec<_>>())]);
    for order in
        ["", "ORDER BY n DESC", "ORDER BY platform DESC, n % 3", "ORDER BY platform NULLS FIRST"]
    {
        let mut sorted: Vec<_> = groups.iter().filter(|group| group.2 != 4).cloned().collect();
        sorted.sort();
        match order {
            "ORDER BY n DESC" => sorted.sort_by_key(|group| Reverse(group.2)),
            "ORDER BY platform DESC, n % 3" => {
                sorted.sort_by_key(|group| (Reverse(group.0.clone()), group.2 % 3))
            }
            "ORDER BY platform NULLS FIRST" => sorted.sort_by_key(|group| !group.0.is_null()),
            _ => {}
        }
        for (limit, offset) in [(0, 0), (1, 0), (10, 3), (700, 1500), (9000, 0), (5, 9000)] {
            let sql = format!(
                "SELECT platform, item, count(*) n FROM t GROUP BY 1, 2 HAVING n <> 4 {order} LIMIT {limit} OFFSET {offset}"
            );
            let expected = sorted.iter().skip(offset).take(limit);
            let expected: Vec<_> = expected
                .map(|(platform, item, n)| {
                    [platform.clone(), Value::Integer(*item), Value::Integer(*n as i64)]
                })
                .collect();
            assert_eq!(values(&answer(&sql, [page.clone()])), expected, "{sql}");
        }
    }
}

#[test]
fn malformed_pages_are_errors_that_name_the_shard() {
    let sound = || page(NO_KEY, [hashes(&[1, 2], 0)]);
    for (aggregate, bad) in [
        ("count(DISTINCT item)", Page { key_lengths: vec![3], ..sound() }),
        ("count(DISTINCT item)", Page { keys: vec![1], ..sound() }),
        ("count(DISTINCT item)", Page { partials: Vec::new(), ..sound() }),
        ("count(DISTINCT item)", page(NO_KEY, [hashes(&[2, 1], 0)])),
        ("count(DISTINCT item)", page(NO_KEY, [hashes(&[1, 9], 5)])),
        (
            "count(DISTINCT item)",
            page(NO_KEY, [Partial { counts: vec![u64::MAX], ..hashes(&[1], 0) }]),
        ),
        ("count(DISTINCT user_id)", page(NO_KEY, [counts([1])])),
        ("count(DISTINCT user_id)", page(NO_KEY, [actors(&[(1, u64::MAX)])])),
        ("count(*)", page(NO_KEY, [counts([1, 2])])),
        ("sum(item)", page(NO_KEY, [counts([1])])),
        ("max(item)", page(NO_KEY, [counts([1])])),
    ] {
        let outcome =
            try_answer(&format!("SELECT {aggregate} FROM t"), vec![Vec::new(), vec![bad]], 1 << 20);
        assert!(
            matches!(outcome, Err(Error::Internal(message)) if message.starts_with("shard 1 sent")),
            "{aggregate}"
        );
    }
}

#[test]
fn groups_from_several_shards_meet_whatever_their_number() {
    let shard = |step: usize| {
        let keys = (0..60_000).step_by(step).map(|key| [text(&format!("k{key:05}"))]);
        page(keys, [counts(vec![step as u64; 60_000 / step])])
    };
    let finished = answer("SELECT count(*) FROM t GROUP BY platform", [2, 1, 3].map(shard));
    let count = |key: i64| [1, 2, 3].into_iter().filter(|step| key % step == 0).sum();
    assert!(values(&finished).into_iter().eq((0..60_000).map(|key| [Value::Integer(count(key))])));
}

#[test]
fn text_is_charged_before_it_is_built() {
    let sql = format!(
        "SELECT count(*) FROM t GROUP BY item HAVING item || '{}' = ''",
        "x".repeat(100_000)
    );
    let shards = vec![vec![page((0..1000).map(|key| [Value::Integer(key)]), [counts([1; 1000])])]];
    assert!(matches!(try_answer(&sql, shards, 16 << 20), Err(Error::Exhausted(_))));
}

#[test]
fn many_groups_take_tens_of_megabytes_and_respect_the_budget() {
    const GROUPS: usize = 200_000;
    let mut bytes = Vec::new();
    (0..GROUPS as u64).for_each(|group| pack(&[2 * group, 2 * group + 1], &mut bytes));
    let partial = Partial { hashes: bytes, ..actors(&vec![(2, 0); GROUPS]) };
    let shards = vec![vec![page((0..GROUPS as i64).map(|key| [Value::Integer(key)]), [partial])]];
    let sql = "SELECT user_id, count(DISTINCT item) FROM t GROUP BY 1";
    let rows = values(&try_answer(sql, shards.clone(), 64 << 20).unwrap());
    assert!(
        rows.into_iter().eq((0..GROUPS as i64).map(|key| [Value::Integer(key), Value::Integer(2)]))
    );
    assert!(matches!(try_answer(sql, shards, 16 << 20), Err(Error::Exhausted(_))));
}

#[test]
fn a_row_exists_when_any_of_its_periods_holds_its_group() {
    let sql = "SELECT platform, ts::date, count(*), time_offset(count(*), '1 day'), time_offset(coalesce(count(*), 9), '1 day')
               FROM t WHERE ts < '2024-01-04' GROUP BY 1, 2";
    // The periods are 1, 2 and 3 January.
    let groups = [[Value::Integer(0), text("tv")], [Value::Integer(2), text("web")]];
    let finished = answer(sql, [page(groups, [counts([5, 7])])]);
    let row = |platform, day, now, before: Value| {
        vec![
            text(platform),
            Value::Date(parse_date(day).unwrap()),
            Value::Integer(now),
            before.clone(),
            before,
        ]
    };
    let expected = [
        row("tv", "2024-01-01", 5, Value::Null),
        row("tv", "2024-01-02", 0, Value::Integer(5)),
        row("web", "2024-01-03", 7, Value::Integer(0)),
    ];
    assert_eq!(values(&finished), expected);
    assert!(finished.warnings.is_empty());
}

#[test]
fn a_period_that_starts_before_the_table_gives_a_warning() {
    let sql = "SELECT time_offset(count(*), '1 day') FROM t WHERE ts < '2024-01-03'";
    let finished = answer(sql, [page([[Value::Integer(0)]], [counts([4])])]);
    assert_eq!(values(&finished), [[Value::Integer(4)]]);
    assert!(finished.warnings[0].contains("before the table's first event"));
}
