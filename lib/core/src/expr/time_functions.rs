//! The functions of dates and timestamps.

use super::kernel::{Outcome, Rows};
use super::number_pattern::{self, NumberPattern};
use super::scalar::Prepared;
use super::table::Entry;
use super::table::Takes::{Any, Constant, Float, Instant, Integer, Number, Text, Time};
use super::vector::Data;
use crate::DataType::{self, Date, Timestamp};
use crate::time::{
    DAY_MICROS, Field, Interval, SECOND_MICROS, TIMESTAMPS, TimePattern, Zone, civil_date,
    date_of_parts,
};
use crate::{Result, invalid};

pub(super) const ENTRIES: &[Entry] = &[
    Entry::new(&["now", "current_timestamp"], &[])
        .manual(&["now()"], "the instant at which the query started"),
    Entry::new(&["current_date", "today"], &[]).manual(&["current_date"], "its date"),
    Entry::new(&["date"], &[Any]).manual(&["date(time)"], "`time::date`").means("$1::date"),
    Entry::new(&["date_trunc", "datetrunc"], &[Any, Any])
        .manual(&["date_trunc('day', time)"], "the start of its [bucket](time.md#buckets)"),
    Entry::new(&["time_bucket"], &[Any, Any])
        .manual(&["time_bucket('5 minutes', time)"], "the same for a bucket of any width"),
    Entry::new(&["date_diff", "datediff"], &[Any, Any, Any]).manual(
        &["date_diff('day', earlier, later)"],
        "how many [buckets](time.md#buckets) start after the one time and up to the other",
    ),
    Entry::new(&["date_add"], &[Time, Any])
        .manual(&["date_add(time, interval)"], "`time + interval`")
        .means("$1 + $2"),
    Entry::new(&["date_sub", "date_subtract"], &[Time, Any])
        .manual(&["date_sub(time, interval)"], "`time - interval`")
        .means("$1 - $2"),
    Entry::new(&["last_day"], &[Time])
        .manual(&["last_day(time)"], "the last date of its month")
        .means("date_trunc('month', $1::date) + INTERVAL '1 month -1 day'"),
    Entry::new(&["make_date"], &[Integer, Integer, Integer])
        .manual(&["make_date(year, month, day)"], "that date")
        .gives(Date, make_date)
        .failing(),
    Entry::new(&["make_timestamp"], &[Integer, Integer, Integer, Integer, Integer, Float])
        .manual(&["make_timestamp(year, month, day, hour, minute, seconds)"], "that timestamp")
        .gives(Timestamp, make_timestamp)
        .failing(),
    Entry::new(&["extract", "date_part", "datepart"], &[Any, Any]).manual(
        &["extract(hour FROM time)", "date_part('hour', time)"],
        "a field: `year`, `isoyear`, `quarter`, `month`, `week`, `day`, `dow`, `isodow`, `doy`, `hour`, `minute`, `second` or `epoch`",
    ),
    Entry::new(&["AGE"], &[Text, Instant, Instant])
        .manual(&["extract(month FROM age(later, earlier))"], "the whole `year`s between them, the `month`s beyond those, or the `day`s beyond those")
        .gives(DataType::Integer, age)
        .failing(),
    Entry::new(&["year"], &[Time]).manual(&["year(time)"], "its year").means("extract(year FROM $1)"),
    Entry::new(&["quarter"], &[Time])
        .manual(&["quarter(time)"], "its quarter, from 1 to 4")
        .means("extract(quarter FROM $1)"),
    Entry::new(&["month"], &[Time])
        .manual(&["month(time)"], "its month, from 1 to 12")
        .means("extract(month FROM $1)"),
    Entry::new(&["week", "weekofyear"], &[Time])
        .manual(&["week(time)"], "its ISO week, from 1 to 53")
        .means("extract(week FROM $1)"),
    Entry::new(&["day", "dayofmonth"], &[Time])
        .manual(&["day(time)"], "its day of the month")
        .means("extract(day FROM $1)"),
    Entry::new(&["dayofweek", "weekday"], &[Time])
        .manual(&["dayofweek(time)"], "0 for Sunday, up to 6 for Saturday")
        .means("extract(dow FROM $1)"),
    Entry::new(&["isodow"], &[Time])
        .manual(&["isodow(time)"], "1 for Monday, up to 7 for Sunday")
        .means("extract(isodow FROM $1)"),
    Entry::new(&["dayofyear"], &[Time])
        .manual(&["dayofyear(time)"], "its day of the year, from 1")
        .means("extract(doy FROM $1)"),
    Entry::new(&["hour"], &[Time])
        .manual(&["hour(time)"], "its hour, from 0 to 23")
        .means("extract(hour FROM $1)"),
    Entry::new(&["minute"], &[Time])
        .manual(&["minute(time)"], "its minute")
        .means("extract(minute FROM $1)"),
    Entry::new(&["second"], &[Time])
        .manual(&["second(time)"], "its second, without the fraction")
        .means("floor(extract(second FROM $1))::integer"),
    Entry::new(&["epoch"], &[Any])
        .manual(&["epoch(time)"], "the seconds since 1970, or those of an interval")
        .means("extract(epoch FROM $1)"),
    Entry::new(&["epoch_us"], &[Any]).manual(&["epoch_us(time)"], "the same in microseconds, as an integer"),
    Entry::new(&["epoch_ms"], &[Integer])
        .manual(&["epoch_ms(integer)"], "the instant so many milliseconds after the start of 1970")
        .gives(Timestamp, |rows| {
            let millis = rows.integers(0)?;
            rows.each_integer(|row| in_years(millis[row].saturating_mul(1000)))
        })
        .failing(),
    Entry::new(&["epoch_ms"], &[Time])
        .manual(&["epoch_ms(time)"], "the milliseconds since 1970, rounded to an integer")
        .means("round(epoch_us($1), -3) // 1000"),
    Entry::new(&["epoch_ms"], &[Any])
        .manual(&["epoch_ms(interval)"], "its whole milliseconds")
        .means("epoch_us($1) // 1000"),
    Entry::new(&["dayname"], &[Time])
        .manual(&["dayname(time)"], "`Monday` to `Sunday`")
        .means("strftime($1, '%A')"),
    Entry::new(&["monthname"], &[Time])
        .manual(&["monthname(time)"], "`January` to `December`")
        .means("strftime($1, '%B')"),
    Entry::new(&["to_char"], &[Time, Constant])
        .manual(&["to_char(time, 'YYYY-MM-DD')"], "the time as text, by a [pattern](#patterns-of-times)")
        .prepared_by(|constants| TimePattern::of_words(constants[0]).map(Prepared::TimePattern))
        .gives(DataType::Text, write),
    Entry::new(&["to_char"], &[Number, Constant])
        .manual(&["to_char(number, 'FM9,990.00')"], "a number as text. `9` is a digit, `0` is a digit that is always shown, and `FM` drops the padding. `$` may come first and `%` last")
        .prepared_by(|constants| NumberPattern::parse(constants[0]).map(Prepared::NumberPattern))
        .gives(DataType::Text, number_pattern::to_char)
        .failing(),
    Entry::new(&["strftime"], &[Time, Constant])
        .manual(&["strftime(time, '%Y-%m-%d')"], "the same, by DuckDB's kind of pattern")
        .prepared_by(|constants| TimePattern::of_percents(constants[0]).map(Prepared::TimePattern))
        .gives(DataType::Text, write),
    Entry::new(&["strftime"], &[Constant, Time])
        .manual(&["strftime('%Y-%m-%d', time)"], "the same")
        .means("strftime($2, $1)"),
    Entry::new(&["to_timestamp"], &[Float])
        .manual(&["to_timestamp(seconds)"], "the instant so many seconds after the start of 1970")
        .gives(Timestamp, from_epoch)
        .failing(),
    Entry::new(&["to_timestamp"], &[Text, Constant])
        .manual(&["to_timestamp(text, 'YYYY-MM-DD HH24:MI')"], "the timestamp that the text spells")
        .prepared_by(|constants| readable(TimePattern::of_words(constants[0])))
        .gives(Timestamp, read)
        .failing(),
    Entry::new(&["to_date"], &[Text, Constant])
        .manual(&["to_date(text, 'DD/MM/YYYY')"], "the date that the text spells")
        .prepared_by(|constants| readable(TimePattern::of_words(constants[0])))
        .gives(Date, read)
        .failing(),
    Entry::new(&["strptime"], &[Text, Constant])
        .manual(&["strptime(text, '%d/%m/%Y')"], "the timestamp that the text spells, by DuckDB's kind of pattern")
        .prepared_by(|constants| readable(TimePattern::of_percents(constants[0])))
        .gives(Timestamp, read)
        .failing(),
    Entry::new(&["AT TIME ZONE"], &[Instant, Constant])
        .manual(&["time AT TIME ZONE 'Asia/Tokyo'"], "what [that zone's clocks](#other-zones) read at the time")
        .prepared_by(zone)
        .gives(Timestamp, |rows| rezone(rows, |ours, theirs, time| ours.instant(theirs.local(time))))
        .failing(),
    Entry::new(&["FROM TIME ZONE"], &[Instant, Constant])
        .manual(&["time::timestamp AT TIME ZONE 'Asia/Tokyo'"], "the instant at which that zone's clocks read so")
        .prepared_by(zone)
        .gives(Timestamp, |rows| rezone(rows, |ours, theirs, time| theirs.instant(ours.local(time))))
        .failing(),
    // After the time and the factor come the interval's months, days and microseconds.
    Entry::new(&["MOVED"], &[Time, Float, Integer, Integer, Integer])
        .manual(
            &["time + n * INTERVAL '1 day'", "time + INTERVAL (n) DAY"],
            "the time, moved by `n` such steps. `n` is any expression, and `-` moves back",
        )
        .gives_its_type(moved)
        .failing(),
];

