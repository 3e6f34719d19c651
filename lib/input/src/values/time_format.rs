//! The formats that a user may give for times, and which of them to suggest.

use std::fmt;
use std::str::FromStr;

use quadrat_core::{Error, Result, invalid};

use super::moment::{DateOrder, Moment, Spelling};
use super::options::Options;

const SPREADSHEET_DAYS: &str = "spreadsheet-days";

/// A unit of time since 1970, as the power of ten that it is in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EpochUnit(pub(super) u8);

impl EpochUnit {
    pub(super) const ALL: [Self; 4] = [Self(9), Self(6), Self(3), Self(0)];

    pub(crate) fn name(self) -> &'static str {
        ["epoch-nanoseconds", "epoch-microseconds", "epoch-milliseconds", "epoch-seconds"]
            [usize::from(self.0 / 3)]
    }
}

/// How the user says that times are written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TimeFormat {
    Epoch(EpochUnit),
    /// Days and their fractions since 30 December 1899.
    SpreadsheetDays,
    /// A `strptime` pattern.
    Pattern(String),
}

impl FromStr for TimeFormat {
    type Err = Error;

    fn from_str(format: &str) -> Result<Self> {
        match EpochUnit::ALL.into_iter().find(|unit| unit.name() == format) {
            Some(unit) => Ok(Self::Epoch(unit)),
            None if format == SPREADSHEET_DAYS => Ok(Self::SpreadsheetDays),
            // The minutes would take the month's place.
            None if format.contains("%H:%m") || format.contains("%I:%m") => {
                Err(invalid!("%m is the month; minutes are %M"))
            }
            None if format.contains('%') => Ok(Self::Pattern(format.to_owned())),
            None => Err(invalid!(
                "a time format is a strptime pattern, such as '%d/%m/%Y %H:%M', or one of {}, \
                 {SPREADSHEET_DAYS}",
                EpochUnit::ALL.map(EpochUnit::name).join(", ")
            )),
        }
    }
}

impl fmt::Display for TimeFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Epoch(unit) => unit.name(),
            Self::SpreadsheetDays => SPREADSHEET_DAYS,
            Self::Pattern(pattern) => pattern,
        })
    }
}

/// The pattern that reads `example` as `spelling` does, if that is a matter of order.
pub(crate) fn suggested_pattern(example: &str, spelling: Spelling) -> Option<String> {
    let (order, year) = match spelling {
        Spelling::YearLast(order) => (order, "%Y"),
        Spelling::ShortYear(order) => (order, "%y"),
        _ => return None,
    };
    let date = match order {
        DateOrder::DayFirst => ["%d", "%m", year],
        DateOrder::MonthFirst => ["%m", "%d", year],
        DateOrder::YearFirst => [year, "%m", "%d"],
    };
    let reads_alike = |pattern: &String| {
        let time_format = Some(TimeFormat::Pattern(pattern.clone()));
        let options = Options { time_format, ..Options::default() };
        let read = |spelling| Moment::parse(example, spelling, &options);
        read(Spelling::Given) == read(spelling)
    };
    let pattern = pattern_of(example, date).filter(reads_alike);
    Some(pattern.unwrap_or_else(|| format!("{} …", date.join("/"))))
}

/// `example` with a directive in place of each number and word.
fn pattern_of(example: &str, date: [&str; 3]) -> Option<String> {
    let hour = if example.ends_with(['m', 'M']) { "%I" } else { "%H" };
    let mut fields = date.into_iter().chain([hour, "%M", "%S", "%f"]).enumerate().peekable();
    let kind = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_alphabetic());
    let mut pattern = String::new();
    for part in example.as_bytes().chunk_by(|left, right| kind(left) == kind(right)) {
        let is_in_date = fields.peek().is_some_and(|(position, _)| *position < date.len());
        pattern += match part {
            [b'0'..=b'9', ..] => fields.next()?.1,
            [b'A'..=b'Z' | b'a'..=b'z', ..] if is_in_date => fields.next().map(|_| "%b")?,
            [_, b'm' | b'M'] => "%p",
            _ if part.iter().all(|byte| b"T ,-./:".contains(byte)) => str::from_utf8(part).ok()?,
            _ => return None,
        };
    }
    Some(pattern)
}
