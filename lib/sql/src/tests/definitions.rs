use super::*;
use crate::check_definitions;

fn named(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
    pairs.iter().map(|(name, text)| (name.to_string(), text.to_string())).collect()
}

fn check(definitions: BTreeMap<String, String>) -> Result<()> {
    on_deep_stack(move || {
        check_definitions("t", (&schema(), &BTreeMap::new()), (&schema(), &definitions))
    })
}

#[test]
fn a_name_means_what_its_text_would() {
    let definitions = named(&[
        ("Paid", "amount > 0 OR item = 1"),
        ("who", "user_id"),
        ("payers", "count(DISTINCT who) FILTER (WHERE paid)"),
        ("growth", "payers / time_offset(payers, '1 week')"),
        ("week", "date_trunc('week', ts)"),
    ]);
    check(definitions.clone()).unwrap();
    let plan =
        |sql: &str| plan_defined(&parse::statement(sql).unwrap(), &[], &definitions).unwrap();
    let short = plan("SELECT t.WEEK, growth FROM t WHERE NOT paid AND item > 2 GROUP BY week");
    let payers = "count(DISTINCT user_id) FILTER (WHERE amount > 0 OR item = 1)";
    let long = plan(&format!(
        "SELECT date_trunc('week', ts), {payers} / time_offset({payers}, '1 week') FROM t
         WHERE NOT (amount > 0 OR item = 1) AND item > 2 GROUP BY 1"
    ));
    assert_eq!((&short.main.scan, &short.outputs), (&long.main.scan, &long.outputs));
    assert_eq!(Vec::from_iter(short.columns.iter().map(|column| &column.name)), ["week", "growth"]);
}

#[test]
fn definitions_that_no_query_could_use_are_refused() {
    for (pairs, expected) in [
        (&[("a", "a + 1")][..], "`a` uses `a`, which is a cycle"),
        (&[("a", "b"), ("b", "c"), ("c", "A")], "`a` uses `b` uses `c` uses `a`"),
        (&[("ITEM", "1")], "has a column of that name"),
        (&[("a", "1"), ("A", "2")], "is the same name"),
        (&[("twice", "2 * removed")], "the definition of `twice`: no column `removed`"),
        (&[("n", "count(*)"), ("m", "sum(n)")], "can't hold an aggregate"),
        (&[("a", "item > $1")], "parameter"),
        (&[("a", "1; DROP TABLE t")], "syntax error"),
        (&[("a", "platform + 1")], "the definition of `a`"),
        (&[("two words", "1")], "one word"),
        (&[("null", "1")], "one word"),
        (&[("", "1")], "one word"),
    ] {
        let message = check(named(pairs)).unwrap_err().to_string();
        assert!(message.contains(expected), "{pairs:?}: {message}");
    }
}

#[test]
fn names_cannot_multiply_or_nest_without_bound() {
    let chain = |count: usize, text: fn(usize) -> String| {
        let links = (1..=count).map(|at| (format!("n{at}"), text(at - 1)));
        check(links.chain([("n0".into(), "item".into())]).collect()).unwrap_err().to_string()
    };
    assert!(chain(30, |before| format!("n{before} + n{before}")).contains("written out"));
    assert!(chain(40, |before| format!("n{before}")).contains("32 deep"));
    assert!(chain(9, |before| format!("n{before}{}", " + 1".repeat(100))).contains("levels deep"));
}

#[test]
fn a_stored_name_that_no_longer_binds_fails_only_where_it_is_used() {
    let (old, older, paid) =
        (("old", "ts > 0"), ("older", "ts < 20171201"), ("paid", "amount > 0"));
    let stored = named(&[old, older, paid, ("big", "paid AND item > 9")]);
    let plan = |sql| plan_defined(&parse::statement(sql).unwrap(), &[], &stored).map(|_| ());
    plan("SELECT count(*) FROM t WHERE big").unwrap();
    let error = plan("SELECT count(*) FROM t WHERE old").unwrap_err().to_string();
    assert!(error.contains("the definition of `old`: the number 0 is not a time"), "{error}");

    for (after, is_accepted) in [
        (&[older, paid][..], true),
        (&[("old", "ts > '2017-12-01'"), older, paid], true),
        (&[old, older, paid, ("new", "item + 1")], true),
        (&[("old", "ts > 1"), older, paid], false),
        (&[old, older, paid, ("new", "NOT old")], false),
        (&[old, older, ("big", "paid AND item > 9")], false),
    ] {
        let outcome = check_definitions("t", (&schema(), &stored), (&schema(), &named(after)));
        assert_eq!(outcome.is_ok(), is_accepted, "{after:?}: {outcome:?}");
    }
}
