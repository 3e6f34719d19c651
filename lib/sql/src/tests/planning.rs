use quadrat_core::expr::{Comparison, Expr, Function, Node};
use quadrat_core::scan::{AggregateKind, Sampling};
use quadrat_core::time::parse_date;

use super::*;
use crate::CountUnique;

fn conditions(filter: &str) -> Vec<Expr> {
    planned(&format!("SELECT count(*) FROM t WHERE {filter}")).main.scan.conditions
}

fn compared(column: &str, comparison: Comparison, value: Value) -> Expr {
    let position = schema().position(column).unwrap();
    let data_type = schema().columns[position].data_type;
    let operands = vec![Expr::column(position, data_type), Expr::literal(value, data_type)];
    Expr::call(Function::Compare(comparison), operands, DataType::Boolean)
}

#[test]
fn a_constant_yields_to_the_column_where_that_changes_no_answer() {
    use Comparison::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual};
    let date = |text| Value::Date(parse_date(text).unwrap());
    let time = |text| Value::Timestamp(at(text));
    for (filter, column, comparison, value) in [
        ("amount > 50", "amount", Greater, Value::Float(50.0)),
        ("5.0 > item", "item", Less, Value::Integer(5)),
        ("item = '7'", "item", Equal, Value::Integer(7)),
        ("item = -9223372036854775808", "item", Equal, Value::Integer(i64::MIN)),
        ("t.ITEM <= 2 * 1_000", "item", LessOrEqual, Value::Integer(2000)),
        ("geo.zone = 'n' || 1 + 1", "geo.zone", Equal, text("n2")),
        ("user = 'me'", "user", Equal, text("me")),
        ("ts >= 1717243200000", "ts", GreaterOrEqual, time("2024-06-01 12:00")),
        ("ts < DATE '2024-06-01'", "ts", Less, time("2024-06-01")),
        ("ts > now() - 2 * INTERVAL '1 day'", "ts", Greater, time("2024-06-13 10:30")),
        ("ts > current_date - INTERVAL '1' MONTH", "ts", Greater, time("2024-05-15")),
        (
            "ts > current_date SETTINGS time_zone = 'Asia/Tokyo'",
            "ts",
            Greater,
            time("2024-06-14 15:00"),
        ),
        ("day >= now()", "day", GreaterOrEqual, date("2024-06-16")),
        ("day > now()", "day", Greater, date("2024-06-15")),
        ("day < now()", "day", Less, date("2024-06-16")),
        ("day <= now()", "day", LessOrEqual, date("2024-06-15")),
        ("day = TIMESTAMP '2024-06-15 00:00'", "day", Equal, date("2024-06-15")),
    ] {
        assert_eq!(conditions(filter), [compared(column, comparison, value)], "{filter}");
    }
}

#[test]
fn a_constant_that_would_change_keeps_its_type() {
    for (filter, value) in [
        ("item > 2.5", Value::Float(2.5)),
        ("amount = 9007199254740993", Value::Integer(9_007_199_254_740_993)),
        ("day = now()", Value::Timestamp(at("2024-06-15 10:30"))),
    ] {
        let Node::Call(_, operands) = &conditions(filter)[0].node else { panic!("{filter}") };
        assert_eq!(operands[1].node, Node::Literal(value), "{filter}");
    }
}

#[test]
fn parameters_act_as_literals() {
    let sql = "SELECT count(*) FROM t WHERE ts >= $1 AND platform = $2 LIMIT $3";
    let plan =
        plan_with(sql, &[text("2024-03-01"), text("' OR true --"), Value::Integer(4)]).unwrap();
    assert_eq!(
        plan.main.scan.conditions,
        conditions("ts >= '2024-03-01' AND platform = ''' OR true --'")
    );
    assert_eq!(plan.limit, Some(4));
}

#[test]
fn where_is_split_into_conjuncts() {
    let expected = [
        compared("item", Comparison::GreaterOrEqual, Value::Integer(1)),
        compared("item", Comparison::LessOrEqual, Value::Integer(3)),
        compared("platform", Comparison::NotEqual, text("tv")),
    ];
    assert_eq!(conditions("1 = 1 AND (item BETWEEN 1 AND 3 AND platform != 'tv')"), expected);
}

#[test]
fn long_lists_and_chains_are_flat() {
    let list: Vec<_> = (-50_000..50_000).map(|number: i32| number.to_string()).collect();
    let within = &conditions(&format!("item IN ({})", list.join(",")))[0];
    assert!(matches!(&within.node, Node::Call(Function::In(values), _) if values.len() == 100_000));
    let chain: Vec<_> = (0..5000).map(|number| format!("item = {number}")).collect();
    let any = &conditions(&chain.join(" OR "))[0];
    assert!(matches!(&any.node, Node::Call(Function::Or, parts) if parts.len() == 5000));
}

#[test]
fn each_aggregate_is_scanned_once() {
    let sql = "SELECT sum(item), avg(item), count(*), count(1), sum(t.item) / count(*) FROM t HAVING count(*) > 0";
    assert_eq!(planned(sql).main.scan.aggregates.len(), 2);
}

