//! `demo`: a throw-away cluster, a month of generated events, and the queries that Quadrat is for.

mod actions;
mod events;
mod load;
mod shop;

use std::time::Instant;

use clap::{Args, value_parser};
use indicatif::ProgressBar;
use quadrat_core::Result;
use quadrat_proto::v1::DefineExpressionRequest;
use quadrat_service::from_status;

pub use self::load::load_events;
use crate::client::Connection;
use crate::output::{Format, counted, footer, note, print, print_result};
use crate::process::Process;
use crate::servers::{Addresses, ClusterArgs, LocalCluster};

const MAX_ROWS: u64 = 10_000_000_000;

const QUERIES: [(&str, &str); 5] = [
    (
        "Unique users by platform. Large groups are sampled; small ones are exact.",
        "SELECT platform, COUNT(DISTINCT user_id) AS users, COUNT(*) AS events
FROM events
GROUP BY platform ORDER BY users DESC",
    ),
    (
        "Daily users, against the week before.",
        "SELECT date_trunc('day', ts) AS day,
       COUNT(DISTINCT user_id) AS users,
       time_offset(COUNT(DISTINCT user_id), '1 week') AS week_before
FROM events
WHERE ts >= '2026-01-24' AND ts < '2026-01-31'
GROUP BY day ORDER BY day",
    ),
    (
        "Any column can be counted, under any filter.",
        "SELECT country, COUNT(DISTINCT url) AS pages,
       COUNT(DISTINCT user_id) FILTER (WHERE event = 'purchase') AS buyers
FROM events
WHERE country IN ('US', 'BR', 'DE', 'JP', 'NZ')
GROUP BY country ORDER BY pages DESC",
    ),
    (
        "A funnel: of one week's viewers, who filled a cart and then bought, within a day?",
        "SELECT platform,
       COUNT(DISTINCT user_id) FILTER (WHERE depth >= 1) AS viewed,
       COUNT(DISTINCT user_id) FILTER (WHERE depth >= 2) AS carted,
       COUNT(DISTINCT user_id) FILTER (WHERE depth >= 3) AS bought
FROM (SELECT user_id, ts, platform,
             funnel('1 day', event = 'view', event = 'add_to_cart', event = 'purchase')
               OVER (PARTITION BY user_id ORDER BY ts) AS depth
      FROM events)
WHERE ts >= '2026-01-19' AND ts < '2026-01-26'
GROUP BY platform ORDER BY viewed DESC",
    ),
    (
        "A cohort table: who came back in later weeks? `joined` names each user's first time.",
        "SELECT cohort, COUNT(DISTINCT user_id) AS users,
       NULLIF(COUNT(DISTINCT user_id) FILTER (WHERE week = 1), 0) AS week_1,
       NULLIF(COUNT(DISTINCT user_id) FILTER (WHERE week = 2), 0) AS week_2,
       NULLIF(COUNT(DISTINCT user_id) FILTER (WHERE week = 3), 0) AS week_3
FROM (SELECT user_id, date_trunc('week', joined)::date AS cohort,
             date_diff('week', joined, ts) AS week
      FROM events WHERE ts < '2026-01-26')
GROUP BY cohort ORDER BY cohort",
    ),
];

/// Named expressions. The dashboard offers them, and puts the measures on the table's board.
const DEFINITIONS: [(&str, &str); 4] = [
    ("joined", "MIN(ts) OVER (PARTITION BY user_id)"),
    ("purchased", "event = 'purchase'"),
    ("purchasers", "COUNT(DISTINCT user_id) FILTER (WHERE purchased)"),
    ("revenue", "round(SUM(amount) FILTER (WHERE purchased))"),
];

const POSTGRES_HELP: &str = "Where to serve PostgreSQL's protocol, for psql and SQL tools";

#[derive(Args)]
// A demo that won't keep serving needn't compete for the usual ports.
#[command(mut_arg("listen", |flag| flag.default_value_if("exit", "true", "127.0.0.1:0")))]
#[command(mut_arg("http", |flag| flag.default_value_if("exit", "true", "127.0.0.1:0")))]
#[command(mut_arg("postgres", |flag| flag.default_value("127.0.0.1:0").help(POSTGRES_HELP)))]
pub struct DemoArgs {
    /// How many events to generate
    #[arg(long, value_name = "N", default_value_t = 2_000_000)]
    #[arg(value_parser = value_parser!(u64).range(1..=MAX_ROWS))]
    rows: u64,
    /// Stop after showing the queries
    #[arg(long)]
    pub exit: bool,
    #[command(flatten)]
    pub cluster: ClusterArgs,
}

pub async fn run(args: DemoArgs, process: &Process) -> Result<()> {
    let listeners = args.cluster.listen.bind().await?;
    let folder = process.throw_away_folder()?;
    let store = LocalCluster::open_store(&folder).await?;
    let serving = Some((listeners, args.cluster.clean_up.retention()));
    let cluster = LocalCluster::start(store, &folder, &args.cluster.local, serving).await?;
    process.unless_stopped(show(&args, &cluster)).await?;
    if args.exit { Ok(()) } else { cluster.servers.run_until(process).await }
}

async fn show(args: &DemoArgs, cluster: &LocalCluster) -> Result<()> {
    cluster.ready().await;
    let connection = Connection::within(cluster).await?;
    let (rows, shards) =
        (counted(args.rows, "generated event"), counted(args.cluster.local.shards.into(), "shard"));
    note(format!("Loading {rows} into {shards}..."));
    let started = Instant::now();
    load_events(&connection, "events", String::new(), args.rows, ProgressBar::new(args.rows))
        .await?;
    note(format!("Loaded in {:.1} s.", started.elapsed().as_secs_f64()));
    for (name, expression) in DEFINITIONS {
        let request = DefineExpressionRequest {
            table: "events".into(),
            name: name.into(),
            expression: expression.into(),
        };
        connection.tables().define_expression(request).await.map_err(from_status)?;
    }

    for (purpose, sql) in QUERIES {
        print(&format!("\n-- {purpose}\n{sql};\n"))?;
        let result = connection.query(sql, &[]).await?;
        let footer = footer(&result);
        print_result(result, Format::Table, false)?;
        print(&format!("{footer}\n"))?;
    }
    print(&next_steps(cluster.addresses, args.exit))?;
    note(cluster.addresses);
    Ok(())
}

fn next_steps(Addresses { scheme, grpc, http, postgres }: Addresses, exit: bool) -> String {
    // As it was called, since after `cargo run` it is not on the PATH.
    let quadrat = std::env::args_os().next().unwrap_or_default();
    let quadrat = quadrat.display();
    let own_file =
        format!("  {quadrat} query --file FILE --actor COLUMN 'SELECT COUNT(*) FROM events'\n");
    let psql = postgres.map(|at| format!("  psql -h {} -p {}\n", at.ip(), at.port()));
    let psql = psql.unwrap_or_default();
    match http.filter(|_| !exit) {
        None => format!("\nTo query a CSV, JSON Lines or Parquet file of your own:\n{own_file}\n"),
        Some(http) => format!(
            "\nThe cluster is still serving. Open its dashboard:\n  \
             {scheme}://{http}/#board?overview=events\n\
             Or, in another terminal, try:\n  \
             {quadrat} query --server {scheme}://{grpc}\n\
             {psql}  \
             curl {scheme}://{http}/v1/query -d '{{\"sql\": \"SELECT COUNT(DISTINCT url) FROM events\"}}'\n\
             {own_file}Ctrl-C stops it, and removes its data.\n\n"
        ),
    }
}
