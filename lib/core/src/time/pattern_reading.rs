//! Reads a time by a pattern. Where PostgreSQL would guess, such as at a day 0, this fails instead.

use super::pattern::{Count, Named, Part, TimePattern};
use super::{DAY_MICROS, Field, HOUR_MICROS, MINUTE_MICROS, SECOND_MICROS, date_of_parts};
use crate::{Result, invalid, shown};

/// What a part of a pattern tells.
#[derive(Clone, Copy, PartialEq)]
enum Slot {
    Year,
    Month,
    Day,
    Weekday,
    Hour,
    HalfOfDay,
    Minute,
    Second,
    Micros,
}

/// By [`Slot`].
type Slots = [Option<i64>; 9];

fn slot_of(part: Part) -> Option<Slot> {
    Some(match part {
        Part::Number { count, .. } => match count {
            Count::Field(Field::Year) | Count::YearOfCentury => Slot::Year,
            Count::Field(Field::Month) => Slot::Month,
            Count::Field(Field::Day) => Slot::Day,
            Count::Field(Field::Hour) | Count::HourOfTwelve => Slot::Hour,
            Count::Field(Field::Minute) => Slot::Minute,
            Count::WholeSecond => Slot::Second,
            Count::Fraction => Slot::Micros,
            _ => return None,
        },
        Part::Name { of: Named::Month, .. } => Slot::Month,
        Part::Name { of: Named::Weekday, .. } => Slot::Weekday,
        Part::Name { of: Named::HalfOfDay, .. } => Slot::HalfOfDay,
        Part::Character(_) => return None,
    })
}

fn is_separator(character: char) -> bool {
    character == ' ' || character.is_ascii_punctuation()
}

impl TimePattern {
    /// Refuses a pattern that doesn't tell one time.
    pub fn readable(self) -> Result<Self> {
        let refuse =
            |cause| invalid!("the pattern {} can't read a time: {cause}", shown(&self.written));
        let mut slots = Vec::new();
        for part in self.parts.iter().filter(|part| !matches!(part, Part::Character(_))) {
            let unreadable =
                "quarters, weeks and numbered days of a week or year are not supported";
            let slot = slot_of(*part).ok_or_else(|| refuse(unreadable))?;
            if slots.contains(&slot) {
                return Err(refuse("it has a field twice"));
            }
            slots.push(slot);
        }
        if slots.contains(&Slot::Year) { Ok(self) } else { Err(refuse("it has no year")) }
    }

    /// The reading of the wall clock that `text` spells.
    pub fn read(&self, text: &str) -> Result<i64, String> {
        self.slots(text).and_then(|slots| self.local(slots)).ok_or_else(|| {
            format!("{} is not a time of the pattern {}", shown(text), shown(&self.written))
        })
    }

    /// In PostgreSQL, any separator stands for any other, and the text may end early or go on.
    fn slots(&self, text: &str) -> Option<Slots> {
        let (mut rest, mut slots) = (text.trim_matches(' '), Slots::default());
        for (position, part) in self.parts.iter().enumerate() {
            if rest.is_empty() && self.is_postgres {
                break;
            }
            let (value, after) = match *part {
                Part::Character(wanted) => {
                    let is_loose = self.is_postgres && is_separator(wanted);
                    rest =
                        rest.strip_prefix(|it| it == wanted || (is_loose && is_separator(it)))?;
                    let is_last = !matches!(self.parts.get(position + 1), Some(Part::Character(_)));
                    if is_last && (is_loose || wanted == ' ') {
                        rest = rest.trim_start_matches(' ');
                    }
                    continue;
                }
                Part::Number { count, width, is_padded } => {
                    let next = self.parts.get(position + 1);
                    let is_glued =
                        matches!(next, Some(Part::Number { .. } | Part::Character('0'..='9')));
                    self.number(rest, count, width.into(), is_glued && is_padded)?
                }
                Part::Name { of, is_short, .. } => name(rest, of, is_short)?,
            };
            (slots[slot_of(*part)? as usize], rest) = (Some(value), after);
        }
        (self.is_postgres || rest.is_empty()).then_some(slots)
    }

    fn number<'a>(
        &self,
        text: &'a str,
        count: Count,
        width: usize,
        is_glued: bool,
    ) -> Option<(i64, &'a str)> {
        let found = text.bytes().take_while(u8::is_ascii_digit).count();
        let length = if is_glued || !self.is_postgres { found.min(width) } else { found };
        if length > width || (is_glued && self.is_postgres && length < width) {
            return None;
        }
        let (digits, rest) = text.split_at(length);
        let number: i64 = digits.parse().ok()?;
        let first_of_1900s = if self.is_postgres { 70 } else { 69 };
        let value = match count {
            Count::Fraction => number * 10i64.pow(6 - length as u32),
            Count::YearOfCentury => number + if number < first_of_1900s { 2000 } else { 1900 },
            _ => number,
        };
        Some((value, rest))
    }

    fn local(&self, slots: Slots) -> Option<i64> {
        let [year, month, day, _, hour, half_of_day, minute, second, micros] = slots;
        let is_of_twelve =
            |part: &Part| matches!(part, Part::Number { count: Count::HourOfTwelve, .. });
        let hour = match hour {
            Some(hour) if half_of_day.is_some() || self.parts.iter().any(is_of_twelve) => {
                (1..=12).contains(&hour).then_some(hour % 12 + 12 * half_of_day.unwrap_or(0))?
            }
            None if half_of_day.is_some() => return None,
            other => other.unwrap_or(0),
        };
        let [minute, second, micros] = [minute, second, micros].map(Option::unwrap_or_default);
        let days = date_of_parts(year?, month.unwrap_or(1), day.unwrap_or(1))?;
        let time = hour * HOUR_MICROS + minute * MINUTE_MICROS + second * SECOND_MICROS + micros;
        (hour < 24 && minute < 60 && second < 60).then_some(days * DAY_MICROS + time)
    }
}

/// A month counts from 1, and the others from 0.
fn name(text: &str, of: Named, is_short: bool) -> Option<(i64, &str)> {
    (i64::from(of == Named::Month)..).zip(of.names()).find_map(|(number, name)| {
        let name = if is_short { name.get(..3).unwrap_or(name) } else { name };
        let (start, rest) = text.split_at_checked(name.len())?;
        start.eq_ignore_ascii_case(name).then_some((number, rest))
    })
}
