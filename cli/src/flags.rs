//! Reads the kinds of flag that several commands have.

use std::time::Duration;

use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command};
use quadrat_core::time::{DAY_MICROS, Interval};
use quadrat_core::{Result, invalid};
use quadrat_store::GRACE;

/// The name of one of `A`'s flags that was typed, and not just set by a variable or a default.
pub fn typed_flag<A: Args>(given: &ArgMatches) -> Option<String> {
    let flags = A::augment_args(Command::default());
    let is_typed = |id: &str| given.value_source(id) == Some(ValueSource::CommandLine);
    let flag = flags.get_arguments().find(|flag| is_typed(flag.get_id().as_str()))?;
    flag.get_long().map(str::to_owned)
}

pub fn span(text: &str) -> Result<Duration> {
    match text.parse()? {
        Interval { months: 0, days: 0, micros: micros @ 1.. } => {
            Ok(Duration::from_micros(micros as u64))
        }
        _ => Err(invalid!("give a span above zero, in hours or less, such as 250ms, 30s or 2h")),
    }
}

pub fn short_span(text: &str) -> Result<Duration> {
    match text.parse()? {
        Interval { months: 0, days: 0, micros: micros @ 0..=DAY_MICROS } => {
            Ok(Duration::from_micros(micros as u64))
        }
        _ => Err(invalid!("give 0s to 24h, such as 250ms or 30s")),
    }
}

pub fn clean_up_age(text: &str) -> Result<Duration> {
    let Interval { months, days, micros } = text.parse()?;
    let age = u64::try_from(i64::from(days) * DAY_MICROS + micros).map(Duration::from_micros);
    age.ok().filter(|age| months == 0 && *age >= GRACE).ok_or_else(|| {
        invalid!("give at least {} seconds, in weeks or less, such as 10min", GRACE.as_secs())
    })
}

pub fn size_bytes(text: &str) -> Result<usize, &'static str> {
    const ADVICE: &str = "write a number and a unit, such as 512MiB or 8GB";
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit_bytes: u64 = match unit.to_ascii_lowercase().as_str() {
        "" | "b" => 1,
        "kb" => 1_000,
        "mb" => 1_000_000,
        "gb" => 1_000_000_000,
        "tb" => 1_000_000_000_000,
        "kib" => 1 << 10,
        "mib" => 1 << 20,
        "gib" => 1 << 30,
        "tib" => 1 << 40,
        _ => return Err(ADVICE),
    };
    let bytes = number.trim().parse::<f64>().map_err(|_| ADVICE)? * unit_bytes as f64;
    if bytes >= 1.0 { Ok(bytes as usize) } else { Err(ADVICE) }
}

#[cfg(test)]
#[test]
fn a_size_is_a_number_and_a_unit() {
    assert_eq!(size_bytes("1.5 GiB"), Ok(1_610_612_736));
    assert_eq!(size_bytes("64mb"), Ok(64_000_000));
    assert_eq!(size_bytes("4096"), Ok(4096));
    for bad in ["", "0", "-1GiB", "GiB", "inf", "3 bushels"] {
        assert!(size_bytes(bad).is_err(), "{bad}");
    }
}
