//! The functions of text. Positions and lengths count characters, from 1.

use foldhash::HashSet;
use md5::{Digest, Md5};

use super::kernel::{Rows, check_length, extend, place_of};
use super::printf::{format, printf};
use super::table::Entry;
use super::table::Takes::{Any, Integer, Shown, Text};
use super::vector::{Data, State};
use crate::DataType;

const TEXT: DataType = DataType::Text;

pub(super) const ENTRIES: &[Entry] = &[
    Entry::new(&["length", "char_length", "character_length", "len"], &[Text])
        .manual(&["length(text)"], "how many characters it has")
        .gives(DataType::Integer, length),
    Entry::new(&["lower"], &[Text])
        .manual(&["lower(text)"], "the text in lower case")
        .gives(TEXT, |rows| recase(rows, str::to_lowercase)),
    Entry::new(&["upper"], &[Text])
        .manual(&["upper(text)"], "the text in upper case")
        .gives(TEXT, |rows| recase(rows, str::to_uppercase)),
    Entry::new(&["initcap"], &[Text])
        .manual(&["initcap(text)"], "each word with a capital, and the rest in lower case. A word is a run of letters and digits")
        .gives(TEXT, |rows| recase(rows, capitalised)),
    Entry::new(&["substring", "substr"], &[Text, Integer, Integer])
        .manual(
            &["substring(text, start, count)", "substring(text FROM start FOR count)"],
            "`count` characters from `start` on, or without a count all the rest. A start below 1 lies before the text",
        )
        .optional(1)
        .gives(TEXT, substring)
        .failing(),
    Entry::new(&["left"], &[Text, Integer])
        .manual(&["left(text, n)"], "the first `n` characters. If `n` is negative, all but the last `-n`")
        .gives(TEXT, left),
    Entry::new(&["right"], &[Text, Integer])
        .manual(&["right(text, n)"], "the last `n` characters. If `n` is negative, all but the first `-n`")
        .gives(TEXT, right),
    Entry::new(&["trim", "btrim"], &[Text, Text])
        .manual(
            &["trim(text)", "trim(text, characters)", "trim(BOTH characters FROM text)"],
            "the text without spaces, or any of those characters, at either end",
        )
        .optional(1)
        .gives(TEXT, |rows| trim(rows, |text, goes| text.trim_matches(goes))),
    Entry::new(&["ltrim"], &[Text, Text])
        .manual(
            &["ltrim(text)", "ltrim(text, characters)", "trim(LEADING characters FROM text)"],
            "the same at the start only",
        )
        .optional(1)
        .gives(TEXT, |rows| trim(rows, |text, goes| text.trim_start_matches(goes))),
    Entry::new(&["rtrim"], &[Text, Text])
        .manual(
            &["rtrim(text)", "rtrim(text, characters)", "trim(TRAILING characters FROM text)"],
            "the same at the end only",
        )
        .optional(1)
        .gives(TEXT, |rows| trim(rows, |text, goes| text.trim_end_matches(goes))),
    Entry::new(&["lpad"], &[Text, Integer, Text])
        .manual(
            &["lpad(text, n)", "lpad(text, n, filler)"],
            "the text with spaces or the filler before it, to make `n` characters. A longer text is cut to its first `n`",
        )
        .optional(1)
        .gives(TEXT, |rows| pad(rows, "lpad"))
        .failing(),
    Entry::new(&["rpad"], &[Text, Integer, Text])
        .manual(&["rpad(text, n)", "rpad(text, n, filler)"], "the same, with the filler after it")
        .optional(1)
        .gives(TEXT, |rows| pad(rows, "rpad"))
        .failing(),
    Entry::new(&["repeat"], &[Text, Integer])
        .manual(&["repeat(text, n)"], "the text `n` times")
        .gives(TEXT, repeat)
        .failing(),
    Entry::new(&["reverse"], &[Text])
        .manual(&["reverse(text)"], "its characters from last to first")
        .gives(TEXT, |rows| recase(rows, |text| text.chars().rev().collect())),
    Entry::new(&["replace"], &[Text, Text, Text])
        .manual(&["replace(text, old, new)"], "the text with `new` in place of each `old`")
        .gives(TEXT, replace)
        .failing(),
    Entry::new(&["concat"], &[Shown])
        .manual(&["concat(value, ...)"], "the values as one text, without the NULLs. A boolean is `t` or `f`")
        .repeating()
        .gives(TEXT, |rows| join(rows, "concat", 0))
        .seeing_nulls()
        .failing(),
    Entry::new(&["concat_ws"], &[Text, Shown])
        .manual(&["concat_ws(separator, value, ...)"], "the same, with the separator between them")
        .repeating()
        .gives(TEXT, |rows| join(rows, "concat_ws", 1))
        .seeing_nulls()
        .failing(),
    Entry::new(&["printf"], &[Text, Any])
        .manual(
            &["printf('%s: %.2f', value, ...)"],
            "the values in place of `%s` for text, `%d` for an integer and `%f` for a number. A field can have a width or commas, as in `%-8s`, `%05d` or `%,d`. `%%` is a percent sign",
        )
        .optional(1)
        .repeating()
        .gives(TEXT, printf)
        .failing(),
    Entry::new(&["format"], &[Text, Any])
        .manual(&["format('{}: {:.2f}', value, ...)"], "the same with DuckDB's fields: `{}`, `{:,}`, `{:05d}` or `{:,.2f}`. `{{` is a brace")
        .optional(1)
        .repeating()
        .gives(TEXT, format)
        .failing(),
    Entry::new(&["split_part"], &[Text, Text, Integer])
        .manual(
            &["split_part(text, separator, n)"],
            "part number `n`, or `''` if there are fewer. A negative `n` counts from the end",
        )
        .gives(TEXT, split_part)
        .failing(),
    Entry::new(&["SPLIT"], &[Text, Text, Integer])
        .manual(&["string_split(text, ',')[n]", "(string_to_array(text, ','))[n]"], "the same, but NULL if there are fewer. `n` is a constant, from 1")
        .means("if((length($1) - length(replace($1, $2, ''))) // length($2) >= $3 - 1, split_part($1, $2, $3), NULL)"),
    Entry::new(&["strpos", "instr"], &[Text, Text])
        .manual(
            &["strpos(text, part)", "position(part IN text)"],
            "where the part first starts, or 0 if it is not there",
        )
        .gives(DataType::Integer, |rows| {
            of_two(rows, |text, part| {
                text.find(part).map_or(0, |start| 1 + text[..start].chars().count() as i64)
            })
        }),
    Entry::new(&["contains"], &[Text, Text])
        .manual(&["contains(text, part)"], "whether the part is in the text")
        .gives(DataType::Boolean, |rows| of_two(rows, |text, part| text.contains(part).into())),
    Entry::new(&["starts_with"], &[Text, Text])
        .manual(&["starts_with(text, part)"], "whether the text starts with the part")
        .gives(DataType::Boolean, |rows| of_two(rows, |text, part| text.starts_with(part).into())),
    Entry::new(&["ends_with"], &[Text, Text])
        .manual(&["ends_with(text, part)"], "whether the text ends with the part")
        .gives(DataType::Boolean, |rows| of_two(rows, |text, part| text.ends_with(part).into())),
    Entry::new(&["md5"], &[Text])
        .manual(&["md5(text)"], "its MD5 hash, as 32 hexadecimal digits")
        .gives(TEXT, |rows| {
            recase(rows, |text| format!("{:032x}", u128::from_be_bytes(Md5::digest(text).into())))
        }),
];

