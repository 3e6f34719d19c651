//! A session's prepared statements. Each keeps its text and its types, and is planned when it runs.

use std::collections::HashMap;
use std::sync::Arc;

use quadrat_core::shown;
use quadrat_postgres::command::Command;
use quadrat_postgres::{Field, Result, Type, refusal};
use quadrat_service::resources::{Kept, Resources};

const MAX_STATEMENTS: usize = 4096;
const MAX_BYTES: usize = 16 << 20;

pub struct Prepared {
    pub command: Command,
    pub parameters: Vec<Type>,
    /// The columns of its query, if they have been worked out. A client may rely on them.
    pub fields: Option<Vec<Field>>,
}

impl Prepared {
    pub fn memory_bytes(&self) -> usize {
        let names = self.fields.iter().flatten().map(|field| size_of::<Field>() + field.name.len());
        size_of::<Self>()
            + self.command.memory_bytes()
            + size_of_val(&self.parameters[..])
            + names.sum::<usize>()
    }
}

/// The one without a name is under the empty one.
pub struct Statements {
    all: HashMap<String, Arc<Prepared>>,
    bytes: usize,
    memory: Kept,
    resources: Resources,
}

impl Statements {
    pub fn new(resources: &Resources) -> Self {
        Self {
            all: HashMap::new(),
            bytes: 0,
            memory: resources.keep(),
            resources: resources.clone(),
        }
    }

    pub fn get(&self, name: &str) -> Result<Arc<Prepared>> {
        self.all
            .get(name)
            .cloned()
            .ok_or_else(|| refusal!(NO_STATEMENT, "no prepared statement {}", shown(name)))
    }

    pub fn add(&mut self, name: String, prepared: Prepared) -> Result<()> {
        if name.is_empty() {
            self.remove(&name);
        }
        let more = name.len() + prepared.memory_bytes();
        if self.all.contains_key(&name) {
            return Err(refusal!(
                DUPLICATE_STATEMENT,
                "the prepared statement {} already exists",
                shown(&name)
            ));
        } else if !name.is_empty()
            && (self.all.len() >= MAX_STATEMENTS || self.bytes + more > MAX_BYTES)
        {
            return Err(refusal!(
                OVER_LIMIT,
                "a session has at most {MAX_STATEMENTS} prepared statements, of 16 MiB in all; DEALLOCATE some"
            ));
        }
        // What is kept is never refused, so the room is tried first.
        self.resources.reserve().grow(more)?;
        self.all.insert(name, prepared.into());
        self.count(self.bytes + more);
        Ok(())
    }

    pub fn remove(&mut self, name: &str) {
        if let Some(prepared) = self.all.remove(name) {
            self.count(self.bytes - name.len() - prepared.memory_bytes());
        }
    }

    pub fn clear(&mut self) {
        self.all = HashMap::new();
        self.count(0);
    }

    fn count(&mut self, bytes: usize) {
        self.bytes = bytes;
        self.memory.set(bytes);
    }
}
