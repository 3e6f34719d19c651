//! The column names of one input: numbered as they appear, and matched in any letter case.

use indexmap::IndexMap;
use quadrat_core::{MAX_COLUMNS, MAX_NAME_BYTES, Result, invalid, same_name, shown};

/// How deep objects and structs may lie within each other.
pub const MAX_NESTING: usize = 32;

/// Each name as it was written, by its folded form.
#[derive(Default)]
pub struct Names(IndexMap<String, String>);

impl Names {
    pub fn get(&self, column: usize) -> Option<&str> {
        self.0.get_index(column).map(|(_, name)| name.as_str())
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.0.get_index_of(name).or_else(|| self.0.get_index_of(&folded(name)))
    }

    /// Numbers a new name. Refuses one that is taken, or past a limit.
    pub fn add(&mut self, name: &str) -> Result<usize> {
        if name.is_empty() {
            return Err(invalid!("a column has an empty name; give it one"));
        }
        if name.len() > MAX_NAME_BYTES {
            let name = shown(name);
            return Err(invalid!("the column name {name} is over {MAX_NAME_BYTES} bytes long"));
        }
        if self.position(name).is_some() {
            return Err(invalid!(
                "two columns are named {} (names match in any letter case); rename one",
                shown(name)
            ));
        }
        if self.0.len() == MAX_COLUMNS {
            return Err(invalid!(
                "{} is one column more than the limit of {MAX_COLUMNS}; if names hold data, move \
                 it into values",
                shown(name)
            ));
        }
        Ok(self.0.insert_full(folded(name), name.to_owned()).0)
    }
}

/// Whether two names differ at most in case and punctuation, as `User Id` and `user_id` do.
pub fn is_like_name(left: &str, right: &str) -> bool {
    let letters =
        |name| str::chars(name).filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase);
    same_name(left, right) || letters(left).next().is_some() && letters(left).eq(letters(right))
}

/// The name in lower case, which is how [`same_name`] compares names.
pub fn folded(name: &str) -> String {
    name.chars().flat_map(char::to_lowercase).collect()
}
