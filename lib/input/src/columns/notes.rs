//! What the user may not expect of a column's type. A note names the column, a value and an option.

use quadrat_core::LoadOption::Null;
use quadrat_core::{DataType, Message, message, shown};

use super::column_survey::{ColumnSurvey, Example};
use super::respellings::Respellings;
use crate::values::moment::Spelling;
use crate::values::number::is_like_number;
use crate::values::options::Basis;
use crate::values::syntax::{Flaw, Syntax, type_option};

impl ColumnSurvey {
    /// What the user may not expect of reading the column as `data_type`.
    pub fn note(&self, data_type: Option<DataType>) -> Option<Message> {
        let as_text = type_option(&self.name, DataType::Text);
        match (self.guide.basis, data_type) {
            (_, Some(DataType::Date | DataType::Timestamp)) if self.has_short_years() => {
                Some(message!(
                    "column {} has years of two digits, read as 1969 to 2068",
                    shown(&self.name)
                ))
            }
            _ if self.guide.holds_ids() => self.note_on_ids(data_type?),
            (Basis::Existing, Some(DataType::Float)) if self.guide.may_widen() => Some(message!(
                "{} turns the table's column of integers into one of floats; {} refuses such values",
                self.cite(&self.first_marked)?,
                type_option(&self.name, DataType::Integer)
            )),
            (Basis::Existing, Some(DataType::Text)) if self.sampled_numbers == self.values => {
                Some(message!(
                    "{} is read as text, which is the column's type in the table; if that is \
                     meant, {} says so",
                    self.cite(&self.first)?,
                    as_text
                ))
            }
            (Basis::Existing | Basis::Named, _) => None,
            (_, None) => Some(message!(
                "{} is read as NULL, since the column has only words for NULL; {} keeps them",
                self.cite(&self.first_null_word)?,
                as_text
            )),
            (_, Some(DataType::Text)) => {
                let why =
                    self.why_text_though_all_fit().or_else(|| self.why_text_though_most_fit());
                Some(message!("column {} is read as text: {}", shown(&self.name), why?))
            }
            (_, Some(DataType::Integer | DataType::Float)) if self.has_comma => Some(message!(
                "column {} has commas, and is read as numbers ({}); {} keeps it as written",
                shown(&self.name),
                self.cite(&self.first_marked)?,
                as_text
            )),
            _ => None,
        }
    }

    fn note_on_ids(&self, data_type: DataType) -> Option<Message> {
        let word = self.cite(&self.first_null_word);
        if data_type == DataType::Integer {
            return Some(no_actor(&word?, &self.name));
        } else if self.guide.basis != Basis::Inferred {
            return None;
        }
        let way_out = message!("if it stands for no actor, give {}", Null);
        match self.culprit(|_| self.first_string.is_none() && self.is_mostly(self.sampled_numbers))
        {
            Some(misfit) => Some(message!(
                "{}: {} is no plain integer of 64 bits, so the actor is text, and each id is kept \
                 as written; {}",
                misfit.place.in_column(&self.name),
                misfit.value,
                way_out
            )),
            None => Some(message!("{} is read as an actor's name; {}", word?, way_out)),
        }
    }

    /// Why the column is text, although one syntax of numbers or times fits all its values.
    fn why_text_though_all_fit(&self) -> Option<Message> {
        let syntax = *self.fitting.first().filter(|syntax| **syntax != Syntax::Boolean)?;
        let (first, as_typed) =
            (self.cite(&self.first)?, type_option(&self.name, syntax.data_type()));
        if let Some(rival) = syntax.spelling().and(self.rival(syntax)) {
            Some(self.ambiguity(rival))
        } else if self.has_short_years() {
            let formats = self.suggested_formats();
            Some(message!("{} has a year of two digits; for 1969 to 2068, give {}", first, formats))
        } else if let Some(string) = self.cite(&self.first_string) {
            Some(message!("{} is a string; {} converts it", string, as_typed))
        } else if self.data_type() != Ok(Some(DataType::Text)) {
            let why = "is beside text in another input";
            Some(message!("{} {}; {} names the value that doesn't fit", first, why, as_typed))
        } else {
            None
        }
    }

    fn why_text_though_most_fit(&self) -> Option<Message> {
        let is_times = self.is_mostly(self.sampled_times);
        let misfit = self.culprit(|syntax| match is_times {
            true => matches!(syntax, Syntax::Timestamp(_)),
            false => syntax.notation().is_some() && self.is_mostly(self.sampled_numbers),
        })?;
        if is_times
            || misfit.flaw != Flaw::Unlike
            || !is_like_number(misfit.value.trim_matches('`'))
        {
            return Some(misfit.message(&self.name, self.guide));
        }
        Some(message!(
            "{}: {} is not a number in a spelling that fits the whole column; rewrite it in plain \
             digits, and give {} to be sure of numbers",
            misfit.place.in_column(&self.name),
            misfit.value,
            type_option(&self.name, DataType::Float)
        ))
    }

    fn is_mostly(&self, sampled: u64) -> bool {
        sampled * 2 >= self.values
    }

    fn has_short_years(&self) -> bool {
        let spelling = self.fitting.first().and_then(|syntax| syntax.spelling());
        self.has_values() && matches!(spelling, Some(Spelling::ShortYear(_)))
    }

    fn cite(&self, example: &Option<Example>) -> Option<String> {
        example.as_ref().map(|example| example.in_column(&self.name))
    }
}

/// `cited` is a word in the actor's column `name`, with its place.
pub fn no_actor(cited: &str, name: &str) -> Message {
    let as_text = type_option(name, DataType::Text);
    message!(
        "{} is read as no actor, which is NULL; in a column of text, {} keeps it",
        cited,
        as_text
    )
}

/// For a new column of numbers.
pub fn note_on_respellings(name: &str, respellings: &Respellings) -> Option<Message> {
    let ([first, second], is_one_number) = respellings.found()?;
    let finding = match is_one_number {
        true => "are read as one number",
        false => "differ in the zeros that end them, which a number doesn't keep",
    };
    Some(message!(
        "column {}: {} and {} {}; {} keeps them apart",
        shown(name),
        shown(first),
        shown(second),
        finding,
        type_option(name, DataType::Text)
    ))
}