fn make_date(rows: &mut Rows) -> Option<Data> {
    let [years, months, days] = [rows.integers(0)?, rows.integers(1)?, rows.integers(2)?];
    rows.each_integer(|row| {
        let (year, month, day) = (years[row], months[row], days[row]);
        let cause =
            || format!("make_date({year}, {month}, {day}) is no date of the years 1 to 9999");
        date_of_parts(year, month, day).map(Some).ok_or_else(cause)
    })
}

fn make_timestamp(rows: &mut Rows) -> Option<Data> {
    let [years, months, days] = [rows.integers(0)?, rows.integers(1)?, rows.integers(2)?];
    let (hours, minutes, seconds) = (rows.integers(3)?, rows.integers(4)?, rows.floats(5)?);
    let zone = rows.zone;
    rows.each_integer(|row| {
        let (year, month, day) = (years[row], months[row], days[row]);
        let (hour, minute, second) = (hours[row], minutes[row], seconds[row]);
        let local = || {
            let micros = (second * SECOND_MICROS as f64).round_ties_even();
            let is_sound = (0..=24).contains(&hour)
                && (0..60).contains(&minute)
                && (0.0..=60e6).contains(&micros);
            let time = is_sound.then(|| (hour * 60 + minute) * 60 * SECOND_MICROS + micros as i64);
            // As in PostgreSQL, 24:00:00 is the next midnight.
            let time = time.filter(|time| *time <= DAY_MICROS)?;
            Some(date_of_parts(year, month, day)? * DAY_MICROS + time)
        };
        let cause = || {
            format!(
                "make_timestamp({year}, {month}, {day}, {hour}, {minute}, {second:?}) is no time of the years 1 to 9999"
            )
        };
        in_years(zone.instant(local().ok_or_else(cause)?))
    })
}

