//! One column of a batch.

use std::borrow::Cow;
use std::hint::select_unpredictable;
use std::sync::Arc;

use quadrat_core::expr::{Data, State, Vector};
use quadrat_core::{DataType, Result, Value};

use crate::Context;

/// In a list of rows, it stands for NULL.
pub(crate) const NO_ROW: u32 = u32::MAX;
/// A number and its state.
pub(crate) const VALUE_BYTES: usize = 9;

#[derive(Clone)]
pub enum Column {
    /// Each row's actor, which the batch's bounds already tell.
    Actor,
    Plain(Arc<Vector>),
    /// Positions in a dictionary of distinct texts that ascend and end with NULL. So they compare as
    /// the texts do.
    Coded(Arc<Vec<i64>>, Arc<Vector>),
}

impl From<Vector> for Column {
    fn from(vector: Vector) -> Self {
        Self::Plain(Arc::new(vector))
    }
}

impl Column {
    /// Values that are held as integers, and are never NULL.
    pub(crate) fn of_integers(data_type: DataType, integers: Vec<i64>) -> Self {
        let states = vec![State::Valid; integers.len()];
        Vector::new(data_type, Data::Integers(integers), states).into()
    }

    pub(crate) fn nulls(data_type: DataType, rows: usize) -> Self {
        Vector::repeat(data_type, &Value::Null, rows).into()
    }

    /// Raises the failure of any row.
    pub fn check(&self) -> Result<()> {
        if let Self::Plain(vector) = self { vector.check() } else { Ok(()) }
    }

    /// These rows, in this order.
    pub fn take(&self, rows: &[u32], context: &Context) -> Result<Self> {
        context.allow(rows.len(), VALUE_BYTES)?;
        Ok(match self {
            Self::Actor => Self::Actor,
            Self::Plain(vector) => take(vector, rows, context)?.into(),
            Self::Coded(codes, texts) => Self::Coded(pick(codes, rows).into(), texts.clone()),
        })
    }

    /// The same, with NULL for [`NO_ROW`]. The actor stays as it is.
    pub(crate) fn take_or_null(&self, rows: &[u32], context: &Context) -> Result<Self> {
        context.allow(rows.len(), VALUE_BYTES)?;
        Ok(match self {
            Self::Actor => Self::Actor,
            Self::Coded(codes, texts) => {
                let (codes, null) = (&codes[..], texts.len() as i64 - 1);
                let last = codes.len().saturating_sub(1);
                let code = move |row: &u32| {
                    select_unpredictable(
                        *row == NO_ROW,
                        null,
                        *codes.get(last.min(*row as usize)).unwrap_or(&null),
                    )
                };
                let picked = Vec::from_iter(rows.iter().map(code));
                Self::Coded(picked.into(), texts.clone())
            }
            Self::Plain(vector) => {
                let null_row = vector.len() as u32;
                context.host.take_memory(vector.memory_bytes())?;
                let mut with_null = Vector::clone(vector);
                with_null.append(Vector::repeat(vector.data_type, &Value::Null, 1));
                take(
                    &with_null,
                    &Vec::from_iter(rows.iter().map(|row| null_row.min(*row))),
                    context,
                )?
                .into()
            }
        })
    }

    /// Each row's value is that of the row `by` later, or NULL for the rows `outside`, which include any
    /// that has no such row. `None` unless it is held as integers, which move without a list of rows.
    pub(crate) fn shifted(&self, by: isize, outside: impl Iterator<Item = usize>) -> Option<Self> {
        fn shift<T: Copy>(all: &[T], by: isize, filler: T) -> Vec<T> {
            let (count, mut shifted) =
                (by.unsigned_abs().min(all.len()), Vec::with_capacity(all.len()));
            shifted.resize(if by < 0 { count } else { 0 }, filler);
            shifted.extend_from_slice(if by < 0 {
                &all[..all.len() - count]
            } else {
                &all[count..]
            });
            shifted.resize(all.len(), filler);
            shifted
        }
        match self {
            Self::Coded(codes, texts) => {
                let (mut codes, null) = (shift(codes, by, 0), texts.len() as i64 - 1);
                outside.for_each(|row| codes[row] = null);
                Some(Self::Coded(codes.into(), texts.clone()))
            }
            Self::Plain(vector) if matches!(vector.data, Data::Integers(_)) => {
                let (data, mut states) = (
                    Data::Integers(shift(vector.integers(), by, 0)),
                    shift(&vector.states, by, State::Null),
                );
                outside.for_each(|row| states[row] = State::Null);
                Some(
                    Vector {
                        data_type: vector.data_type,
                        data,
                        states,
                        failure: vector.failure.clone(),
                    }
                    .into(),
                )
            }
            _ => None,
        }
    }

