//! Patterns of times, in PostgreSQL's words (`YYYY-MM-DD`) or with DuckDB's percent signs
//! (`%Y-%m-%d`). Both become the same parts, which can write a time or read one.

use std::fmt::Write;

use serde::{Deserialize, Serialize};

use super::{DAY_MICROS, Field, HOUR_MICROS, MINUTE_MICROS, SECOND_MICROS};
use crate::{Result, invalid, shown};

/// This also bounds the text that a pattern makes.
const MAX_PATTERN_BYTES: usize = 256;
/// PostgreSQL pads names to that of Wednesday or September.
const NAME_WIDTH: usize = 9;

#[rustfmt::skip]
const MONTHS: [&str; 12] = [
    "January", "February", "March", "April", "May", "June", "July", "August", "September",
    "October", "November", "December",
];
const WEEKDAYS: [&str; 7] =
    ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct TimePattern {
    pub(super) written: String,
    pub(super) parts: Vec<Part>,
    /// Whether it is in PostgreSQL's words, and so reads text as loosely as PostgreSQL does.
    pub(super) is_postgres: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Part {
    Character(char),
    /// With zeros before it up to `width`, if it is padded.
    Number {
        count: Count,
        width: u8,
        is_padded: bool,
    },
    Name {
        of: Named,
        is_short: bool,
        is_padded: bool,
        case: Case,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Count {
    Field(Field),
    YearOfCentury,
    /// From 1 for Sunday.
    Weekday,
    /// Weeks that start on the first day of the month, or of the year.
    WeekOfMonth,
    WeekOfYear,
    /// Weeks from the year's first Sunday, or its first Monday. The days before that are week 0.
    SundayWeek,
    MondayWeek,
    HourOfTwelve,
    WholeSecond,
    /// As many digits as the part is wide.
    Fraction,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Named {
    Month,
    Weekday,
    HalfOfDay,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Case {
    Upper,
    Title,
    Lower,
}

const fn number(count: Count, width: u8) -> Option<Part> {
    Some(Part::Number { count, width, is_padded: true })
}

const fn field(field: Field, width: u8) -> Option<Part> {
    number(Count::Field(field), width)
}

const fn name(of: Named, is_short: bool) -> Option<Part> {
    Some(Part::Name { of, is_short, is_padded: false, case: Case::Title })
}

/// A word comes before those that it starts with. The ones without a part are refused, and are here
/// so that they aren't read as two shorter words.
const WORDS: [(&str, Option<Part>); 30] = [
    ("YYYY", field(Field::Year, 4)),
    ("YYY", None),
    ("YY", number(Count::YearOfCentury, 2)),
    ("IYYY", field(Field::IsoYear, 4)),
    ("Q", field(Field::Quarter, 1)),
    ("MM", field(Field::Month, 2)),
    ("MONTH", name(Named::Month, false)),
    ("MON", name(Named::Month, true)),
    ("IW", field(Field::Week, 2)),
    ("WW", number(Count::WeekOfYear, 2)),
    ("W", number(Count::WeekOfMonth, 1)),
    ("DDD", field(Field::DayOfYear, 3)),
    ("DD", field(Field::Day, 2)),
    ("DAY", name(Named::Weekday, false)),
    ("DY", name(Named::Weekday, true)),
    ("D", number(Count::Weekday, 1)),
    ("IDDD", None),
    ("ID", field(Field::IsoDayOfWeek, 1)),
    ("HH24", field(Field::Hour, 2)),
    ("HH12", number(Count::HourOfTwelve, 2)),
    ("HH", number(Count::HourOfTwelve, 2)),
    ("AM", name(Named::HalfOfDay, true)),
    ("PM", name(Named::HalfOfDay, true)),
    ("MI", field(Field::Minute, 2)),
    ("SSSS", None),
    ("SS", number(Count::WholeSecond, 2)),
    ("MS", number(Count::Fraction, 3)),
    ("US", number(Count::Fraction, 6)),
    ("FF3", number(Count::Fraction, 3)),
    ("FF6", number(Count::Fraction, 6)),
];

fn percent(letter: char) -> Option<Part> {
    match letter {
        'Y' => field(Field::Year, 4),
        'y' => number(Count::YearOfCentury, 2),
        'G' => field(Field::IsoYear, 4),
        'm' => field(Field::Month, 2),
        'B' | 'b' => name(Named::Month, letter == 'b'),
        'V' => field(Field::Week, 2),
        'U' => number(Count::SundayWeek, 2),
        'W' => number(Count::MondayWeek, 2),
        'j' => field(Field::DayOfYear, 3),
        'd' => field(Field::Day, 2),
        'A' | 'a' => name(Named::Weekday, letter == 'a'),
        'w' => field(Field::DayOfWeek, 1),
        'u' => field(Field::IsoDayOfWeek, 1),
        'H' => field(Field::Hour, 2),
        'I' => number(Count::HourOfTwelve, 2),
        'p' => name(Named::HalfOfDay, true).map(|part| part.in_case(Case::Upper)),
        'M' => field(Field::Minute, 2),
        'S' => number(Count::WholeSecond, 2),
        'g' => number(Count::Fraction, 3),
        'f' => number(Count::Fraction, 6),
        '%' => Some(Part::Character('%')),
        _ => None,
    }
}

impl TimePattern {
    /// PostgreSQL copies a letter that is in no word. Here it is refused, since it is often a slip.
    pub fn of_words(written: &str) -> Result<Self> {
        Self::of(written, true, |rest, parts| {
            if let Some(quoted) = rest.strip_prefix('"') {
                let (text, rest) = quoted.split_once('"').filter(|it| !it.0.contains('\\'))?;
                parts.extend(text.chars().map(Part::Character));
                return Some(rest);
            } else if !rest.starts_with(|it: char| it.is_ascii_alphabetic() || it == '\\') {
                return character(rest, parts);
            }
            let bare = rest.strip_prefix("FM").or(rest.strip_prefix("fm"));
            let (part, rest) = word(bare.unwrap_or(rest))?;
            parts.push(part.padded(bare.is_none()));
            Some(rest)
        })
    }

    pub fn of_percents(written: &str) -> Result<Self> {
        Self::of(written, false, |rest, parts| {
            let Some(rest) = rest.strip_prefix('%') else { return character(rest, parts) };
            let bare =
                rest.strip_prefix('-').filter(|it| it.starts_with(|c| "dmyHIMSj".contains(c)));
            let mut letters = bare.unwrap_or(rest).chars();
            let part = percent(letters.next()?)?;
            parts.push(if bare.is_some() { part.padded(false) } else { part });
            Some(letters.as_str())
        })
    }

    /// `step` adds the next parts, and gives the text after them.
    fn of(
        written: &str,
        is_postgres: bool,
        step: impl for<'a> Fn(&'a str, &mut Vec<Part>) -> Option<&'a str>,
    ) -> Result<Self> {
        if written.len() > MAX_PATTERN_BYTES {
            return Err(invalid!("a time's pattern can have at most {MAX_PATTERN_BYTES} bytes"));
        }
        let (mut rest, mut parts) = (written, Vec::new());
        while !rest.is_empty() {
            rest = step(rest, &mut parts).ok_or_else(|| {
                let hint = if is_postgres { "; put other letters in double quotes" } else { "" };
                let (written, rest) = (shown(written), shown(rest));
                invalid!("in the pattern {written}, the field at {rest} is not supported{hint}")
            })?;
        }
        Ok(Self { written: written.into(), parts, is_postgres })
    }

    /// The longest stretch of the wall clock over which the text is sure not to change.
    pub fn step_micros(&self) -> i64 {
        let step = |part: &Part| match *part {
            Part::Number { count: Count::Field(field), .. } => field.step_micros(),
            Part::Number { count: Count::Fraction, .. } => 1,
            Part::Number { count: Count::WholeSecond, .. } => SECOND_MICROS,
            Part::Number { count: Count::HourOfTwelve, .. }
            | Part::Name { of: Named::HalfOfDay, .. } => HOUR_MICROS,
            _ => DAY_MICROS,
        };
        self.parts.iter().map(step).min().unwrap_or(DAY_MICROS)
    }

    /// For each part but plain characters, the field that it shows, or the one most like it.
    pub fn fields(&self) -> Vec<Field> {
        let field = |part: &Part| match *part {
            Part::Character(_) => None,
            Part::Number { count, .. } => Some(match count {
                Count::Field(field) => field,
                Count::YearOfCentury => Field::Year,
                Count::Weekday => Field::DayOfWeek,
                Count::WeekOfMonth => Field::Day,
                Count::WeekOfYear | Count::SundayWeek | Count::MondayWeek => Field::Week,
                Count::HourOfTwelve => Field::Hour,
                Count::WholeSecond | Count::Fraction => Field::Second,
            }),
            Part::Name { of: Named::Month, .. } => Some(Field::Month),
            Part::Name { of: Named::Weekday, .. } => Some(Field::DayOfWeek),
            Part::Name { of: Named::HalfOfDay, .. } => Some(Field::Hour),
        };
        self.parts.iter().filter_map(field).collect()
    }

    /// Writes a reading of the wall clock.
    pub fn write(&self, local: i64, text: &mut String) {
        for part in &self.parts {
            match *part {
                Part::Character(character) => text.push(character),
                Part::Number { count, width, is_padded } => {
                    let digits = if is_padded { width.into() } else { 0 };
                    _ = write!(text, "{:0digits$}", count.of(local, width));
                }
                Part::Name { of, is_short, is_padded, case } => {
                    let (start, name) = (text.len(), of.names()[of.position(local)]);
                    let width = if is_padded { NAME_WIDTH } else { 0 };
                    _ = if is_short {
                        write!(text, "{name:.3}")
                    } else {
                        write!(text, "{name:width$}")
                    };
                    match case {
                        Case::Upper => text[start..].make_ascii_uppercase(),
                        Case::Lower => text[start..].make_ascii_lowercase(),
                        Case::Title => {}
                    }
                }
            }
        }
    }
}

fn character<'a>(text: &'a str, parts: &mut Vec<Part>) -> Option<&'a str> {
    let mut characters = text.chars();
    parts.push(Part::Character(characters.next()?));
    Some(characters.as_str())
}

/// A word is all in one case, but for a name that starts with a capital.
fn word(text: &str) -> Option<(Part, &str)> {
    let starts =
        |word: &str| text.get(..word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word));
    let (word, part) = WORDS.iter().find(|(word, _)| starts(word))?;
    let ((written, rest), part) = (text.split_at(word.len()), (*part)?);
    let may_be_title = matches!(part, Part::Name { of: Named::Month | Named::Weekday, .. });
    let case = match written {
        _ if written == *word => Case::Upper,
        _ if written == word.to_lowercase() => Case::Lower,
        _ if may_be_title && written[1..] == word[1..].to_lowercase() => Case::Title,
        _ => return None,
    };
    Some((part.in_case(case), rest))
}

impl Part {
    fn in_case(mut self, wanted: Case) -> Self {
        if let Self::Name { case, .. } = &mut self {
            *case = wanted;
        }
        self
    }

    fn padded(mut self, wanted: bool) -> Self {
        match &mut self {
            Self::Number { count: Count::Fraction, .. } | Self::Character(_) => {}
            Self::Number { is_padded, .. } | Self::Name { is_padded, .. } => *is_padded = wanted,
        }
        self
    }
}

impl Count {
    fn of(self, local: i64, width: u8) -> i64 {
        let field = |field: Field| field.of(local, local);
        match self {
            Self::Field(plain) => field(plain),
            Self::YearOfCentury => field(Field::Year).rem_euclid(100),
            Self::Weekday => field(Field::DayOfWeek) + 1,
            Self::WeekOfMonth => (field(Field::Day) + 6) / 7,
            Self::WeekOfYear => (field(Field::DayOfYear) + 6) / 7,
            Self::SundayWeek => (field(Field::DayOfYear) + 6 - field(Field::DayOfWeek)) / 7,
            Self::MondayWeek => (field(Field::DayOfYear) + 7 - field(Field::IsoDayOfWeek)) / 7,
            Self::HourOfTwelve => (field(Field::Hour) + 11) % 12 + 1,
            Self::WholeSecond => local.rem_euclid(MINUTE_MICROS) / SECOND_MICROS,
            Self::Fraction => local.rem_euclid(SECOND_MICROS) / if width == 3 { 1000 } else { 1 },
        }
    }
}

impl Named {
    pub(super) fn names(self) -> &'static [&'static str] {
        match self {
            Self::Month => &MONTHS,
            Self::Weekday => &WEEKDAYS,
            Self::HalfOfDay => &["AM", "PM"],
        }
    }

    fn position(self, local: i64) -> usize {
        (match self {
            Self::Month => Field::Month.of(local, local) - 1,
            Self::Weekday => Field::DayOfWeek.of(local, local),
            Self::HalfOfDay => Field::Hour.of(local, local) / 12,
        }) as usize
    }
}
