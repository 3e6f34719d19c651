use quadrat_core::DataType::{Boolean, Date, Float, Integer, Text, Timestamp};

use super::*;

/// The types of the columns, and those of the parameters.
pub fn described(sql: &str, known: &[Option<DataType>]) -> Result<(Vec<DataType>, Vec<DataType>)> {
    let facts =
        &TableFacts { schema: &schema(), definitions: &BTreeMap::new(), rows: 0, events: None };
    let (columns, parameters) = crate::describe(&parse::statement(sql)?, facts, &[], known)?;
    Ok((columns.iter().map(|column| column.data_type).collect(), parameters))
}

#[test]
fn a_parameter_takes_the_type_that_its_place_calls_for() {
    for (clauses, expected) in [
        ("WHERE ts >= $1 AND $2 = day AND platform LIKE $3", &[Timestamp, Date, Text][..]),
        ("WHERE item IN ($2, 3) AND amount BETWEEN $1 AND 9 AND $3", &[Float, Integer, Boolean]),
        ("WHERE ts > now() - $1 * INTERVAL '1 day'", &[Integer]),
        ("WHERE ts > now() - INTERVAL $1 DAY AND ts < now() - $2", &[Integer, Text]),
        ("GROUP BY date_trunc($1, ts), top_values(item, $2)", &[Text, Integer]),
        ("HAVING quantile(amount, $1) > $2 LIMIT $3", &[Float, Float, Integer]),
        ("HAVING time_offset(count(*), $1) > $2 SETTINGS timeout = $3", &[Text, Integer, Text]),
    ] {
        let found = described(&format!("SELECT count(*) FROM t {clauses}"), &[]).unwrap();
        assert_eq!(found, (vec![Integer], expected.to_vec()), "{clauses}");
    }
}

#[test]
fn a_known_type_stays_and_decides_the_columns() {
    let sql = "SELECT sum(item + $1), max(coalesce(day, $2)) FROM t";
    assert_eq!(described(sql, &[]).unwrap(), (vec![Integer, Date], vec![Integer, Date]));
    let known = [Some(Float), Some(Text)];
    assert_eq!(described(sql, &known).unwrap(), (vec![Float, Date], vec![Float, Text]));
    let sql = "SELECT count(*) FROM t WHERE ts >= $1 * 1000";
    assert_eq!(described(sql, &[Some(Integer)]).unwrap(), (vec![Integer], vec![Integer]));
}

#[test]
fn a_wrong_query_is_refused_without_its_values() {
    for (filter, expected) in [
        ("platform = $1", "can't compare text with integer"),
        ("itme = $1", "no column `itme`"),
        ("item = $99999999999", "more than 65535 parameters"),
    ] {
        let sql = format!("SELECT count(*) FROM t WHERE {filter}");
        let error = described(&sql, &[Some(Integer)]).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
}