fn length(rows: &mut Rows) -> Option<Data> {
    let texts = rows.texts(0)?;
    rows.each_integer(|row| Ok(Some(texts.str(row).chars().count() as i64)))
}

fn recase(rows: &mut Rows, recase: impl Fn(&str) -> String) -> Option<Data> {
    let texts = rows.texts(0)?;
    Some(Data::Texts((0..rows.out.states.len()).map(|row| recase(texts.str(row))).collect()))
}

fn capitalised(text: &str) -> String {
    let (mut all, mut is_in_word) = (String::with_capacity(text.len()), false);
    for character in text.chars() {
        match is_in_word {
            true => all.extend(character.to_lowercase()),
            false => all.extend(character.to_uppercase()),
        }
        is_in_word = character.is_alphanumeric();
    }
    all
}

fn of_two(rows: &mut Rows, compute: impl Fn(&str, &str) -> i64) -> Option<Data> {
    let (texts, parts) = (rows.texts(0)?, rows.texts(1)?);
    rows.each_integer(|row| Ok(Some(compute(texts.str(row), parts.str(row)))))
}

/// The bytes of the first `count` characters, or of all if there are fewer.
fn bytes_of_first(text: &str, count: u64) -> usize {
    text.char_indices().nth(count as usize).map_or(text.len(), |(end, _)| end)
}

/// The bytes before the last `count` characters.
fn bytes_before_last(text: &str, count: u64) -> usize {
    text.char_indices().rev().take(count as usize).last().map_or(text.len(), |(start, _)| start)
}

fn substring(rows: &mut Rows) -> Option<Data> {
    let (starts, counts) = (rows.integers(1)?, rows.integers(2));
    rows.each_part(|row, text| {
        let end = match counts.map(|counts| counts[row]) {
            Some(count @ ..0) => return Err(format!("`substring` can't take {count} characters")),
            Some(count) => starts[row].saturating_add(count),
            None => i64::MAX,
        };
        let [start, end] = [starts[row], end].map(|it| bytes_of_first(text, it.max(1) as u64 - 1));
        Ok(Some(start..end))
    })
}

