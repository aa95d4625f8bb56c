//! Do partial filters merge into the one right filter, in any order and across processes?

use std::process::Command;
use std::sync::Arc;
use std::{env, fs};

use arrow_array::{ArrayRef, Int64Array};
use skipstone::{ColumnType, FilterKind, FilterSpec, PartialFilter, RuntimeFilter, Table, Value};
use skipstone_tests::generate::{FAMILIES, relation, tiny_layout};
use skipstone_tests::{FILTER_KINDS, Relation, for_cases, layout};

fn ints(keys: impl IntoIterator<Item = i64>) -> [ArrayRef; 1] {
    [Arc::new(Int64Array::from_iter_values(keys))]
}

fn merge(partials: impl IntoIterator<Item = PartialFilter>) -> PartialFilter {
    partials.into_iter().reduce(|all, next| all.merge(next).unwrap()).unwrap()
}

/// The keys that a scan of `table` gives under `filter`, and the pages that it reads.
fn scan(table: &Table, filter: RuntimeFilter) -> (Vec<Value>, u64) {
    let mut rows = table.scan().runtime_filter("k", filter).select(["k"]).execute().unwrap();
    let shape = Relation::of("k", "int64", 0..0);
    (shape.drain(&mut rows).unwrap().concat(), rows.profile().scans[0].pages_read)
}

#[test]
fn a_filter_that_lacks_a_part_cannot_be_completed() {
    let spec = FilterSpec::new(ColumnType::Int64, 2, 2);
    let [fast, slow] =
        [(0, 1), (1, 10_000_000)].map(|(part, key)| spec.partial(part, ints([key])).unwrap());
    assert!(fast.clone().complete().unwrap_err().to_string().contains("part 1 of 2 is missing"));
    assert!(fast.clone().merge(fast.clone()).is_err(), "one part twice is not two parts");
    let foreign = FilterSpec::new(ColumnType::Int32, 2, 2).partial(1, ints([3])).unwrap();
    assert!(fast.clone().merge(foreign).is_err());
    assert!(spec.partial(2, ints([3])).is_err());

    let table = Relation::of("k", "int64", [1, 2, 3, 10_000_000]).store(layout(1, 2, &[]));
    let both = fast.merge(slow).unwrap().complete().unwrap();
    assert_eq!(scan(&table.table, both), (vec![1.into(), 10_000_000.into()], 2));
}

#[test]
fn partials_of_mixed_kinds_and_sizes_merge_alike_in_every_order() {
    let table = Relation::of("k", "int64", 0..1500).store(layout(8, 400, &["k"]));
    let parts =
        [vec![], vec![7, 1400], (100..130).collect(), (500..1300).step_by(8).collect::<Vec<_>>()];
    let cases = [
        (1000, FilterKind::InList, FilterKind::InList),
        (120, FilterKind::InList, FilterKind::Bloom), // Only the union is past the limit.
        (50, FilterKind::InList, FilterKind::Bloom),
        (1000, FilterKind::Bloom, FilterKind::Bloom),
        (50, FilterKind::MinMax, FilterKind::MinMax),
    ];
    for (max_exact_keys, second_kind, kind) in cases {
        let spec = FilterSpec { max_exact_keys, ..FilterSpec::new(ColumnType::Int64, 4, 132) };
        let mut partials: Vec<_> = (0..)
            .zip(&parts)
            .map(|(at, keys)| spec.partial(at, ints(keys.clone())).unwrap())
            .collect();
        partials[1].reduce_to(second_kind);
        let in_order = merge(partials.clone());
        for order in (0..256usize).map(|n| [n & 3, n >> 2 & 3, n >> 4 & 3, n >> 6]) {
            if (0..4).all(|part| order.contains(&part)) {
                assert_eq!(merge(order.map(|at| partials[at].clone())), in_order);
            }
        }
        let filter = in_order.complete().unwrap();
        assert_eq!(filter.kind(), kind);
        let (found, _) = scan(&table.table, filter);
        assert!(parts.concat().into_iter().all(|key| found.contains(&key.into())));
        assert!(found.len() < if kind == FilterKind::MinMax { 1400 } else { 140 });
    }
}

