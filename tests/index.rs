//! The shards' index: it is only a cache, and its shortcuts change no answer.

use std::fmt::Write;
use std::fs;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use serde_json::json;

use crate::harness::{Cluster, run, wait_for};

fn csv(header: &str, rows: impl IntoIterator<Item = String>) -> String {
    rows.into_iter().fold(format!("{header}\n"), |mut all, row| {
        _ = writeln!(all, "{row}");
        all
    })
}

fn segments(cluster: &Cluster) -> Vec<PathBuf> {
    let folders = fs::read_dir(cluster.path("cache")).unwrap().map(|entry| entry.unwrap().path());
    folders
        .flat_map(|folder| fs::read_dir(folder).unwrap())
        .map(|entry| entry.unwrap().path())
        .collect()
}

#[test]
fn a_segment_that_is_written_to_while_it_is_mapped_is_rebuilt() {
    let cluster = Cluster::up(1);
    let rows = (0..3000).map(|n| format!("{},{}", n % 100, n * 7));
    cluster.load("t", "t.csv", csv("id,n", rows), &["--actor=id"]);
    let (sql, expected) =
        ("SELECT COUNT(DISTINCT id), SUM(n) FROM t", json!([[100, 2999 * 1500 * 7]]));
    let harms: [fn(&fs::File, u64); 2] = [
        |file, bytes| file.write_all_at(&vec![1; bytes as usize], 0).unwrap(),
        |file, _| file.set_len(0).unwrap(),
    ];
    for harm in harms {
        assert_eq!(cluster.rows(sql), expected);
        let file = fs::File::options().write(true).open(&segments(&cluster)[0]).unwrap();
        harm(&file, file.metadata().unwrap().len());
        assert_eq!(cluster.rows(sql), expected);
    }
}

#[test]
fn a_damaged_cache_and_a_new_shard_count_give_the_same_answer() {
    let mut cluster = Cluster::up_on_folder(3);
    // Every fifth row has no actor, and half of those have no time either.
    let row = |n: u32| match n % 10 {
        0 => format!(",,{n}"),
        5 => format!(",2026-01-{:02},{n}", n % 28 + 1),
        _ => format!("u{},2026-01-01,{n}", n % 100),
    };
    cluster.load("t", "t.csv", csv("id,day,n", (0..3000).map(row)), &["--actor=id", "--time=day"]);
    let sql = "SELECT COUNT(*), COUNT(DISTINCT id), SUM(n) FROM t";
    let expected = json!([[3000, 80, 2999 * 1500]]);

    cluster.merge.kill();
    let [flipped, cut, emptied] = &segments(&cluster)[..] else { panic!("one segment a shard") };
    let mut bytes = fs::read(flipped).unwrap();
    bytes[100] ^= 1;
    fs::write(flipped, &bytes).unwrap();
    fs::write(cut, &bytes[..bytes.len() / 2]).unwrap();
    fs::write(emptied, "").unwrap();
    cluster.merge.restart();
    cluster.merge.wait_ready();
    assert_eq!(cluster.rows(sql), expected);
    assert_ne!(fs::read(flipped).unwrap(), bytes);

    let data = format!("--data={}", cluster.path("").display());
    for shards in ["--shards=1", "--shards=7"] {
        assert_eq!(run(&["query", &data, shards, "--format=json", sql]).json()["rows"], expected);
    }
}

#[test]
fn dropping_a_table_frees_its_segments() {
    let cluster = Cluster::up(1);
    cluster.load("t", "t.csv", "id\n1\n", &["--actor=id"]);
    assert_eq!(cluster.rows("SELECT MAX(id) FROM t"), json!([[1]]));
    assert_eq!(segments(&cluster).len(), 1);
    cluster.run(&["drop", "t"]).success();
    wait_for("the cache to empty", || segments(&cluster).is_empty().then_some(()));
}

#[test]
fn values_with_one_hash_are_one_in_a_count_and_two_in_keys_and_filters() {
    let cluster = Cluster::up(1);
    // A whole float hashes as its integer, and this integer has the bytes of 2.5.
    let twin = 2.5f64.to_bits();
    let rows = format!("id,x\n1,2.5\n1,{twin}\n1,{twin}\n");
    cluster.load("t", "t.csv", rows, &["--actor=id", "--type=x=float"]);
    assert_eq!(
        cluster.rows("SELECT COUNT(DISTINCT x) FROM t SETTINGS unique_limit = 1"),
        json!([[1]])
    );
    assert_eq!(cluster.rows("SELECT COUNT(*) FROM t GROUP BY x"), json!([[1], [2]]));
    assert_eq!(cluster.rows("SELECT COUNT(*) FROM t WHERE x = 2.5"), json!([[1]]));
}

