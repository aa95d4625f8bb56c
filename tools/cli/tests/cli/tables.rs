//! Changing a table that is already there.

use crate::{Shell, assert_has, events};

#[test]
fn append_matches_names_and_says_what_it_changed() {
    let shell = Shell::with_tables(&[("t", "zip,qty,old\nN1,1,x\n")]);
    shell.write("more.csv", "QTY,zip,new\n2.5,123,7\n");
    shell.fails("load t more.csv", 1, "--append to add to it, or --replace");
    for (flag, rows) in [("--dry-run", "N1,1,x"), ("", "123,2.5,,7 N1,1.0,x,")] {
        let summary = shell.ok(&format!("load t more.csv --append {flag}"));
        assert_has(&summary, "is added");
        assert_has(&summary, "changes from int64 to decimal(");
        assert_eq!(shell.rows("scan t"), rows);
    }
    assert_has(&shell.ok("inspect t"), "new int64 1 1");
    assert_has(&shell.ok("inspect t --column qty"), "stored as");
}

#[test]
fn a_refused_load_leaves_the_table_as_it_was() {
    let shell = Shell::with_tables(&[("t", "k,v\n1,2\n")]);
    shell.write("words.csv", "k,v\nabc,3\n");
    shell.write("other.csv", "a,b\n1,2\n");
    shell.fails("load t words.csv --append", 1, "int64");
    shell.fails("load t words.csv --append --dry-run", 1, "int64");
    shell.fails("load t other.csv --append", 1, "they share none");
    shell.fails("load t words.csv --replace --type k=int32", 1, "abc");
    shell.fails("load t t.csv --append --replace", 2, "cannot be used with");
    assert_eq!(shell.rows("scan t"), "1,2");
    shell.ok("load t words.csv --replace");
    assert_eq!(shell.rows("scan t"), "abc,3");
}

#[test]
fn append_keeps_the_layout_and_takes_parquet() {
    let shell = Shell::with_tables(&[("upper", "K\n4\n3\n")]);
    shell.run("load t - --append --page-rows 1", "k\n1\n2\n", 0);
    shell.ok("scan upper --output upper.parquet");
    shell.ok("load t upper.parquet --append");
    assert_has(&shell.ok("inspect t"), "4 rows, 1 column, 2 segments, 4 pages");
    assert_has(&shell.ok("compact t --sort-by k --page-rows 4"), "to 1 segment");
    assert_eq!(shell.ok("scan t"), "k\n1\n2\n3\n4\n");
}

#[test]
fn delete_takes_conditions_and_keys_and_compact_removes_the_rows() {
    let shell = Shell::with_tables(&[("t", &events(10)), ("ids", "id\n9\n")]);
    shell.fails("delete t", 2, "required");
    assert_has(&shell.ok("delete t --where 'n < 3' --dry-run"), "Would delete 3 rows");
    assert_has(&shell.ok("delete t --where 'n < 3'"), "Deleted 3 rows");
    let line = "delete t --keys - n --where 'n <> 5' --profile=json";
    let (summary, profile) = shell.run(line, "2\n4\n4\n5\n", 0);
    assert_has(&summary, "Deleted 1 row");
    assert_has(&profile, "pages_read");
    shell.ok("delete t --keys ids n=id");
    assert_has(&shell.ok("inspect t"), "5 rows (and 5 deleted)");
    assert_has(&shell.ok("compact t"), "removing 5 deleted rows");
    assert_eq!(shell.rows("scan t --select n"), "3 5 6 7 8");
}

#[test]
fn verify_lists_every_damaged_file() {
    let shell = Shell::new();
    shell.run("load t - --segment-rows 2", "k\n1\n2\n3\n4\n", 0);
    assert_has(&shell.ok("verify t"), "t is intact: 4 rows, 2 segments");
    let listing = shell.ok("inspect t --segments");
    let files: Vec<_> = listing.split_whitespace().filter(|word| word.ends_with(".seg")).collect();
    shell.write(&format!("t/{}", files[0]), "cut");
    std::fs::remove_file(shell.path("t").join(files[1])).unwrap();
    for file in files {
        shell.fails("verify t", 1, file);
    }
}

