//! Gathers a column from Arrow batches, without its NULLs if it begins with few values. So one of a
//! thousand rare keys costs what it holds, and not what the file does.

use arrow_array::{Array, BooleanArray};
use arrow_select::filter::filter;
use quadrat_core::DataType;

use super::gathered::Gathered;

/// A column is sparse if at most one row in so many has a value.
const SPARSE_ONE_IN: usize = 32;
/// With fewer rows, the NULLs cost too little to matter.
const MIN_SPARSE_ROWS: usize = 64;

pub struct Gathering {
    values: Gathered,
    rows: usize,
    /// The rows that `values` are of, if it has no NULLs.
    filled: Option<Vec<u32>>,
}

impl Gathering {
    pub fn new(data_type: DataType) -> Self {
        Self { values: Gathered::new(data_type), rows: 0, filled: None }
    }

    /// Takes more rows, of the column's type.
    pub fn push(&mut self, array: &dyn Array) {
        // A first batch is a small sample, so it need only be somewhat sparse.
        if self.rows == 0 {
            self.filled = (4 * (array.len() - array.null_count()) <= array.len()).then(Vec::new);
        }
        let (first, end) = (self.rows as u32, (self.rows + array.len()) as u32);
        self.rows += array.len();
        match (&mut self.filled, array.nulls()) {
            (None, _) => self.values.push(array),
            (Some(filled), None) => {
                filled.extend(first..end);
                self.values.push(array);
            }
            (Some(_), Some(nulls)) if nulls.null_count() == nulls.len() => {}
            (Some(filled), Some(nulls)) => {
                filled.extend(nulls.valid_indices().map(|row| first + row as u32));
                let values = filter(array, &BooleanArray::new(nulls.inner().clone(), None));
                self.values.push(&values.expect("an array is as long as its own validity"));
            }
        }
    }

    pub fn memory_bytes(&self) -> usize {
        self.values.memory_bytes() + self.filled.as_ref().map_or(0, |rows| 4 * rows.capacity())
    }

    /// The values and their rows, if the column is sparse.
    pub fn into_sparse(self) -> Result<(Gathered, Vec<u32>), Box<Self>> {
        match self.filled {
            Some(filled)
                if self.rows >= MIN_SPARSE_ROWS && filled.len() <= self.rows / SPARSE_ONE_IN =>
            {
                Ok((self.values, filled))
            }
            filled => Err(Box::new(Self { filled, ..self })),
        }
    }

    /// With a value or a NULL for every row.
    pub fn into_dense(self) -> Gathered {
        match self.filled {
            None => self.values,
            Some(filled) => self.values.spread(&filled, self.rows),
        }
    }
}
