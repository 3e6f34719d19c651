//! Three-valued logic, and the functions that choose among their arguments.

use super::evaluate::RowStates;
use super::vector::{Data, State, Vector};
use crate::{DataType, Value};

/// `OR` when `decisive` is true, `AND` when it is false. A decisive argument wins over a failed
/// one, so the order of the arguments can't matter.
pub(super) fn connect(
    arguments: impl Iterator<Item = Vector>,
    rows: usize,
    decisive: bool,
) -> Vector {
    let mut decided = vec![false; rows];
    let mut states = vec![State::Valid; rows];
    let mut failure = None;
    for argument in arguments {
        let theirs = argument.states.iter().zip(argument.integers());
        for ((decided, state), (their_state, truth)) in
            decided.iter_mut().zip(&mut states).zip(theirs)
        {
            *decided |= (*their_state == State::Valid) & ((*truth != 0) == decisive);
            *state = (*state).max(*their_state);
        }
        failure = failure.or(argument.failure);
    }
    for (state, decided) in states.iter_mut().zip(&decided) {
        *state = if *decided { State::Valid } else { *state };
    }
    let data =
        Data::Integers(decided.iter().map(|decided| (*decided == decisive).into()).collect());
    Vector { data_type: DataType::Boolean, data, states, failure }
}

pub(super) fn flags(arguments: impl Iterator<Item = Vector>, rows: usize) -> Vector {
    let (mut out, mut flags) = (RowStates::valid(rows), vec![0; rows]);
    for (bit, argument) in arguments.enumerate() {
        out.inherit(&argument);
        for (flags, (truth, state)) in
            flags.iter_mut().zip(argument.integers().iter().zip(&argument.states))
        {
            *flags |= i64::from((*truth != 0) & (*state == State::Valid)) << bit;
        }
    }
    out.ignore_nulls();
    out.finish(DataType::Integer, Data::Integers(flags))
}

pub(super) fn is_null(out: &mut RowStates) -> Data {
    let answer = |state: &mut State| {
        let null = *state == State::Null;
        *state = if null { State::Valid } else { *state };
        i64::from(null)
    };
    Data::Integers(out.states.iter_mut().map(answer).collect())
}

pub(super) fn case(
    mut arguments: impl Iterator<Item = Vector>,
    data_type: DataType,
    rows: usize,
) -> Vector {
    let mut choice = Choice::new(data_type, rows);
    while let Some(first) = arguments.next() {
        match arguments.next() {
            Some(result) => {
                choice.fail_where_failed(&first);
                choice.take(&result, |row| first.is_true(row));
            }
            None => choice.take(&first, |_| true),
        }
    }
    choice.finish()
}

pub(super) fn coalesce(
    arguments: impl Iterator<Item = Vector>,
    data_type: DataType,
    rows: usize,
) -> Vector {
    let mut choice = Choice::new(data_type, rows);
    for argument in arguments {
        choice.take(&argument, |row| argument.states[row] != State::Null);
    }
    choice.finish()
}

/// A result whose rows are each taken from the first argument that claims them.
struct Choice {
    open_rows: Vec<u32>,
    /// A NULL, then the rows taken so far.
    taken: Vector,
    /// Where each row of the result is in `taken`.
    places: Vec<u32>,
}

impl Choice {
    fn new(data_type: DataType, rows: usize) -> Self {
        Self {
            open_rows: (0..rows as u32).collect(),
            taken: Vector::repeat(data_type, &Value::Null, 1),
            places: vec![0; rows],
        }
    }

    fn take(&mut self, from: &Vector, claims: impl Fn(usize) -> bool) {
        let rows: Vec<u32> = self.open_rows.extract_if(.., |row| claims(*row as usize)).collect();
        for (place, row) in (self.taken.len() as u32..).zip(&rows) {
            self.places[*row as usize] = place;
        }
        if !rows.is_empty() {
            self.taken.append(from.take(&rows));
        }
    }

    fn fail_where_failed(&mut self, condition: &Vector) {
        if condition.first_failed().is_some() {
            let mut failed = Vector::repeat(self.taken.data_type, &Value::Null, condition.len());
            failed.states.clone_from(&condition.states);
            failed.failure.clone_from(&condition.failure);
            self.take(&failed, |row| condition.states[row] == State::Failed);
        }
    }

    fn finish(self) -> Vector {
        self.taken.take(&self.places)
    }
}
