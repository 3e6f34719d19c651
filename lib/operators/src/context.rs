//! What the operators need of the server that runs them.

use std::cell::{Cell, OnceCell, RefCell};
use std::sync::{Arc, Weak};

use quadrat_core::Result;
use quadrat_core::expr::Vector;
use quadrat_core::relation::SetFacts;
use quadrat_core::time::Zone;

use crate::Column;

pub trait Host {
    /// Fails once nobody wants the result. It may first give way to other work.
    fn check(&self) -> Result<()>;

    /// Takes bytes from the memory budget, until the batches at hand are done with.
    fn take_memory(&self, bytes: usize) -> Result<()>;

    /// The value of each actor. Few queries need them, so they are read only on demand.
    fn actors(&self) -> Vector;
}

pub struct Context<'a> {
    pub(crate) host: &'a dyn Host,
    pub(crate) zone: &'a Zone,
    pub(crate) sets: &'a [SetFacts],
    /// Whether the rows are those without an actor, as if NULL were one.
    pub(crate) is_actorless: bool,
    pub(crate) found_open_attempt: Cell<bool>,
    actors: OnceCell<Vector>,
    ascending: RefCell<Vec<Weak<Vector>>>,
}

impl<'a> Context<'a> {
    pub fn new(
        host: &'a dyn Host,
        zone: &'a Zone,
        sets: &'a [SetFacts],
        is_actorless: bool,
    ) -> Self {
        let (found_open_attempt, actors, ascending) = Default::default();
        Self { host, zone, sets, is_actorless, found_open_attempt, actors, ascending }
    }

    /// Whether a funnel has met an attempt that is still open.
    pub fn found_open_attempt(&self) -> bool {
        self.found_open_attempt.get()
    }

    /// Notes that each actor's values ascend, which spares later steps a pass to find that out. The note
    /// is of this very vector, so it lapses once the rows move or change.
    pub fn note_ascending(&self, column: &Column) {
        if let Column::Plain(values) = column
            && values.failure.is_none()
            && !values.has_nulls()
        {
            self.ascending.borrow_mut().push(Arc::downgrade(values));
        }
    }

    pub(crate) fn ascends(&self, column: &Column) -> bool {
        let Column::Plain(values) = column else { return false };
        self.ascending.borrow().iter().any(|noted| noted.as_ptr() == Arc::as_ptr(values))
    }

    pub(crate) fn actors(&self) -> &Vector {
        self.actors.get_or_init(|| self.host.actors())
    }

    /// Comes before each loop that allocates so many bytes for each of so many rows.
    pub(crate) fn allow(&self, rows: usize, row_bytes: usize) -> Result<()> {
        // Batches are small unless one actor is large, and the host checks between them.
        const SLOW_ROWS: usize = 1 << 17;
        if rows >= SLOW_ROWS {
            self.host.check()?;
        }
        self.host.take_memory(rows.saturating_mul(row_bytes))
    }
}
