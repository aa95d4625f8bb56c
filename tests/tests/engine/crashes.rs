//! Is a table wholly old or wholly new, whichever file operation fails and whenever power is cut?
//!
//! A lasting I/O error stops all change to the disk, so cutting power after it is a cut at that point.

use std::path::Path;
use std::sync::Arc;

use skipstone::Table;
use skipstone::storage::fs::{FileSystem, Location};
use skipstone_tests::for_cases;

use crate::key_table::Change::{self, Append, Compact, Create, Delete, Replace};
use crate::key_table::{assert_no_strays, keys};
use crate::simulated_disk::{Fault, SimulatedDisk};

const NEXT_WRITER: Change = Append(9000, 9001);

fn table_on(disk: &Arc<SimulatedDisk>) -> Location {
    Location::new(Arc::<SimulatedDisk>::clone(disk), "/db/table")
}

/// Checks that `disk` holds one of the `allowed` tables, and that the next writer tidies it.
fn check_recovery(disk: &Arc<SimulatedDisk>, allowed: &[Option<Vec<i64>>], context: &str) {
    // The reader has its own copy, so that its pin cannot hold back the writer's clean-up.
    let found = disk.read(Path::new("/db/table/manifest")).ok().map(|_| {
        keys(
            &Table::open(table_on(&disk.fork(None)))
                .unwrap_or_else(|error| panic!("{error}; {context}")),
        )
    });
    assert!(allowed.contains(&found), "found {found:?}; {context}");
    NEXT_WRITER.run(table_on(disk)).unwrap_or_else(|error| panic!("{error}; {context}"));
    let table = Table::open(table_on(disk)).unwrap();
    assert_eq!(Some(keys(&table)), NEXT_WRITER.applied_to(found), "{context}");
    assert_no_strays(&**disk, &table, context);
}

fn fail_each_operation(history: &[Change], change: Change) {
    let (start, mut old) = (Arc::<SimulatedDisk>::default(), None);
    for step in history {
        step.run(table_on(&start)).unwrap();
        old = step.applied_to(old);
    }
    let versions = [change.applied_to(old.clone()), old];
    for_cases(1, |rng| {
        for (lasting, disk_full) in [(true, false), (false, false), (true, true), (false, true)] {
            for at in 0.. {
                let fault = Fault { at, lasting, disk_full };
                let disk = start.fork(Some(fault));
                let outcome = change.run(table_on(&disk));
                let allowed = if outcome.is_ok() { &versions[..1] } else { &versions[..] };
                let context = format!("{change:?} under {fault:?} gave {outcome:?}");
                check_recovery(&disk.fork(None), allowed, &context);
                check_recovery(
                    &disk.after_power_cut(Some(rng)),
                    allowed,
                    &format!("{context}, then lost some"),
                );
                if lasting && !disk_full {
                    check_recovery(
                        &disk.after_power_cut(None),
                        allowed,
                        &format!("{context}, then lost all"),
                    );
                }
                if !disk.has_failed() {
                    assert!(outcome.is_ok() && at > 5, "{context}");
                    break;
                }
            }
        }
    });
}

#[test]
fn creating_is_all_or_nothing() {
    fail_each_operation(&[], Create(0, 5));
}

#[test]
fn changing_a_small_table_is_all_or_nothing() {
    for change in [Append(10, 13), Replace(10, 13), Delete(1, 5), Delete(3, 6), Compact] {
        fail_each_operation(&[Create(0, 5), Append(5, 8), Delete(0, 1)], change);
    }
}

#[test]
fn an_append_that_fills_a_list_of_segments_is_all_or_nothing() {
    fail_each_operation(&[Create(0, 126)], Append(126, 130));
}

#[test]
fn deleting_from_listed_segments_is_all_or_nothing() {
    fail_each_operation(&[Create(0, 132), Delete(0, 1)], Delete(1, 5));
}

#[test]
fn replacing_listed_segments_is_all_or_nothing() {
    fail_each_operation(&[Create(0, 130), Delete(0, 1)], Replace(200, 203));
}

#[test]
fn compacting_listed_segments_is_all_or_nothing() {
    fail_each_operation(&[Create(0, 130), Delete(0, 1)], Compact);
}
