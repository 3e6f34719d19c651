//! Dates and times as text.
//!
//! Each [`Spelling`] is strict about what it takes, so that a whole column rules out the wrong
//! ones. Where two are left, the column is ambiguous, and nothing here picks one.

use jiff::civil::Date;
use jiff::fmt::strtime::BrokenDownTime;
use quadrat_core::time::{DATES, DAY_MICROS, LIKELY_EPOCH_SECONDS, TIMESTAMPS, days_of};

use super::number::{Parts, is_digits};
use super::options::{Basis, Options};
use super::syntax::Flaw;
use super::time_format::{EpochUnit, TimeFormat};

const SECOND_NANOS: i128 = 1_000_000_000;
pub const DAY_NANOS: i128 = DAY_MICROS as i128 * 1000;
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spelling {
    /// The year comes first, as in ISO 8601, or the month has a name.
    Unmistakable,
    /// Three numbers, of which the last is the year in full.
    YearLast(DateOrder),
    /// The year has two digits, and is from 1969 to 2068, as for `%y`.
    ShortYear(DateOrder),
    /// `YYYYMMDD`, then perhaps hours, minutes and seconds.
    Digits,
    Epoch(EpochUnit),
    /// [`Options::time_format`].
    Given,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(clippy::enum_variant_names, reason = "a bare `Day` would not say what it means")]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
    YearFirst,
}

/// A time as it was written.
#[derive(PartialEq, Eq)]
pub struct Moment {
    /// Since 1970, on the writer's clock.
    nanos: i128,
    /// There were digits even below a nanosecond.
    truncated: bool,
    has_clock: bool,
    offset_seconds: Option<i32>,
}

impl Moment {
    #[inline]
    pub fn parse(text: &str, spelling: Spelling, options: &Options) -> Result<Self, Flaw> {
        let moment = match (spelling, &options.time_format) {
            (Spelling::Given, Some(TimeFormat::Epoch(unit))) => epoch(text, *unit),
            (Spelling::Given, Some(TimeFormat::Pattern(pattern))) => patterned(text, pattern),
            (Spelling::Given, Some(TimeFormat::SpreadsheetDays)) => spreadsheet_days(text),
            (Spelling::Given, None) => None,
            (Spelling::Epoch(unit), _) => epoch(text, unit).filter(|moment| {
                let seconds = i64::try_from(moment.nanos / SECOND_NANOS);
                seconds.is_ok_and(|seconds| LIKELY_EPOCH_SECONDS.contains(&seconds))
            }),
            (Spelling::Digits, _) => digits(text),
            _ => Cursor(text.as_bytes()).moment(spelling),
        };
        moment.ok_or(Flaw::Unlike)
    }

    /// The day that was written, whatever its offset.
    pub fn date(&self, basis: Basis) -> Result<i32, Flaw> {
        let fits = match basis {
            Basis::Inferred => !self.has_clock,
            Basis::Existing => self.nanos % DAY_NANOS == 0 && !self.truncated,
            Basis::Named => true,
        };
        if !fits {
            return Err(Flaw::TimeOfDay);
        }
        let days = i32::try_from(self.micros()?.div_euclid(DAY_MICROS)).ok();
        days.filter(|days| DATES.contains(days)).ok_or(Flaw::OutOfRange)
    }

    #[inline]
    pub fn timestamp(&self, basis: Basis, options: &Options) -> Result<i64, Flaw> {
        let micros = self.micros()?;
        if basis != Basis::Named && (self.truncated || i128::from(micros) * 1000 != self.nanos) {
            return Err(Flaw::Nanoseconds);
        }
        let in_range = |micros: &i64| TIMESTAMPS.contains(micros);
        let local = Some(micros).filter(in_range);
        let instant = local.map(|local| match (self.offset_seconds, &options.zone) {
            (Some(offset), _) => local - i64::from(offset) * 1_000_000,
            (None, Some(zone)) => zone.instant(local),
            (None, None) => local,
        });
        instant.filter(in_range).ok_or(Flaw::OutOfRange)
    }

