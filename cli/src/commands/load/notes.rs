//! What a load does that the user may not expect, though it is no error.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use quadrat_core::{same_name, shown};
use quadrat_input::read::Input;
use quadrat_input::{Options, Types, is_like_name};
use quadrat_proto::v1;

use crate::output::{counted, note};

/// How many notes a stream remembers, so as not to repeat them for each piece.
const MAX_REMEMBERED: usize = 1000;

#[derive(Clone, Default)]
pub struct Told(Arc<Mutex<HashSet<String>>>);

impl Told {
    pub fn tell(&self, remarks: Vec<String>) {
        let mut told = self.0.lock();
        if told.len() > MAX_REMEMBERED {
            told.clear();
        }
        for remark in remarks.into_iter().filter(|remark| told.insert(remark.clone())) {
            note(format!("note: {remark}"));
        }
    }
}

/// Warns of a column that only the names of folders hold, and that is left out.
pub fn on_folders(inputs: &[Input<'_>]) -> Option<String> {
    inputs.iter().find_map(|Input { source, types, .. }| {
        let unread = source.partitions.iter().find(|it| !types.contains(&it.key))?;
        Some(format!(
            "warning: {}: column {} is only in the name of its folder, and is left out; \
             --folder-columns loads it",
            source.name(),
            shown(&unread.key)
        ))
    })
}

/// `types` are those of all `inputs`. A note that is true of several is given once.
pub fn on_inputs(
    options: &Options,
    inputs: &[Input<'_>],
    types: &Types,
    table: Option<&v1::Table>,
) -> Vec<String> {
    let (mut firsts, mut counts) = (Vec::new(), HashMap::new());
    for input in inputs {
        let notes = input.notes(types).into_iter().map(|note| note.spelled(super::flag));
        for remark in notes.chain(on_missing_keys(options, input)) {
            let count = counts.entry(remark.clone()).or_insert(0);
            firsts.extend((*count == 0).then_some((input.source.name(), remark)));
            *count += 1;
        }
    }
    let placed = firsts.into_iter().map(|(name, remark)| match counts[&remark] - 1 {
        0 => format!("{name}: {remark}"),
        others => format!("{name} and {}: {remark}", counted(others, "more file")),
    });
    placed.chain(table.into_iter().flat_map(|table| on_new_columns(table, types))).collect()
}

/// JSON may leave out any key, but a file with no actor or time at all likely misspells it.
fn on_missing_keys(options: &Options, input: &Input<'_>) -> Vec<String> {
    let has_rows = input.types.names().next().is_some();
    let roles = options.actor.iter().chain(&options.time);
    let missing = roles.filter(|name| has_rows && !input.types.contains(name));
    missing.map(|name| format!("no row has the key {}, so it is NULL", shown(name))).collect()
}

fn on_new_columns(table: &v1::Table, types: &Types) -> Vec<String> {
    let held = || table.columns.iter().map(|column| &column.name);
    let absent = Vec::from_iter(held().filter(|name| !types.contains(name)));
    let on_twin = |name: &str| {
        let twin = absent.iter().find(|held| is_like_name(held, name))?;
        let is_new = !held().any(|held| same_name(held, name));
        let (name, twin) = (shown(name), shown(twin));
        is_new.then(|| format!("{name} is a new column, apart from the table's {twin}"))
    };
    types.names().filter_map(on_twin).collect()
}
