//! What to say of a function that Quadrat lacks. A hint names only what means the same, or what
//! was plainly meant: a name that merely looks alike would lead to a wrong answer.

use quadrat_core::{Error, Flaw, invalid};

use crate::parse::excerpt;

/// Names in other databases, mostly ClickHouse's, and our spelling.
const SPELLINGS: &[(&str, &str)] = &[
    (
        "uniq uniqexact uniqcombined uniqcombined64 uniqhll12 uniqtheta countdistinct count_distinct \
         approx_count_distinct approx_distinct",
        "COUNT(DISTINCT x)",
    ),
    ("uniqif uniqexactif countdistinctif", "COUNT(DISTINCT x) FILTER (WHERE condition)"),
    ("countif", "COUNT(*) FILTER (WHERE condition)"),
    ("sumif", "SUM(x) FILTER (WHERE condition)"),
    ("avgif", "AVG(x) FILTER (WHERE condition)"),
    ("minif", "MIN(x) FILTER (WHERE condition)"),
    ("maxif", "MAX(x) FILTER (WHERE condition)"),
    ("mean", "AVG(x)"),
    (
        "array_agg list grouparray groupuniqarray collect_list collect_set group_concat listagg",
        "string_agg(x, ', ' ORDER BY y) for the values as one text",
    ),
    ("argmin", "min_by(x, y)"),
    ("argmax", "max_by(x, y)"),
    ("approx_quantile approx_percentile quantiletdigest", "quantile(x, 0.5)"),
    ("windowfunnel", "funnel('1 day', event = 'view', event = 'buy')"),
    ("multiif", "CASE WHEN condition THEN x ... ELSE y END"),
    ("nvl", "coalesce(x, y)"),
    ("iif iff", "if(condition, x, y)"),
    ("todate", "x::date"),
    ("todatetime todatetime64", "x::timestamp, or to_timestamp(seconds)"),
    ("tostring", "x::text"),
    ("toint32 toint64 touint32 touint64", "trunc(x)::integer, or x::integer for text"),
    ("tofloat64", "x::float"),
    ("tostartofminute", "date_trunc('minute', time)"),
    ("tostartofhour", "date_trunc('hour', time)"),
    ("tostartofday", "date_trunc('day', time)"),
    ("tomonday", "date_trunc('week', time)"),
    ("tostartofweek", "date_trunc('week', time), with SETTINGS week_start = 'sunday'"),
    ("tostartofmonth", "date_trunc('month', time)"),
    ("tostartofquarter", "date_trunc('quarter', time)"),
    ("tostartofyear", "date_trunc('year', time)"),
    ("tostartofinterval tostartoffiveminutes", "time_bucket('5 minutes', time)"),
    ("tostartoffifteenminutes", "time_bucket('15 minutes', time)"),
    ("toyear", "year(time)"),
    ("toquarter", "quarter(time)"),
    ("tomonth", "month(time)"),
    ("todayofmonth", "day(time)"),
    ("todayofweek", "isodow(time)"),
    ("tohour", "hour(time)"),
    ("tominute", "minute(time)"),
    ("toyyyymm", "to_char(time, 'YYYYMM')::integer"),
    ("toyyyymmdd", "to_char(time, 'YYYYMMDD')::integer"),
    ("tounixtimestamp unix_timestamp", "floor(epoch(time))"),
    ("fromunixtimestamp from_unixtime", "to_timestamp(seconds)"),
    ("formatdatetime date_format", "to_char(time, 'YYYY-MM-DD HH24:MI')"),
    ("timezone totimezone", "time AT TIME ZONE 'Europe/Paris'"),
    ("yesterday", "current_date - 1"),
    ("dateadd adddays", "time + n * INTERVAL '1 day'"),
    (
        "age",
        "later - earlier for an interval, or extract(month FROM age(later, earlier)) for a part",
    ),
    ("random rand", "hash_code(x) for a number that looks random, or SETTINGS sample = 0.1"),
    ("sprintf", "printf('%s: %.1f', text, number)"),
    ("intdiv", "a // b"),
    ("lengthutf8", "length(text)"),
    ("lcase lowerutf8", "lower(text)"),
    ("ucase upperutf8", "upper(text)"),
    ("position", "position(part IN text)"),
    ("startswith", "starts_with(text, part)"),
    ("endswith", "ends_with(text, part)"),
    ("match", "text ~ pattern"),
    ("replaceall", "replace(text, old, new)"),
    ("replaceregexpall", "regexp_replace(text, pattern, new, 'g')"),
    ("regexp_match regexp_substr", "substring(text FROM pattern) for the text of a match"),
    (
        "splitbychar splitbystring string_split str_split string_to_array split",
        "split_part(text, separator, n) for one part",
    ),
    ("domain", "url_host(url)"),
    ("path", "url_path(url)"),
    ("extracturlparameter", "url_parameter(url, 'name')"),
    ("jsonextractstring json_extract_path_text", "json ->> 'key'"),
];

/// Functions of other databases that are one letter from one of ours, and are no slip.
const LOOKALIKES: &str = "list_value overlaps overlay sin";

/// `known` are the names that could have been meant.
pub fn unknown_function<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Error {
    let is_among = |names: &str| names.split(' ').any(|it| it == name);
    let hint = match SPELLINGS.iter().find(|(names, _)| is_among(names)) {
        Some((_, ours)) => format!("; write {ours}"),
        None if is_among(LOOKALIKES) => String::new(),
        None => {
            let meant =
                known.into_iter().filter(|known| is_slip(name, known)).max_by_key(|it| it.len());
            meant.map(|meant| format!("; did you mean `{meant}`?")).unwrap_or_default()
        }
    };
    invalid!("the function `{}` is not supported{hint}", excerpt(name))
        .of_kind(Flaw::UnknownFunction)
}

/// Whether `typed` has one letter more, less or other than `meant`, or two swapped. A different first
/// letter or digit makes another word, as in `tower` or `log1`.
fn is_slip(typed: &str, meant: &str) -> bool {
    let digits = |name: &str| name.replace(|it: char| !it.is_ascii_digit(), "");
    typed.len().abs_diff(meant.len()) <= 1
        && typed.len().max(meant.len()) > 3
        && typed.chars().next() == meant.chars().next()
        && digits(typed) == digits(meant)
        && strsim::osa_distance(typed, meant) == 1
}
