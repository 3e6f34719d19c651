//! `alter`.

use clap::{ArgMatches, Args, Command, FromArgMatches};
use quadrat_core::{Column, DataType, Result, invalid, shown};
use quadrat_proto::v1;
use quadrat_proto::v1::alter_table_request::Change;
use serde_json::json;

use crate::client::{ClientArgs, reply};
use crate::output::print_outcome;

#[derive(Args)]
pub struct AlterArgs {
    /// The table's name
    table: String,
    #[command(flatten)]
    changes: InOrder,
    #[command(flatten)]
    client: ClientArgs,
}

#[derive(Args)]
#[group(required = true)]
struct ChangeFlags {
    /// Give a column another name
    #[arg(long, value_name = "OLD=NEW", value_parser = rename)]
    rename: Vec<ColumnChange>,
    /// Remove a column, and erase its values
    #[arg(long, value_name = "COLUMN", value_parser = drop)]
    drop: Vec<ColumnChange>,
    /// Give a column another type: integer, float, text, boolean, date or timestamp
    #[arg(long = "type", id = "type", value_name = "COLUMN=TYPE", value_parser = retype)]
    retype: Vec<ColumnChange>,
}

#[derive(Clone)]
struct ColumnChange {
    column: String,
    change: Change,
    /// What to say once it is made.
    outcome: String,
}

fn rename(text: &str) -> Result<ColumnChange> {
    let (old, new) = text.split_once('=').ok_or_else(|| invalid!("write it as OLD=NEW"))?;
    let outcome = format!("renamed {} to {}", shown(old), shown(new));
    Ok(ColumnChange { column: old.into(), change: Change::Rename(new.into()), outcome })
}

fn drop(column: &str) -> Result<ColumnChange> {
    let outcome = format!("dropped {}", shown(column));
    Ok(ColumnChange { column: column.into(), change: Change::Drop(true), outcome })
}

fn retype(text: &str) -> Result<ColumnChange> {
    let (name, data_type) =
        text.rsplit_once('=').ok_or_else(|| invalid!("write it as COLUMN=TYPE"))?;
    let data_type: DataType = data_type.trim().parse()?;
    let outcome = format!("changed {} to {data_type}", shown(name));
    let v1::Column { name, r#type } = (&Column { name: name.into(), data_type }).into();
    Ok(ColumnChange { column: name, change: Change::Type(r#type), outcome })
}

/// The changes as they were typed, since one may depend on another.
struct InOrder(Vec<ColumnChange>);

impl FromArgMatches for InOrder {
    fn from_arg_matches(given: &ArgMatches) -> Result<Self, clap::Error> {
        let ChangeFlags { rename, drop, retype } = ChangeFlags::from_arg_matches(given)?;
        let mut all = Vec::new();
        for (flag, changes) in [("rename", rename), ("drop", drop), ("type", retype)] {
            all.extend(given.indices_of(flag).into_iter().flatten().zip(changes));
        }
        all.sort_by_key(|(index, _)| *index);
        Ok(Self(all.into_iter().map(|(_, change)| change).collect()))
    }

    fn update_from_arg_matches(&mut self, given: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(given).map(|new| *self = new)
    }
}

impl Args for InOrder {
    fn augment_args(command: Command) -> Command {
        ChangeFlags::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        ChangeFlags::augment_args_for_update(command)
    }
}

pub async fn run(AlterArgs { table, changes, client }: AlterArgs) -> Result<()> {
    let connection = client.connect_existing().await?;
    let (mut made, mut last, mut failure) = (Vec::new(), None, None);
    for ColumnChange { column, change, outcome } in changes.0 {
        let request = v1::AlterTableRequest { table: table.clone(), column, change: Some(change) };
        match reply(connection.tables().alter_table(request).await) {
            Ok(response) => last = Some(response),
            Err(error) if made.is_empty() => return Err(error),
            Err(error) => {
                failure = Some(
                    error.context(format_args!("{}, but the next change failed", made.join(", "))),
                );
                break;
            }
        }
        made.push(outcome);
    }
    let v1::AlterTableResponse { version, erased_within_seconds } = last.unwrap_or_default();
    let (sentence, report) =
        (format!("{} in `{table}`", made.join(", ")), json!({"table": table, "version": version}));
    let printed = failure.map_or_else(|| print_outcome(client.format, &sentence, &report), Err);
    printed.and(connection.erase(&table, Some(erased_within_seconds)).await)
}
