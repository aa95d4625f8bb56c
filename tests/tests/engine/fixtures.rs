//! Do tables that format version 1 wrote still open, whole?
//!
//! The files in `tests/fixtures/v1` are never written again, and the rows below never change. A test
//! here that fails is mended in the reader.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use skipstone::storage::segment::FilterKind;
use skipstone::storage::{self, FORMAT_VERSION};
use skipstone::{Table, TableWriter, Value, col};
use skipstone_tests::Relation;

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/v1")
}

fn open(name: &str) -> Table {
    Table::open(fixtures().join(name)).unwrap()
}

/// Scatters the bits of `n`.
fn mix(n: i64) -> i64 {
    let odd = (n + 1).wrapping_mul(0x2545_f491_4f6c_dd1d);
    (odd ^ odd >> 29).wrapping_mul(0x5851_f42d_4c95_7f2d)
}

fn number(digits: i128, scale: u8) -> Value {
    Value::Number { digits, scale }
}

/// Every type: its least value, a usual one, NULL and its greatest.
fn types() -> Relation {
    let ints = |min: i128, max: i128| [min, 7, max].map(|digits| number(digits, 0));
    let signed = |bits: u32| ints(-1 << (bits - 1), (1 << (bits - 1)) - 1);
    let unsigned = |bits: u32| ints(0, (1 << bits) - 1);
    let decimals = |digits: u32, scale| {
        [1 - 10i128.pow(digits), 150, 10i128.pow(digits) - 1].map(|n| number(n, scale))
    };
    let times = |nanos: i128, zoned| {
        [i64::MIN, 1_700_000_000, i64::MAX]
            .map(|units| Value::Timestamp { nanos: i128::from(units) * nanos, zoned })
    };
    let columns = [
        ("boolean", [false, true, true].map(Value::from)),
        ("int8", signed(8)),
        ("int16", signed(16)),
        ("int32", signed(32)),
        ("int64", signed(64)),
        ("uint8", unsigned(8)),
        ("uint16", unsigned(16)),
        ("uint32", unsigned(32)),
        ("uint64", unsigned(64)),
        ("float32", [f32::NEG_INFINITY, 0.1, f32::NAN].map(Value::from)),
        ("float64", [f64::MIN, -0.0, f64::NAN].map(Value::from)),
        ("decimal(18,2)", decimals(18, 2)),
        ("decimal(38,10)", decimals(38, 10)),
        ("date", [i32::MIN, 19_782, i32::MAX].map(Value::Date)),
        ("timestamp(s)", times(1_000_000_000, false)),
        ("timestamp(ms)", times(1_000_000, false)),
        ("timestamp", times(1_000, false)),
        ("timestamp(ns)", times(1, false)),
        ("timestamptz", times(1_000, true)),
        ("text", [String::new(), "naïve".into(), "\u{10ffff}".repeat(40)].map(Value::from)),
        ("binary", [&[][..], &[0, 1], &[255; 100]].map(Value::from)),
    ];
    columns.into_iter().fold(Relation::default(), |all, (ty, [least, usual, greatest])| {
        all.and(ty, ty, [least, usual, Value::Null, greatest])
    })
}

/// Nine pages, the last one short, with a column for each encoding.
fn encodings() -> Relation {
    type Formula = fn(i64) -> Value;
    let columns: [(&str, &str, Formula); 14] = [
        ("row", "int32", |row| row.into()),
        ("constant", "int64", |row| (row / 1024 != 1).then_some(row / 1024).into()),
        ("frame", "int64", |row| (row % 50 > 0).then_some(mix(row) >> 44).into()),
        ("full_width", "uint64", |row| (row >= 4096).then_some(mix(row) as u64).into()),
        ("stepped", "decimal(18,2)", |row| number(i128::from(mix(row) >> 54) * 25, 2)),
        ("delta", "int64", |row| (-row * 50 + (mix(row) >> 59)).into()),
        ("runs", "int32", |row| (row / 23 * 37 % 251).into()),
        ("scaled", "float64", |row| {
            if row % 97 == 0 { 0.1 + 0.2 } else { (mix(row) >> 50) as f64 / 100.0 }.into()
        }),
        ("int_codes", "int64", |row| mix(mix(row).rem_euclid(1100)).into()),
        ("text_codes", "text", |row| {
            format!("customer/é/{}", mix(mix(row).rem_euclid(1100)) >> 48).into()
        }),
        ("plain", "binary", |row| {
            (row >= 4096).then_some(&mix(row).to_le_bytes()[..row as usize % 9]).into()
        }),
        ("tokens", "text", |row| {
            format!("https://example.org/{row}/{}", ["a", "bb", "é"][row as usize % 3]).into()
        }),
        ("template", "text", |row| format!("id-{:06x}", mix(row) as u64 >> 40).into()),
        ("zstd", "text", |row| {
            let paragraph: String = (0..10).map(|word| format!("{:x}", mix(word))).collect();
            format!("{row}{paragraph}{paragraph}").into()
        }),
    ];
    columns
        .into_iter()
        .fold(Relation::default(), |all, (name, ty, value)| all.and(name, ty, (0..4200).map(value)))
}

/// 130 rows of an `int32` column in 65 segments. Then rows were appended that widened it and added
/// a column, and every seventh row was deleted. One list file is left from an older version.
fn history() -> Relation {
    let kept = || (0..130).chain([1 << 40, (1 << 40) + 1]).filter(|n: &i64| n % 7 != 0);
    Relation::of("n", "int64", kept()).and(
        "added",
        "text",
        kept().map(|n| (n > 130).then_some("new")),
    )
}

