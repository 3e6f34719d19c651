//! Estimates of groups and rows, against those counted one by one.

use std::collections::{BTreeMap, HashSet};

use quadrat_core::Value;
use quadrat_core::expr::{Comparison, Function, Operator};
use quadrat_sketch::Hashed;
use quadrat_sketch::statistics::{Kind, SAMPLE_ROWS, integer_key, scattered};

use super::*;

const ROWS: usize = 200_000;

/// A skewed user, their country, a platform and a time.
fn row(number: usize) -> [i64; 4] {
    let uniform = |die| Hashed::integer(4 * number as i64 + die).hash as f64 / 2_f64.powi(63);
    let user = (50_000.0 * uniform(0).powi(2)) as i64;
    [user, user % 40, (5.0 * uniform(1)) as i64, number as i64]
}

fn statistics(sample_rows: usize) -> Statistics {
    let column = |position: usize| {
        let words: Vec<_> = (0..ROWS).map(|number| row(number)[position]).collect();
        let keys: Vec<_> = scattered(ROWS, SAMPLE_ROWS).map(|at| integer_key(words[at])).collect();
        let column = ColumnStatistics {
            table_name: String::new(),
            fetched: std::time::Instant::now(),
            version: 1,
            shards: 1,
            data_type: DataType::Integer,
            rows: ROWS as u64,
            summary: Summary::of_rows(Kind::Integer, &words, &[]),
            sample: RowSample::of(keys.iter().map(|key| Some(&**key))),
            heavy_actors: Default::default(),
        };
        (position, Arc::new(column))
    };
    Statistics { rows: ROWS as u64, columns: BTreeMap::from_iter((0..4).map(column)), sample_rows }
}

#[test]
fn groups_follow_keys_that_go_together_and_conditions() {
    let [user, country, platform, time] =
        [0, 1, 2, 3].map(|at| Expr::column(at, DataType::Integer));
    let call = |function, column: &Expr, number, data_type| {
        let number = Expr::literal(Value::Integer(number), DataType::Integer);
        Expr::call(function, vec![column.clone(), number], data_type)
    };
    let below =
        |column, end| call(Function::Compare(Comparison::Less), column, end, DataType::Boolean);
    let hour = call(Function::Arithmetic(Operator::Remainder), &time, 24, DataType::Integer);
    let first = call(Function::Compare(Comparison::Equal), &user, 0, DataType::Boolean);
    type Group = fn([i64; 4]) -> Option<(i64, i64)>;
    let cases: [(&[&Expr], Vec<Expr>, Group); 12] = [
        (&[&user], vec![], |it| Some((it[0], 0))),
        (&[&country, &platform], vec![], |it| Some((it[1], it[2]))),
        (&[&user, &country], vec![], |it| Some((it[0], it[1]))),
        (&[&user, &platform], vec![], |it| Some((it[0], it[2]))),
        (&[&hour, &platform], vec![], |it| Some((it[3] % 24, it[2]))),
        (&[&country], vec![below(&country, 3)], |it| (it[1] < 3).then_some((it[1], 0))),
        (&[&user], vec![below(&platform, 1)], |it| (it[2] < 1).then_some((it[0], 0))),
        (&[&time], vec![below(&country, 4)], |it| (it[1] < 4).then_some((it[3], 0))),
        (&[&user], vec![first], |it| (it[0] == 0).then_some((0, 0))),
        (&[&user], vec![below(&user, 100)], |it| (it[0] < 100).then_some((it[0], 0))),
        (&[&user], vec![below(&user, 9000)], |it| (it[0] < 9000).then_some((it[0], 0))),
        (&[&user, &platform], vec![below(&user, 100), below(&platform, 2)], |it| {
            (it[0] < 100 && it[2] < 2).then_some((it[0], it[2]))
        }),
    ];
    for (sample_rows, most_error) in [(SAMPLE_ROWS, 1.5), (256, 4.0)] {
        let statistics = statistics(sample_rows);
        for (case, (keys, conditions, group)) in cases.iter().enumerate() {
            let truth = (0..ROWS).map(row).filter_map(group).collect::<HashSet<_>>().len() as f64;
            let keys: Vec<_> = keys.iter().copied().cloned().collect();
            let groups = statistics.groups(&keys, conditions, &Zone::utc());
            assert!(
                f64::max(groups / truth, truth / groups) < most_error,
                "{case}: {groups}, not {truth}"
            );
        }
    }
}

#[test]
fn expressions_that_no_sampled_row_meets_add_up_to_less_than_one_sampled_row() {
    let statistics = statistics(SAMPLE_ROWS);
    let number = |number| Expr::literal(Value::Integer(number), DataType::Integer);
    let negated =
        Expr::call(Function::Negate, vec![Expr::column(3, DataType::Integer)], DataType::Integer);
    let never = |n| {
        Expr::call(
            Function::Compare(Comparison::Equal),
            vec![negated.clone(), number(n)],
            DataType::Boolean,
        )
    };
    // The sample shrinks as terms are added: to a half at 32 of these, and to a 13th at 200.
    for (terms, sampled_rows) in [(1, 30_000), (32, 15_000), (200, 2300)] {
        let any = Expr::call(Function::Or, (1..=terms).map(never).collect(), DataType::Boolean);
        let rows = statistics.rows(&[any], &Zone::utc());
        assert!(rows > 0.0 && rows < (ROWS / sampled_rows) as f64, "{terms}: {rows}");
    }
}
