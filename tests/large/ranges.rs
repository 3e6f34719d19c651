//! What a query reads follows the rows that it asks for, and not the table's size.

use super::*;

type Condition<'a> = &'a dyn Fn(&Event) -> bool;

const ROWS: i64 = 150_000;

#[test]
fn a_narrow_condition_reads_few_rows_after_one_load_or_many_with_late_rows() {
    let (cluster, mut events) = (Cluster::up(1), events(ROWS));
    // A wrong clock must not make the other times any coarser.
    events[0].second = -FIRST_SECOND;
    load(&cluster, "once", &events);
    // One event in 50 arrives in the next load.
    for (_, arrivals) in
        grouped(&events, |it| it.second.max(0) / DAY / 10 + i64::from(it.id % 50 == 0))
    {
        load(&cluster, "often", arrivals);
    }
    cluster.run(&["compact", "often"]).success();

    let day = |number: i64| move |it: &Event| it.second.div_euclid(DAY) == number;
    let is_page =
        |it: &Event, pages: &[&str]| it.page.as_deref().is_some_and(|page| pages.contains(&page));
    let cases: [(&str, Condition); 7] = [
        ("ts >= '2026-04-10'", &day(DAYS - 1)),
        ("ts::date = '2026-02-01'", &day(31)),
        ("ts BETWEEN '2026-01-02 00:00:21' AND '2026-01-02 01:00:00'", &|it| {
            (DAY + 21..=DAY + 3600).contains(&it.second)
        }),
        ("page = '/p/17'", &|it| is_page(it, &["/p/17"])),
        ("page IN ('/p/250', '/p/3') OR page IS NULL", &|it| {
            it.page.is_none() || is_page(it, &["/p/250", "/p/3"])
        }),
        ("page = '/p/200' AND ts < '2026-01-10'", &|it| {
            is_page(it, &["/p/200"]) && it.second < 9 * DAY
        }),
        ("who = 7", &|it| it.user == Some(7)),
    ];
    for table in ["once", "often"] {
        for (condition, passes) in cases {
            let measures = "kind, COUNT(DISTINCT who), COUNT(DISTINCT page), SUM(amount)";
            let result = exactly(
                &cluster,
                &format!("SELECT {measures} FROM {table} WHERE {condition} GROUP BY 1"),
            );
            let groups = grouped(events.iter().filter(|it| passes(it)), |it| it.kind);
            let expected =
                groups.iter().map(|(kind, all)| json!([kind, users(all), pages(all), amount(all)]));
            assert_eq!(result["rows"], Value::from_iter(expected), "{table}: {condition}");
            let passing = groups.values().map(Vec::len).sum::<usize>();
            assert!(
                passing > 0 && rows_scanned(&result) < passing + 500,
                "{table}: {condition}: {result}"
            );
        }
        let sql = format!(
            "SELECT COUNT(*), time_offset(COUNT(*), '8 weeks') FROM {table} WHERE ts >= '2026-04-09' AND ts < '2026-04-10'"
        );
        let (result, counts) = (
            cluster.query(&sql),
            [98, 42].map(|it| events.iter().filter(|event| day(it)(event)).count()),
        );
        assert_eq!(result["rows"], json!([counts]));
        // The second time, it knows the stray event.
        assert_eq!(rows_scanned(&cluster.query(&sql)), counts[0] + counts[1]);
    }
}

#[test]
fn the_first_of_many_rows_are_listed_in_order() {
    let (cluster, mut events) = (Cluster::up(2), events(ROWS));
    events.chunks(events.len() / 2).for_each(|half| load(&cluster, "t", half));
    events.sort_by_key(|it| {
        (it.amount, std::cmp::Reverse(it.kind), it.page.is_none(), it.page.clone())
    });
    for limit in [1, 5000, 30_000] {
        let sql =
            format!("SELECT amount, kind, page FROM t ORDER BY amount, kind DESC LIMIT {limit}");
        let expected = events[..limit].iter().map(|it| json!([it.amount, it.kind, it.page]));
        assert!(cluster.rows(&sql) == Value::from_iter(expected), "{sql}");
    }
}
