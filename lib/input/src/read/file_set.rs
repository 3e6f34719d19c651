//! The files of one load, taken together: the types that they share, whether they have the columns
//! that the options name, and what the user may not expect of them.

use indexmap::IndexMap;
use itertools::Itertools;
use quadrat_core::{
    DataType, Error, LoadOption, Message, Result, did_you_mean, invalid, message, misread,
    same_name, shown,
};

use super::file::SurveyedFile;
use crate::bytes::file::{InputFile, OnRead};
use crate::columns::names::is_like_name;
use crate::columns::survey::ColumnTypes;
use crate::values::options::Options;

const MAX_LISTED_COLUMNS: usize = 20;
/// Parts of the names that actors tend to have, the likeliest first.
const ACTOR_WORDS: [&str; 11] = [
    "user", "actor", "customer", "visitor", "account", "member", "device", "client", "session",
    "email", "id",
];

pub struct FileSet<'a> {
    pub files: Vec<SurveyedFile<'a>>,
    /// The types that hold the values of all the files.
    pub types: ColumnTypes,
    options: &'a Options,
}

impl<'a> FileSet<'a> {
    pub fn survey(
        files: impl Iterator<Item = &'a InputFile>,
        options: &'a Options,
        on_read: OnRead,
    ) -> Result<Self> {
        let survey = |file| SurveyedFile::new(file, options, on_read).map_err(|it| file.blame(it));
        let files = files.map(survey).collect::<Result<Vec<_>>>()?;
        let mut types = ColumnTypes::default();
        files.iter().for_each(|file| types.merge(&file.types));
        Ok(Self { files, types, options })
    }

    /// `held` are the table's columns, and a new table has none. With `is_whole`, no other file can
    /// bring a column that has a named type.
    pub fn check_columns(&self, held: &[&str], is_whole: bool) -> Result<()> {
        let Self { files, types, options } = self;
        if held.is_empty() && types.is_empty() {
            return Err(invalid!("the input is empty, so there are no columns to make a table of"));
        }
        for (role, name) in [("actor", &options.actor), ("time", &options.time)] {
            let Some(name) = name else { continue };
            let is_new = held.is_empty() && !types.contains(name);
            let mut needing = files.iter().filter(|file| is_new || file.has_header());
            if let Some(lacking) = needing.find(|file| !file.types.contains(name)) {
                let missing = no_column(name, message!("the {}", role), &lacking.types);
                return Err(missing.context(&lacking.file.name));
            }
        }
        let is_known = |name| types.contains(name) || held.iter().any(|it| same_name(it, name));
        match options.types.iter().find(|column| is_whole && !is_known(&column.name)) {
            Some(column) => Err(no_column(&column.name, message!("{}", LoadOption::Type), types)),
            None => Ok(()),
        }
    }

    /// Asks for the actor of a new table, and lists likely columns.
    pub fn ask_for_actor(&self) -> Message {
        let of_type = |is_wanted: fn(DataType) -> bool| {
            self.types.names().filter(move |name| self.types.of(name).is_some_and(is_wanted))
        };
        let ids = of_type(|found| matches!(found, DataType::Integer | DataType::Text));
        let rank = |name: &str| {
            let name = name.to_lowercase();
            ACTOR_WORDS.iter().position(|word| name.starts_with(word) || name.ends_with(word))
        };
        let mut likely: Vec<_> = ids.filter(|name| rank(name).is_some()).collect();
        likely.sort_by_key(|name| rank(name));
        let actors = match likely.is_empty() {
            true => format!("the columns are {}", listed(self.types.names())),
            false => format!("likely columns: {}", listed(likely.into_iter())),
        };
        let need = message!("needs {}, the column that says who acted", LoadOption::Actor);
        match &*listed(of_type(DataType::is_time)) {
            "" => message!("a new table {}; {}", need, actors),
            times => {
                message!("a new table {}; {}; for {}: {}", need, actors, LoadOption::Time, times)
            }
        }
    }

    /// What the user may not expect. A note that is true of several files is given once.
    pub fn notes(&self, held: &[&str]) -> Vec<Message> {
        let mut files_by_note = IndexMap::new();
        for file in &self.files {
            for note in file.notes(&self.types) {
                files_by_note.entry(note).or_insert((&file.file.name, 0)).1 += 1;
            }
        }
        let placed = files_by_note.into_iter().map(|(note, (name, files))| match files - 1 {
            0 => message!("{}: {}", name, note),
            1 => message!("{} and 1 more file: {}", name, note),
            others => message!("{} and {} more files: {}", name, others, note),
        });
        let absent = Vec::from_iter(held.iter().filter(|name| !self.types.contains(name)));
        let new = self.types.names().filter(|name| !held.iter().any(|it| same_name(it, name)));
        let twins = new.filter_map(|name| {
            let twin = shown(absent.iter().find(|held| is_like_name(held, name))?);
            Some(message!("{} is a new column, apart from the table's {}", shown(name), twin))
        });
        placed.chain(self.types.notes()).chain(twins).collect()
    }
}

fn no_column(name: &str, purpose: Message, types: &ColumnTypes) -> Error {
    let mut hint = did_you_mean(name, types.names()).replace(char::is_control, "?");
    if hint.is_empty() {
        hint = format!("; the columns are {}", listed(types.names()));
    }
    misread!("no column {} for {}{}", shown(name), purpose, hint)
}

pub(super) fn listed<'a>(mut names: impl Iterator<Item = &'a str>) -> String {
    let first = names.by_ref().take(MAX_LISTED_COLUMNS).map(shown).join(", ");
    match names.count() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}
