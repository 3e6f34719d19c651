//! The ways in which a column of text may be written, and why a value may not fit one.

use std::fmt;

use quadrat_core::LoadOption::{self, Null};
use quadrat_core::{DataType, Error, Message, message, shown};

use super::id::integer_id;
use super::moment::{DateOrder, Moment, Spelling};
use super::number::{self, Notation};
use super::options::{Basis, DecimalMark, Guide, Options, alter_command};
use super::time_format::{EpochUnit, TimeFormat};

/// A type other than text, and how its values are spelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Boolean,
    /// An actor's id, as an integer.
    Id,
    Integer(Notation),
    Float(Notation),
    Date(Spelling),
    Timestamp(Spelling),
}

/// Why a syntax doesn't fit a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    Unlike,
    LeadingZero,
    Fraction,
    TooLarge,
    Rounded,
    Unit,
    NotPlain,
    LostDigits,
    TimeOfDay,
    Nanoseconds,
    OutOfRange,
}

impl Syntax {
    /// The syntaxes worth trying on a column, the likeliest first.
    pub fn candidates(guide: Guide, options: &Options, is_csv: bool) -> Vec<Self> {
        if guide.holds_ids() {
            return Vec::from_iter((guide.data_type != Some(DataType::Text)).then_some(Self::Id));
        }
        let notations: &[Notation] = match options.decimal_mark {
            _ if !is_csv || guide.is_actor => &[Notation::Plain],
            Some(DecimalMark::Comma) => &[Notation::Comma],
            Some(DecimalMark::Point) => &[Notation::Plain, Notation::Grouped],
            None => &[Notation::Plain, Notation::Grouped, Notation::Comma],
        };
        let numbers = notations.iter().flat_map(|&n| [Self::Integer(n), Self::Float(n)]);
        let spellings = spellings_for(guide, options).into_iter();
        let times = spellings.flat_map(|s| [Self::Date(s), Self::Timestamp(s)]);
        let is_wanted = |syntax: &Self| match (guide.data_type, syntax.data_type()) {
            (Some(wanted), found) => found == wanted || guide.may_widen() && found.is_number(),
            (None, found) => !guide.is_time || found.is_time(),
        };
        [Self::Boolean].into_iter().chain(numbers).chain(times).filter(is_wanted).collect()
    }

    pub fn data_type(self) -> DataType {
        match self {
            Self::Boolean => DataType::Boolean,
            Self::Id | Self::Integer(_) => DataType::Integer,
            Self::Float(_) => DataType::Float,
            Self::Date(_) => DataType::Date,
            Self::Timestamp(_) => DataType::Timestamp,
        }
    }

    pub fn notation(self) -> Option<Notation> {
        match self {
            Self::Integer(notation) | Self::Float(notation) => Some(notation),
            _ => None,
        }
    }

    pub fn spelling(self) -> Option<Spelling> {
        match self {
            Self::Date(spelling) | Self::Timestamp(spelling) => Some(spelling),
            _ => None,
        }
    }

    /// Whether both syntaxes take some of the same values, and give them different meanings.
    pub fn contradicts(self, other: Self) -> bool {
        if let Some((left, right)) = self.notation().zip(other.notation()) {
            return (left == Notation::Comma) != (right == Notation::Comma);
        }
        match self.spelling().zip(other.spelling()) {
            Some(
                (Spelling::YearLast(left), Spelling::YearLast(right))
                | (Spelling::ShortYear(left), Spelling::ShortYear(right)),
            ) => left != right,
            _ => false,
        }
    }

    /// The value in 64 bits: the bits of a float, or the number that stands for any other type.
    #[inline]
    pub fn parse(
        self,
        text: &str,
        basis: Basis,
        options: &Options,
        scratch: &mut String,
    ) -> Result<i64, Flaw> {
        match self {
            Self::Boolean => boolean(text, basis).map(i64::from),
            Self::Id => integer_id(text),
            Self::Integer(notation) | Self::Float(notation) => {
                let mut number = |text: &str| match (self, notation.to_plain(text, scratch)?) {
                    (Self::Integer(_), plain) => number::integer(plain, basis),
                    (_, plain) => Ok(number::float(plain, basis)?.to_bits().cast_signed()),
                };
                number(text).or_else(|flaw| {
                    match number::without_unit(text).map(|it| number(&it)) {
                        Some(Ok(word)) if basis == Basis::Named => Ok(word),
                        Some(Ok(_)) => Err(Flaw::Unit),
                        _ => Err(flaw),
                    }
                })
            }
            Self::Date(spelling) => {
                Moment::parse(text, spelling, options)?.date(basis).map(i64::from)
            }
            Self::Timestamp(spelling) => {
                Moment::parse(text, spelling, options)?.timestamp(basis, options)
            }
        }
    }
}

