//! The fields of `extract`.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{DAY_MICROS, HOUR_MICROS, MINUTE_MICROS, civil_date};
use crate::{DataType, Error, Result, invalid};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Field {
    Year,
    IsoYear,
    Quarter,
    Month,
    Week,
    Day,
    DayOfWeek,
    IsoDayOfWeek,
    DayOfYear,
    Hour,
    Minute,
    Second,
    Epoch,
}

const NAMES: [(&str, Field); 13] = [
    ("year", Field::Year),
    ("isoyear", Field::IsoYear),
    ("quarter", Field::Quarter),
    ("month", Field::Month),
    ("week", Field::Week),
    ("day", Field::Day),
    ("dow", Field::DayOfWeek),
    ("isodow", Field::IsoDayOfWeek),
    ("doy", Field::DayOfYear),
    ("hour", Field::Hour),
    ("minute", Field::Minute),
    ("second", Field::Second),
    ("epoch", Field::Epoch),
];

impl Field {
    pub fn name(self) -> &'static str {
        NAMES.iter().find(|(_, field)| *field == self).map_or("", |(name, _)| name)
    }

    pub fn data_type(self) -> DataType {
        match self {
            Self::Second | Self::Epoch => DataType::Float,
            _ => DataType::Integer,
        }
    }

    /// The field of an instant at which the wall clock reads `local`. `Second` and `Epoch` come
    /// in microseconds.
    pub(crate) fn of(self, instant: i64, local: i64) -> i64 {
        let time = local.rem_euclid(DAY_MICROS);
        let civil = || civil_date(local.div_euclid(DAY_MICROS));
        match self {
            Self::Year => i64::from(civil().0.year()) + civil().1,
            Self::IsoYear => i64::from(civil().0.iso_week_date().year()) + civil().1,
            Self::Quarter => i64::from(civil().0.month() + 2) / 3,
            Self::Month => civil().0.month().into(),
            Self::Week => civil().0.iso_week_date().week().into(),
            Self::Day => civil().0.day().into(),
            Self::DayOfWeek => civil().0.weekday().to_sunday_zero_offset().into(),
            Self::IsoDayOfWeek => civil().0.weekday().to_monday_one_offset().into(),
            Self::DayOfYear => civil().0.day_of_year().into(),
            Self::Hour => time / HOUR_MICROS,
            Self::Minute => time / MINUTE_MICROS % 60,
            Self::Second => time % MINUTE_MICROS,
            Self::Epoch => instant,
        }
    }

    /// The longest stretch of the wall clock over which this field is sure not to change.
    pub fn step_micros(self) -> i64 {
        match self {
            Self::Second | Self::Epoch => 1,
            Self::Minute => MINUTE_MICROS,
            Self::Hour => HOUR_MICROS,
            _ => DAY_MICROS,
        }
    }
}

impl FromStr for Field {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let lower = name.to_ascii_lowercase();
        let usual = match lower.as_str() {
            "dayofweek" | "weekday" => "dow",
            "dayofyear" => "doy",
            other => other.strip_suffix('s').unwrap_or(other),
        };
        let found = NAMES.iter().find(|(known, _)| *known == usual);
        found.map(|(_, field)| *field).ok_or_else(|| {
            let known = NAMES.map(|(known, _)| known).join(", ");
            invalid!("no field `{name}` to extract; the fields are {known}")
        })
    }
}
