//! One session's settings: PostgreSQL's, Quadrat's under `quadrat.`, and any that a client makes up.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use quadrat_core::time::Zone;
use quadrat_core::{did_you_mean, shown};
use quadrat_sql::{Limits, MAX_TIMEOUT, SETTING_NAMES, SessionSettings};

use crate::error::BAD_SETTING;
use crate::known_settings::{KNOWN, Known, REPORTED, Rule, boolean, timeout};
use crate::{Result, SqlError, refusal};

const PREFIX: &str = "quadrat.";
const SWITCHES: [&str; 3] = ["exact", "fill_gaps", "allow_partial"];
/// Of the names and the values that a session has set.
const MAX_BYTES: usize = 32 << 10;
const ENTRY_BYTES: usize = 64;

/// By name in lower case.
type Values = BTreeMap<String, String>;

/// A copy costs next to nothing until it is changed, so a savepoint keeps one.
#[derive(Clone)]
pub struct Settings {
    limits: Limits,
    pub user: Arc<str>,
    pub database: Arc<str>,
    /// Those that the connection began with.
    defaults: Arc<Values>,
    values: Arc<Values>,
    /// What `SET LOCAL` has hidden until the transaction ends.
    hidden: Arc<BTreeMap<String, Option<String>>>,
    zone: Arc<Zone>,
}

impl Settings {
    /// From the parameters of a connection's first message.
    pub fn new(mut parameters: BTreeMap<String, String>, limits: Limits) -> Result<Self> {
        let user: Arc<str> = parameters.remove("user").unwrap_or_default().into();
        let database = parameters.remove("database").filter(|name| !name.is_empty());
        let database = database.map_or(user.clone(), Arc::from);
        let (defaults, values, hidden) = Default::default();
        let zone = Zone::utc().into();
        let mut settings = Self { limits, user, database, defaults, values, hidden, zone };
        let options = options(&parameters.remove("options").unwrap_or_default())?;
        for (name, value) in options.into_iter().chain(parameters) {
            settings.set(&name, Some(&value), false)?;
        }
        settings.defaults = settings.values.clone();
        Ok(settings)
    }

    pub fn zone(&self) -> &Arc<Zone> {
        &self.zone
    }

    /// Without a value, it goes back to its default.
    pub fn set(&mut self, name: &str, value: Option<&str>, is_local: bool) -> Result<()> {
        let key = key_of(name)?;
        let bad = |cause| refusal!(BAD_SETTING, "can't set {}: {cause}", shown(name));
        let value = match (value, known(&key).map(|it| &it.rule), key.strip_prefix(PREFIX)) {
            (None, ..) => self.defaults.get(&key).cloned(),
            (Some(text), Some(Rule::Fixed), _) if text == self.get(&key)? => None,
            (_, Some(Rule::Fixed), _) => {
                return Err(refusal!(FIXED_SETTING, "{} can't be changed", shown(name)));
            }
            (Some(text), Some(Rule::Check(check)), _) => Some(check(text).map_err(bad)?),
            (Some(text), _, Some(own)) if SWITCHES.contains(&own) => {
                Some(boolean(text).map_err(bad)?)
            }
            (Some(text), ..) => Some(text.into()),
        };
        let mut changed = self.clone();
        let before = changed.put(&key, value);
        let hidden = Arc::make_mut(&mut changed.hidden);
        match is_local {
            true => _ = hidden.entry(key.clone()).or_insert(before),
            false => _ = hidden.remove(&key),
        }
        if changed.bytes() > MAX_BYTES {
            return Err(refusal!(
                OVER_LIMIT,
                "a session's settings take at most {MAX_BYTES} bytes"
            ));
        } else if key.starts_with(PREFIX) {
            let checked = changed.for_queries().settings(self.limits);
            checked.map_err(|error| SqlError::new(BAD_SETTING, error))?;
        }
        *self = changed;
        Ok(())
    }

    fn bytes(&self) -> usize {
        let hidden = self.hidden.iter().map(|(name, value)| (name, value.as_ref()));
        let all = self.values.iter().map(|(name, value)| (name, Some(value))).chain(hidden);
        all.map(|(name, value)| ENTRY_BYTES + name.len() + value.map_or(0, String::len)).sum()
    }

    /// What it holds, unless it shares that with `earlier`.
    pub fn bytes_beyond(&self, earlier: &Self) -> usize {
        let is_shared = Arc::ptr_eq(&self.values, &earlier.values);
        let zone =
            if Arc::ptr_eq(&self.zone, &earlier.zone) { 0 } else { self.zone.memory_bytes() };
        zone + if is_shared { 0 } else { self.bytes() }
    }

    /// Gives the value that it had.
    fn put(&mut self, key: &str, value: Option<String>) -> Option<String> {
        if key == "timezone" {
            let zone = value.as_deref().and_then(|name| Zone::named(name).ok());
            self.zone = zone.unwrap_or_else(Zone::utc).into();
        }
        let values = Arc::make_mut(&mut self.values);
        match value {
            Some(value) => values.insert(key.into(), value),
            None => values.remove(key),
        }
    }

    pub fn reset_all(&mut self) {
        (self.values, self.hidden) = (self.defaults.clone(), Arc::default());
        self.put("timezone", self.defaults.get("timezone").cloned());
    }

