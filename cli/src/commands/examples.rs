//! The examples that end `--help`. Each fits 80 columns, since a wrapped line can't be pasted.

pub const DEMO: &str = "Examples:
  quadrat demo
  quadrat demo --rows 100000 --exit";

pub const UP: &str = "Examples:
  quadrat up --data my-data
  quadrat up --data my-data --shards 8 --memory-budget 16GiB";

pub const SHARD_SERVER: &str = r"Examples:
  quadrat shard-server --store data/store --cache data/cache \
    --shard 0 --shards 2 --listen 127.0.0.1:7430";

pub const MERGE_SERVER: &str = r"Examples:
  quadrat merge-server --store data/store \
    --shard-servers 127.0.0.1:7430,127.0.0.1:7431";

pub const LOAD: &str = "Examples:
  # The first load makes the table, and fixes its actor and its time column
  quadrat load visits visits.csv --actor user_id --time ts
  # Without a server
  quadrat load --data my-data visits visits.csv --actor user_id --time ts
  # See how a file would be read
  quadrat load visits more.csv --dry-run
  # Set bad rows aside, and load the rest
  quadrat load visits more.csv --rejects bad.csv
  # Commit a pipe as it flows
  tail -f visits.jsonl | quadrat load visits - --follow";

pub const QUERY: &str = r#"Examples:
  quadrat query 'SELECT COUNT(DISTINCT user_id) FROM visits'
  quadrat query 'SELECT COUNT(*) FROM visits WHERE platform = $1' --param web
  # Each day against the same day a week before, as CSV
  quadrat query --format csv "SELECT ts::date AS day, COUNT(DISTINCT user_id),
    time_offset(COUNT(DISTINCT user_id), '1 week') FROM visits GROUP BY day"
  # With its types, for pandas, Polars or DuckDB
  quadrat query --format parquet 'SELECT * FROM visits' > visits.parquet
  # A file, with no server and no table
  quadrat query --file visits.csv --actor user_id 'SELECT COUNT(*) FROM events'"#;

pub const DEFINE: &str = r#"Examples:
  quadrat define visits on_web "platform = 'web'"
  quadrat define visits users 'COUNT(DISTINCT user_id)'
  quadrat define visits joined 'MIN(ts) OVER (PARTITION BY user_id)'"#;

pub const STATS: &str = "Examples:
  quadrat stats visits
  # With the column's top values and histogram
  quadrat stats visits platform";

pub const ESTIMATE: &str = r#"Examples:
  quadrat estimate visits "platform = 'web' AND ts >= '2026-01-12'"
  quadrat estimate visits 'user_id > 1' --method cms-uniform"#;

pub const ESTIMATE_JOIN: &str = "Examples:
  quadrat estimate-join visits.user_id orders.customer";

pub const ALTER: &str = "Examples:
  quadrat alter visits --type zip=text
  quadrat alter visits --rename url=page --drop debug";

pub const DELETE: &str = "Examples:
  quadrat delete visits --actor 17 42";

pub const EXPIRE: &str = "Examples:
  quadrat expire visits --after '90 days'
  quadrat expire visits --after never";

pub const EXPORT: &str = "Examples:
  quadrat export visits backup";

pub const LOADTEST: &str = "Examples:
  quadrat loadtest --queries mix.sql --rate 100 --duration 30s";

pub const COMPLETIONS: &str = "Examples:
  quadrat completions bash > ~/.local/share/bash-completion/completions/quadrat
  quadrat completions fish > ~/.config/fish/completions/quadrat.fish
  # Into a folder that is in $fpath
  quadrat completions zsh > ~/.zfunc/_quadrat";

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, FromArgMatches};

    use crate::commands::Cli;

    #[test]
    fn every_example_fits_the_screen_and_is_right_usage() {
        let mut parsed = 0;
        for command in Cli::command().get_subcommands() {
            let Some(help) = command.get_after_help().map(ToString::to_string) else { continue };
            assert!(help.lines().all(|line| line.len() < 80), "{help}");
            let joined = help.replace("\\\n", "").replace("\n    ", " ");
            for example in joined.lines().skip(1).filter(|line| !line.starts_with("  #")) {
                let words = shlex::split(example).unwrap().into_iter();
                let words = words.skip_while(|word| word != "quadrat").take_while(|it| it != ">");
                let matches = Cli::command().try_get_matches_from(words);
                let matches = matches.unwrap_or_else(|error| panic!("{example}\n{error}"));
                let (name, given) = matches.subcommand().unwrap();
                assert_eq!(name, command.get_name(), "{example}");
                let cli = Cli::from_arg_matches(&matches).unwrap();
                assert_eq!(cli.command.check(given), Ok(()), "{example}");
                parsed += 1;
            }
        }
        assert!(parsed > 0);
    }
}
