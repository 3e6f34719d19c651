//! Portals and cursors, which are one thing: a statement with its values, and then its unsent rows.

use std::collections::HashMap;
use std::iter::Peekable;
use std::sync::Arc;

use quadrat_core::shown;
use quadrat_core::time::Zone;
use quadrat_postgres::{Datum, Field, Result, refusal};
use quadrat_service::resources::Reservation;

use super::statements::Prepared;

const MAX_PORTALS: usize = 64;

pub struct Rows {
    pub fields: Vec<Field>,
    pub rest: Peekable<Box<dyn Iterator<Item = Vec<Datum>> + Send>>,
    pub zone: Arc<Zone>,
    /// Holds the rows' place in the budget.
    pub memory: Option<Arc<Reservation>>,
}

impl Rows {
    pub fn new(
        fields: Vec<Field>,
        rows: impl IntoIterator<Item = Vec<Datum>, IntoIter: Send + 'static>,
        zone: Arc<Zone>,
        memory: Option<Arc<Reservation>>,
    ) -> Self {
        let rest: Box<dyn Iterator<Item = _> + Send> = Box::new(rows.into_iter());
        Self { fields, rest: rest.peekable(), zone, memory }
    }

    /// Frees the result once all of it has been taken.
    pub fn is_over(&mut self) -> bool {
        let is_over = self.rest.peek().is_none();
        if is_over {
            *self = Self::new(std::mem::take(&mut self.fields), [], self.zone.clone(), None);
        }
        is_over
    }
}

/// For each column or parameter, whether it is in binary. One stands for all, and none for text.
#[derive(Clone, Default)]
pub struct Formats(Vec<bool>);

impl Formats {
    pub fn of(codes: &[i16]) -> Result<Self> {
        match codes.iter().find(|code| !matches!(code, 0 | 1)) {
            Some(code) => Err(refusal!(PROTOCOL_VIOLATION, "there is no format {code}")),
            None => Ok(Self(codes.iter().map(|code| *code == 1).collect())),
        }
    }

    pub fn all(is_binary: bool) -> Self {
        Self(vec![is_binary])
    }

    pub fn each(&self, count: usize) -> Result<Vec<bool>> {
        match self.0[..] {
            [] => Ok(vec![false; count]),
            [all] => Ok(vec![all; count]),
            _ if self.0.len() == count => Ok(self.0.clone()),
            _ => Err(refusal!(
                PROTOCOL_VIOLATION,
                "{} formats came for {count} values",
                self.0.len()
            )),
        }
    }
}

pub enum State {
    /// The reservation is for the values.
    Bound(Arc<Prepared>, Vec<Datum>, Reservation),
    /// The word is the one that its reply starts with.
    Open(Rows, &'static str),
    Done,
    /// Its rows were dropped, since the client left them for too long.
    Expired,
}

pub struct Portal {
    pub state: State,
    pub formats: Formats,
    /// Whether it outlasts its transaction.
    pub is_held: bool,
    /// That of the transaction when it was opened, so that a rollback can close it. 0 once it is committed.
    pub depth: usize,
}

/// The one without a name is under the empty one.
#[derive(Default)]
pub struct Portals(HashMap<String, Portal>);

impl Portals {
    pub fn get(&mut self, name: &str) -> Result<&mut Portal> {
        match self.0.get_mut(name) {
            None => Err(refusal!(NO_CURSOR, "no cursor or portal {}", shown(name))),
            Some(Portal { state: State::Expired, .. }) => Err(refusal!(
                WRONG_STATE,
                "the rest of {} was dropped, since the session was idle for too long; run the query again",
                shown(name)
            )),
            Some(portal) => Ok(portal),
        }
    }

    pub fn check_room(&self, name: &str) -> Result<()> {
        match self.0.contains_key(name) {
            _ if name.is_empty() => Ok(()),
            true => Err(refusal!(
                DUPLICATE_CURSOR,
                "the cursor or portal {} already exists",
                shown(name)
            )),
            false if self.0.len() < MAX_PORTALS => Ok(()),
            false => Err(refusal!(
                OVER_LIMIT,
                "a session has at most {MAX_PORTALS} cursors and portals; close some"
            )),
        }
    }

    pub fn put(&mut self, name: String, portal: Portal) {
        self.0.insert(name, portal);
    }

    pub fn remove(&mut self, name: &str) -> Option<Portal> {
        self.0.remove(name)
    }

    pub fn end_transaction(&mut self, commits: bool) {
        self.0.retain(|_, portal| portal.is_held);
        if commits { self.raise_to(0) } else { self.close_from(1) }
    }

    pub fn raise_to(&mut self, depth: usize) {
        self.0.values_mut().for_each(|portal| portal.depth = portal.depth.min(depth));
    }

    pub fn close_from(&mut self, depth: usize) {
        self.0.retain(|_, portal| portal.depth < depth);
    }

    pub fn hold_memory(&self) -> bool {
        self.0.values().any(Portal::holds_memory)
    }

    pub fn expire(&mut self) {
        self.0.values_mut().filter(|it| it.holds_memory()).for_each(|it| it.state = State::Expired);
    }
}

impl Portal {
    fn holds_memory(&self) -> bool {
        matches!(self.state, State::Bound(..) | State::Open(Rows { memory: Some(_), .. }, _))
    }
}
