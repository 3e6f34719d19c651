//! The functions that take a regular expression.

use std::ops::Range;

use regex_automata::util::captures::Captures;

use super::kernel::{Rows, extend};
use super::regex::Regex;
use super::regex_syntax::Flavor::{self, DuckDb, Postgres};
use super::scalar::Prepared;
use super::table::Entry;
use super::table::Takes::{Constant, Integer, Text};
use super::vector::Data;
use crate::DataType::{self, Boolean};
use crate::{Result, invalid, shown};

/// Each search may read to the end of the text, so replacing every match can take quadratic time.
const MAX_MATCHES_TIMES_BYTES: usize = 1_000_000_000;

pub(super) const ENTRIES: &[Entry] = &[
    Entry::new(&["~"], &[Text, Constant])
        .manual(&["text ~ pattern"], "whether the pattern matches anywhere in the text. `!~` is the opposite")
        .prepared_by(|constants| tester(constants, Postgres))
        .gives(Boolean, matches),
    Entry::new(&["~*"], &[Text, Constant])
        .manual(&["text ~* pattern"], "the same in any letter case. `!~*` is the opposite")
        .prepared_by(|constants| tester(&[constants[0], "i"], Postgres))
        .gives(Boolean, matches),
    Entry::new(&["regexp_like"], &[Text, Constant, Constant])
        .manual(&["regexp_like(text, pattern)", "regexp_like(text, pattern, flags)"], "the same as `~`")
        .optional(1)
        .prepared_by(|constants| tester(constants, Postgres))
        .gives(Boolean, matches),
    Entry::new(&["regexp_matches"], &[Text, Constant, Constant])
        .manual(
            &["regexp_matches(text, pattern)", "regexp_matches(text, pattern, flags)"],
            "the same, as in DuckDB. It can only stand as a condition, such as in `WHERE` or `WHEN`",
        )
        .optional(1)
        .prepared_by(|constants| tester(constants, DuckDb))
        .gives(Boolean, matches),
    Entry::new(&["regexp_extract"], &[Text, Constant, Integer, Constant])
        .manual(
            &["regexp_extract(text, pattern)", "regexp_extract(text, pattern, group, flags)"],
            "the first match, or its group from 1 to 9. Without a match it is `''`, as in DuckDB",
        )
        .optional(2)
        .prepared_by(|constants| compiled(constants, DuckDb, "ic", true))
        .gives(DataType::Text, extract)
        .failing(),
    Entry::new(&["substring"], &[Text, Constant])
        .manual(
            &["substring(text FROM pattern)"],
            "the first match, or its first group if it has one. Without a match it is NULL",
        )
        .prepared_by(|constants| compiled(constants, Postgres, "", true))
        .gives(DataType::Text, substring),
    Entry::new(&["regexp_replace"], &[Text, Constant, Text, Constant])
        .manual(
            &["regexp_replace(text, pattern, new)", "regexp_replace(text, pattern, new, flags)"],
            "the text with `new` in place of the first match, or with the flag `g` of each. In `new`, `\\1` to `\\9` are the groups and `\\&` is the match",
        )
        .optional(1)
        .prepared_by(|constants| compiled(constants, Postgres, "gic", true))
        .gives(DataType::Text, replace)
        .failing(),
];

fn tester(constants: &[&str], flavor: Flavor) -> Result<Prepared> {
    compiled(constants, flavor, "ic", false)
}

/// `constants` are the pattern, and perhaps its flags.
fn compiled(constants: &[&str], flavor: Flavor, known: &str, finds_text: bool) -> Result<Prepared> {
    let flags = constants.get(1).copied().unwrap_or_default();
    if let Some(flag) = flags.chars().find(|flag| !known.contains(*flag)) {
        let known = Vec::from_iter(known.chars().map(String::from)).join(", ");
        let flag = shown(&flag.to_string());
        return Err(invalid!("the flag {flag} is not supported here; the flags are {known}"));
    }
    Regex::new(constants[0], flavor, flags, finds_text).map(Prepared::Regex)
}

fn matches(rows: &mut Rows) -> Option<Data> {
    let (Prepared::Regex(regex), texts) = (rows.prepared, rows.texts(0)?) else { return None };
    rows.each_integer(|row| Ok(Some(regex.is_match(texts.str(row)).into())))
}

fn group_of(found: &Captures, group: usize) -> Option<Range<usize>> {
    found.get_group(group).map(|span| span.range())
}

fn extract(rows: &mut Rows) -> Option<Data> {
    let Prepared::Regex(regex) = rows.prepared else { return None };
    let (groups, mut found) = (rows.integers(2), regex.no_match());
    rows.each_part(|row, text| match groups.map_or(0, |groups| groups[row]) {
        group @ 0..=9 => {
            regex.search(text, 0, &mut found);
            Ok(Some(group_of(&found, group as usize).unwrap_or_default()))
        }
        group => Err(format!("`regexp_extract` takes a group from 0 to 9, not {group}")),
    })
}

fn substring(rows: &mut Rows) -> Option<Data> {
    let Prepared::Regex(regex) = rows.prepared else { return None };
    let mut found = regex.no_match();
    rows.each_part(|_, text| {
        regex.search(text, 0, &mut found);
        Ok(group_of(&found, regex.groups().min(1)))
    })
}

fn replace(rows: &mut Rows) -> Option<Data> {
    let Prepared::Regex(regex) = rows.prepared else { return None };
    let (texts, news, flags) = (rows.texts(0)?, rows.texts(2)?, rows.texts(3));
    let mut found = regex.no_match();
    rows.each_longer_text(|row, replaced| {
        let (text, new) = (texts.str(row), news.str(row));
        let is_global = flags.is_some_and(|flags| flags.get(row).contains(&b'g'));
        let (mut copied, mut from, mut work) = (0, 0, 0);
        while from <= text.len() {
            regex.search(text, from, &mut found);
            let Some(whole) = group_of(&found, 0) else { break };
            work += text.len() + new.len();
            if work > MAX_MATCHES_TIMES_BYTES {
                return Err("`regexp_replace` finds too many matches in a text this long".into());
            }
            extend("regexp_replace", replaced, &text[copied..whole.start])?;
            expand(new, text, &found, replaced)?;
            copied = whole.end;
            // An empty match would be found again.
            let step = text[copied..].chars().next().map_or(1, char::len_utf8);
            from = if whole.is_empty() { copied + step } else { copied };
            if !is_global {
                break;
            }
        }
        extend("regexp_replace", replaced, &text[copied..]).map(Some)
    })
}

/// Writes `new`, with the groups that it names. As in PostgreSQL, any other backslash stays.
fn expand(mut new: &str, text: &str, found: &Captures, out: &mut String) -> Result<(), String> {
    let group = |number: u8| &text[group_of(found, number.into()).unwrap_or_default()];
    while let Some((before, after)) = new.split_once('\\') {
        let (meant, length) = match after.bytes().next() {
            Some(digit @ b'1'..=b'9') => (group(digit - b'0'), 1),
            Some(b'&') => (group(0), 1),
            Some(b'\\') => ("\\", 1),
            _ => ("\\", 0),
        };
        extend("regexp_replace", out, before)?;
        extend("regexp_replace", out, meant)?;
        new = &after[length..];
    }
    extend("regexp_replace", out, new)
}