/// As in PostgreSQL, a month that is borrowed has as many days as the earlier time's.
fn age(rows: &mut Rows) -> Option<Data> {
    let (fields, ends, starts, zone) =
        (rows.texts(0)?, rows.integers(1)?, rows.integers(2)?, rows.zone);
    let parts = |instant: i64| {
        let local = zone.local(instant);
        let (date, years) = civil_date(local.div_euclid(DAY_MICROS));
        let months = 12 * (i64::from(date.year()) + years) + i64::from(date.month());
        let into_month = i64::from(date.day()) * DAY_MICROS + local.rem_euclid(DAY_MICROS);
        (months, into_month, i64::from(date.days_in_month()) * DAY_MICROS)
    };
    rows.each_integer(|row| {
        let (earlier, later) =
            (parts(starts[row].min(ends[row])), parts(starts[row].max(ends[row])));
        let (mut months, mut rest) = (later.0 - earlier.0, later.1 - earlier.1);
        if rest < 0 {
            (months, rest) = (months - 1, rest + earlier.2);
        }
        let part = match fields.str(row).parse() {
            Ok(Field::Year) => months / 12,
            Ok(Field::Month) => months % 12,
            Ok(Field::Day) => rest / DAY_MICROS,
            _ => return Err("extract takes only `year`, `month` or `day` from `age`".into()),
        };
        Ok(Some(if ends[row] < starts[row] { -part } else { part }))
    })
}

