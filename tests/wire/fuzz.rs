//! Sends mutated messages and mutated SQL. Any error will do, but a fault of the server's own.
//!
//! `QUADRAT_FUZZ_SECONDS=600` makes it go on for so long, from a seed that the clock gives.

use std::net::Shutdown;
use std::time::{Duration, Instant, SystemTime};

use super::*;

const ROUNDS: u64 = 1500;
const STATEMENTS: &str = include_str!("statements.sql");
const ODD_WORDS: [&str; 24] = [
    "NULL",
    "''",
    "0",
    "-1",
    "9223372036854775807",
    "1e308",
    "$1",
    "$2",
    "$65535",
    "(",
    ")",
    ",",
    ";",
    "*",
    "'{}'",
    "'{1,NULL}'",
    "ARRAY[]",
    "::text[]",
    "::regclass",
    "'é\\'",
    "\"\"",
    "/*",
    "$$",
    "[1]",
];
const TYPES: [u32; 16] =
    [0, 0, 16, 18, 20, 21, 25, 26, 700, 1082, 1114, 1186, 1700, 1016, 2205, 2950];

struct Mutator {
    random: StdRng,
    statements: Vec<Vec<&'static str>>,
}

impl Mutator {
    fn sql(&mut self) -> String {
        let random = &mut self.random;
        let mut words = self.statements.choose(random).unwrap().clone();
        for _ in 0..[0, 1, 1, 2, 5][random.random_range(0..5)] {
            let (at, other) =
                (random.random_range(0..=words.len()), self.statements.choose(random).unwrap());
            let (from, end) = (
                random.random_range(0..other.len()),
                words.len().min(at + random.random_range(0..3)),
            );
            let put = match random.random_range(0..4) {
                0 => &[][..],
                1 => &[*ODD_WORDS.choose(random).unwrap()],
                2 => &other[from..=from],
                _ => &other[from..other.len().min(from + 9)],
            };
            words.splice(at..end, put.iter().copied());
        }
        words.join(" ")
    }

    fn value(&mut self) -> Option<Vec<u8>> {
        let random = &mut self.random;
        let length = [0, 1, 2, 4, 8, 12, 16, 28][random.random_range(0..8)];
        match random.random_range(0..5) {
            0 => None,
            1 => Some(Vec::from_iter(
                (0..length).map(|_| [0, 0, 0, 1, 20, 127, 128, 255][random.random_range(0..8)]),
            )),
            2 => Some(ODD_WORDS.choose(random).unwrap().replace('\'', "").into()),
            _ => Some(
                ["1", "web", "2026-01-06", "1 day", "{1,2}", "events"][random.random_range(0..6)]
                    .into(),
            ),
        }
    }

    fn messages(&mut self) -> Vec<Message> {
        let sql = self.sql();
        if self.random.random_bool(0.4) {
            return vec![query(&sql)];
        }
        let count = (1..4).filter(|number| sql.contains(&format!("${number}"))).count();
        let values = Vec::from_iter((0..count).map(|_| self.value()));
        let random = &mut self.random;
        let types = Vec::from_iter(
            (0..random.random_range(0..=count)).map(|_| *TYPES.choose(random).unwrap()),
        );
        let [statement, portal] = [(); 2].map(|()| ["", "", "", "c"][random.random_range(0..4)]);
        let formats = [random.random_bool(0.3), random.random()].map(u8::from);
        let mut messages = vec![
            parse(statement, &sql, &types),
            describe('S', statement),
            bind(portal, statement, &Vec::from_iter(values.iter().map(Option::as_deref)), formats),
            describe('P', portal),
            execute(portal, random.random_range(0..3)),
            execute(portal, 0),
        ];
        messages.retain(|_| random.random_bool(0.9));
        if random.random_bool(0.1) {
            messages.shuffle(random);
        }
        messages.into_iter().chain([sync()]).collect()
    }

    fn damage(&mut self, bytes: &mut Vec<u8>) {
        for _ in 0..self.random.random_range(1..4) {
            let at = self.random.random_range(0..bytes.len());
            match self.random.random_range(0..3) {
                0 => bytes[at] = self.random.random(),
                1 => bytes.insert(at, [0, 255][self.random.random_range(0..2)]),
                _ => bytes.truncate(at + 1),
            }
        }
    }
}

fn words_of(statement: &'static str) -> Vec<&'static str> {
    let pieces = statement.split_whitespace().flat_map(|word| word.split_inclusive(['(', ',']));
    pieces
        .flat_map(|piece| <[_; 2]>::from(piece.split_at(piece.trim_end_matches([')', ',']).len())))
        .filter(|it| !it.is_empty())
        .collect()
}

#[test]
fn no_message_and_no_sql_makes_the_server_fail() {
    let seconds = std::env::var("QUADRAT_FUZZ_SECONDS").ok().map(|it| it.parse().unwrap());
    let seed = seconds.map_or(0, |_: u64| SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs());
    let statements = Vec::from_iter(STATEMENTS.split(";\n").filter(|it| !it.is_empty()));
    let mut mutator = Mutator {
        random: StdRng::seed_from_u64(seed),
        statements: statements.iter().copied().map(words_of).collect(),
    };
    let (cluster, guarded) =
        (cluster(&[]), Cluster::up_with(1, &["--postgres=127.0.0.1:0", "--token=full"]));
    let (address, guarded_address) = (cluster.merge.postgres(), guarded.merge.postgres());
    let settings = ["options", "-c statement_timeout=2s"];
    let open = || Client::log_in(address, &settings, "").unwrap();

    let (started, mut client, mut rounds, mut answered) = (Instant::now(), open(), 0, 0);
    while seconds.map_or(rounds < ROUNDS, |it| started.elapsed() < Duration::from_secs(it)) {
        rounds += 1;
        let messages = mutator.messages();
        let mut bytes = Vec::from_iter(messages.iter().flat_map(framed));
        let (mut other, is_damaged) = (None, rounds % 5 == 0);
        if rounds % 25 == 0 {
            let scram =
                [b"SCRAM-SHA-256\0\0\0\0\x0bn,,n=,r=abc".into(), b"c=biws,r=abc,p=AAAA".into()];
            bytes = [
                startup(&settings),
                scram.iter().flat_map(|it: &Vec<u8>| framed(&(b'p', it.clone()))).collect(),
            ]
            .concat();
            other = Some(Client::silent(guarded_address));
        }
        let target = other.as_mut().unwrap_or(&mut client);
        if is_damaged {
            mutator.damage(&mut bytes);
        }
        target.write(&bytes);
        if is_damaged {
            _ = target.stream.shutdown(Shutdown::Write);
        }
        let mut reply = target.reply();
        while is_damaged && reply.status.is_some() && !reply.state().starts_with("XX") {
            reply = target.reply();
        }
        let sent = bytes.escape_ascii();
        assert!(
            !reply.state().starts_with("XX") && (is_damaged || reply.status.is_some()),
            "seed {seed}: {sent}\n{reply:?}"
        );
        answered += u64::from(reply.error.is_none() && !reply.tags.is_empty());
        match reply.status {
            None => client = open(),
            Some('E') => _ = client.run("ROLLBACK"),
            Some(_) => {}
        }
    }
    eprintln!("seed {seed}: {rounds} rounds, of which {answered} were answered");
    assert!(answered > rounds / 20, "only {answered} of {rounds} got past the checks");
    for server in [&cluster.merge, &guarded.merge] {
        assert!(!server.log().contains("panicked"), "seed {seed}");
    }
}