/// Two segments in narrower types, and a last row that widened every column but `gone`. Those were
/// then deleted: every other row of the first segment, and a range of the second.
fn changes() -> Relation {
    changed_rows(
        ["uint64", "decimal(18,3)", "float64", "float64", "timestamp", "timestamp(ms)"],
        0..12_001,
    )
    .filter(&col("gone").eq(false))
}

fn changed_rows(types: [&str; 6], rows: std::ops::Range<i64>) -> Relation {
    let time = |nanos| Value::Timestamp { nanos, zoned: false };
    let columns = [
        ("count", number(u64::MAX.into(), 0)),
        ("price", number(10i128.pow(17) + 1, 3)),
        ("whole", 0.1.into()),
        ("single", 0.1.into()),
        ("day", time(1_000)),
        ("second", time(1_000_000)),
    ];
    let value = |name, ty: &str, n: i64| match name {
        "count" => (n / 23 * 1000 + n / 23 % 3).into(),
        "price" => number((n / 500).into(), 1),
        "whole" if ty == "int32" => (n / 500).into(),
        "whole" | "single" if ty == "float64" => ((n / 500) as f64).into(),
        "single" => ((n / 500) as f32).into(),
        "day" if ty == "date" => Value::Date(n as i32 / 500),
        "day" => time(i128::from(n / 500) * 86_400_000_000_000),
        _ => time(i128::from(n / 500) * 1_000_000_000),
    };
    let is_gone = |row| if row < 9216 { row % 2 == 1 } else { (10_000..11_000).contains(&row) };
    let gone = Relation::of("gone", "boolean", rows.clone().map(is_gone));
    columns.into_iter().zip(types).fold(gone, |all, ((name, last), ty)| {
        all.and(
            name,
            ty,
            rows.clone().map(|row| if row == 12_000 { last.clone() } else { value(name, ty, row) }),
        )
    })
}

const NAMES: [&str; 4] = ["changes", "encodings", "history", "types"];

fn all() -> impl Iterator<Item = (Table, Relation)> {
    NAMES.map(open).into_iter().zip([changes(), encodings(), history(), types()])
}

fn files(table: &str) -> BTreeSet<PathBuf> {
    fixtures().join(table).read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn the_fixtures_are_the_bytes_that_were_frozen() {
    let mut checksum = crc32fast::Hasher::new();
    for file in NAMES.into_iter().flat_map(files) {
        // A file that ends with its own CRC would give the same one whatever it held.
        checksum.update(&std::fs::read(file).unwrap().into_iter().rev().collect::<Vec<_>>());
    }
    assert_eq!((FORMAT_VERSION, checksum.finalize()), (1, 1_013_772_170));
}

#[test]
fn they_have_all_their_rows_and_no_damage() {
    for (table, rows) in all() {
        assert_eq!(table.schema(), rows.schema());
        rows.assert_answer_of(table.scan());
        assert!(storage::verify(table.path()).unwrap().damage.is_empty());
    }
}

#[test]
fn their_indexes_find_every_columns_values() {
    let (mut by_zone_map, mut by_bloom) = (0, 0);
    for (table, rows) in all() {
        for (at, name) in rows.names().into_iter().enumerate() {
            let value =
                rows.rows.iter().rev().map(|row| &row[at]).find(|value| **value != Value::Null);
            let condition = col(name).eq(value.unwrap().clone());
            let scan = rows
                .filter(&condition)
                .assert_answer_of(table.scan().filter(condition))
                .scans
                .remove(0);
            by_zone_map += scan.pages_pruned_by_zone_map;
            by_bloom += scan.pages_pruned_by_bloom;
        }
    }
    assert!(by_zone_map > 100 && by_bloom > 10, "{by_zone_map} {by_bloom}");
}

#[test]
fn they_cover_every_encoding_index_and_kind_of_file() {
    let segment = open("encodings").open_segment(0).unwrap();
    let columns = || segment.meta().columns.iter();
    let encodings: BTreeSet<_> =
        columns().flat_map(|column| &column.pages.encodings).map(|used| used.0 as u8).collect();
    assert_eq!(encodings, (0..10).collect());
    let is_exact = columns()
        .flat_map(|column| &column.index)
        .map(|index| index.filter_kind != FilterKind::Bloom);
    assert_eq!(is_exact.collect::<BTreeSet<_>>().len(), 2);
    assert_eq!(
        columns()
            .flat_map(|column| &column.dictionary)
            .filter(|found| found.entries > 1024)
            .count(),
        2
    );
    let kinds: BTreeSet<_> = files("history")
        .iter()
        .filter_map(|file| Some(file.extension()?.to_str()?.to_owned()))
        .collect();
    assert_eq!(kinds, ["del", "list", "seg"].map(String::from).into());
}

#[test]
fn a_copy_can_still_be_changed() {
    let copy = tempfile::tempdir().unwrap();
    for file in files("history") {
        std::fs::copy(&file, copy.path().join(file.file_name().unwrap())).unwrap();
    }
    let mut rows = history();
    let mut writer = TableWriter::append(copy.path(), &rows.schema(), Default::default()).unwrap();
    writer.write(&rows.batch()).unwrap();
    writer.commit().unwrap();
    skipstone::compact(copy.path(), |_| Default::default()).unwrap();
    rows.rows.extend(history().rows);
    rows.assert_answer_of(Table::open(copy.path()).unwrap().scan());
}