fn left(rows: &mut Rows) -> Option<Data> {
    let counts = rows.integers(1)?;
    rows.each_part(|row, text| {
        let cut = if counts[row] < 0 { bytes_before_last } else { bytes_of_first };
        Ok(Some(0..cut(text, counts[row].unsigned_abs())))
    })
}

fn right(rows: &mut Rows) -> Option<Data> {
    let counts = rows.integers(1)?;
    rows.each_part(|row, text| {
        let cut = if counts[row] < 0 { bytes_of_first } else { bytes_before_last };
        Ok(Some(cut(text, counts[row].unsigned_abs())..text.len()))
    })
}

type Trim = for<'t> fn(&'t str, &dyn Fn(char) -> bool) -> &'t str;

fn trim(rows: &mut Rows, trim: Trim) -> Option<Data> {
    let listed = rows.texts(1);
    // A set, since a long list would otherwise be searched for each character of a long text.
    let mut known = ("", HashSet::default());
    rows.each_part(|row, text| {
        let characters = listed.map_or(" ", |listed| listed.str(row));
        if known.0 != characters {
            known = (characters, characters.chars().collect());
        }
        Ok(Some(place_of(trim(text, &|character| known.1.contains(&character)), text)))
    })
}

fn pad(rows: &mut Rows, name: &str) -> Option<Data> {
    let (texts, lengths, fillers) = (rows.texts(0)?, rows.integers(1)?, rows.texts(2));
    rows.each_longer_text(|row, padded| {
        let (text, length) = (texts.str(row), lengths[row].max(0) as u64);
        let text = &text[..bytes_of_first(text, length)];
        let filler = fillers.map_or(" ", |fillers| fillers.str(row));
        let missing = if filler.is_empty() { 0 } else { length as usize - text.chars().count() };
        check_length(name, missing)?;
        padded.extend(filler.chars().cycle().take(missing));
        padded.insert_str(if name == "lpad" { padded.len() } else { 0 }, text);
        check_length(name, padded.len()).map(Some)
    })
}

fn repeat(rows: &mut Rows) -> Option<Data> {
    let (texts, counts) = (rows.texts(0)?, rows.integers(1)?);
    rows.each_longer_text(|row, repeated| {
        let (text, count) = (texts.str(row), counts[row].max(0) as usize);
        check_length("repeat", text.len().saturating_mul(count))?;
        *repeated = text.repeat(count);
        Ok(Some(()))
    })
}

fn replace(rows: &mut Rows) -> Option<Data> {
    let (texts, olds, news) = (rows.texts(0)?, rows.texts(1)?, rows.texts(2)?);
    rows.each_longer_text(|row, replaced| {
        let (mut rest, old, new) = (texts.str(row), olds.str(row), news.str(row));
        while let Some((before, after)) = rest.split_once(old).filter(|_| !old.is_empty()) {
            extend("replace", replaced, before)?;
            extend("replace", replaced, new)?;
            rest = after;
        }
        extend("replace", replaced, rest).map(Some)
    })
}

/// The first `separators` arguments, of which there is one or none, go between the others.
fn join(rows: &mut Rows, name: &str, separators: usize) -> Option<Data> {
    let (separator, values) = rows.arguments.split_at_checked(separators)?;
    let between = rows.texts(0).filter(|_| separators == 1);
    rows.each_longer_text(|row, joined| {
        if separator.iter().any(|it| it.states[row] == State::Null) {
            return Ok(None);
        }
        let values = values.iter().filter(|value| value.states[row] == State::Valid);
        for (position, value) in values.enumerate() {
            if let Some(between) = between.filter(|_| position > 0) {
                extend(name, joined, between.str(row))?;
            }
            match &value.data {
                Data::Texts(texts) => extend(name, joined, texts.str(row))?,
                _ => extend(name, joined, if value.is_true(row) { "t" } else { "f" })?,
            }
        }
        Ok(Some(()))
    })
}

fn split_part(rows: &mut Rows) -> Option<Data> {
    let (separators, numbers) = (rows.texts(1)?, rows.integers(2)?);
    rows.each_part(|row, text| {
        let (separator, number) = (separators.str(row), numbers[row]);
        // Always from the start, since separators that overlap would split otherwise from the end.
        let parts = || text.split(separator);
        let part = match number {
            0 => return Err("`split_part` counts parts from 1, or back from -1; not 0".into()),
            _ if separator.is_empty() => (number.unsigned_abs() == 1).then_some(text),
            1.. => parts().nth(number as usize - 1),
            _ => (parts().count().checked_sub(number.unsigned_abs() as usize))
                .and_then(|position| parts().nth(position)),
        };
        Ok(Some(part.map_or(0..0, |part| place_of(part, text))))
    })
}
