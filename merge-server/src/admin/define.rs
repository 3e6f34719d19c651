//! Naming an expression, or removing a name: check what the change leaves, then commit it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use quadrat_core::{Error, Result};
use quadrat_store::{Redefinition, Table};

use crate::{Backend, query};

/// How often other commits may change the columns or the names between a check and its commit.
const MAX_CHECKS: usize = 100;
pub const CHECK_TIMEOUT: Duration = Duration::from_secs(30);

/// Gives a version with the change, and whether the name was defined before it.
pub async fn redefine(
    backend: &Backend,
    table: &str,
    change: impl Fn(Arc<Table>) -> Result<Redefinition>,
) -> Result<(u64, bool)> {
    for _ in 0..MAX_CHECKS {
        let change = change(backend.store.table(table).await?)?;
        // On the CPU pool, whose stacks have room for the deepest expression.
        let checking = backend.resources.run(Instant::now() + CHECK_TIMEOUT, |_| {
            let Table { name, schema, definitions, .. } = &*change.table;
            match query::check_definitions(
                name,
                (schema, definitions),
                (schema, &change.definitions),
            ) {
                Err(error) if change.definitions.len() < change.table.definitions.len() => {
                    Err(error.context("removing that name would break another"))
                }
                outcome => outcome.map(|()| change),
            }
        });
        let change = checking.await?;
        if let Some(version) = backend.store.redefine(&change).await? {
            return Ok((version, change.was_defined));
        }
    }
    Err(Error::Unavailable(format!(
        "other commits changed `{table}` first {MAX_CHECKS} times, so nothing changed; try again"
    )))
}
