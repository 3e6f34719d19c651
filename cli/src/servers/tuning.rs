//! The flags that size a server, and set its patience.

use std::time::Duration;

use clap::{Args, value_parser};
use quadrat_core::Result;
use quadrat_merge_server::api::{Admission, Retention};
use quadrat_merge_server::ingest::MAX_LOADS;
use quadrat_merge_server::query::Limits;
use quadrat_service::resources::Resources;
use quadrat_service::resources::machine::default_budget_bytes;
use quadrat_store::KeptBatches;

use crate::flags::{clean_up_age, short_span, size_bytes};

const MAX_THREADS: i64 = 4096;
const MAX_QUERIES: i64 = 1 << 20;

#[derive(Args)]
pub struct ResourceArgs {
    /// The memory that queries, loads and unsent results may use together, such as 512MiB [default:
    /// about half of the container's or machine's, at most 4GiB]
    #[arg(long, env = "QUADRAT_MEMORY_BUDGET", value_name = "SIZE", value_parser = size_bytes)]
    memory_budget: Option<usize>,
    /// Threads that scan, index and merge [default: one per core]
    #[arg(long, env = "QUADRAT_THREADS", value_name = "N")]
    #[arg(value_parser = value_parser!(u32).range(1..=MAX_THREADS))]
    threads: Option<u32>,
}

impl ResourceArgs {
    /// A process calls this once.
    pub fn resources(&self) -> Resources {
        let budget_bytes = self.memory_budget.unwrap_or_else(default_budget_bytes);
        let resources = Resources::new(self.threads.unwrap_or(0) as usize, budget_bytes);
        super::allocator::keep_near_budget(resources.clone());
        resources
    }
}

#[derive(Args)]
pub struct QueryLimitArgs {
    /// The default `unique_limit`: how many values a shard keeps per group before it samples
    #[arg(long, env = "QUADRAT_UNIQUE_LIMIT", value_name = "N")]
    #[arg(default_value_t = Limits::default().unique_limit, value_parser = value_parser!(u32).range(1..))]
    unique_limit: u32,
    /// The same, when the actor is counted [default: as --unique-limit]
    #[arg(long, env = "QUADRAT_ACTOR_UNIQUE_LIMIT", value_name = "N")]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    actor_unique_limit: Option<u32>,
    /// The highest `unique_limit` that a query may ask for
    #[arg(long, env = "QUADRAT_MAX_UNIQUE_LIMIT", value_name = "N")]
    #[arg(default_value_t = Limits::default().max_unique_limit, value_parser = value_parser!(u32).range(1..))]
    max_unique_limit: u32,
    /// How many queries run at once
    #[arg(long, env = "QUADRAT_MAX_QUERIES", value_name = "N", default_value_t = 8)]
    #[arg(value_parser = value_parser!(u32).range(1..=MAX_QUERIES))]
    max_queries: u32,
    /// How many more may wait; the rest are refused
    #[arg(long, env = "QUADRAT_MAX_QUEUED", value_name = "N", default_value_t = 128)]
    #[arg(value_parser = value_parser!(u32).range(0..=MAX_QUERIES))]
    max_queued: u32,
    /// How many loads and batches of events may be in progress; the rest are refused
    #[arg(long, env = "QUADRAT_MAX_LOADS", value_name = "N", default_value_t = MAX_LOADS)]
    #[arg(value_parser = value_parser!(u32).range(1..=i64::from(MAX_LOADS)))]
    pub max_loads: u32,
}

impl QueryLimitArgs {
    pub fn check(&self) -> Result<(), String> {
        let Limits { unique_limit, actor_unique_limit, max_unique_limit } = self.unique_limits();
        let defaults = [("unique-limit", unique_limit), ("actor-unique-limit", actor_unique_limit)];
        match defaults.into_iter().find(|(_, limit)| *limit > max_unique_limit) {
            None => Ok(()),
            Some((flag, limit)) => {
                Err(format!("--{flag} ({limit}) is above --max-unique-limit ({max_unique_limit})"))
            }
        }
    }

    pub fn unique_limits(&self) -> Limits {
        Limits {
            unique_limit: self.unique_limit,
            actor_unique_limit: self.actor_unique_limit.unwrap_or(self.unique_limit),
            max_unique_limit: self.max_unique_limit,
        }
    }

    pub fn admission(&self) -> Admission {
        Admission::new(self.max_queries, self.max_queued)
    }
}

#[derive(Args)]
pub struct CleanUpArgs {
    /// How long files stay in the store once nothing needs them, such as 10min or 2d
    #[arg(long, env = "QUADRAT_CLEAN_UP_AFTER", value_name = "SPAN", default_value = "1min")]
    #[arg(value_parser = clean_up_age)]
    clean_up_after: Duration,
    /// How long a table's log keeps the entries that its checkpoints cover
    #[arg(long, env = "QUADRAT_KEEP_LOG", value_name = "SPAN", default_value = "1d")]
    #[arg(value_parser = clean_up_age)]
    keep_log: Duration,
    /// How many of its latest batches a table knows again when they are sent twice
    #[arg(long, env = "QUADRAT_KEEP_BATCH_IDS", value_name = "N", default_value_t = 100_000)]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    keep_batch_ids: u32,
    /// For how long it knows every batch, however many there are
    #[arg(long, env = "QUADRAT_KEEP_BATCH_IDS_FOR", value_name = "SPAN", default_value = "24h")]
    #[arg(value_parser = clean_up_age)]
    keep_batch_ids_for: Duration,
}

impl CleanUpArgs {
    pub fn retention(&self) -> Retention {
        let batches =
            KeptBatches { count: self.keep_batch_ids as usize, age: self.keep_batch_ids_for };
        Retention { unused_files: self.clean_up_after, log: self.keep_log, batches }
    }
}

#[derive(Args, Clone, Copy, Default)]
pub struct TimingArgs {
    /// After SIGTERM, how long to go on serving while saying "not ready"
    #[arg(long, env = "QUADRAT_DRAIN_DELAY", value_name = "SPAN", default_value = "1s")]
    #[arg(value_parser = short_span)]
    pub drain_delay: Duration,
    /// After that, how long the calls in progress have to end
    #[arg(long, env = "QUADRAT_DRAIN_TIMEOUT", value_name = "SPAN", default_value = "30s")]
    #[arg(value_parser = short_span)]
    pub drain_timeout: Duration,
    /// Log the queries that take this long; 0s logs them all
    #[arg(long, env = "QUADRAT_SLOW_QUERY", value_name = "SPAN", default_value = "1s")]
    #[arg(value_parser = short_span)]
    pub slow_query: Duration,
}

impl TimingArgs {
    /// For servers that last one command, which nobody watches or waits for.
    pub const UNWATCHED: Self = Self {
        drain_delay: Duration::ZERO,
        drain_timeout: Duration::ZERO,
        slow_query: Duration::MAX,
    };
}
