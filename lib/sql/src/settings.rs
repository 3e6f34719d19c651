//! The `SETTINGS` clause, and the server's limits on it.

use std::time::Duration;

use quadrat_core::time::{Interval, WeekStart, Zone};
use quadrat_core::{Result, Value, did_you_mean, invalid};
use quadrat_sketch::{HASH_CODES, halving_limit_for, limit_for};

use crate::parse::{Rows, Statement, Syntax, excerpt};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
pub const MAX_TIMEOUT: Duration = Duration::from_secs(3600);
const DEFAULT_MAX_ERROR: f64 = 0.02;
pub const NAMES: [&str; 11] = [
    "unique_limit",
    "max_error",
    "exact",
    "sampler",
    "mode",
    "sample",
    "time_zone",
    "week_start",
    "fill_gaps",
    "allow_partial",
    "timeout",
];

/// How many hashes a shard keeps per group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// For any column but the actor, unless the query sets `unique_limit`.
    pub unique_limit: u32,
    /// For the actor, unless the query sets `unique_limit`.
    pub actor_unique_limit: u32,
    /// The most that a query may set.
    pub max_unique_limit: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self { unique_limit: 8192, actor_unique_limit: 8192, max_unique_limit: 1 << 20 }
    }
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub unique_limit: u32,
    pub actor_unique_limit: u32,
    /// The refusal for a query that uses those limits, if `max_error` takes more than they may be.
    pub unmet_limit: Option<String>,
    pub halving: bool,
    pub exact: bool,
    pub exact_quantiles: bool,
    /// The actors with a hash code below this are read.
    pub hash_codes: u32,
    pub fast: bool,
    /// What fast mode settles for.
    pub max_error: f64,
    pub fill_gaps: bool,
    pub allow_partial: bool,
    pub zone: Zone,
    pub week_start: WeekStart,
    pub timeout: Duration,
    pub reader: Reader,
}

/// Who a statement's rows are for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reader {
    User,
    /// The `SELECT` around it.
    Select,
    /// A lookup, an `IN` or a value, for which their order doesn't matter.
    Search,
}

impl Settings {
    pub fn by_default(limits: Limits) -> Self {
        Self {
            unique_limit: limits.unique_limit,
            actor_unique_limit: limits.actor_unique_limit,
            unmet_limit: None,
            halving: false,
            exact: false,
            exact_quantiles: false,
            hash_codes: HASH_CODES,
            fast: false,
            max_error: DEFAULT_MAX_ERROR,
            fill_gaps: false,
            allow_partial: false,
            zone: Zone::utc(),
            week_start: WeekStart::default(),
            timeout: DEFAULT_TIMEOUT,
            reader: Reader::User,
        }
    }

    pub fn of(statement: &Statement, parameters: &[Value], limits: Limits) -> Result<Self> {
        let (used, given) = (statement.parameters, parameters.len());
        if used > given {
            return Err(invalid!("the query uses ${used}, but {given} parameters came with it"));
        } else if used < given {
            return Err(invalid!("{given} parameters came with the query, but it has no ${given}"));
        }
        let mut settings = Self::by_default(limits);
        let mut seen = Vec::new();
        for (name, syntax) in &statement.settings {
            let Some(name) = NAMES.into_iter().find(|known| known.eq_ignore_ascii_case(name))
            else {
                let (hint, known) = (did_you_mean(name, NAMES), NAMES.join(", "));
                return Err(invalid!(
                    "no setting `{}`{hint} (the settings are {known})",
                    excerpt(name)
                ));
            };
            if seen.contains(&name) {
                return Err(invalid!("the setting `{name}` is given twice"));
            }
            seen.push(name);
            text_of(syntax, parameters)
                .and_then(|text| settings.set(name, &text, limits))
                .map_err(|error| error.context(format_args!("setting `{name}`")))?;
        }
        settings.reconcile(&seen, limits)?;
        settings.exact_quantiles = settings.exact && statement.has_exact_quantiles;
        Ok(settings)
    }

    /// Those that a subquery runs under. A sample of what is searched would lose matches, and fast mode
    /// can't judge what is made of a result.
    pub fn of_subquery(&self, statement: &Statement, is_searched: bool) -> Self {
        let may_fill = !statement.group_by.is_empty()
            || statement.groups_by_all
            || !matches!(statement.from.rows, Rows::Table(_));
        Self {
            reader: if is_searched { Reader::Search } else { Reader::Select },
            hash_codes: if is_searched { HASH_CODES } else { self.hash_codes },
            fast: false,
            fill_gaps: self.fill_gaps && may_fill && !is_searched,
            ..self.clone()
        }
    }

