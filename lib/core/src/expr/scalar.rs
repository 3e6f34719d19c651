//! A function of the table, as an expression holds it and as it travels to a shard.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::evaluate::RowStates;
use super::json_path::JsonPath;
use super::kernel::Rows;
use super::number_pattern::NumberPattern;
use super::regex::Regex;
use super::table::{Body, Entry, Takes};
use super::vector::{Data, State, Vector};
use crate::time::{Field, TimePattern, Zone};
use crate::{DataType, Error, Result, invalid};

#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "Sent", try_from = "Sent")]
pub struct Scalar {
    entry: &'static Entry,
    /// The constants that this was read from are still among the call's arguments.
    prepared: Arc<Prepared>,
    /// Whether a row that the kernel fails is NULL instead, as in `try_cast`.
    pub forgives: bool,
}

/// What a function makes of its constant arguments.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Prepared {
    Nothing,
    Regex(Regex),
    JsonPath(JsonPath),
    TimePattern(TimePattern),
    NumberPattern(NumberPattern),
    Zone(Zone),
}

#[derive(Serialize, Deserialize)]
struct Sent {
    name: String,
    takes: Vec<Takes>,
    prepared: Arc<Prepared>,
    forgives: bool,
}

impl Scalar {
    /// `constants` are the call's arguments that are [`Takes::Constant`].
    pub fn new(entry: &'static Entry, constants: &[&str]) -> Result<Self> {
        Ok(Self { prepared: Arc::new((entry.prepare)(constants)?), ..Self::unprepared(entry) })
    }

    /// For a call whose constants are not known. It has a type, but can't be evaluated.
    pub fn unprepared(entry: &'static Entry) -> Self {
        Self { entry, prepared: Arc::new(Prepared::Nothing), forgives: false }
    }

    pub fn forgiving(self, forgives: bool) -> Self {
        Self { forgives, ..self }
    }

    pub fn can_fail(&self) -> bool {
        self.entry.can_fail && !self.forgives
    }

    /// The memory that its constants take, once prepared.
    pub fn prepared_bytes(&self) -> usize {
        match &*self.prepared {
            Prepared::Regex(regex) => regex.memory_bytes(),
            Prepared::Zone(zone) => zone.memory_bytes(),
            Prepared::Nothing
            | Prepared::JsonPath(_)
            | Prepared::TimePattern(_)
            | Prepared::NumberPattern(_) => 0,
        }
    }

    /// If it writes a time by a pattern: the stretch of the wall clock over which the text is the same.
    pub fn step_micros(&self) -> Option<i64> {
        match &*self.prepared {
            Prepared::TimePattern(pattern) if self.takes[0] == Takes::Time => {
                Some(pattern.step_micros())
            }
            _ => None,
        }
    }

    /// If it writes a time by a pattern: the fields that the text shows.
    pub fn fields_written(&self) -> Option<Vec<Field>> {
        match &*self.prepared {
            Prepared::TimePattern(pattern) if self.takes[0] == Takes::Time => {
                Some(pattern.fields())
            }
            _ => None,
        }
    }

    /// If it moves a time between zones: the one that is not the query's.
    pub fn zone(&self) -> Option<&Zone> {
        match &*self.prepared {
            Prepared::Zone(zone) => Some(zone),
            _ => None,
        }
    }

    /// `out` has the states of the arguments. `None` if those are not of the function's types.
    pub(super) fn run(
        &self,
        arguments: &[Vector],
        data_type: DataType,
        zone: &Zone,
        out: &mut RowStates,
    ) -> Option<Data> {
        let Body::Kernel(_, kernel) = self.entry.body else { return None };
        if self.sees_nulls {
            out.ignore_nulls();
        }
        let prepared = &self.prepared;
        if !self.forgives {
            return kernel(&mut Rows { arguments, prepared, data_type, zone, out });
        }
        // An argument that failed still fails the call.
        let mut own = RowStates { states: out.states.clone(), failure: Some(String::new()) };
        let data = kernel(&mut Rows { arguments, prepared, data_type, zone, out: &mut own });
        let lost = own.states.iter().enumerate().filter(|(_, state)| **state != State::Valid);
        lost.for_each(|(row, _)| out.set_null(row));
        data
    }
}

impl Deref for Scalar {
    type Target = Entry;

    fn deref(&self) -> &Entry {
        self.entry
    }
}

/// Calls with equal arguments were prepared alike.
impl PartialEq for Scalar {
    fn eq(&self, other: &Self) -> bool {
        (self.name(), self.takes, self.forgives) == (other.name(), other.takes, other.forgives)
    }
}

impl fmt::Debug for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl From<Scalar> for Sent {
    fn from(Scalar { entry, prepared, forgives }: Scalar) -> Self {
        Self { name: entry.name().into(), takes: entry.takes.into(), prepared, forgives }
    }
}

impl TryFrom<Sent> for Scalar {
    type Error = Error;

    fn try_from(Sent { name, takes, prepared, forgives }: Sent) -> Result<Self> {
        let entry = Entry::named(&name).find(|entry| entry.takes == takes);
        let entry = entry.ok_or_else(|| invalid!("no function `{name}` of {takes:?}"))?;
        Ok(Self { entry, prepared, forgives })
    }
}
