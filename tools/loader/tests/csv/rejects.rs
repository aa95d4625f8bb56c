//! With a file for rejects, every row ends up either loaded or listed there, once.

use std::fs;

use serde_json::{Value, json};
use skipstone_loader::{Input, LoadOptions, load};
use skipstone_storage::ColumnType;

use crate::{Loaded, assert_mentions, pipe, read_once, shows};

fn records(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn sieved(csv: &[u8], types: &[(&str, ColumnType)]) -> Result<(Loaded, Vec<Value>), String> {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("bad.jsonl");
    let read = |chunk_bytes| {
        let types = types.iter().map(|(name, given)| ((*name).into(), given.clone())).collect();
        let rejects = Some(path.clone());
        let options = LoadOptions { rejects, types, chunk_bytes, ..LoadOptions::default() };
        Ok((read_once(&[csv], &options)?, records(&fs::read_to_string(&path).unwrap())))
    };
    let whole = read(None);
    assert_eq!(whole, read(Some(1)));
    whole
}

#[test]
fn each_kind_of_bad_row_is_listed_and_has_no_say_in_types() {
    let csv = b"id,qty,what\r\n1,5,\"a\r\nb\"\r\nx,2.5,c\r\noops\r\n2,6,\"d\"e\r\n3,7,f\r\n\
                y\xff,8,g\r\n4,9,\"open\r\n5,1,h\r\nz,many,i";
    let (table, mut rejects) = sieved(csv, &[("qty", ColumnType::Int32)]).unwrap();
    assert_eq!(table.types, ["int64", "int32", "text"]);
    assert_eq!(shows(&table), "id,qty,what: 1,5,a\r\nb / 3,7,f / 5,1,h");
    let reasons = ["int32", "found 1", "closing quote", "--encoding", "never closes", "int32"];
    for (reject, reason) in rejects.iter_mut().zip(reasons) {
        let fields = reject.as_object_mut().unwrap();
        assert_mentions(fields.remove("reason").unwrap().as_str().unwrap(), &[reason]);
        assert_eq!(fields.remove("file").unwrap(), "1.csv");
    }
    let expected = json!([
        {"line": 4, "column": "qty", "value": "2.5", "row": "x,2.5,c"},
        {"line": 5, "column": null, "value": null, "row": "oops"},
        {"line": 6, "column": null, "value": null, "row": "2,6,\"d\"e"},
        {"line": 8, "column": "id", "value": "y\u{fffd}", "row": "y\u{fffd},8,g", "row_hex": "79ff2c382c67"},
        {"line": 9, "column": null, "value": null, "row": "4,9,\"open"},
        {"line": 11, "column": "qty", "value": "many", "row": "z,many,i"},
    ]);
    assert_eq!(Value::from(rejects), expected);
}

#[test]
fn a_stray_quote_costs_one_row_even_if_a_later_quote_would_close_it() {
    let (table, rejects) = sieved(b"n,w\n1,\"a\n2,b\n3,\"c\"\n", &[]).unwrap();
    assert_eq!((shows(&table).as_str(), rejects.len()), ("n,w: 2,b / 3,c", 1));
}

#[test]
fn a_missing_flag_is_not_a_bad_row() {
    let error = sieved(b"due\n01/02/2024\nsoon\n", &[("due", ColumnType::Date)]).unwrap_err();
    assert_mentions(&error, &["line 2", "--date-order"]);
}

#[test]
fn a_second_reading_lists_nothing_twice() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("bad.jsonl");
    fs::write(&path, "from an earlier load").unwrap();
    let block = format!("{}short\n", "1,2\n".repeat(999));
    let csv = format!("a,b\n{}1,x\n{block}", block.repeat(9));
    let (rejects, chunk_bytes) = (Some(path.clone()), Some(64));
    let options = LoadOptions { rejects, chunk_bytes, ..LoadOptions::default() };
    let report = load(dir.path().join("t"), vec![pipe("in", csv)], &options, |_| {}).unwrap();
    assert_eq!((report.rows, report.rejected_rows, report.reread), (9991, 10, true));
    let listed = records(&fs::read_to_string(path).unwrap());
    let lines: Vec<_> = listed.iter().map(|record| record["line"].as_u64().unwrap()).collect();
    assert_eq!(lines, [1001, 2001, 3001, 4001, 5001, 6001, 7001, 8001, 9001, 10002]);
}

#[test]
fn no_data_is_replaced_and_a_dry_run_writes_no_rejects() {
    let dir = tempfile::tempdir().unwrap();
    let (at, csv) = (|name: &str| dir.path().join(name), "a,b\n1,2\n3\n");
    fs::write(at("in"), csv).unwrap();
    fs::write(at("other.csv"), csv).unwrap();
    fs::hard_link(at("in"), at("link")).unwrap();
    let run = |rejects: &str, dry_run| {
        let options = LoadOptions { rejects: Some(at(rejects)), dry_run, ..LoadOptions::default() };
        load(at("t"), vec![Input::path(at("in"))], &options, |_| {}).map_err(|e| e.to_string())
    };
    for name in ["in", "link", "other.csv"] {
        assert_mentions(&run(name, false).unwrap_err(), &["--rejects"]);
        assert_eq!(fs::read_to_string(at(name)).unwrap(), csv);
    }
    assert_mentions(&run("nowhere/bad", true).unwrap_err(), &["cannot write"]);
    assert_eq!(run("bad", true).unwrap().rejected_rows, 1);
    assert!(!at("bad").exists() && !at("t").exists());
}