fn spellings_for(guide: Guide, options: &Options) -> Vec<Spelling> {
    use DateOrder::{DayFirst, MonthFirst, YearFirst};
    let is_known = guide.is_time || guide.data_type.is_some();
    let mut spellings = match options.time_format {
        // It may be meant for another column, so the time column may have its own spelling.
        Some(TimeFormat::Pattern(_)) => vec![Spelling::Given],
        Some(_) if guide.is_time => return vec![Spelling::Given],
        // Any id or zip code would pass for a count of seconds or days.
        Some(_) if is_known => vec![Spelling::Given],
        _ => Vec::new(),
    };
    let guesses_order = spellings.is_empty() || !guide.is_time;
    spellings.push(Spelling::Unmistakable);
    if guesses_order {
        spellings.extend([DayFirst, MonthFirst].map(Spelling::YearLast));
    }
    // Only an event is sure to be recent. Other dates, such as births, need their century. In a
    // new column these are tried only to suggest a pattern.
    if guesses_order && (guide.is_time || !is_known) {
        spellings.extend([DayFirst, MonthFirst, YearFirst].map(Spelling::ShortYear));
    }
    if is_known {
        spellings.push(Spelling::Digits);
        spellings.extend(EpochUnit::ALL.map(Spelling::Epoch));
    }
    spellings
}

fn boolean(text: &str, basis: Basis) -> Result<bool, Flaw> {
    const WORDS: [(&str, &str); 5] =
        [("true", "false"), ("t", "f"), ("yes", "no"), ("y", "n"), ("1", "0")];
    let words = if basis == Basis::Inferred { &WORDS[..1] } else { &WORDS };
    let is = |word: &str| word.eq_ignore_ascii_case(text);
    let found = words.iter().find(|(yes, no)| is(yes) || is(no));
    found.map(|(yes, _)| is(yes)).ok_or(Flaw::Unlike)
}

/// What databases, spreadsheets, R and pandas write for a missing value.
pub fn is_null_word(text: &str) -> bool {
    const WORDS: [&str; 9] = ["na", "n/a", "#n/a", "<na>", "nat", "null", "none", "nil", "\\n"];
    text.len() <= 4 && WORDS.iter().any(|word| word.eq_ignore_ascii_case(text))
}

/// Where a value stands in its input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum RowPlace {
    Line(u64),
    /// In a JSON array, which may be all on one line.
    Item {
        line: u64,
        item: u64,
    },
    Row(u64),
    /// In the name of a folder that the file is in.
    #[default]
    Folder,
}

impl RowPlace {
    pub fn in_column(self, name: &str) -> String {
        format!("{self}, column {}", shown(name))
    }
}

impl fmt::Display for RowPlace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(line) => write!(f, "line {line}"),
            Self::Item { line, item } => write!(f, "line {line}, item {item}"),
            Self::Row(row) => write!(f, "row {row}"),
            Self::Folder => f.write_str("its folder's name"),
        }
    }
}

/// A value that a syntax doesn't fit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Misfit {
    pub syntax: Syntax,
    pub flaw: Flaw,
    pub place: RowPlace,
    /// As [`shown`].
    pub value: String,
    /// The syntax did fit the values before this one.
    pub follows_others: bool,
}

impl Misfit {
    pub fn error(&self, name: &str, guide: Guide) -> Error {
        Error::Misread(self.message(name, guide))
    }