#[test]
fn append_never_rounds_a_number_into_a_float_column() {
    let shell = Shell::new();
    shell.run("load t - --type f=float32", "f\n1.5\n", 0);
    shell.run("load t - --append", "f\n0.25\n-3\n", 0);
    shell.run("load t - --append", "f\n1234567\n", 0);
    assert_has(&shell.ok("inspect t"), "f float32");
    shell.run("load t - --append", "f\n16777217\n", 0);
    shell.run("load t - --append", "f\n0.123456789012\n", 0);
    for lossy in ["f\n9007199254740993\n", "f\n0.5\n9007199254740993\n"] {
        assert_has(&shell.run("load t - --append", lossy, 1).1, "no type holds both");
    }
    assert_eq!(shell.ok("scan t"), "f\n1.5\n0.25\n-3.0\n1234567.0\n16777217.0\n0.123456789012\n");
}

#[test]
fn an_empty_column_keeps_a_type_that_holds_the_new_values() {
    let shell = Shell::new();
    shell.run("load t - --type price=decimal(12,2)", "k,price\n1,\n", 0);
    shell.run("load t - --append", "k,price\n2,5\n", 0);
    assert_eq!(shell.rows("scan t"), "1, 2,5.00");
}

#[test]
fn a_lost_manifest_is_damage_that_only_replace_gets_past() {
    let shell = Shell::with_tables(&[("t", "k\n1\n")]);
    std::fs::remove_file(shell.path("t/manifest")).unwrap();
    for line in ["load t t.csv --append", "scan t", "verify t"] {
        shell.fails(line, 1, "manifest is damaged: the file is missing");
    }
    shell.write("t/manifest", "cut");
    shell.run("load t - --replace", "k\n2\n", 0);
    assert_eq!(shell.rows("scan t"), "2");
}

#[test]
fn a_damaged_old_manifest_does_not_keep_erased_rows_on_disk() {
    let shell = Shell::with_tables(&[("t", "k\n1\n2\n")]);
    let listing = shell.ok("inspect t --segments");
    let old = listing.split_whitespace().find(|word| word.ends_with(".seg")).unwrap();
    shell.ok("delete t --where k=1");
    shell.write("t/.skipstone/0000000000000001.retired", "cut");
    assert!(shell.path("t").join(old).exists());
    shell.ok("compact t");
    assert!(!shell.path("t").join(old).exists());
}

#[test]
fn compact_restores_the_order_that_appends_broke() {
    let shell = Shell::new();
    shell.run("load t - --sort-by k --segment-rows 2", "k\n3\n1\n", 0);
    shell.run("load t - --append", "k\n4\n2\n", 0);
    shell.ok("compact t");
    assert_eq!(shell.ok("scan t"), "k\n1\n2\n3\n4\n");
}

#[test]
fn a_newcomers_slips_name_the_way_out() {
    let shell = Shell::with_tables(&[("t", "name,n\na,1\nb,2\n")]);
    shell.ok("load db/people t.csv");
    shell.fails("load db t.csv", 1, "such as db/NAME");
    for wrong in ["db", "db/poeple"] {
        shell.fails(&format!("scan {wrong}"), 1, "the tables in db are people");
    }
    shell.fails("scan t.csv", 1, "that is a file");
    for (file, kind) in [("t.arrow", "Arrow"), ("t.json", "JSON"), ("t.jsonl", "JSON")] {
        shell.ok(&format!("scan t --output {file}"));
        shell.fails(&format!("load u {file}"), 1, kind);
    }
    let (_, notes) = shell.run("delete t --keys - name --dry-run", "a \nb \n", 0);
    assert_eq!(notes.matches("--trim").count(), 1, "{notes}");
    assert!(shell.ok("load t t.csv --append").starts_with("Appended 2 rows to t"));
}

#[test]
fn compact_warns_while_another_process_holds_deleted_rows() {
    let shell = Shell::with_tables(&[("t", "n\n1\n2\n")]);
    let reader = skipstone::Table::open(shell.path("t")).unwrap();
    shell.ok("delete t --where 'n = 1'");
    assert_has(&shell.run("compact t", "", 0).1, "deleted rows may still be on disk");
    drop(reader);
    assert_eq!(shell.run("compact t", "", 0).1, "");
}
