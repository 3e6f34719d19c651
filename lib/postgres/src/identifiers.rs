//! Names as SQL writes them.

use sqlparser::tokenizer::Word;

/// PostgreSQL's keywords that can't name a column.
pub const RESERVED: &str = "all analyse analyze and any array as asc asymmetric authorization binary \
    both case cast check collate collation column concurrently constraint create cross current_catalog \
    current_date current_role current_schema current_time current_timestamp current_user default \
    deferrable desc distinct do else end except false fetch for foreign freeze from full grant group \
    having ilike in initially inner intersect into is isnull join lateral leading left like limit \
    localtime localtimestamp natural not notnull null offset on only or order outer overlaps placing \
    primary references returning right select session_user similar some symmetric table tablesample \
    then to trailing true union unique user using variadic verbose when where window with";
/// Those that can, but are quoted all the same.
pub const HALF_RESERVED: &str = "between bigint bit boolean char character coalesce dec decimal exists \
    extract float greatest grouping inout int integer interval least national nchar none normalize \
    nullif numeric out overlay position precision real row setof smallint substring time timestamp \
    treat trim values varchar";

/// In double quotes, if it needs them.
pub fn quoted(name: &str) -> String {
    let is_plain = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'_'))
        && !RESERVED.split(' ').chain(HALF_RESERVED.split(' ')).any(|word| word == name);
    if is_plain { name.into() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}

/// A name without quotes is in lower case.
pub fn folded(name: &str, quote: Option<char>) -> String {
    if quote.is_some() { name.into() } else { name.to_ascii_lowercase() }
}

pub fn of_word(word: &Word) -> String {
    folded(&word.value, word.quote_style)
}
