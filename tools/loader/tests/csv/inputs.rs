//! Compressed and encoded bytes, patterns, and several files at once.

use std::fs;
use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use skipstone_loader::{Input, LoadOptions, MAX_COLUMNS, read};

use crate::{assert_mentions, loaded, read_files, read_with, shows};

fn gzip(text: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

fn zstd(text: &[u8]) -> Vec<u8> {
    zstd::encode_all(text, 0).unwrap()
}

fn utf16(units: impl IntoIterator<Item = u16>) -> Vec<u8> {
    [0xfeff].into_iter().chain(units).flat_map(u16::to_le_bytes).collect()
}

#[test]
fn compressed_input_is_read_to_its_last_member_or_refused() {
    for (name, pack) in [("gzip", gzip as fn(&[u8]) -> Vec<u8>), ("zstd", zstd)] {
        let first = pack(b"n,w\n1,a\n2,");
        let both = [first.clone(), pack(b"b\n3,c\n")].concat();
        assert_eq!(shows(&loaded(&both)), "n,w: 1,a / 2,b / 3,c");
        for len in (4..both.len()).filter(|&len| len != first.len()) {
            let error = read_with(&both[..len], &LoadOptions::default()).unwrap_err();
            assert_mentions(&error, &["1.csv", name, "cut short"]);
        }
        assert_eq!(shows(&loaded(pack(&utf16("n\nü\n".encode_utf16())))), "n: ü");
    }
    let mut damaged = gzip(b"n\n1\n");
    let checksum = damaged.len() - 8;
    damaged[checksum] ^= 1;
    assert_mentions(&read_with(damaged, &LoadOptions::default()).unwrap_err(), &["gzip"]);
}

#[test]
fn malformed_text_is_an_error_in_every_encoding() {
    let start = || "n,w\n1,\u{fffd}\n2,".encode_utf16();
    assert_eq!(shows(&loaded(utf16(start()))), "n,w: 1,\u{fffd} / 2,∅");
    for (csv, encoding) in [
        (utf16(start().chain([0xd800, 0x0a])), None),
        ([utf16(start()), vec![b'x']].concat(), None),
        (b"n,w\n1,\x93\xfa\n2,\x93\n3,c\n".to_vec(), Some("shift_jis".into())),
    ] {
        let error =
            read_with(csv, &LoadOptions { encoding, ..LoadOptions::default() }).unwrap_err();
        assert_mentions(&error, &["line 3, column 'w'", "--encoding"]);
    }
    let long = "é😀".repeat(50_000);
    assert_eq!(loaded(utf16(format!("w\n{long}").encode_utf16())).rows, [[long]]);
}

#[test]
fn a_column_is_null_in_the_files_that_lack_it() {
    let files: [&[u8]; 3] = [b"a,b\n1,x\n", b"Later\nc;A;\n2,5;2;\n", b"a\n3\n"];
    let table = read_files(&files, &LoadOptions::default()).unwrap();
    assert_eq!(shows(&table), "a,b,c: 1,x,∅ / 2,∅,2.5 / 3,∅,∅");
    assert_mentions(
        &table.decisions,
        &["1.csv and 1 other file(s), and NULL there: 'c'", "there: 'b'", "'A' in 2.csv"],
    );
}

#[test]
fn files_that_cannot_be_matched_are_refused() {
    let wide =
        |prefix| (1..MAX_COLUMNS).fold("k".to_owned(), |row, n| row + &format!(",{prefix}{n}"));
    for (first, second, same_columns, problem) in [
        ("a,b,\n1,2,\n", "c,d,\n3,4,\n", false, "share none"),
        ("a,b\n1,2\n", "3,4\n5,6\n", false, "share none"),
        ("1,2\n", "3,4,5\n", false, "adds 'column3'"),
        ("a,b\n1,2\n", "a,c\n1,2\n", true, "lacks 'b'"),
        (&wide('a'), &wide('b'), false, "limit"),
    ] {
        let options = LoadOptions { same_columns, ..LoadOptions::default() };
        let error = read_files(&[first.as_bytes(), second.as_bytes()], &options).unwrap_err();
        assert_mentions(&error, &["2.csv", "1.csv", problem]);
    }
}

#[test]
fn a_pattern_gives_its_files_in_order() {
    let root = tempfile::tempdir().unwrap();
    let dir = root.path().join("logs [old]");
    fs::create_dir_all(dir.join("sub.csv")).unwrap();
    for name in ["b.csv", "a.csv", "[a].csv", ".hidden.csv", "c.txt", "sub.csv/d.csv"] {
        fs::write(dir.join(name), format!("name\n{name}\n")).unwrap();
    }
    let names = |pattern| {
        let batches = read(Input::expand(dir.join(pattern))?, &LoadOptions::default())?;
        let names = batches.flat_map(|batch| crate::shown(batch.unwrap().column(0)));
        Ok::<_, skipstone_loader::Error>(names.collect::<Vec<_>>().join(" "))
    };
    assert_eq!(names("*.csv").unwrap(), "[a].csv a.csv b.csv");
    assert_eq!(names("**/?.csv").unwrap(), "a.csv b.csv sub.csv/d.csv");
    assert_eq!(names("[a].csv").unwrap(), "[a].csv");
    assert_mentions(&names("*.tsv").unwrap_err().to_string(), &["*.tsv", "no file matches"]);
}
