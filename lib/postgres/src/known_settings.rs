//! PostgreSQL's settings that clients read or set. One that would change an answer takes only the
//! values that Quadrat honours.

use std::time::Duration;

use quadrat_core::time::{Interval, Zone};

/// Clients choose their catalog queries by it.
pub const SERVER_VERSION: &str = concat!("15.0 (Quadrat ", env!("CARGO_PKG_VERSION"), ")");

/// The value as `SHOW` gives it, or why it is refused.
type Checked = Result<String, String>;

pub enum Rule {
    Fixed,
    /// Nothing that it governs happens here, so any value is honoured.
    Idle,
    Check(fn(&str) -> Checked),
}

pub struct Known {
    pub name: &'static str,
    pub default: &'static str,
    pub rule: Rule,
}

const fn fixed(name: &'static str, default: &'static str) -> Known {
    Known { name, default, rule: Rule::Fixed }
}

const fn idle(name: &'static str, default: &'static str) -> Known {
    Known { name, default, rule: Rule::Idle }
}

const fn checked(name: &'static str, default: &'static str, check: fn(&str) -> Checked) -> Known {
    Known { name, default, rule: Rule::Check(check) }
}

/// A client is told of these as it connects, and whenever they change.
pub const REPORTED: [&str; 13] = [
    "application_name",
    "client_encoding",
    "DateStyle",
    "default_transaction_read_only",
    "in_hot_standby",
    "integer_datetimes",
    "IntervalStyle",
    "is_superuser",
    "server_encoding",
    "server_version",
    "session_authorization",
    "standard_conforming_strings",
    "TimeZone",
];

pub const KNOWN: &[Known] = &[
    idle("application_name", ""),
    idle("bytea_output", "hex"),
    idle("check_function_bodies", "on"),
    checked("client_encoding", "UTF8", encoding),
    checked("client_min_messages", "notice", message_level),
    checked("DateStyle", "ISO, MDY", date_style),
    fixed("default_table_access_method", "heap"),
    idle("default_tablespace", ""),
    checked("default_transaction_deferrable", "off", boolean),
    checked("default_transaction_isolation", "read committed", isolation),
    checked("default_transaction_read_only", "on", read_only),
    idle("enable_seqscan", "on"),
    idle("escape_string_warning", "on"),
    checked("extra_float_digits", "1", float_digits),
    idle("geqo", "on"),
    idle("idle_in_transaction_session_timeout", "0"),
    idle("idle_session_timeout", "0"),
    fixed("in_hot_standby", "off"),
    fixed("integer_datetimes", "on"),
    checked("IntervalStyle", "postgres", |text| only("postgres", text)),
    fixed("is_superuser", "off"),
    idle("jit", "off"),
    fixed("lc_collate", "C"),
    fixed("lc_ctype", "C.UTF-8"),
    idle("lc_messages", "C"),
    idle("lock_timeout", "0"),
    fixed("max_identifier_length", "1024"),
    fixed("max_index_keys", "32"),
    idle("max_parallel_workers_per_gather", "0"),
    idle("plan_cache_mode", "auto"),
    checked("role", "none", |text| only("none", text)),
    idle("row_security", "on"),
    checked("search_path", "\"$user\", public", search_path),
    fixed("server_encoding", "UTF8"),
    fixed("server_version", SERVER_VERSION),
    fixed("server_version_num", "150000"),
    fixed("session_authorization", ""),
    checked("standard_conforming_strings", "on", |text| only("on", &boolean(text)?)),
    checked("statement_timeout", "0", |text| timeout(text).map(|_| text.into())),
    idle("synchronous_commit", "on"),
    checked("TimeZone", "UTC", time_zone),
    checked("transaction_deferrable", "off", boolean),
    checked("transaction_isolation", "read committed", isolation),
    checked("transaction_read_only", "on", read_only),
    idle("work_mem", "4MB"),
    idle("xmloption", "content"),
];

fn only(honoured: &str, text: &str) -> Checked {
    let is_honoured = text.eq_ignore_ascii_case(honoured);
    if is_honoured { Ok(honoured.into()) } else { Err(format!("only `{honoured}` is supported")) }
}