    pub fn end_transaction(&mut self) {
        if !self.hidden.is_empty() {
            for (key, value) in &*std::mem::take(&mut self.hidden) {
                self.put(key, value.clone());
            }
        }
    }

    pub fn get(&self, name: &str) -> Result<String> {
        let key = key_of(name)?;
        Ok(match (self.values.get(&key), known(&key), key.strip_prefix(PREFIX)) {
            (Some(value), ..) => value.clone(),
            _ if key == "session_authorization" => self.user.to_string(),
            (_, Some(known), _) => known.default.into(),
            (.., Some(own)) => {
                let text = self.for_queries().shown(own, self.limits)?;
                if SWITCHES.contains(&own) { boolean(&text).unwrap_or(text) } else { text }
            }
            _ => return Err(unknown(name)),
        })
    }

    /// A setting's name as `SHOW` spells it.
    pub fn title(name: &str) -> String {
        known(name).map_or(name, |known| known.name).into()
    }

    pub fn all(&self) -> Vec<(String, String)> {
        let own = SETTING_NAMES.iter().map(|name| format!("{PREFIX}{name}"));
        let names = KNOWN.iter().map(|it| it.name.into()).chain(own);
        names.filter_map(|name: String| self.get(&name).ok().map(|value| (name, value))).collect()
    }

    /// Those that a client is told of, unless it knows them from `earlier`.
    pub fn news(&self, earlier: Option<&Self>) -> Vec<(&'static str, String)> {
        if earlier.is_some_and(|earlier| Arc::ptr_eq(&earlier.values, &self.values)) {
            return Vec::new();
        }
        let now = REPORTED.into_iter().filter_map(|name| Some((name, self.get(name).ok()?)));
        now.filter(|(name, now)| earlier.and_then(|it| it.get(name).ok()).as_ref() != Some(now))
            .collect()
    }

    pub fn wants_notices(&self) -> bool {
        !self.values.get("client_min_messages").is_some_and(|it| it == "warning" || it == "error")
    }

    /// That of a query which sets none.
    pub fn timeout(&self) -> Result<Duration> {
        let mut own = self.for_queries();
        own.0.retain(|name, _| *name == "timeout");
        let timeout = own.settings(self.limits)?.timeout;
        Ok(self.statement_timeout().map_or(timeout, |limit| limit.min(timeout)))
    }

    pub fn statement_timeout(&self) -> Option<Duration> {
        let limit = timeout(self.values.get("statement_timeout")?).ok()??;
        Some(limit.min(MAX_TIMEOUT))
    }

    pub fn for_queries(&self) -> SessionSettings {
        let mut own = BTreeMap::new();
        own.extend(self.values.get("timezone").map(|name| ("time_zone", name.clone())));
        let micros = self.statement_timeout().map(|limit| limit.as_micros());
        own.extend(micros.map(|micros| ("timeout", format!("{micros} microseconds"))));
        for (key, value) in self.values.iter() {
            let name =
                SETTING_NAMES.into_iter().find(|name| key.strip_prefix(PREFIX) == Some(name));
            own.extend(name.map(|name| match SWITCHES.contains(&name) {
                true => (name, (value == "on").to_string()),
                false => (name, value.clone()),
            }));
        }
        SessionSettings(own)
    }
}

fn known(name: &str) -> Option<&'static Known> {
    KNOWN.iter().find(|known| known.name.eq_ignore_ascii_case(name))
}

/// As in PostgreSQL, a name with a dot is free for a client's own use.
fn key_of(name: &str) -> Result<String> {
    let key = name.to_lowercase();
    match key.strip_prefix(PREFIX) {
        Some("time_zone") => Ok("timezone".into()),
        Some(own) if SETTING_NAMES.contains(&own) => Ok(key),
        None if key.contains('.') || known(&key).is_some() => Ok(key),
        _ => Err(unknown(name)),
    }
}

fn unknown(name: &str) -> SqlError {
    let own = SETTING_NAMES.map(|name| format!("{PREFIX}{name}"));
    let hint = match SETTING_NAMES.iter().position(|own| own.eq_ignore_ascii_case(name)) {
        Some(position) => format!("; write `{}`", own[position]),
        None => {
            did_you_mean(name, own.iter().map(String::as_str).chain(KNOWN.iter().map(|it| it.name)))
        }
    };
    refusal!(NO_OBJECT, "no setting {}{hint}", shown(name))
}

/// Reads `-c name=value` and `--name=value`. A backslash keeps the next character, such as a space.
fn options(text: &str) -> Result<Vec<(String, String)>> {
    let (mut words, mut characters) = (vec![String::new()], text.chars());
    while let Some(character) = characters.next() {
        let last = words.len() - 1;
        match character {
            '\\' => words[last].extend(characters.next()),
            _ if character.is_whitespace() => words.push(String::new()),
            _ => words[last].push(character),
        }
    }
    let pair = |word: &String| {
        let pair = word.strip_prefix("-c").or(word.strip_prefix("--")).unwrap_or(word);
        let wrong = || refusal!(SYNTAX, "{} in `options` is not -c name=value", shown(word));
        let (name, value) = pair.split_once('=').ok_or_else(wrong)?;
        Ok((name.replace('-', "_"), value.into()))
    };
    words.iter().filter(|word| !matches!(word.as_str(), "" | "-c")).map(pair).collect()
}