    /// Gives each of the rows `to` what its row of `from` had.
    pub(crate) fn rearrange(&mut self, to: &[u32], from: &[u32], context: &Context) -> Result<()> {
        fn within<T: Copy>(items: &mut [T], to: &[u32], from: &[u32]) {
            to.iter().zip(pick(items, from)).for_each(|(to, item)| items[*to as usize] = item);
        }
        context.allow(to.len(), VALUE_BYTES)?;
        match self {
            Self::Actor => {}
            Self::Coded(codes, _) => within(Arc::<Vec<_>>::make_mut(codes), to, from),
            Self::Plain(vector) => {
                let vector = Arc::make_mut(vector);
                within(&mut vector.states, to, from);
                match &mut vector.data {
                    Data::Integers(all) => within(all, to, from),
                    Data::Floats(all) => within(all, to, from),
                    Data::Texts(all) => all.rearrange(to, from),
                }
            }
        }
        Ok(())
    }

    /// Integers that compare as the rows do in an order, NULL too. `None` for the actor, whose rows
    /// are never compared with another's.
    pub(crate) fn ranks(
        &self,
        descending: bool,
        nulls_first: bool,
        context: &Context,
    ) -> Result<Option<Cow<'_, [i64]>>> {
        self.check()?;
        let (flip, null) = (-i64::from(descending), if nulls_first { i64::MIN } else { i64::MAX });
        let vector = match self {
            Self::Actor => return Ok(None),
            Self::Coded(codes, _) if !descending && !nulls_first => {
                return Ok(Some(codes[..].into()));
            }
            Self::Coded(codes, texts) => {
                context.allow(codes.len(), VALUE_BYTES)?;
                let rank =
                    |code: &i64| if *code + 1 == texts.len() as i64 { null } else { code ^ flip };
                return Ok(Some(codes.iter().map(rank).collect()));
            }
            Self::Plain(vector) => vector,
        };
        let (mut ranks, has_nulls) = (value_ranks(vector, context)?, vector.has_nulls());
        if !has_nulls && !descending {
            return Ok(Some(ranks));
        }
        context.allow(ranks.len(), VALUE_BYTES)?;
        if has_nulls && ranks.contains(&(null ^ flip)) {
            // No integer is left for NULL.
            ranks = dense_ranks(ranks.len(), |row| ranks[row], context)?.into();
        }
        let rank =
            |(rank, state): (&i64, &State)| if *state == State::Null { null } else { rank ^ flip };
        Ok(Some(ranks.iter().zip(&vector.states).map(rank).collect()))
    }
}

/// Integers that compare as the values do. Those of NULLs mean nothing.
pub(crate) fn value_ranks<'v>(vector: &'v Vector, context: &Context) -> Result<Cow<'v, [i64]>> {
    Ok(match &vector.data {
        Data::Integers(all) => all.into(),
        Data::Floats(all) => {
            context.allow(all.len(), VALUE_BYTES)?;
            all.iter().map(|number| Value::float_rank(*number)).collect()
        }
        Data::Texts(all) => dense_ranks(vector.len(), |row| all.get(row), context)?.into(),
    })
}

fn dense_ranks<T: Ord>(
    rows: usize,
    value: impl Fn(usize) -> T,
    context: &Context,
) -> Result<Vec<i64>> {
    context.allow(rows, 2 * VALUE_BYTES)?;
    let (mut order, mut ranks) = (Vec::from_iter(0..rows as u32), vec![0; rows]);
    let compare = |left: &u32, right: &u32| value(*left as usize).cmp(&value(*right as usize));
    crate::sort::sort_rows(&mut order, compare, context)?;
    for (rank, alike) in (0..).zip(order.chunk_by(|left, right| compare(left, right).is_eq())) {
        alike.iter().for_each(|row| ranks[*row as usize] = rank);
    }
    Ok(ranks)
}

/// One long text may be taken for many rows, so it is measured first.
pub(crate) fn take(vector: &Vector, rows: &[u32], context: &Context) -> Result<Vector> {
    match &vector.data {
        Data::Integers(all)
            if vector.failure.is_none()
                && vector.len() <= 16 * rows.len()
                && !vector.has_nulls() =>
        {
            let states = vec![State::Valid; rows.len()];
            return Ok(Vector::new(vector.data_type, Data::Integers(pick(all, rows)), states));
        }
        Data::Texts(all) => {
            let bytes = rows.iter().map(|row| all.get(*row as usize).len() + 16).sum::<usize>();
            context.host.take_memory(2 * bytes)?;
        }
        _ => {}
    }
    Ok(vector.take(rows))
}

pub fn pick<T: Copy>(all: &[T], rows: &[u32]) -> Vec<T> {
    rows.iter().map(|row| all[*row as usize]).collect()
}