    /// Checks the settings against each other. `given` names those that the query set.
    fn reconcile(&mut self, given: &[&str], limits: Limits) -> Result<()> {
        let named = |name| (given.contains(&name), name);
        let (exact, fast) = ((self.exact, "exact = true"), (self.fast, "mode = 'fast'"));
        for ((has_first, first), (has_second, second), cause) in [
            (named("max_error"), named("unique_limit"), "each sets the limit"),
            (exact, named("sample"), "a sample is never exact"),
            (exact, fast, "fast mode answers from a sample"),
            (named("sample"), fast, "each chooses how many actors to read"),
        ] {
            if has_first && has_second {
                return Err(invalid!("`{first}` can't go with `{second}`: {cause}; drop one"));
            }
        }
        if given.contains(&"max_error") && !self.exact {
            let limit_for = if self.halving { halving_limit_for } else { limit_for };
            let limit = limit_for(self.max_error);
            let most = limits.max_unique_limit;
            let instead = match (self.fast, given.contains(&"sample")) {
                (true, _) => " in place of mode = 'fast'",
                (_, true) => " in place of `sample`",
                _ => "",
            };
            self.unmet_limit = (limit > most.into()).then(|| {
                format!(
                    "that `max_error` takes a unique limit of {limit}, and the most is {most} (the \
                     server's --max-unique-limit); raise `max_error`, or set exact = true{instead}"
                )
            });
            let limit = limit.min(most.into()) as u32;
            (self.unique_limit, self.actor_unique_limit) = (limit, limit);
        }
        Ok(())
    }

    fn set(&mut self, name: &str, text: &str, limits: Limits) -> Result<()> {
        let expected = |what: &str| invalid!("expected {what}, not `{}`", excerpt(text));
        let one_of = |[no, yes]: [&str; 2]| match text.to_lowercase() {
            word if word == no || word == yes => Ok(word == yes),
            _ => Err(expected(&format!("{no} or {yes}"))),
        };
        match name {
            "unique_limit" => {
                let most = limits.max_unique_limit;
                let limit = text.parse().ok().filter(|limit| (1..=most).contains(limit));
                self.unique_limit = limit.ok_or_else(|| {
                    expected(&format!(
                        "an integer from 1 to {most} (the server's --max-unique-limit)"
                    ))
                })?;
                self.actor_unique_limit = self.unique_limit;
            }
            "max_error" => {
                let share = text.parse().ok().filter(|share| *share > 0.0 && *share < 1.0);
                self.max_error =
                    share.ok_or_else(|| expected("a share between 0 and 1, such as 0.005"))?;
            }
            "sample" => {
                self.hash_codes = text
                    .parse()
                    .ok()
                    .and_then(hash_codes_for)
                    .ok_or_else(|| expected("a share above 0 and at most 1, such as 0.01"))?;
            }
            "mode" => self.fast = one_of(["complete", "fast"])?,
            "fill_gaps" => self.fill_gaps = one_of(["false", "true"])?,
            "allow_partial" => self.allow_partial = one_of(["false", "true"])?,
            "sampler" => self.halving = one_of(["smallest", "halving"])?,
            "exact" => self.exact = one_of(["false", "true"])?,
            "time_zone" => self.zone = Zone::named(text)?,
            "week_start" => self.week_start = text.parse()?,
            _ => {
                let timeout = match text.parse() {
                    Ok(Interval { months: 0, days: 0, micros: micros @ 1.. }) => {
                        Some(Duration::from_micros(micros as u64))
                    }
                    _ => None,
                };
                self.timeout =
                    timeout.filter(|timeout| *timeout <= MAX_TIMEOUT).ok_or_else(|| {
                        expected("a span of up to an hour, such as '500ms' or '2 minutes'")
                    })?;
            }
        }
        Ok(())
    }
}

impl Settings {
    /// One of [`NAMES`], as a query would write it. It is empty if it has no value.
    pub(crate) fn text(&self, name: &str) -> String {
        match name {
            "unique_limit" => self.unique_limit.to_string(),
            "exact" => self.exact.to_string(),
            "sampler" => if self.halving { "halving" } else { "smallest" }.into(),
            "mode" => if self.fast { "fast" } else { "complete" }.into(),
            "time_zone" => self.zone.name().into(),
            "week_start" => self.week_start.name().into(),
            "fill_gaps" => self.fill_gaps.to_string(),
            "allow_partial" => self.allow_partial.to_string(),
            "timeout" => format!("{}s", self.timeout.as_secs_f64()),
            _ => String::new(),
        }
    }
}

/// How many hash codes hold `share` of the actors, if it is above 0 and at most 1.
pub fn hash_codes_for(share: f64) -> Option<u32> {
    (share > 0.0 && share <= 1.0).then(|| ((share * f64::from(HASH_CODES)).round() as u32).max(1))
}

/// Settings are read from text, because that is how the typed call gives them.
fn text_of(syntax: &Syntax, parameters: &[Value]) -> Result<String> {
    let value = match syntax {
        Syntax::Literal(value) => value,
        Syntax::Parameter(number) => &parameters[*number],
        _ => &Value::Null,
    };
    match value {
        Value::Text(text) => Ok(text.clone()),
        Value::Integer(number) => Ok(number.to_string()),
        Value::Float(number) => Ok(number.to_string()),
        Value::Boolean(truth) => Ok(truth.to_string()),
        _ => Err(invalid!("expected a number, true, false, or text in single quotes")),
    }
}
