//! A table's columns, and how names are matched and shown.

use serde::{Deserialize, Serialize};

use crate::DataType;

pub const MAX_VALUE_BYTES: usize = 1 << 20;
pub const MAX_COLUMNS: usize = 2000;
/// The longest column name, once nested keys are joined.
pub const MAX_NAME_BYTES: usize = 1024;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    #[serde(rename = "type")]
    pub data_type: DataType,
}

/// Columns are only ever appended, so a column's position is fixed for the table's life.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Schema {
    pub columns: Vec<Column>,
    /// The position of the column that rows are placed by.
    pub actor: usize,
    /// The position of the time column: a date or a timestamp.
    pub time: Option<usize>,
}

impl Schema {
    /// The position of the column with this name, in any letter case.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| same_name(&column.name, name))
    }
}

/// Column names match in any letter case.
#[inline]
pub fn same_name(left: &str, right: &str) -> bool {
    if left.is_ascii() && right.is_ascii() {
        return left.eq_ignore_ascii_case(right);
    }
    let folded = |name| str::chars(name).flat_map(char::to_lowercase);
    folded(left).eq(folded(right))
}

/// An actor's id as it is stored. Programs that hold ids in floats write 123 as `123.0`.
#[inline]
pub fn plain_id(id: &str) -> &str {
    let is_whole = |whole: &&str| {
        let digits = whole.strip_prefix('-').unwrap_or(whole).as_bytes();
        *whole == "0"
            || matches!(digits, [b'1'..=b'9', ..]) && digits.iter().all(u8::is_ascii_digit)
    };
    let whole = id.strip_suffix('0').and_then(|id| id.trim_end_matches('0').strip_suffix('.'));
    whole.filter(is_whole).unwrap_or(id)
}

/// The first `max_chars` characters of `text`, and `...` if it has more.
pub fn cut_short(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

/// The end of a message about an unknown name: ``; did you mean `user_id`?``, or nothing.
pub fn did_you_mean<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const CLOSE_ENOUGH: f64 = 0.8;
    // Longer names are no typing slips, and comparing them takes quadratic time.
    const MAX_COMPARED_BYTES: usize = 256;
    if name.len() > MAX_COMPARED_BYTES {
        return String::new();
    }
    let name = name.to_lowercase();
    known
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(&name, &candidate.to_lowercase()), candidate))
        .filter(|(likeness, _)| *likeness >= CLOSE_ENOUGH)
        .max_by(|left, right| left.0.total_cmp(&right.0))
        .map_or_else(String::new, |(_, best)| format!("; did you mean `{best}`?"))
}
