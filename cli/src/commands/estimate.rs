//! `estimate-rows`, `estimate` and `estimate-join`.

use clap::Args;
use quadrat_core::Result;
use quadrat_merge_server::api::render::json;
use quadrat_proto::v1::{EstimateJoinRequest, EstimatePredicateRequest, EstimateRowsRequest};
use quadrat_sketch::HASH_CODES;
use serde_json::json;

use crate::client::ClientArgs;
use crate::output::{counted, grouped, print_outcome};

#[derive(Args)]
pub struct RowsArgs {
    /// The table's name
    table: String,
    /// How many of the hash codes to read: above 0 and at most 100. By default, enough for 1,000 actors
    #[arg(long, value_name = "P", allow_negative_numbers = true)]
    percent: Option<f64>,
    #[command(flatten)]
    client: ClientArgs,
}

#[derive(Args)]
pub struct PredicateArgs {
    /// The table's name
    table: String,
    /// What could follow WHERE, such as "country = 'NZ' AND amount > 10"
    #[arg(allow_hyphen_values = true)]
    predicate: String,
    #[command(flatten)]
    method: MethodArgs,
    #[command(flatten)]
    client: ClientArgs,
}

#[derive(Args)]
pub struct JoinArgs {
    /// One side's column
    #[arg(value_name = "TABLE.COL")]
    left: String,
    /// The other side's
    #[arg(value_name = "TABLE.COL")]
    right: String,
    #[command(flatten)]
    method: MethodArgs,
    #[command(flatten)]
    client: ClientArgs,
}

#[derive(Args)]
struct MethodArgs {
    /// auto, cms-histogram, cms-uniform, cms-heavy-hitters, exact-or-histogram or mcv-histogram
    #[arg(long, value_name = "M", default_value = "auto")]
    method: String,
}

pub async fn rows(RowsArgs { table, percent, client }: RowsArgs) -> Result<()> {
    let request = EstimateRowsRequest { table, percent };
    let reply = client.call_queries(async |it| it.estimate_rows(request).await).await?;
    let rows = counted(reply.estimate, "row");
    let sentence = match reply.hash_codes {
        HASH_CODES => format!("{rows}, from every hash code"),
        codes => format!(
            "about {rows} (95% interval: {} to {}), from {}",
            grouped(reply.low.into()),
            grouped(reply.high.into()),
            counted(codes.into(), "hash code")
        ),
    };
    print_outcome(client.format, &sentence, &json!(reply))
}

pub async fn predicate(
    PredicateArgs { table, predicate, method, client }: PredicateArgs,
) -> Result<()> {
    let request = EstimatePredicateRequest { table, predicate, method: method.method };
    let reply = client.call_queries(async |it| it.estimate_predicate(request).await).await?;
    let sentence = about(reply.rows.into(), &reply.method);
    print_outcome(client.format, &sentence, &json!(reply))
}

pub async fn join(JoinArgs { left, right, method, client }: JoinArgs) -> Result<()> {
    let request = EstimateJoinRequest { left, right, method: method.method };
    let reply = client.call_queries(async |it| it.estimate_join(request).await).await?;
    let sentence = about(reply.rows as i128, &reply.method);
    print_outcome(client.format, &sentence, &json::join_estimate(&reply))
}

fn about(rows: i128, method: &str) -> String {
    format!("about {} row{}, by {method}", grouped(rows), if rows == 1 { "" } else { "s" })
}
