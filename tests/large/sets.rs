//! Distinct values of large columns, whole and as samples.

use super::*;
use crate::reference::{Value as Stored, digest};

#[test]
fn exact_counts_read_the_rows_once_unless_their_sets_pass_the_budget() {
    const ROWS: i64 = 320_000;
    let (mut cluster, events) = (Cluster::up(1), events(ROWS));
    events.chunks(events.len() * 3 / 4).for_each(|some| load(&cluster, "t", some));
    let sql = "SELECT kind, COUNT(DISTINCT id), COUNT(DISTINCT page), COUNT(DISTINCT amount + kind) FROM t GROUP BY 1";
    let groups = grouped(&events, |it| it.kind);
    let amounts = |all: &[&Event]| BTreeSet::from_iter(all.iter().map(|it| it.amount)).len();
    let expected = Value::from_iter(
        groups.iter().map(|(kind, all)| json!([kind, all.len(), pages(all), amounts(all)])),
    );
    let result = exactly(&cluster, sql);
    assert_eq!((&result["rows"], rows_scanned(&result)), (&expected, ROWS as usize));

    cluster.merge.restart_after("export QUADRAT_MEMORY_BUDGET=32MiB");
    let result = exactly(&cluster, sql);
    assert_eq!(result["rows"], expected);
    assert!(rows_scanned(&result) > ROWS as usize);
    // Only rows without a value fail this, and no part of the hashes has them.
    let condition = "(CASE WHEN page IS NULL THEN 'x' ELSE '1' END)::integer > 0";
    let failing = format!(
        "SELECT COUNT(DISTINCT id), COUNT(DISTINCT page) FILTER (WHERE {condition}) FROM t"
    );
    let error = cluster.try_query(&format!("{failing} SETTINGS exact = true")).unwrap_err();
    assert!(error["message"].as_str().unwrap().contains("can't cast `x`"), "{error}");
}

#[test]
fn a_common_value_is_read_until_every_group_has_it() {
    const LIMIT: usize = 500;
    let (cluster, mut events) = (Cluster::up(1), events(300_000));
    let mut small = (0..).map(|n| format!("/small/{n}")).filter(|page| hash(page) < 1 << 50);
    let (everywhere, nearly) = (small.next(), small.next());
    for event in &mut events {
        match event.id % 30 {
            0 => event.page.clone_from(&everywhere),
            1 if event.kind != 3 => event.page.clone_from(&nearly),
            _ => {}
        }
    }
    // Rows without a user are read last.
    let last = events.iter_mut().find(|it| it.user.is_none() && it.kind == 3).unwrap();
    last.page = nearly;
    load(&cluster, "t", &events);
    assert_estimates(&cluster, &events, LIMIT);
}

#[test]
fn a_sample_is_the_smallest_hashes_even_where_those_promise_more_than_there_are() {
    const LIMIT: usize = 200;
    let (cluster, mut events) = (Cluster::up(1), events(100_000));
    // Kind 4 has as many small hashes as a large set would, and then few others.
    let mut small =
        (0..).map(|n| format!("/small/{n}")).filter(|page| hash(page) < 1 << 57).take(150);
    for (number, event) in events.iter_mut().filter(|it| it.kind == 4).enumerate() {
        event.page = small.next().or_else(|| Some(format!("/other/{}", number % 100)));
    }
    load(&cluster, "t", &events);
    assert_estimates(&cluster, &events, LIMIT);
}

fn hash(page: &str) -> u64 {
    digest(&Stored::Text(page.into())).0 >> 1
}

fn assert_estimates(cluster: &Cluster, events: &[Event], limit: usize) {
    let estimate = |all: &Vec<&Event>| {
        let hashes = BTreeSet::from_iter(all.iter().filter_map(|it| it.page.as_deref()).map(hash));
        let threshold = *hashes.iter().nth(limit).unwrap();
        (limit as f64 * 2_f64.powi(63) / threshold as f64).round() as u64
    };
    let groups = grouped(events, |it| it.kind);
    let sql = format!(
        "SELECT kind, COUNT(DISTINCT page) FROM t GROUP BY 1 SETTINGS unique_limit = {limit}"
    );
    assert_eq!(
        cluster.rows(&sql),
        Value::from_iter(groups.iter().map(|(kind, all)| json!([kind, estimate(all)])))
    );
}