    #[inline]
    fn micros(&self) -> Result<i64, Flaw> {
        // Division is much faster in 64 bits, which reach to the year 2262.
        match i64::try_from(self.nanos) {
            Ok(nanos) => Ok(nanos.div_euclid(1000)),
            Err(_) => self.nanos.div_euclid(1000).try_into().map_err(|_| Flaw::OutOfRange),
        }
    }

    fn on(date: Date) -> Self {
        let nanos = i128::from(days_of(date)) * DAY_NANOS;
        Self { nanos, truncated: false, has_clock: false, offset_seconds: None }
    }

    fn at(self, hour: u32, minute: u32, second: u32) -> Option<Self> {
        // ISO 8601 lets 24:00 stand for the end of a day.
        let valid = hour < 24 && minute < 60 && second < 60 || (hour, minute, second) == (24, 0, 0);
        let nanos = self.nanos + i128::from(hour * 3600 + minute * 60 + second) * SECOND_NANOS;
        valid.then_some(Self { nanos, has_clock: true, ..self })
    }
}

/// Whether the text begins with a date in any order, whatever follows it.
pub fn begins_with_date(text: &str) -> bool {
    let orders = [DateOrder::DayFirst, DateOrder::MonthFirst];
    let spellings =
        orders.map(Spelling::YearLast).into_iter().chain(orders.map(Spelling::ShortYear));
    spellings.chain([Spelling::Unmistakable]).any(|spelling| {
        let mut cursor = Cursor(text.as_bytes());
        cursor.date(spelling).is_some() && matches!(cursor.0, [] | [b'T' | b' ' | b',' | b':', ..])
    })
}

fn date(year: u32, month: u32, day: u32) -> Option<Date> {
    Date::new(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?).ok()
}

fn epoch(text: &str, unit: EpochUnit) -> Option<Moment> {
    let parts = Parts::of(text, Basis::Existing).ok()?;
    let (magnitude, exact) = parts.scaled(unit.0.into())?;
    let nanos = if parts.negative { -magnitude } else { magnitude };
    Some(Moment { nanos, truncated: !exact, has_clock: true, offset_seconds: Some(0) })
}

/// Spreadsheets keep milliseconds. Any further digits come of writing them as a share of a day.
fn spreadsheet_days(text: &str) -> Option<Moment> {
    const PLACES: u32 = 15;
    const DAY_MILLIS: i128 = DAY_NANOS / 1_000_000;
    /// Programs disagree about the days before this one, 1 March 1900.
    const FIRST_DAY: i128 = 61;
    let text = text.replace(',', ".");
    let parts = Parts::of(&text, Basis::Existing).ok().filter(|parts| !parts.negative)?;
    let (days, one) = (parts.scaled(PLACES as i32)?.0, 10_i128.pow(PLACES));
    let millis = (days.checked_mul(2 * DAY_MILLIS)? / one + 1) / 2;
    let start = Moment::on(Date::constant(1899, 12, 30));
    let (nanos, has_clock) = (start.nanos + millis * 1_000_000, millis % DAY_MILLIS != 0);
    (days >= FIRST_DAY * one).then_some(Moment { nanos, has_clock, ..start })
}

fn digits(text: &str) -> Option<Moment> {
    if !matches!(text.len(), 8 | 10 | 12 | 14) || !is_digits(text) {
        return None;
    }
    let mut cursor = Cursor(text.as_bytes());
    // Other centuries are likelier to be some other number.
    let year = cursor.number(4, 4).filter(|year| (1900..2100).contains(year))?;
    let day = Moment::on(date(year, cursor.number(2, 2)?, cursor.number(2, 2)?)?);
    let mut pair = || cursor.number(2, 2);
    match pair() {
        Some(hour) => day.at(hour, pair().unwrap_or(0), pair().unwrap_or(0)),
        None => Some(day),
    }
}

