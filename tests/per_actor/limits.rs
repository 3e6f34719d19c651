//! One huge actor gets an answer, or a refusal that says why.

use super::*;

const ROWS: usize = 100_000;

/// So many rows in one instant, for one actor and for none.
fn one_instant(flags: &[&str]) -> Cluster {
    let cluster = Cluster::up_with(1, flags);
    let rows: String = (0..2 * ROWS)
        .map(|n| format!("{},2026-01-01 00:00:00,{}\n", ["a", ""][n % 2], n * 7919 % 1_000_003))
        .collect();
    cluster.load("t", "t.csv", format!("who,ts,n\n{rows}"), &KEYS);
    cluster
}

#[test]
fn rows_of_one_instant_take_no_search_of_their_orders() {
    let cluster = one_instant(&[]);
    // Most rows meet several of the steps, in many different ways.
    let steps = Vec::from_iter((0..32).map(|step| format!("n % {} < {}", step + 2, step / 2 + 1)))
        .join(", ");
    let starts = (0..ROWS).filter(|n| 2 * n * 7919 % 1_000_003 % 2 == 0).count();
    let sql = format!(
        "SELECT depth, COUNT(*) FROM (SELECT funnel('1 second', {steps}) OVER (PARTITION BY who ORDER BY ts) AS depth
         FROM t WHERE who IS NOT NULL) GROUP BY 1"
    );
    assert_eq!(cluster.rows(&sql), json!([[0, ROWS - starts], [32, starts]]));
    let sql = format!("SELECT funnel('1 second', {steps}) FROM t WHERE who = 'a' GROUP BY who");
    assert_eq!(cluster.rows(&sql), json!([[32]]));

    let joined =
        refusal(&cluster, "SELECT COUNT(*) FROM t a JOIN t b ON a.who = b.who AND a.n < b.n");
    assert!(joined.contains("a join pairs 100000 rows with 100000"), "{joined}");
    assert_eq!(cluster.rows("SELECT COUNT(*) FROM t a JOIN t b USING (who, n)"), json!([[ROWS]]));
}

#[test]
fn what_does_not_fit_the_budget_names_the_rows_to_leave_out() {
    let cluster = one_instant(&["--memory-budget", "16MiB"]);
    let sql = |rows| {
        let sums = (1..6)
            .map(|back| format!("SUM(n) OVER (PARTITION BY who ORDER BY n ROWS {back} PRECEDING)"));
        format!(
            "SELECT MAX(x) FROM (SELECT {} AS x FROM t WHERE {rows})",
            Vec::from_iter(sums).join(" + ")
        )
    };
    assert!(refusal(&cluster, &sql("true")).contains("WHERE who IS NOT NULL"));
    assert!(refusal(&cluster, &sql("who IS NOT NULL")).contains("one actor's 100000 rows"));
    // No row without an actor can be in a set, so none is fetched.
    assert_eq!(
        cluster.rows(
            "SELECT COUNT(DISTINCT n) FROM t WHERE who NOT IN (SELECT who FROM t WHERE who = 'a')"
        ),
        json!([[0]])
    );
}
