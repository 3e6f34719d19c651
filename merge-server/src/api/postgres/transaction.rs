//! Transactions and savepoints. Nothing is written, so all that they can take back is settings.

use pgwire::messages::response::TransactionStatus;
use quadrat_core::shown;
use quadrat_postgres::{Result, Settings, refusal};

/// Some clients make one for each statement, and never release it.
const MAX_SAVEPOINTS: usize = 10_000;
/// Of the savepoints' names, and of the settings that only they still hold.
const MAX_SAVEPOINT_BYTES: usize = 1 << 20;

/// Outside `BEGIN`, one lasts from a message to the reply that the server is ready again.
pub struct Transaction {
    pub status: TransactionStatus,
    at_start: Settings,
    savepoints: Vec<Savepoint>,
}

struct Savepoint {
    name: String,
    settings: Settings,
    /// Of this one and those before it.
    total_bytes: usize,
}

impl Transaction {
    pub fn new(settings: &Settings) -> Self {
        Self { status: TransactionStatus::Idle, at_start: settings.clone(), savepoints: Vec::new() }
    }

    pub fn is_open(&self) -> bool {
        self.status != TransactionStatus::Idle
    }

    pub fn has_failed(&self) -> bool {
        self.status == TransactionStatus::Error
    }

    /// 1, and one more for each savepoint.
    pub fn depth(&self) -> usize {
        1 + self.savepoints.len()
    }

    pub fn require(&self, command: &str) -> Result<()> {
        match self.is_open() {
            true => Ok(()),
            false => Err(refusal!(
                NO_TRANSACTION,
                "{command} works only in a transaction; send BEGIN first"
            )),
        }
    }

    pub fn end(&mut self, settings: &mut Settings, commits: bool) {
        if !commits {
            *settings = self.at_start.clone();
        }
        settings.end_transaction();
        *self = Self::new(settings);
    }

    pub fn save(&mut self, name: String, settings: &Settings) -> Result<()> {
        self.require("SAVEPOINT")?;
        let (before, earlier) =
            self.savepoints.last().map_or((0, &self.at_start), |it| (it.total_bytes, &it.settings));
        let total_bytes = before + name.len() + settings.bytes_beyond(earlier);
        if self.savepoints.len() == MAX_SAVEPOINTS || total_bytes > MAX_SAVEPOINT_BYTES {
            return Err(refusal!(
                OVER_LIMIT,
                "a transaction has at most {MAX_SAVEPOINTS} savepoints, of 1 MiB in all; release some"
            ));
        }
        self.savepoints.push(Savepoint { name, settings: settings.clone(), total_bytes });
        Ok(())
    }

    pub fn release(&mut self, name: &str) -> Result<()> {
        self.position(name, "RELEASE").map(|position| self.savepoints.truncate(position))
    }

    pub fn roll_back_to(&mut self, name: &str, settings: &mut Settings) -> Result<()> {
        let position = self.position(name, "ROLLBACK TO")?;
        self.savepoints.truncate(position + 1);
        (*settings, self.status) =
            (self.savepoints[position].settings.clone(), TransactionStatus::Transaction);
        Ok(())
    }

    fn position(&self, name: &str, command: &str) -> Result<usize> {
        self.require(command)?;
        let position = self.savepoints.iter().rposition(|it| it.name == name);
        position.ok_or_else(|| refusal!(NO_SAVEPOINT, "no savepoint {}", shown(name)))
    }
}
