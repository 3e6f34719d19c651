//! A whole column of a file, in the file's order, gathered from Arrow batches.

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Float64Type, Int64Type, TimestampMicrosecondType};
use arrow_array::{Array, StringArray};
use quadrat_core::DataType;
use quadrat_core::key::{KeySet, NO_ID, canonical};
use quadrat_sketch::Hashed;

/// The id of NULL among a column's distinct values.
pub const NULL_ID: u32 = NO_ID;
/// Shorter chunks are joined.
const MIN_CHUNK_ITEMS: usize = 1 << 11;

pub enum Gathered {
    /// The distinct texts, and each row's id among them.
    Texts(KeySet, Chunks<u32>),
    Words(Words),
}

/// A column of anything but text.
pub struct Words {
    pub data_type: DataType,
    /// 0 for NULL.
    pub words: Chunks<i64>,
    /// A byte for each row; empty if no row is NULL.
    pub nulls: Vec<u8>,
}

impl Gathered {
    pub fn new(data_type: DataType) -> Self {
        match data_type {
            DataType::Text => Self::Texts(KeySet::default(), Chunks::default()),
            _ => Self::Words(Words { data_type, words: Chunks::default(), nulls: Vec::new() }),
        }
    }

    /// Takes more rows, of the column's type.
    pub fn push(&mut self, array: &dyn Array) {
        match self {
            Self::Texts(texts, ids) => ids.push(intern(array.as_string(), texts)),
            Self::Words(words) => words.push(array),
        }
    }

    pub fn memory_bytes(&self) -> usize {
        match self {
            Self::Texts(texts, ids) => texts.memory_bytes() + 4 * ids.len,
            Self::Words(column) => 8 * column.words.len + column.nulls.capacity(),
        }
    }

    /// The same values, which have no NULL, in the rows `filled` of a column of `rows`.
    pub fn spread(self, filled: &[u32], rows: usize) -> Self {
        match self {
            Self::Texts(texts, ids) => Self::Texts(texts, ids.spread(filled, rows, NULL_ID)),
            Self::Words(Words { data_type, words, .. }) => {
                let mut nulls = vec![1; if filled.len() < rows { rows } else { 0 }];
                filled.iter().take(nulls.len()).for_each(|row| nulls[*row as usize] = 0);
                Self::Words(Words { data_type, words: words.spread(filled, rows, 0), nulls })
            }
        }
    }

    /// Sets the slot of each row that has a value here.
    pub fn place(&self, slots: &mut [u16]) {
        match self {
            Self::Texts(texts, ids) => {
                let each = ids.iter().zip(slots).filter(|(id, _)| *id != NULL_ID);
                each.for_each(|(id, slot)| *slot = Hashed::bytes(texts.key(id)).slot);
            }
            Self::Words(column) => {
                let each = column.iter().zip(slots).filter_map(|(word, slot)| Some((word?, slot)));
                each.for_each(|(word, slot)| *slot = hash_word(word, column.data_type).slot);
            }
        }
    }
}

fn intern(array: &StringArray, texts: &mut KeySet) -> Vec<u32> {
    let (offsets, bytes) = (array.value_offsets(), array.value_data());
    let text = |row: usize| &bytes[offsets[row] as usize..offsets[row + 1] as usize];
    let mut ids = vec![NULL_ID; array.len()];
    if array.null_count() < array.len() {
        texts.find_most(text, &mut ids);
        for (row, id) in ids.iter_mut().enumerate() {
            if array.is_null(row) {
                *id = NULL_ID;
            } else if *id == NO_ID {
                *id = texts.intern(text(row));
            }
        }
    }
    ids
}

impl Words {
    pub fn rows(&self) -> usize {
        self.words.len
    }

    pub fn iter(&self) -> impl Iterator<Item = Option<i64>> + Clone {
        let is_null = |row: usize| self.nulls.get(row) == Some(&1);
        self.words.iter().enumerate().map(move |(row, word)| (!is_null(row)).then_some(word))
    }

    fn push(&mut self, array: &dyn Array) {
        let mut words: Vec<i64> = match self.data_type {
            DataType::Float => {
                let floats = array.as_primitive::<Float64Type>().values().iter();
                floats.map(|number| canonical(*number).to_bits() as i64).collect()
            }
            DataType::Boolean => array.as_boolean().values().iter().map(i64::from).collect(),
            DataType::Date => {
                array.as_primitive::<Date32Type>().values().iter().map(|it| (*it).into()).collect()
            }
            DataType::Timestamp => {
                array.as_primitive::<TimestampMicrosecondType>().values().to_vec()
            }
            DataType::Integer | DataType::Text | DataType::Interval => {
                array.as_primitive::<Int64Type>().values().to_vec()
            }
        };
        if let Some(validity) = array.nulls().filter(|it| it.null_count() > 0) {
            self.nulls.resize(self.words.len, 0);
            self.nulls.extend(validity.iter().map(|is_valid| u8::from(!is_valid)));
            words
                .iter_mut()
                .zip(validity)
                .for_each(|(word, is_valid)| *word *= i64::from(is_valid));
        }
        self.words.push(words);
        if !self.nulls.is_empty() {
            self.nulls.resize(self.words.len, 0);
        }
    }
}

pub fn hash_word(word: i64, data_type: DataType) -> Hashed {
    match data_type {
        DataType::Float => Hashed::float(f64::from_bits(word as u64)),
        _ => Hashed::integer(word),
    }
}

/// A list that grows without moving what it has.
#[derive(Default)]
pub struct Chunks<T> {
    chunks: Vec<Vec<T>>,
    len: usize,
}

impl<T: Copy> Chunks<T> {
    pub fn iter(&self) -> impl Iterator<Item = T> + Clone {
        self.chunks.iter().flatten().copied()
    }

    pub fn chunks(&self) -> &[Vec<T>] {
        &self.chunks
    }

    pub fn push(&mut self, items: Vec<T>) {
        self.len += items.len();
        match self.chunks.last_mut() {
            Some(last) if last.len() + items.len() <= MIN_CHUNK_ITEMS => last.extend(items),
            _ => self.chunks.push(items),
        }
    }

    fn spread(self, filled: &[u32], rows: usize, gap: T) -> Self {
        let mut all = vec![gap; rows];
        filled.iter().zip(self.iter()).for_each(|(row, item)| all[*row as usize] = item);
        Self { chunks: vec![all], len: rows }
    }

    pub fn for_each_mut(&mut self, change: impl Fn(&mut T)) {
        self.chunks.iter_mut().for_each(|chunk| chunk.iter_mut().for_each(&change));
    }
}
