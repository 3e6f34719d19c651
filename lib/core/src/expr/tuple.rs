//! Tuples, which are only ever told apart, and so are kept as their hashes.

use quadrat_sketch::Hashed;

use super::vector::{Data, State, Vector};
use crate::DataType;

pub(super) fn hash(parts: Vec<Vector>, rows: usize) -> Vector {
    let mut key = Vec::new();
    let hashes = (0..rows).map(|row| {
        key.clear();
        parts.iter().for_each(|part| part.encode(row, &mut key));
        Hashed::bytes(&key).hash as i64
    });
    let hashes = Data::Integers(hashes.collect());
    let mut tuples = Vector::new(DataType::Integer, hashes, vec![State::Valid; rows]);
    for part in parts.into_iter().filter(|part| part.first_failed().is_some()) {
        let failed = (0..rows).filter(|row| part.states[*row] == State::Failed);
        failed.for_each(|row| tuples.states[row] = State::Failed);
        tuples.failure = tuples.failure.or(part.failure);
    }
    tuples
}
