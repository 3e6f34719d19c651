//! Zones and buckets against jiff's own arithmetic, and worked cases.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::*;

const ZONES: [&str; 6] = [
    "America/Chicago",
    "Australia/Lord_Howe",
    "America/Sao_Paulo",
    "Pacific/Apia",
    "Asia/Kathmandu",
    "Africa/Monrovia",
];

fn at(text: &str) -> i64 {
    text.parse::<Timestamp>().unwrap().as_microsecond()
}

fn bucket(width: &str) -> Bucket {
    Bucket::every(width.parse().unwrap(), WeekStart::default()).unwrap()
}

#[test]
fn the_transitions_give_jiffs_local_times_and_days_in_every_era() {
    let eras = [
        (at("0002-01-01T00:00Z"), at("9998-01-01T00:00Z")),
        (at("1880-01-01T00:00Z"), at("2040-01-01T00:00Z")),
    ];
    for name in ZONES {
        let (ours, theirs) = (Zone::named(name).unwrap(), TimeZone::get(name).unwrap());
        for instant in
            eras.iter().flat_map(|(from, to)| (*from..*to).step_by(((to - from) / 1999) as usize))
        {
            let timestamp = Timestamp::from_microsecond(instant).unwrap();
            let offset = i64::from(theirs.to_offset(timestamp).seconds()) * SECOND_MICROS;
            assert_eq!(ours.local(instant), instant + offset, "{name} {timestamp}");
            assert_eq!(at(&ours.format(instant)), instant, "{name} {timestamp}");

            let day_start = bucket("1 day").around(instant, &ours).start;
            let date_at =
                |micros| theirs.to_datetime(Timestamp::from_microsecond(micros).unwrap()).date();
            assert_eq!(date_at(day_start), date_at(instant), "{name} {timestamp}");
            assert!(date_at(day_start - 1) < date_at(instant), "{name} {timestamp}");
        }
    }
}

#[test]
fn skipped_and_repeated_times_resolve_as_in_postgresql() {
    let zone = Zone::named("america/new_york").unwrap();
    assert_eq!(zone.parse("2018-03-11 02:30").unwrap(), at("2018-03-11T07:30Z"));
    assert_eq!(zone.parse("2018-11-04 01:30").unwrap(), at("2018-11-04T06:30Z"));
}

#[test]
fn a_repeated_hour_is_two_buckets_and_a_longer_bucket_spans_it() {
    let zone = Zone::named("America/Chicago").unwrap();
    let start = |width, instant| bucket(width).around(at(instant), &zone).start;
    assert_eq!(start("1 hour", "2024-11-03T06:30Z"), at("2024-11-03T06:00Z"));
    assert_eq!(start("1 hour", "2024-11-03T07:30Z"), at("2024-11-03T07:00Z"));
    assert_eq!(start("6 hours", "2024-11-03T11:59Z"), at("2024-11-03T05:00Z"));
    assert_eq!(
        bucket("6 hours").next_start(at("2024-11-03T05:00Z"), &zone),
        at("2024-11-03T12:00Z")
    );
}

#[test]
fn intervals_read_fractions_exactly_and_refuse_the_rest() {
    let read = |text: &str| text.parse::<Interval>().map(|i| (i.months, i.days, i.micros));
    assert_eq!(read("1 year 2 Weeks -1.5 hours"), Ok((12, 14, -90 * MINUTE_MICROS)));
    assert_eq!(read("250ms"), Ok((0, 0, 250_000)));
    for bad in [
        "",
        "7",
        "week",
        "1.5 days",
        "1 fortnight",
        ".-5 s",
        "10001 years",
        "99999999999999999999 s",
    ] {
        assert!(read(bad).is_err(), "{bad}");
    }
}

#[test]
fn a_month_back_ends_on_the_shorter_months_last_day_and_the_calendar_has_ends() {
    let back: Interval = "-1 month".parse().unwrap();
    let moved = back.add_to_date(parse_date("2024-03-31").unwrap()).unwrap();
    assert_eq!(format_date(moved), "2024-02-29");
    assert_eq!(format_date(*DATES.start()), "0001-01-01");
    assert_eq!(Zone::utc().format(*TIMESTAMPS.end()), "9999-12-31T23:59:59.999999+00:00");
    assert_eq!(back.add_to(*TIMESTAMPS.start(), &Zone::utc()), None);
}