fn patterned(text: &str, pattern: &str) -> Option<Moment> {
    let parsed = BrokenDownTime::parse(pattern, text).ok()?;
    // A zone's name needs an offset beside it: alone, it would be ignored.
    if parsed.iana_time_zone().is_some() && parsed.offset().is_none() {
        return None;
    }
    if let Some(instant) = parsed.timestamp() {
        let nanos = instant.as_nanosecond();
        return Some(Moment { nanos, truncated: false, has_clock: true, offset_seconds: Some(0) });
    }
    let day = parsed.to_date().ok()?;
    // `%Y` would take the `26` of `1/5/26` for the year 26.
    if day.year() < 1000 && !text.contains(&format!("{:04}", day.year())) {
        return None;
    }
    let mut moment = Moment::on(day);
    let clock = parsed.to_time().ok()?;
    moment.nanos += clock.duration_since(jiff::civil::Time::midnight()).as_nanos();
    moment.has_clock = parsed.hour().is_some();
    moment.offset_seconds = parsed.offset().map(|offset| offset.seconds());
    Some(moment)
}

/// The text that is still to be read.
struct Cursor<'a>(&'a [u8]);

impl Cursor<'_> {
    fn moment(mut self, spelling: Spelling) -> Option<Moment> {
        let mut moment = Moment::on(self.date(spelling)?);
        if self.0.is_empty() {
            return Some(moment);
        }
        self.any_of(b"Tt ,:")?;
        self.skip(b" ");
        moment = self.clock(moment)?;
        self.skip(b" ");
        if !self.0.is_empty() {
            moment.offset_seconds = Some(self.offset()?);
            // Java and JavaScript name the zone after its offset, as in `+02:00[Europe/Paris]`.
            if matches!(self.0, [b'[', .., b']']) {
                self.0 = &[];
            }
        }
        self.0.is_empty().then_some(moment)
    }

    #[inline]
    fn date(&mut self, spelling: Spelling) -> Option<Date> {
        match spelling {
            Spelling::YearLast(order) => self.ordered(order, |cursor| cursor.number(4, 4), false),
            Spelling::ShortYear(order) => self.ordered(order, Self::short_year, true),
            _ => self.attempt(Self::year_first).or_else(|| self.month_named()),
        }
    }

    fn year_first(&mut self) -> Option<Date> {
        let year = self.number(4, 4)?;
        let Some(separator) = self.any_of(b"-/.") else {
            let day = date(year, self.number(2, 2)?, self.number(2, 2)?);
            // Without a time these are mere digits.
            return day.filter(|_| matches!(self.0, [b'T' | b' ', ..]));
        };
        let month = self.number(1, 2).or_else(|| self.name(&MONTHS))?;
        self.any_of(&[separator])?;
        date(year, month, self.number(1, 2)?)
    }

    fn ordered(
        &mut self,
        order: DateOrder,
        year: fn(&mut Self) -> Option<u32>,
        may_name_month: bool,
    ) -> Option<Date> {
        let number = |cursor: &mut Self| cursor.number(1, 2);
        let first = if order == DateOrder::YearFirst { year(self) } else { number(self) }?;
        let separator = self.any_of(b"-/.")?;
        let may_be_name = may_name_month && order != DateOrder::MonthFirst;
        let second = number(self).or_else(|| self.name(&MONTHS).filter(|_| may_be_name))?;
        self.any_of(&[separator])?;
        match order {
            DateOrder::DayFirst => date(year(self)?, second, first),
            DateOrder::MonthFirst => date(year(self)?, first, second),
            DateOrder::YearFirst => date(first, second, number(self)?),
        }
    }

    fn short_year(&mut self) -> Option<u32> {
        self.number(2, 2).map(|year| year + if year < 69 { 2000 } else { 1900 })
    }

    /// `31 Jan 2024`, `31-Jan-2024`, `January 31, 2024`; a weekday may come first.
    fn month_named(&mut self) -> Option<Date> {
        const GAP: &[u8] = b" ,-/.";
        let weekday = self.attempt(|cursor| cursor.name(&WEEKDAYS));
        if weekday.is_some() {
            self.skip(GAP);
        }
        let leading_day = self.number(1, 2);
        if leading_day.is_some() {
            self.skip(GAP);
        }
        let month = self.name(&MONTHS)?;
        self.skip(GAP);
        let day =
            leading_day.or_else(|| self.number(1, 2).filter(|_| self.any_of(GAP).is_some()))?;
        self.skip(GAP);
        let date = date(self.number(4, 4)?, month, day)?;
        let actual = date.weekday().to_monday_one_offset() as u32;
        weekday.is_none_or(|written| written == actual).then_some(date)
    }

    fn clock(&mut self, day: Moment) -> Option<Moment> {
        let mut hour = self.number(1, 2)?;
        let colons = self.0.first() == Some(&b':');
        let part = |cursor: &mut Self| {
            if colons {
                cursor.any_of(b":")?;
            }
            cursor.number(2, 2)
        };
        let minute = part(self)?;
        let second = self.attempt(part);
        let (mut nanos, mut truncated) = (0, false);
        if second.is_some() && self.any_of(b".,").is_some() {
            let before = self.0.len();
            nanos = self.number(1, 9)?;
            nanos *= 10_u32.pow(9 - (before - self.0.len()) as u32);
            while let Some(digit) = self.number(1, 1) {
                truncated |= digit != 0;
            }
        }
        self.skip(b" ");
        // Browsers and phones write a narrow no-break space here.
        self.0 = self.0.strip_prefix("\u{202f}".as_bytes()).unwrap_or(self.0);
        if self.0.len() >= 2
            && let Some(half) = self.attempt(|cursor| cursor.name(&["am", "pm"]))
        {
            hour = (1..=12).contains(&hour).then_some(hour % 12 + (half - 1) * 12)?;
        }
        let moment = day.at(hour, minute, second.unwrap_or(0))?;
        Some(Moment { nanos: moment.nanos + i128::from(nanos), truncated, ..moment })
    }

    fn offset(&mut self) -> Option<i32> {
        let Some(sign) = self.any_of(b"+-") else {
            return self.name(&["z", "utc", "gmt"]).map(|_| 0);
        };
        let mut seconds = self.number(2, 2).filter(|hours| *hours < 24)? * 3600;
        for unit_seconds in [60, 1] {
            if matches!(self.0, [b':' | b'0'..=b'9', ..]) {
                self.any_of(b":");
                seconds += self.number(2, 2).filter(|count| *count < 60)? * unit_seconds;
            }
        }
        Some(if sign == b'-' { -(seconds as i32) } else { seconds as i32 })
    }

    /// Reads nothing unless `read` succeeds.
    fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let before = self.0;
        let found = read(self);
        if found.is_none() {
            self.0 = before;
        }
        found
    }

    #[inline]
    fn number(&mut self, min_digits: usize, max_digits: usize) -> Option<u32> {
        let (mut count, mut number) = (0, 0);
        while let Some(digit @ b'0'..=b'9') = self.0.get(count).filter(|_| count < max_digits) {
            (count, number) = (count + 1, number * 10 + u32::from(digit - b'0'));
        }
        (count >= min_digits).then(|| {
            self.0 = &self.0[count..];
            number
        })
    }

    #[inline]
    fn any_of(&mut self, bytes: &[u8]) -> Option<u8> {
        let (first, rest) = self.0.split_first()?;
        bytes.iter().any(|byte| byte == first).then(|| {
            self.0 = rest;
            *first
        })
    }

    fn skip(&mut self, bytes: &[u8]) {
        while self.any_of(bytes).is_some() {}
    }

    /// Which of `names`, from 1, the next word is, in full or cut to three letters or more.
    fn name(&mut self, names: &[&str]) -> Option<u32> {
        let length = self.0.iter().take_while(|byte| byte.is_ascii_alphabetic()).count();
        let (word, rest) = self.0.split_at(length);
        self.0 = rest;
        let is_it = |name: &&str| {
            length >= name.len().min(3)
                && name.as_bytes().get(..length).is_some_and(|cut| cut.eq_ignore_ascii_case(word))
        };
        names.iter().position(is_it).map(|index| index as u32 + 1)
    }
}
