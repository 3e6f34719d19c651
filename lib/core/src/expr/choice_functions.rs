//! The functions that choose one of their arguments.

use std::cmp::Ordering;

use super::kernel::Rows;
use super::table::Entry;
use super::table::Takes::{Alike, Any};
use super::vector::{Data, State, Vector};
use crate::Value;

pub(super) const ENTRIES: &[Entry] = &[
    Entry::new(&["coalesce"], &[Any])
        .manual(&["coalesce(value, ...)"], "the first value that is not NULL")
        .repeating(),
    Entry::new(&["ifnull"], &[Any, Any])
        .manual(&["ifnull(a, b)"], "`a`, or `b` if `a` is NULL")
        .means("coalesce($1, $2)"),
    Entry::new(&["nullif"], &[Any, Any]).manual(&["nullif(a, b)"], "`a`, or NULL if it equals `b`"),
    Entry::new(&["if"], &[Any, Any, Any])
        .manual(&["if(condition, a, b)"], "`a` if the condition is true, and otherwise `b`")
        .means("CASE WHEN $1 THEN $2 ELSE $3 END"),
    Entry::new(&["greatest"], &[Alike])
        .manual(&["greatest(value, ...)"], "the greatest of the values that are not NULL")
        .repeating()
        .gives_its_type(|rows| extreme(rows, Ordering::Greater))
        .seeing_nulls(),
    Entry::new(&["least"], &[Alike])
        .manual(&["least(value, ...)"], "the least of the values that are not NULL")
        .repeating()
        .gives_its_type(|rows| extreme(rows, Ordering::Less))
        .seeing_nulls(),
];

fn extreme(rows: &mut Rows, wanted: Ordering) -> Option<Data> {
    let arguments = rows.arguments;
    let winner = |row: usize| {
        let values = arguments.iter().filter(|it| it.states[row] == State::Valid);
        let better = |best, next| if order(next, best, row) == wanted { next } else { best };
        values.reduce(better).map(|best| &best.data)
    };
    match arguments.first()?.data {
        Data::Integers(_) => rows.each_integer(|row| match winner(row) {
            Some(Data::Integers(all)) => Ok(Some(all[row])),
            _ => Ok(None),
        }),
        Data::Floats(_) => rows.each_float(|row| match winner(row) {
            Some(Data::Floats(all)) => Ok(Some(all[row])),
            _ => Ok(None),
        }),
        Data::Texts(_) => rows.each_text(|row, text| match winner(row) {
            Some(Data::Texts(all)) => {
                text.push_str(all.str(row));
                Ok(Some(()))
            }
            _ => Ok(None),
        }),
    }
}

fn order(left: &Vector, right: &Vector, row: usize) -> Ordering {
    match (&left.data, &right.data) {
        (Data::Integers(l), Data::Integers(r)) => l[row].cmp(&r[row]),
        (Data::Floats(l), Data::Floats(r)) => Value::compare_floats(l[row], r[row]),
        (Data::Texts(l), Data::Texts(r)) => l.get(row).cmp(r.get(row)),
        _ => Ordering::Equal,
    }
}