pub fn boolean(text: &str) -> Checked {
    match text.to_lowercase().as_str() {
        "on" | "true" | "t" | "yes" | "y" | "1" => Ok("on".into()),
        "off" | "false" | "f" | "no" | "n" | "0" => Ok("off".into()),
        _ => Err("write on or off".into()),
    }
}

/// Pools turn it off without meaning to write. A write is refused in any case.
fn read_only(text: &str) -> Checked {
    boolean(text).map(|_| "on".into())
}

/// `SQL_ASCII` asks for the server's bytes as they are.
pub fn encoding(text: &str) -> Checked {
    match text.replace(|it: char| !it.is_ascii_alphanumeric(), "").to_lowercase().as_str() {
        "utf8" | "unicode" => Ok("UTF8".into()),
        "sqlascii" => Ok("SQL_ASCII".into()),
        _ => Err("only `UTF8` is supported".into()),
    }
}

fn message_level(text: &str) -> Checked {
    let level = text.to_lowercase();
    match level.trim_end_matches(['1', '2', '3', '4', '5']) {
        "debug" | "log" | "info" | "notice" | "warning" | "error" => Ok(level),
        _ => Err("write notice, warning or error".into()),
    }
}

/// The order of day and month is for dates that are refused here whatever it is.
fn date_style(text: &str) -> Checked {
    let mut order = "MDY".into();
    for word in text.split([',', ' ']).filter(|word| !word.is_empty()).map(str::to_uppercase) {
        match word.as_str() {
            "ISO" => {}
            "MDY" | "DMY" | "YMD" => order = word,
            _ => return Err("only `ISO` is supported".into()),
        }
    }
    Ok(format!("ISO, {order}"))
}

pub fn isolation(text: &str) -> Checked {
    match text.to_lowercase().as_str() {
        "read committed" | "read uncommitted" => Ok("read committed".into()),
        _ => {
            Err("only READ COMMITTED is supported: each query sees the latest commit of its tables"
                .into())
        }
    }
}

fn float_digits(text: &str) -> Checked {
    match text.parse() {
        Ok(1..=3) => Ok(text.into()),
        _ => Err("floats are never rounded, so write 1, 2 or 3".into()),
    }
}

fn search_path(text: &str) -> Checked {
    let is_public = |name: &str| name.eq_ignore_ascii_case("public") || name == "\"public\"";
    match text.split(',').map(str::trim).any(is_public) {
        true if text.to_lowercase().contains("information_schema") => {
            Err("`information_schema` can't be searched; write it before a table's name".into())
        }
        true => Ok(text.into()),
        false => Err("every table is in the schema `public`, so it must be listed".into()),
    }
}

/// A bare number is milliseconds, and 0 is no limit.
pub fn timeout(text: &str) -> Result<Option<Duration>, String> {
    let micros = match text.trim().parse::<u32>() {
        Ok(millis) => Some(i64::from(millis) * 1000),
        Err(_) => text.parse().ok().map(Interval::nominal_micros),
    };
    match micros {
        Some(0) => Ok(None),
        Some(micros @ 1..) => Ok(Some(Duration::from_micros(micros as u64))),
        _ => Err("write milliseconds, or a span such as '30s'".into()),
    }
}

/// A number is hours east of Greenwich. In POSIX's `GMT+05:00` or `+05:00`, they are hours west.
fn time_zone(text: &str) -> Checked {
    let posix = ["GMT", "UTC"].iter().find_map(|zone| text.strip_prefix(zone)).unwrap_or(text);
    let hours_west = match text.parse::<i8>() {
        Ok(east) => east.checked_neg(),
        Err(_) => posix.strip_suffix(":00").unwrap_or(posix).parse().ok(),
    };
    let name = hours_west.map_or(text.into(), |hours| format!("Etc/GMT{hours:+}"));
    Zone::named(&name).map(|zone| zone.name().into()).map_err(|error| error.to_string())
}
