//! A segment's columns, as a scan reads them.
//!
//! Every value but text is one 64-bit *word*: an integer itself, or a float's bits.

use std::ops::Range;

use quadrat_core::DataType;
use quadrat_core::expr::{Data, State, Vector};

/// Some rows of one segment, ascending.
#[derive(Clone, Copy)]
pub enum RowIds<'a> {
    Span { start: usize, end: usize },
    Picked(&'a [u32]),
}

impl RowIds<'_> {
    pub fn len(self) -> usize {
        match self {
            Self::Span { start, end } => end - start,
            Self::Picked(rows) => rows.len(),
        }
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn get(self, index: usize) -> u32 {
        match self {
            Self::Span { start, .. } => (start + index) as u32,
            Self::Picked(rows) => rows[index],
        }
    }

    fn collect<T: Copy, U>(self, all: &[T], map: impl Fn(T) -> U) -> Vec<U> {
        match self {
            Self::Span { start, end } => {
                all[start..end].iter().map(move |item| map(*item)).collect()
            }
            Self::Picked(rows) => rows.iter().map(move |row| map(all[*row as usize])).collect(),
        }
    }
}

/// A code for each row, in the narrowest integer that holds them all.
#[derive(Clone, Copy)]
pub enum Codes<'a> {
    U8(&'a [u8]),
    U16(&'a [u16]),
    U32(&'a [u32]),
}

/// Compiles `$body` once for each width of code.
macro_rules! with_codes {
    ($codes:expr, |$slice:ident| $body:expr) => {
        match $codes {
            $crate::index::Codes::U8($slice) => $body,
            $crate::index::Codes::U16($slice) => $body,
            $crate::index::Codes::U32($slice) => $body,
        }
    };
}
pub(crate) use with_codes;

#[inline(always)]
fn wide(code: impl Into<u32>) -> u32 {
    code.into()
}

impl Codes<'_> {
    /// Calls `visit` with each row's code, and the item of `items` in the same place.
    #[inline(always)]
    pub fn zip<T>(
        self,
        rows: RowIds,
        items: impl IntoIterator<Item = T>,
        mut visit: impl FnMut(u32, T),
    ) {
        with_codes!(self, |codes| match rows {
            RowIds::Span { start, end } => {
                codes[start..end]
                    .iter()
                    .zip(items)
                    .for_each(|(code, item)| visit(wide(*code), item));
            }
            RowIds::Picked(rows) => {
                let each = rows.iter().zip(items);
                each.for_each(|(row, item)| visit(wide(codes[*row as usize]), item));
            }
        })
    }

    pub fn collect<U>(self, rows: RowIds, map: impl Fn(u32) -> U) -> Vec<U> {
        with_codes!(self, |codes| rows.collect(codes, move |code| map(wide(code))))
    }

    /// The first row whose code is at least `code`, where rows are sorted by code.
    pub fn first_row_from(self, code: u32) -> usize {
        with_codes!(self, |codes| codes.partition_point(|other| wide(*other) < code))
    }
}

#[derive(Clone, Copy)]
pub enum Column<'a> {
    Dictionary(Dictionary<'a>),
    /// Numbers or times that are nearly all distinct, which a dictionary would only double.
    Plain(Plain<'a>),
}

impl Column<'_> {
    /// `data_type` is the table's, which may have widened since the segment was stored.
    pub fn read(&self, rows: RowIds, data_type: DataType) -> Vector {
        match self {
            Self::Dictionary(dictionary) => dictionary.decode(dictionary.codes, rows, data_type),
            Self::Plain(plain) => {
                let states = match plain.nulls {
                    [] => vec![State::Valid; rows.len()],
                    nulls => rows.collect(nulls, |null| state(null != 0)),
                };
                let words = rows.collect(plain.words, |word| word);
                Vector::new(data_type, numbers(words, plain.data_type, data_type), states)
            }
        }
    }
}

/// The distinct values of a column, sorted by hash. NULL's code follows the last of them.
#[derive(Clone, Copy)]
pub struct Dictionary<'a> {
    pub data_type: DataType,
    pub codes: Codes<'a>,
    pub hashes: &'a [u64],
    pub words: &'a [i64],
    pub text: &'a [u8],
    pub has_nulls: bool,
    /// How many values have the same hash as the one before them.
    pub collisions: usize,
}