#[test]
fn a_scan_stops_early_unless_a_rare_group_or_a_failing_row_may_be_left() {
    let cluster = Cluster::up(1);
    let row = |n: u32| if n == 77 { format!("{n},rare,oops") } else { format!("{n},k{},1", n % 2) };
    cluster.load("t", "t.csv", csv("id,kind,code", (0..50_000).map(row)), &["--actor=id"]);
    let sql = |condition: &str| {
        format!(
            "SELECT kind, COUNT(DISTINCT id) FROM t WHERE {condition} GROUP BY 1 SETTINGS unique_limit = 50"
        )
    };
    let scanned =
        |condition| cluster.query(&sql(condition))["stats"]["rows_scanned"].as_u64().unwrap();
    assert!(scanned("kind <> 'rare'") < 25_000);
    assert_eq!(scanned("true"), 50_000);
    assert_eq!(cluster.rows(&sql("true"))[2], json!(["rare", 1]));

    let error = cluster.try_query(&sql("id + code::integer >= 0")).unwrap_err();
    assert!(error["message"].as_str().unwrap().contains("can't cast `oops` to integer"), "{error}");
    // A row that another condition rejects fails nothing, in either order.
    for condition in ["code::integer = 1 AND id <> 77", "id <> 77 AND code::integer = 1"] {
        assert_eq!(
            cluster.rows(&format!("SELECT COUNT(*) FROM t WHERE {condition}")),
            json!([[49_999]])
        );
    }
}

#[test]
fn rolling_windows_stop_early_though_a_sliver_between_their_ends_is_empty() {
    let cluster = Cluster::up(1);
    // The last window ends at 23:59:58.5, so it starts in a second that has only an earlier row.
    let row = |n: u32| {
        let (day, second) = (n / 10_000 + 1, n % 10_000 + 76_399);
        let (hour, minute) = (second / 3600, second / 60 % 60);
        let fraction = if day == 5 { 5 } else { 1 };
        format!("{n},2026-01-0{day}T{hour}:{minute:02}:{:02}.{fraction}Z", second % 60)
    };
    cluster.load("t", "t.csv", csv("id,ts", (0..50_000).map(row)), &["--actor=id", "--time=ts"]);
    let sql = "SELECT rolling(COUNT(DISTINCT id), '2 days') FROM t GROUP BY date_trunc('day', ts)";
    let sampled = cluster.query(&format!("{sql} SETTINGS unique_limit = 50"));
    assert!(sampled["stats"]["rows_scanned"].as_u64().unwrap() < 25_000);
    assert_eq!(
        cluster.rows(&format!("{sql} SETTINGS exact = true")),
        json!([[10_000], [20_000], [20_000], [20_000], [20_000]])
    );
}

#[test]
fn a_float_sum_that_overflows_is_an_error_but_infinity_is_a_value() {
    let cluster = Cluster::up(1);
    cluster.load("t", "t.csv", "id,x\n1,1e308\n1,1e308\n2,Infinity\n", &["--actor=id"]);
    let error = cluster.try_query("SELECT SUM(x) FROM t GROUP BY id").unwrap_err();
    assert!(error["message"].as_str().unwrap().contains("overflows"), "{error}");
    assert_eq!(cluster.rows("SELECT SUM(x) FROM t WHERE id = 2"), json!([["Infinity"]]));
}

#[test]
fn a_condition_on_the_actors_hash_code_reads_only_its_range() {
    let cluster = Cluster::up(2);
    let row = |n: u32| if n < 100 { format!(",{n}") } else { format!("{},{n}", n % 5000) };
    cluster.load("t", "t.csv", csv("id,n", (0..20_000).map(row)), &["--actor=id"]);
    for condition in
        ["< 655", "<= 655.5", "> 65000", ">= 65000", "BETWEEN 30000 AND 31000", "= 36992", "< -1"]
    {
        let count = |code| format!("SELECT COUNT(n) FROM t WHERE {code} {condition}");
        let ranged = cluster.query(&count("hash_code(id)"));
        // The sum hides the hash code from the index, so every row is tested.
        assert_eq!(ranged["rows"], cluster.rows(&count("hash_code(id) + 0 * n")), "{condition}");
        assert_eq!(ranged["stats"]["rows_scanned"], ranged["rows"][0][0], "{condition}");
    }
    // The hash of 42 is 5206189584322944525, and its top 16 bits are 36992.
    let of_42 = "SELECT COUNT(*) FROM t WHERE id = 42 AND hash_code(id)";
    assert_eq!(cluster.rows(&format!("{of_42} = 36992")), json!([[3]]));
    assert_eq!(cluster.rows(&format!("{of_42} <> 36992")), json!([[0]]));
    assert_eq!(cluster.rows("SELECT COUNT(*) FROM t WHERE hash_code(id) <> -1"), json!([[19_900]]));
}
