//! The flags that say how to read files.

use std::collections::BTreeSet;

use clap::Args;
use clap::builder::{PathBufValueParser, TypedValueParser};
use encoding_rs::Encoding;
use indicatif::ProgressBar;
use quadrat_core::time::Zone;
use quadrat_core::{Column, LoadOption, Result, invalid, shown};
use quadrat_input::read::{RejectFiles, Settings, Source};
use quadrat_input::{DecimalMark, Options, TimeFormat};

use super::digest;

#[derive(Args, Clone, Debug, Default)]
pub struct ReadOptions {
    /// The column that says who acted, which rows are placed by. A new table needs one
    #[arg(long, value_name = "COLUMN")]
    pub actor: Option<String>,
    /// The column that says when, for a new table
    #[arg(long, value_name = "COLUMN")]
    pub time: Option<String>,
    /// Text that is NULL in every column. May be repeated
    #[arg(long = "null", value_name = "TEXT", allow_negative_numbers = true)]
    pub nulls: Vec<String>,
    /// Reads a column as integer, float, text, boolean, date or timestamp, rounding if it must.
    /// May be repeated
    #[arg(long = "type", value_name = "COLUMN=TYPE", value_parser = typed_column)]
    pub types: Vec<Column>,
    /// How times are written: a strptime pattern such as '%d/%m/%Y %H:%M', or epoch-seconds,
    /// epoch-milliseconds, epoch-microseconds, epoch-nanoseconds or spreadsheet-days
    #[arg(long, value_name = "FORMAT")]
    pub time_format: Option<TimeFormat>,
    /// The zone of times that have no offset, such as Europe/Paris [default: UTC]
    #[arg(long, value_name = "ZONE", value_parser = Zone::named)]
    pub time_zone: Option<Zone>,
    /// The encoding of text files, such as windows-1252 [default: UTF-8]
    #[arg(long, value_parser = encoding)]
    pub encoding: Option<&'static Encoding>,
    /// What stands before decimals in CSV, where `1,234` could be either: point or comma
    #[arg(long, value_name = "MARK")]
    pub decimal_mark: Option<DecimalMark>,
    /// Reads folders named as day=2026-01-17 as a column of the files in them
    #[arg(long)]
    pub folder_columns: bool,
    /// Names this load, so that it is loaded only once [default: a digest of each file]
    #[arg(long, value_name = "ID", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub load_id: Option<String>,
    /// Keeps bad rows in this file, with their lines and causes, and loads the rest
    #[arg(long, value_name = "FILE", value_parser = PathBufValueParser::new().map(RejectFiles::at))]
    pub rejects: Option<RejectFiles>,
    /// `load --replace`.
    #[arg(skip)]
    pub replace: bool,
}

impl ReadOptions {
    /// The options for a new table.
    pub(super) fn for_reading(&self) -> Options {
        Options {
            existing: Vec::new(),
            types: self.types.clone(),
            actor: self.actor.clone(),
            time: self.time.clone(),
            nulls: self.nulls.clone(),
            time_format: self.time_format.clone(),
            zone: self.time_zone.clone(),
            decimal_mark: self.decimal_mark,
            has_rejects: self.rejects.is_some(),
        }
    }

    pub(super) fn settings(&self, options: Options, progress: ProgressBar) -> Settings {
        Settings { options, encoding: self.encoding, reads_folders: self.folder_columns, progress }
    }

    pub(super) fn digest_of(&self, source: &Source) -> blake3::Hash {
        let mut meanings = self.meanings();
        if self.folder_columns {
            meanings.extend(source.partitions.iter().map(|it| ("folder-columns", it.name.clone())));
        }
        digest::of_file(source.content(), &meanings)
    }

    /// The options given that change what a file means, as flag and value. They go into its
    /// digest, so these spellings are part of the store's format.
    pub(super) fn meanings(&self) -> BTreeSet<(&'static str, String)> {
        // The actor and the time belong to the table: a retry may leave them out.
        let Self {
            actor: _,
            time: _,
            load_id: _,
            rejects: _,
            replace: _,
            folder_columns: _,
            nulls,
            types,
            time_format,
            time_zone,
            encoding,
            decimal_mark,
        } = self;
        let typed =
            |column: &Column| format!("{}={}", column.name.to_lowercase(), column.data_type);
        (nulls.iter().map(|null| ("null", null.clone())))
            .chain(types.iter().map(|column| ("type", typed(column))))
            .chain(time_format.iter().map(|format| ("time-format", format.to_string())))
            .chain(time_zone.iter().map(|zone| ("time-zone", zone.name().to_lowercase())))
            .chain(encoding.iter().map(|encoding| ("encoding", encoding.name().to_lowercase())))
            .chain(decimal_mark.iter().map(|mark| ("decimal-mark", mark.name().to_owned())))
            .collect()
    }
}

/// Spells an option that a message names as its flag, fit to paste into a shell.
pub fn flag(option: LoadOption, value: Option<&str>) -> String {
    let name = option.name();
    match value {
        None => format!("--{name}"),
        Some(value) if value.chars().all(|c| c.is_alphanumeric() || "_.=-".contains(c)) => {
            format!("--{name} {value}")
        }
        Some(value) => {
            format!("--{name} '{}'", value.replace(char::is_control, "?").replace('\'', r"'\''"))
        }
    }
}

fn typed_column(text: &str) -> Result<Column> {
    let (name, data_type) =
        text.rsplit_once('=').ok_or_else(|| invalid!("write it as COLUMN=TYPE, as in zip=text"))?;
    Ok(Column { name: name.trim().to_owned(), data_type: data_type.trim().parse()? })
}

fn encoding(label: &str) -> Result<&'static Encoding> {
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
        invalid!(
            "no encoding {}; some are utf-8, utf-16le, windows-1252 and shift_jis",
            shown(label)
        )
    })
}