impl Dictionary<'_> {
    pub fn null_code(&self) -> u32 {
        self.hashes.len() as u32
    }

    /// How many codes there are. Each is some row's.
    pub fn code_count(&self) -> u32 {
        self.null_code() + u32::from(self.has_nulls)
    }

    /// The first code whose hash is at least `hash`.
    pub fn cutoff(&self, hash: u64) -> u32 {
        self.hashes.partition_point(|other| *other < hash) as u32
    }

    /// The codes whose hash is in `hashes`.
    pub fn cutoffs(&self, hashes: &Range<u64>) -> Range<u32> {
        self.cutoff(hashes.start)..self.cutoff(hashes.end)
    }

    pub fn hashes_in(&self, hashes: &Range<u64>) -> &[u64] {
        &self.hashes[self.cutoff(hashes.start) as usize..self.cutoff(hashes.end) as usize]
    }

    pub fn values(&self, codes: &[u32], data_type: DataType) -> Vector {
        self.decode(Codes::U32(codes), RowIds::Span { start: 0, end: codes.len() }, data_type)
    }

    fn decode(&self, codes: Codes, rows: RowIds, data_type: DataType) -> Vector {
        let states = match self.has_nulls {
            true => codes.collect(rows, |code| state(code == self.null_code())),
            false => vec![State::Valid; rows.len()],
        };
        let data = if self.data_type == DataType::Text {
            Data::Texts(codes.collect(rows, |code| self.text_of(code)).into_iter().collect())
        } else {
            let words = self.words;
            let word = move |code| words.get(code as usize).copied().unwrap_or(0);
            numbers(codes.collect(rows, word), self.data_type, data_type)
        };
        Vector::new(data_type, data, states)
    }

    fn text_of(&self, code: u32) -> &[u8] {
        let Some(end) = self.words.get(code as usize) else { return b"" };
        let start = code.checked_sub(1).map_or(0, |before| self.words[before as usize]);
        &self.text[start as usize..*end as usize]
    }
}

#[derive(Clone, Copy)]
pub struct Plain<'a> {
    pub data_type: DataType,
    pub words: &'a [i64],
    pub nulls: &'a [u8],
    pub cells: Option<Cells<'a>>,
}

/// A coarse copy of a timestamp column. A *cell* is one of many equal spans of time, numbered in
/// order, with NULL's code after the last. Most ranges and buckets need only a row's cell, and so
/// read two bytes rather than eight.
#[derive(Clone, Copy)]
pub struct Cells<'a> {
    pub codes: Codes<'a>,
    /// Whether any row has each code, NULL's included.
    pub occupied: &'a [u8],
    /// A multiple of `width`.
    pub start: i64,
    /// In microseconds. It divides a day, unless the times span centuries.
    pub width: i64,
}

impl Cells<'_> {
    pub fn null_code(&self) -> u32 {
        self.occupied.len() as u32 - 1
    }

    pub fn start_of(&self, code: u32) -> i64 {
        self.start + i64::from(code) * self.width
    }

    pub fn span(&self) -> Range<i64> {
        self.start..self.start_of(self.null_code())
    }

    /// The cells that hold some of `times`.
    pub fn touching(&self, times: &Range<i64>) -> Range<u32> {
        self.boundary(times.start, 0)..self.boundary(times.end, self.width - 1)
    }

    /// The cells that hold nothing but `times`.
    pub fn within(&self, times: &Range<i64>) -> Range<u32> {
        self.boundary(times.start, self.width - 1)..self.boundary(times.end, 0)
    }

    fn boundary(&self, time: i64, round_up_by: i64) -> u32 {
        let span = self.span();
        ((time.clamp(span.start, span.end) - span.start + round_up_by) / self.width) as u32
    }
}

fn state(null: bool) -> State {
    if null { State::Null } else { State::Valid }
}

fn numbers(words: Vec<i64>, stored: DataType, wanted: DataType) -> Data {
    match (stored, wanted) {
        (DataType::Float, _) => Data::Floats(bytemuck::cast_vec(words)),
        (_, DataType::Float) => Data::Floats(words.into_iter().map(|word| word as f64).collect()),
        _ => Data::Integers(words),
    }
}
