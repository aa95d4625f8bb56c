//! Do real processes that race, or are killed, leave only whole changes and only the table's files?
//!
//! Writers are this test binary run again. The moments of the kills vary; the verdict must not.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use skipstone::Table;
use skipstone::storage::fs::Disk;
use skipstone_tests::for_cases;

use crate::key_table::Change::{self, Append, Compact, Create, Delete, Replace};
use crate::key_table::{assert_no_strays, keys};

/// The rows of one append or delete: several segments.
const BATCH: i64 = 5;
const ROUNDS: i64 = 10;

fn spawn(test: &str, table: &Path, role: i64) -> Child {
    let mut child = Command::new(env::current_exe().unwrap());
    child.args([test, "--nocapture"]).env("SKIPSTONE_TEST_ROLE", role.to_string());
    child.current_dir(table).stdout(Stdio::piped()).spawn().unwrap()
}

fn role() -> Option<i64> {
    Some(env::var("SKIPSTONE_TEST_ROLE").ok()?.parse().unwrap())
}

fn keys_at(table: &Path) -> Vec<i64> {
    keys(&Table::open(table).unwrap())
}

fn nth_change(step: i64) -> Change {
    let first = step * 10;
    match step % 5 {
        0 => Replace(first, first + 7),
        2 => Delete(first - 17, first - 7),
        4 => Compact,
        _ => Append(first, first + BATCH),
    }
}

#[test]
fn a_killed_writer_loses_nothing_that_it_had_committed() {
    if let Some(first) = role() {
        for step in first..first + 1000 {
            nth_change(step).run(".").unwrap();
            println!("\ndone");
        }
        return;
    }
    let directory = tempfile::tempdir().unwrap();
    let (table, mut first) = (directory.path(), 0);
    Create(0, 3).run(table).unwrap();
    for_cases(15, |rng| {
        first += rng.i64(1000..1005);
        let before = Some(keys_at(table));
        let mut child = spawn("a_killed_writer_loses_nothing", table, first);
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut commits = lines.filter(|line| line.as_ref().unwrap() == "done");
        assert!(commits.next().is_some(), "the writer failed");
        thread::sleep(Duration::from_micros(rng.u64(..20_000)));
        child.kill().unwrap();
        assert!(matches!(child.wait().unwrap().code(), None | Some(0)), "the writer failed");
        let interrupted = first + 1 + commits.count() as i64;
        let old = (first..interrupted).fold(before, |keys, step| nth_change(step).applied_to(keys));
        let found = Some(keys_at(table));
        assert!(found == old || found == nth_change(interrupted).applied_to(old), "{found:?}");
    });
    Append(-1, 0).run(table).unwrap();
    assert_no_strays(&Disk, &Table::open(table).unwrap(), "after the kills");
}

#[test]
fn racing_writers_lose_nothing_and_readers_see_only_whole_changes() {
    if let Some(role) = role() {
        for first in (0..ROUNDS).map(|round| (role * ROUNDS + round) * BATCH) {
            let change = match role {
                0 => Delete(first, first + BATCH),
                1 | 2 => Append(first, first + BATCH),
                _ => Compact,
            };
            change.run(".").unwrap();
        }
        return;
    }
    let directory = tempfile::tempdir().unwrap();
    let (table, share) = (directory.path(), ROUNDS * BATCH);
    Create(0, share).run(table).unwrap();
    let mut writers = [0, 1, 2, 3].map(|role| spawn("racing_writers_lose_nothing", table, role));
    let mut progress = [0; 3];
    loop {
        let finished = writers.iter_mut().all(|writer| writer.try_wait().unwrap().is_some());
        let mut found = keys_at(table);
        found.sort_unstable();
        let count = |role| found.iter().filter(|&key| key / share == role).count() as i64;
        let now = [share - count(0), count(1), count(2)];
        let whole = (now[0]..share + now[1]).chain(2 * share..2 * share + now[2]);
        assert_eq!(found, whole.collect::<Vec<_>>());
        assert!(now.iter().all(|rows| rows % BATCH == 0), "part of a change: {found:?}");
        assert!(
            now.iter().zip(progress).all(|(&now, before)| now >= before),
            "a change was undone"
        );
        progress = now;
        if finished {
            break;
        }
    }
    assert!(writers.iter_mut().all(|writer| writer.wait().unwrap().success()));
    assert_eq!(progress, [share; 3]);
}

#[test]
fn a_reader_keeps_its_snapshot_while_another_process_rewrites_the_table() {
    if role().is_some() {
        return [Delete(0, 9), Compact, Replace(500, 503)]
            .iter()
            .for_each(|change| change.run(".").unwrap());
    }
    let directory = tempfile::tempdir().unwrap();
    let table = directory.path();
    [Create(0, 140), Delete(0, 1)].iter().for_each(|change| change.run(table).unwrap());
    let snapshot = Table::open(table).unwrap();
    assert!(spawn("a_reader_keeps_its_snapshot", table, 0).wait().unwrap().success());
    assert_eq!(keys(&snapshot), (1..140).collect::<Vec<_>>());
    assert_eq!(keys_at(table), [500, 501, 502]);
}

#[test]
fn files_that_are_not_the_tables_own_survive_every_change() {
    let directory = tempfile::tempdir().unwrap();
    let table = directory.path();
    Create(0, 5).run(table).unwrap();
    let lookalikes = ["seg", "del", "list", "draft"].map(|kind| format!("0123456789abcdef.{kind}"));
    let names = lookalikes.iter().map(String::as_str).chain([
        "notes.txt",
        "manifest.bak",
        ".skipstone/notes",
    ]);
    names.clone().for_each(|name| fs::write(table.join(name), name).unwrap());
    assert!(Create(0, 5).run(table).is_err());
    for change in [Append(5, 9), Delete(1, 4), Compact, Replace(0, 3), Append(3, 4)] {
        change.run(table).unwrap();
    }
    names.for_each(|name| assert_eq!(fs::read_to_string(table.join(name)).unwrap(), name));
    assert_eq!(keys_at(table), [0, 1, 2, 3]);
}
