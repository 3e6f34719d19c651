//! PostgreSQL's protocol, message by message. `tests/clients` tries it with real drivers.

mod access;
mod answers;
mod client;
mod fuzz;
mod limits;
mod sessions;
mod statements;

use rand::prelude::*;

pub use self::client::Client;
use self::client::*;
use crate::harness::Cluster;

const BOOL: u32 = 16;
const INT8: u32 = 20;
const TEXT: u32 = 25;
const FLOAT8: u32 = 701;
const TIMESTAMPTZ: u32 = 1184;

struct Event {
    /// Of January 2026, at 23:30 UTC.
    day: u32,
    user: u32,
    platform: &'static str,
    amount: u32,
}

fn events() -> Vec<Event> {
    let mut random = StdRng::seed_from_u64(18);
    let event = |_| Event {
        day: random.random_range(5..9),
        user: random.random_range(0..700),
        platform: ["web", "ios", "it's"][random.random_range(0..3)],
        amount: random.random_range(1..1000),
    };
    (0..3000).map(event).collect()
}

/// With [`events`] in the table `events`, and a limit that makes its unique counts estimates.
fn cluster(flags: &[&str]) -> Cluster {
    let cluster =
        Cluster::up_with(2, &[&["--postgres=127.0.0.1:0", "--unique-limit=32"], flags].concat());
    for (part, events) in events().chunks(1000).enumerate() {
        let line = |Event { day, user, platform, amount }: &Event| {
            format!("2026-01-{day:02}T23:30:00Z,{user},{platform},{amount}\n")
        };
        let csv =
            format!("ts,user_id,platform,amount\n{}", String::from_iter(events.iter().map(line)));
        cluster.load("events", &format!("{part}.csv"), csv, &["--actor=user_id", "--time=ts"]);
    }
    cluster
}

fn connect(cluster: &Cluster) -> Client {
    Client::log_in(cluster.merge.postgres(), &[], "").unwrap()
}

fn count_of(holds: impl Fn(&Event) -> bool) -> String {
    events().iter().filter(|event| holds(event)).count().to_string()
}

fn metric(cluster: &Cluster, name: &str) -> f64 {
    let body = cluster.merge.request("GET", "/metrics", &[], "").body;
    body.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok()).unwrap_or(0.0)
}