    pub fn message(&self, name: &str, guide: Guide) -> Message {
        let data_type = self.syntax.data_type();
        let (consent, text) = (type_option(name, data_type), type_option(name, DataType::Text));
        let as_text = match guide.basis {
            _ if guide.is_time => message!("mend it, or give {} if it stands for no time", Null),
            Basis::Existing if guide.is_strict() => {
                message!("to keep it, first run {}", alter_command(name, DataType::Text))
            }
            _ => message!("{} keeps it as written", text),
        };
        let cause = match (self.flaw, self.syntax.spelling()) {
            (Flaw::Unlike, Some(spelling)) if guide.basis == Basis::Existing && !guide.is_time => {
                message!("{}; {}", self.unlike_time(spelling), as_text)
            }
            (Flaw::Unlike, Some(spelling)) => self.unlike_time(spelling),
            (Flaw::Unlike, None) => {
                let kind = if data_type.is_number() { "a number" } else { "true or false" };
                message!("is not {}; if it stands for no value, give {}; {}", kind, Null, as_text)
            }
            (Flaw::LeadingZero, _) => message!(
                "would lose its leading zero as a number; {} allows that; {}",
                consent,
                as_text
            ),
            (Flaw::Fraction, _) if guide.is_fixed && !guide.is_actor => {
                message!(
                    "is not a whole number; to keep it, first run {}",
                    alter_command(name, DataType::Float)
                )
            }
            (Flaw::Fraction, _) => message!("is not a whole number; {}", as_text),
            (Flaw::TooLarge, _) => {
                message!("is out of range for a 64-bit {}; {}", data_type, as_text)
            }
            (Flaw::Rounded, _) => message!(
                "has more digits than a float holds, in a column of floats; {} rounds it; {}",
                consent,
                as_text
            ),
            (Flaw::Unit, _) => {
                message!("has a unit beside its number; {} drops the unit; {}", consent, as_text)
            }
            (Flaw::NotPlain, _) => message!(
                "is not a whole number in plain digits, or is out of range for a 64-bit integer; \
                 if it stands for no actor, give {}; {}",
                Null,
                as_text
            ),
            (Flaw::LostDigits, _) => message!(
                "is an id whose last digits may be lost, as in a spreadsheet or a float; export \
                 the ids again, as text; if it is whole, {}",
                as_text
            ),
            (Flaw::TimeOfDay, _) => message!(
                "has a time of day, in a column of dates; {} cuts it off; to keep it, first run {}",
                consent,
                alter_command(name, DataType::Timestamp)
            ),
            (Flaw::Nanoseconds, _) => {
                let cut = message!("is finer than a microsecond; {} cuts it to one", consent);
                if guide.is_time { cut } else { message!("{}; {}", cut, as_text) }
            }
            (Flaw::OutOfRange, _) => message!("is outside the years 1 to 9999; {}", as_text),
        };
        message!("{}: {} {}", self.place.in_column(name), self.value, cause)
    }

    fn unlike_time(&self, spelling: Spelling) -> Message {
        let null = message!("{} if it stands for no time", Null);
        let format = message!(
            "{} (a pattern such as '%d/%m/%y %H:%M', or a unit such as epoch-seconds or \
             spreadsheet-days)",
            LoadOption::TimeFormat
        );
        let others = match spelling {
            Spelling::Given => {
                return message!(
                    "doesn't match {} (in which %Y is a year in full, and %y its last two \
                     digits); mend one of them, or give {}",
                    LoadOption::TimeFormat,
                    null
                );
            }
            _ if !self.follows_others => {
                let unknown = "is not a date or time in a known spelling";
                return message!("{}; give {}, or {}", unknown, format, null);
            }
            Spelling::Unmistakable => "dates with the year first or a month's name",
            Spelling::YearLast(DateOrder::DayFirst) => "dates with the day first",
            Spelling::YearLast(_) => "dates with the month first",
            Spelling::ShortYear(DateOrder::DayFirst) => "dates as DD/MM/YY",
            Spelling::ShortYear(DateOrder::MonthFirst) => "dates as MM/DD/YY",
            Spelling::ShortYear(DateOrder::YearFirst) => "dates as YY/MM/DD",
            Spelling::Digits => "dates as YYYYMMDD",
            Spelling::Epoch(unit) => unit.name(),
        };
        let unlike = "is not a time like those before it";
        message!("{}, which are {}; mend it, give {}, or give {}", unlike, others, null, format)
    }
}

/// The option that gives a column this type.
pub fn type_option(name: &str, data_type: DataType) -> Message {
    LoadOption::Type.with(format_args!("{name}={data_type}"))
}
