//! Checks the columns that the flags name against the table and the files, before any row is sent.

use quadrat_core::{Column, DataType, Error, Result, did_you_mean, invalid, same_name, shown};
use quadrat_input::read::Input;
use quadrat_input::{Options, Types};
use quadrat_proto::v1;

const MAX_LISTED_COLUMNS: usize = 20;
/// Parts of the names that actors tend to have, the likeliest first.
const ACTOR_WORDS: [&str; 11] = [
    "user", "actor", "customer", "visitor", "account", "member", "device", "client", "session",
    "email", "id",
];

/// Lets the table guide the reading.
pub fn adopt(options: &mut Options, table: &v1::Table) -> Result<()> {
    for (flag, given, held) in
        [("--actor", &mut options.actor, &table.actor), ("--time", &mut options.time, &table.time)]
    {
        if let Some(given) = given.as_deref().filter(|given| !same_name(given, held)) {
            let held = if held.is_empty() { "none".to_owned() } else { shown(held) };
            return Err(Error::Conflict(format!(
                "{flag} is {}, but the first load into {} fixed it as {held}; leave the flag out, \
                 or load into a new table",
                shown(given),
                shown(&table.name),
            )));
        }
        *given = Some(held.clone()).filter(|held| !held.is_empty());
    }
    for column in table.columns.iter().filter(|column| !table.empty_columns.contains(&column.name))
    {
        let data_type = column.data_type().ok_or_else(|| {
            invalid!("column {} has a type that needs a newer quadrat", shown(&column.name))
        })?;
        options.existing.push(Column { name: column.name.clone(), data_type });
    }
    Ok(())
}

/// `types` are those of all `inputs`. With `is_whole`, no file of the command was skipped.
pub fn check(
    options: &Options,
    inputs: &[Input<'_>],
    types: &Types,
    table: Option<&v1::Table>,
    is_whole: bool,
) -> Result<()> {
    if table.is_none() && types.names().next().is_none() {
        return Err(invalid!("the input is empty, so there are no columns to make a table of"));
    }
    for (role, name) in [("actor", &options.actor), ("time", &options.time)] {
        let Some(name) = name else { continue };
        let is_new = table.is_none() && !types.contains(name);
        let lacks =
            |input: &&Input<'_>| (is_new || input.has_header()) && !input.types.contains(name);
        if let Some(input) = inputs.iter().find(lacks) {
            return Err(
                no_column(name, &format!("the {role}"), &input.types).context(input.source.name())
            );
        }
    }
    let is_held =
        |name| table.is_some_and(|table| table.columns.iter().any(|c| same_name(&c.name, name)));
    match options
        .types
        .iter()
        .find(|column| !types.contains(&column.name) && !is_held(&column.name))
    {
        Some(column) if is_whole => Err(no_column(&column.name, "--type", types)),
        _ => Ok(()),
    }
}

fn no_column(name: &str, purpose: &str, types: &Types) -> Error {
    let mut hint = did_you_mean(name, types.names()).replace(char::is_control, "?");
    if hint.is_empty() {
        hint = format!("; the columns are {}", listed(types.names()));
    }
    invalid!("no column {} for {purpose}{hint}", shown(name))
}

pub fn no_actor(types: &Types) -> Error {
    let of_type = |is_wanted: fn(DataType) -> bool| {
        types.names().filter(move |name| types.of(name).is_some_and(is_wanted))
    };
    let ids = of_type(|found| matches!(found, DataType::Integer | DataType::Text));
    let rank = |name: &str| {
        let name = name.to_lowercase();
        ACTOR_WORDS.iter().position(|word| name.starts_with(word) || name.ends_with(word))
    };
    let mut likely: Vec<_> = ids.filter(|name| rank(name).is_some()).collect();
    likely.sort_by_key(|name| rank(name));
    let mut message = "a new table needs --actor, the column that says who acted; ".to_owned();
    message += &match likely.is_empty() {
        true => format!("the columns are {}", listed(types.names())),
        false => format!("likely columns: {}", listed(likely.into_iter())),
    };
    if of_type(DataType::is_time).next().is_some() {
        message += &format!("; for --time: {}", listed(of_type(DataType::is_time)));
    }
    Error::Invalid(message)
}

fn listed<'a>(mut names: impl Iterator<Item = &'a str>) -> String {
    let first = Vec::from_iter(names.by_ref().take(MAX_LISTED_COLUMNS).map(shown)).join(", ");
    match names.count() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}