#[test]
fn every_kind_of_filter_gives_the_same_rows_after_a_trip_through_bytes() {
    for_cases(3, |rng| {
        for &ty in FAMILIES.concat().iter() {
            let (rows, keys) =
                (relation(rng, &[ty], 60), relation(rng, &[ty], rng.clone().usize(..6)));
            let (name, options) = (rows.names()[0].to_owned(), tiny_layout(rng, &rows));
            let (stored, keys) = (rows.store(options), Arc::clone(keys.batch().column(0)));
            let scan = |filter| {
                let mut found =
                    stored.table.scan().runtime_filter(&name, filter).execute().unwrap();
                stored.relation.drain(&mut found).unwrap()
            };
            for kind in FILTER_KINDS {
                let filter = RuntimeFilter::new(kind, &keys).unwrap();
                let spec = FilterSpec::new(filter.key_type().clone(), 1, 1000);
                let mut partial = spec.partial(0, [&keys]).unwrap();
                partial.reduce_to(kind);
                let merged =
                    PartialFilter::from_bytes(&partial.to_bytes()).unwrap().complete().unwrap();
                for filter in [filter.clone().with_null(), filter, merged] {
                    let read_back = RuntimeFilter::from_bytes(&filter.to_bytes()).unwrap();
                    assert_eq!(read_back.kind(), kind);
                    stored.relation.with_rows(scan(filter)).assert_rows(&scan(read_back), true, ty);
                }
            }
        }
    });
}

#[test]
fn filters_on_the_wire_are_small_and_notice_any_damage() {
    let [keys] = ints((0..1000).map(|n| 1_000_000_000_000 + n * 50));
    let bytes = RuntimeFilter::new(FilterKind::InList, &keys).unwrap().to_bytes();
    assert!(bytes.len() < 1100, "{} bytes", bytes.len());
    for at in 0..bytes.len() {
        let mut damaged = bytes.clone();
        damaged[at] ^= 4;
        assert!(
            RuntimeFilter::from_bytes(&damaged).is_err()
                && RuntimeFilter::from_bytes(&bytes[..at]).is_err()
        );
    }
    assert!(PartialFilter::from_bytes(&bytes).is_err());
    let partial = FilterSpec::new(ColumnType::Int64, 2, 1000).partial(0, [keys]).unwrap();
    assert!(
        RuntimeFilter::from_bytes(&partial.to_bytes()).is_err(),
        "a partial passed for complete"
    );

    let table = Relation::of("k", "int64", 0..9).store(layout(1, 9, &[]));
    let open = RuntimeFilter::range(ColumnType::Float64, Value::from(6.5)..).unwrap();
    assert_eq!(
        scan(&table.table, RuntimeFilter::from_bytes(&open.to_bytes()).unwrap()).0,
        [7.into(), 8.into()]
    );
}

/// Runs itself again: once for each partial filter, once to merge them, and once to scan.
#[test]
fn partials_made_in_separate_processes_prune_a_scan_in_another() {
    const PARTS: [&[i64]; 3] = [&[5, 1717], &[], &[3990]];
    let spec = FilterSpec::new(ColumnType::Int64, 3, 3);
    let Ok(role) = env::var("SKIPSTONE_TEST_ROLE") else {
        let table = Relation::of("k", "int64", (0..4000).map(|n| n * 7919 % 4000)).store(layout(
            16,
            1000,
            &["k"],
        ));
        let exchange = tempfile::tempdir().unwrap();
        for role in ["0", "1", "2", "merge", table.table.path().to_str().unwrap()] {
            let mut child = Command::new(env::current_exe().unwrap());
            child.arg("partials_made_in_separate_processes").env("SKIPSTONE_TEST_ROLE", role);
            let done = child.current_dir(exchange.path()).output().unwrap();
            assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stdout));
        }
        let outcome = fs::read_to_string(exchange.path().join("outcome")).unwrap();
        return assert_eq!(outcome, "3 rows from 3 of 252 pages");
    };
    if let Ok(part) = role.parse::<u32>() {
        let partial = spec.partial(part, ints(PARTS[part as usize].iter().copied())).unwrap();
        fs::write(role, partial.to_bytes()).unwrap();
    } else if role == "merge" {
        let read = |name| PartialFilter::from_bytes(&fs::read(name).unwrap()).unwrap();
        fs::write("filter", merge(["2", "0", "1"].map(read)).complete().unwrap().to_bytes())
            .unwrap();
    } else {
        let table = Table::open(role).unwrap();
        let (keys, pages) =
            scan(&table, RuntimeFilter::from_bytes(&fs::read("filter").unwrap()).unwrap());
        let total: usize = table.segments().iter().map(|segment| segment.page_count()).sum();
        fs::write("outcome", format!("{} rows from {pages} of {total} pages", keys.len())).unwrap();
    }
}