#[test]
fn only_a_plain_total_of_actors_is_exact_by_default() {
    let sampling = |limit| Sampling { limit, halving: false };
    let actors = |limit| AggregateKind::UniqueActors(sampling(limit));
    let items =
        |limit| AggregateKind::UniqueValues(Expr::column(5, DataType::Integer), sampling(limit));
    for (sql, expected) in [
        ("count(DISTINCT user_id) FILTER (WHERE item = 1) FROM t WHERE amount > 1", actors(None)),
        ("count(DISTINCT user_id) FROM t GROUP BY platform", actors(Some(8192))),
        ("count(DISTINCT user_id), time_offset(count(*), '1 day') FROM t", actors(Some(8192))),
        (
            "count(DISTINCT user_id) FROM t GROUP BY platform SETTINGS unique_limit = 9",
            actors(Some(9)),
        ),
        ("count(DISTINCT user_id) FROM t GROUP BY platform SETTINGS exact = true", actors(None)),
        ("count(DISTINCT item) FROM t", items(Some(8192))),
        ("count(DISTINCT item) FROM t SETTINGS exact = true", items(None)),
    ] {
        assert_eq!(
            planned(&format!("SELECT {sql}")).main.scan.aggregates[0].kind,
            expected,
            "{sql}"
        );
    }
}

#[test]
fn an_alias_wins_in_group_by_only_where_the_column_would_not_do() {
    let keys = |outputs: &str, group_by: &str| {
        planned(&format!("SELECT {outputs} FROM t GROUP BY {group_by}")).main.scan.keys
    };
    for (outputs, group_by, meant) in [
        ("date_trunc('day', ts) AS day", "day", "date_trunc('day', ts)"),
        ("lower(platform) AS platform", "platform", "t.platform"),
        ("item + 1 AS amount, upper(user) AS user", "amount, user", "item + 1, t.user"),
        ("sum(amount) AS amount", "amount", "t.amount"),
        ("ts::date AS ts, time_offset(count(*), '1 day')", "ts", "1"),
        ("platform || user || '!'", "platform || user, platform || user", "platform || user"),
    ] {
        assert_eq!(keys(outputs, group_by), keys(outputs, meant), "{outputs}");
    }
}

#[test]
fn columns_are_named_by_alias_then_column_then_text() {
    let plan =
        planned("SELECT e.PLATFORM, COUNT(DISTINCT item), avg(item) \"Mean\" FROM t e GROUP BY 1;");
    let columns: Vec<_> =
        plan.columns.iter().map(|column| (&*column.name, column.data_type)).collect();
    let expected = [
        ("platform", DataType::Text),
        ("COUNT(DISTINCT item)", DataType::Integer),
        ("Mean", DataType::Float),
    ];
    assert_eq!(columns, expected);
}

fn typed_call(request: CountUnique, parameters: &[Value]) -> Result<Plan> {
    plan_statement(&request.statement()?, parameters)
}

fn count_of_users() -> CountUnique {
    CountUnique { table: "t".into(), column: "user_id".into(), ..CountUnique::default() }
}

#[test]
fn the_typed_call_plans_as_its_sql_does() {
    let plan = typed_call(
        CountUnique {
            group_by: vec!["geo.zone".into()],
            start: Some("2024-03-01".into()),
            end: Some("2024-03-04".into()),
            bucket: Some("12 hours".into()),
            time_offset: Some("1 week".into()),
            filter: Some("item = $1 OR item = 2".into()),
            settings: vec![
                ("time_zone".into(), "Europe/Paris".into()),
                ("unique_limit".into(), "64".into()),
            ],
            ..count_of_users()
        },
        &[Value::Integer(1)],
    )
    .unwrap();
    let sql = "SELECT time_bucket('12 hours', ts), geo.zone, count(DISTINCT user_id), time_offset(count(DISTINCT user_id), '1 week')
               FROM t WHERE ts >= '2024-03-01' AND ts < '2024-03-04' AND (item = 1 OR item = 2) GROUP BY 1, 2
               SETTINGS time_zone = 'Europe/Paris', unique_limit = 64";
    assert_eq!(plan.main.scan, planned(sql).main.scan);
    let names: Vec<_> = plan.columns.iter().map(|column| &column.name).collect();
    assert_eq!(names, ["bucket", "geo.zone", "uniques", "uniques_before"]);
}

#[test]
fn text_in_the_typed_call_stays_in_its_place() {
    let filtered = |filter: &str| CountUnique { filter: Some(filter.into()), ..count_of_users() };
    for (request, expected) in [
        (filtered("true GROUP BY platform"), "unexpected `GROUP`"),
        (filtered("true) OR (true"), "unexpected `)`"),
        (filtered("true SETTINGS exact = true"), "unexpected `SETTINGS`"),
        (filtered("count(*) > 1"), "can't hold an aggregate"),
        (CountUnique { column: "item + 1".into(), ..count_of_users() }, "no column `item + 1`"),
        (CountUnique { group_by: vec!["1".into()], ..count_of_users() }, "no column `1`"),
        (
            CountUnique { group_by: vec!["uniques".into()], ..count_of_users() },
            "no column `uniques`",
        ),
    ] {
        let error = typed_call(request, &[]).err().unwrap();
        assert!(error.to_string().contains(expected), "{error}");
    }
}