fn write(rows: &mut Rows) -> Option<Data> {
    let Prepared::TimePattern(pattern) = rows.prepared else { return None };
    let (times, zone, is_date) =
        (rows.integers(0)?, rows.zone, rows.arguments[0].data_type == Date);
    rows.each_text(|row, text| {
        pattern.write(if is_date { times[row] * DAY_MICROS } else { zone.local(times[row]) }, text);
        Ok(Some(()))
    })
}

fn readable(pattern: Result<TimePattern>) -> Result<Prepared> {
    pattern?.readable().map(Prepared::TimePattern)
}

fn read(rows: &mut Rows) -> Option<Data> {
    let Prepared::TimePattern(pattern) = rows.prepared else { return None };
    let (texts, zone, is_date) = (rows.texts(0)?, rows.zone, rows.data_type == Date);
    rows.each_integer(|row| match pattern.read(texts.str(row))? {
        local if is_date => Ok(Some(local.div_euclid(DAY_MICROS))),
        local => in_years(zone.instant(local)),
    })
}

fn in_years(instant: i64) -> Outcome<i64> {
    match TIMESTAMPS.contains(&instant) {
        true => Ok(Some(instant)),
        false => Err("a timestamp would be outside the years 1 to 9999".into()),
    }
}

fn from_epoch(rows: &mut Rows) -> Option<Data> {
    /// PostgreSQL counts from 2000, which decides how a fraction is rounded.
    const ORIGIN_SECONDS: i64 = 946_684_800;
    let seconds = rows.floats(0)?;
    rows.each_integer(|row| {
        let micros = (seconds[row] - ORIGIN_SECONDS as f64) * SECOND_MICROS as f64;
        let instant =
            (micros.round_ties_even() as i64).saturating_add(ORIGIN_SECONDS * SECOND_MICROS);
        (!micros.is_nan() && TIMESTAMPS.contains(&instant)).then_some(Some(instant)).ok_or_else(
            || {
                let seconds = seconds[row];
                format!(
                    "to_timestamp({seconds:?}) is outside the years 1 to 9999; it takes seconds"
                )
            },
        )
    })
}

fn zone(constants: &[&str]) -> Result<Prepared> {
    let name = constants[0];
    // PostgreSQL reads these as winter time all year, and the zone database doesn't.
    if ["CET", "EET", "MET", "WET"].iter().any(|short| short.eq_ignore_ascii_case(name)) {
        return Err(invalid!("the zone `{name}` is ambiguous; use a name such as `Europe/Paris`"));
    }
    Zone::named(name).map(Prepared::Zone)
}

/// `convert` is given the query's zone, the call's, and an instant.
fn rezone(rows: &mut Rows, convert: impl Fn(&Zone, &Zone, i64) -> i64) -> Option<Data> {
    let Prepared::Zone(theirs) = rows.prepared else { return None };
    let (times, ours) = (rows.integers(0)?, rows.zone);
    rows.each_integer(|row| in_years(convert(ours, theirs, times[row])))
}

fn moved(rows: &mut Rows) -> Option<Data> {
    let (times, factors) = (rows.integers(0)?, rows.floats(1)?);
    let [months, days, micros] = [rows.integers(2)?, rows.integers(3)?, rows.integers(4)?];
    let (zone, data_type) = (rows.zone, rows.data_type);
    rows.each_integer(|row| {
        let step =
            Interval { months: months[row] as i32, days: days[row] as i32, micros: micros[row] };
        let moved = step.times(factors[row]).and_then(|by| match data_type {
            Date => by.add_to_date(times[row] as i32).map(i64::from),
            _ => by.add_to(times[row], zone),
        });
        moved.map(Some).ok_or_else(|| {
            format!("adding the interval moves a {data_type} outside the years 1 to 9999")
        })
    })
}
