//! The flags that say how to read files.

use clap::Args;
use clap::builder::{PathBufValueParser, PossibleValuesParser, TypedValueParser};
use encoding_rs::Encoding;
use quadrat_core::time::Zone;
use quadrat_core::{Column, LoadOption, Result, invalid, shown};
use quadrat_input::{Choice, DecimalMark, Options, Quotes, RejectFiles, Separator, TimeFormat};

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
    /// What stands before decimals in CSV, where `1,234` could be either
    #[arg(long, value_name = "MARK", value_parser = choice::<DecimalMark>())]
    pub decimal_mark: Option<DecimalMark>,
    /// What stands between the columns of CSV [default: what fits the file]
    #[arg(long, value_name = "NAME", value_parser = choice::<Separator>())]
    pub separator: Option<Separator>,
    /// How CSV writes a quote within a value; with none, quotes enclose nothing [default: doubled]
    #[arg(long, value_name = "STYLE", value_parser = choice::<Quotes>())]
    pub quotes: Option<Quotes>,
    /// Tells equal files apart by their folders, such as day=2026-01-17, so that each is loaded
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
        let Self { types, actor, time, nulls, time_format, time_zone: zone, .. } = self.clone();
        Options {
            existing: Vec::new(),
            types,
            actor,
            time,
            nulls,
            time_format,
            zone,
            decimal_mark: self.decimal_mark,
            separator: self.separator,
            quotes: self.quotes,
            encoding: self.encoding,
            reads_folders: self.folder_columns,
            has_rejects: self.rejects.is_some(),
            ..Options::default()
        }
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

fn choice<T: Choice + Send + Sync>() -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(T::NAMED.iter().map(|(name, _)| *name)).try_map(|given| {
        let found = T::NAMED.iter().find(|(name, _)| *name == given);
        found.map(|(_, choice)| *choice).ok_or("no such choice")
    })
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

#[cfg(test)]
mod tests {
    use blake3::Hash;
    use clap::Parser;
    use quadrat_input::{InputFile, digest_of_file, digest_of_files as of_files};

    use super::*;

    // Computed from the description in docs/loading.md, with Python's `blake3` package.
    const BARE: &str = "909cfc448e2fc8c757a93b58ccfa1be5c515ca9fa5a31fd351676526eee4b2fa";
    const WITH_OPTIONS: &str = "a26731dcbcf459adae3dba6abccd6a370e1f4f2202dbe9b3d2b961b09ec7b693";
    const BOTH: &str = "c6987388084f58b00c8e999c4c85868cad137cb23566ad43102cb592080446cf";

    #[derive(Parser)]
    struct Flags {
        #[command(flatten)]
        options: ReadOptions,
    }

    fn digest(flags: &str) -> Hash {
        let flags = Flags::parse_from(["load"].into_iter().chain(flags.split_whitespace()));
        let saved = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&saved, "id,v\n1,2\n").unwrap();
        digest_of_file(
            &InputFile::open(saved.path(), &|_| {}).unwrap(),
            &flags.options.for_reading(),
        )
    }

    #[test]
    fn digests_never_change() {
        let bare = digest("");
        let with_options = digest(
            "--null NA --null - --null NA --type V=Text --time-format %d/%m/%Y \
             --time-zone Europe/Paris --encoding latin1 --decimal-mark comma",
        );
        assert_eq!(bare.to_string(), BARE);
        assert_eq!(digest("--actor id --time v --load-id x --rejects r"), bare);
        assert_eq!(with_options.to_string(), WITH_OPTIONS);
        let named = ["", "--quotes none", "--quotes doubled", "--separator comma"].map(digest);
        assert_eq!(std::collections::HashSet::from(named).len(), 4);
        assert_eq!(of_files([bare]), bare);
        assert_eq!(of_files([bare, with_options]).to_string(), BOTH);
        assert_eq!(of_files([with_options, bare]).to_string(), BOTH);
    }
}
