//! `define` and `undefine`.

use clap::Args;
use quadrat_core::Result;
use quadrat_proto::v1;
use serde_json::json;

use crate::client::ClientArgs;
use crate::output::print_outcome;

#[derive(Args)]
pub struct DefineArgs {
    /// The table's name
    table: String,
    /// What queries will call it. An expression that has this name already is replaced
    name: String,
    /// A row expression, or a measure such as 'COUNT(DISTINCT user_id)'. One that holds a window is a
    /// property: it is computed from all of the table's rows, whatever a query's WHERE keeps
    #[arg(allow_hyphen_values = true)]
    expression: String,
    #[command(flatten)]
    client: ClientArgs,
}

#[derive(Args)]
pub struct UndefineArgs {
    /// The table's name
    table: String,
    /// The expression's name
    name: String,
    #[command(flatten)]
    client: ClientArgs,
}

pub async fn define(DefineArgs { table, name, expression, client }: DefineArgs) -> Result<()> {
    let request =
        v1::DefineExpressionRequest { table: table.clone(), name: name.clone(), expression };
    let v1::DefineExpressionResponse { version, replaced } =
        client.call_tables(async |it| it.define_expression(request).await).await?;
    let verb = if replaced { "redefined" } else { "defined" };
    let report = json!({"table": table, "name": name, "replaced": replaced, "version": version});
    print_outcome(client.format, &format!("{verb} `{name}` in `{table}`"), &report)
}

pub async fn undefine(UndefineArgs { table, name, client }: UndefineArgs) -> Result<()> {
    let request = v1::UndefineExpressionRequest { table: table.clone(), name: name.clone() };
    let reply = client.call_tables(async |it| it.undefine_expression(request).await).await?;
    let report = json!({"table": table, "name": name, "version": reply.version});
    print_outcome(client.format, &format!("removed `{name}` from `{table}`"), &report)
}
