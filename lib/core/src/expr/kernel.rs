//! What a function's kernel is given, and the loops that kernels share.

use std::ops::Range;

use super::evaluate::RowStates;
use super::scalar::Prepared;
use super::text::is_too_much;
use super::vector::{Data, State, Texts, Vector};
use crate::time::Zone;
use crate::{DataType, MAX_VALUE_BYTES};

/// Gives `None` if the arguments are not of the function's types.
pub type Kernel = fn(&mut Rows) -> Option<Data>;

/// A row's value, NULL, or why the row fails.
pub(super) type Outcome<T> = Result<Option<T>, String>;

/// One call, over a block of rows.
pub struct Rows<'a> {
    pub(super) arguments: &'a [Vector],
    pub(super) prepared: &'a Prepared,
    /// Of the result.
    pub(super) data_type: DataType,
    pub(super) zone: &'a Zone,
    pub(super) out: &'a mut RowStates,
}

impl<'a> Rows<'a> {
    pub(super) fn texts(&self, position: usize) -> Option<&'a Texts> {
        let Data::Texts(all) = &self.arguments.get(position)?.data else { return None };
        Some(all)
    }

    pub(super) fn integers(&self, position: usize) -> Option<&'a [i64]> {
        let Data::Integers(all) = &self.arguments.get(position)?.data else { return None };
        Some(all)
    }

    pub(super) fn floats(&self, position: usize) -> Option<&'a [f64]> {
        let Data::Floats(all) = &self.arguments.get(position)?.data else { return None };
        Some(all)
    }

    /// Computes the rows that are neither NULL nor failed.
    fn each<T: Default>(&mut self, mut compute: impl FnMut(usize) -> Outcome<T>) -> Vec<T> {
        let mut values = Vec::with_capacity(self.out.states.len());
        for row in 0..self.out.states.len() {
            let is_valid = self.out.states[row] == State::Valid;
            let outcome = if is_valid { compute(row) } else { Ok(None) };
            match &outcome {
                Ok(Some(_)) => {}
                Ok(None) => self.out.set_null(row),
                Err(cause) => self.out.fail(row, || cause.clone()),
            }
            values.push(outcome.ok().flatten().unwrap_or_default());
        }
        values
    }

    /// For integers, booleans, dates and timestamps.
    pub(super) fn each_integer(
        &mut self,
        compute: impl FnMut(usize) -> Outcome<i64>,
    ) -> Option<Data> {
        Some(Data::Integers(self.each(compute)))
    }

    pub(super) fn each_float(
        &mut self,
        compute: impl FnMut(usize) -> Outcome<f64>,
    ) -> Option<Data> {
        Some(Data::Floats(self.each(compute)))
    }

    /// A part of each text of the first argument. Rows that share their bytes still do, so the
    /// result is never larger than the argument.
    pub(super) fn each_part(
        &mut self,
        mut find: impl FnMut(usize, &str) -> Outcome<Range<usize>>,
    ) -> Option<Data> {
        let texts = self.texts(0)?;
        Some(Data::Texts(texts.narrowed(self.each(|row| find(row, texts.str(row))))))
    }

    /// New texts, which `write` puts in the empty string that it is given.
    pub(super) fn each_text(
        &mut self,
        mut write: impl FnMut(usize, &mut String) -> Outcome<()>,
    ) -> Option<Data> {
        let (mut written, mut text) = (String::new(), String::new());
        let spans = self.each(|row| {
            text.clear();
            Ok(write(row, &mut text)?.map(|()| {
                written.push_str(&text);
                written.len() - text.len()..written.len()
            }))
        });
        Some(Data::Texts(Texts::of_spans(written, spans)))
    }

    /// The same for a function that can make text longer, and so can fail. `write` must stop once
    /// it would pass [`check_length`].
    pub(super) fn each_longer_text(
        &mut self,
        mut write: impl FnMut(usize, &mut String) -> Outcome<()>,
    ) -> Option<Data> {
        let mut total_bytes = 0;
        self.each_text(|row, text| {
            // What a row wrote before it failed counts too, since it took as long.
            if is_too_much(total_bytes) {
                return Err(
                    "a function makes more than 256 MiB of text from one block of rows".into()
                );
            }
            let outcome = write(row, text);
            total_bytes += text.len();
            outcome
        })
    }
}

/// Refuses a text that is longer than a table could hold.
pub(super) fn check_length(function: &str, bytes: usize) -> Result<(), String> {
    match bytes {
        ..=MAX_VALUE_BYTES => Ok(()),
        _ => Err(format!("`{function}` would make a text of more than 1 MiB")),
    }
}

/// Adds `more` to a text that `function` is making, within the limit.
pub(super) fn extend(function: &str, text: &mut String, more: &str) -> Result<(), String> {
    check_length(function, text.len() + more.len()).map(|()| text.push_str(more))
}

/// Where `part`, which is a slice of `whole`, lies in it.
pub(super) fn place_of(part: &str, whole: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    start..start + part.len()
}
