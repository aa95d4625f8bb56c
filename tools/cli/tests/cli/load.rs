//! `load` passes each flag to the loader, and says what it did.

use crate::{Shell, assert_has, events};

#[test]
fn the_summary_shows_the_schema_the_indexes_and_each_guess() {
    let shell = Shell::new();
    let csv = "user_id;price\n2;1,5\n1;NA\n";
    let (summary, stderr) = shell.run("load t - --index user_id", csv, 0);
    for part in ["2 rows into t", "user_id int64 bloom", "price decimal(18,1)\n", "';'", "NA means"]
    {
        assert_has(&summary, part);
    }
    assert_eq!(stderr, "", "a pipe gets no progress bar");
}

#[test]
fn flags_override_guesses() {
    let shell = Shell::new();
    let cases: [(&str, &[u8], &str); 15] = [
        ("--delimiter : --skip 1", b"title\na:b\n1:2\n", "a,b\n1,2\n"),
        ("--delimiter tab --decimal comma", b"a\tb\n1,250\t2\n", "a,b\n1.250,2\n"),
        ("--date-order dmy", b"a\n03/04/2024\n", "a\n2024-04-03\n"),
        ("--date-order mdy", b"a\n03/04/2024\n", "a\n2024-03-04\n"),
        ("--encoding windows-1252", b"a\n\xe9\n", "a\né\n"),
        ("--null -999 --null none", b"a,b\n-999,none\n1,x\n", "a,b\n,\n1,x\n"),
        (
            "--all-text --type 'b=decimal(5,2)'",
            b"a,b\n1.0,1\n2.00,2\n",
            "a,b\n1.0,1.00\n2.00,2.00\n",
        ),
        ("--skip 0", b"x,,\na,b,c\n1,2,3\n", "x,column2,column3\na,b,c\n1,2,3\n"),
        ("--trim", b"a,b\n1, x\n", "a,b\n1,x\n"),
        ("--no-trim", b"a, b\n1, x y\n", "a,b\n1,\" x y\"\n"),
        ("--empty-rows keep", b"a,b\n1,2\n,\n", "a,b\n1,2\n,"),
        ("--empty-columns keep", b"a,\n1,\n", "a,column2\n1,\n"),
        ("--empty-columns skip", b"a,b\n1,2\n3,4,,\n", "a,b\n1,2\n3,4\n"),
        ("--header", b"1\n2\n", "1\n2\n"),
        ("--no-header", b"a\nb\n", "column1\na\nb\n"),
    ];
    for (table, (flags, csv, expected)) in cases.into_iter().enumerate() {
        shell.write("in.csv", csv);
        shell.ok(&format!("load {table} in.csv {flags}"));
        assert_eq!(shell.ok(&format!("scan {table}")), expected, "{flags}");
    }
}

#[test]
fn layout_flags_shape_the_table() {
    let shell = Shell::new();
    shell.write("t.csv", events(1000));
    let summary = shell.ok("load t t.csv --page-rows 10 --segment-rows 250 --no-index --threads 1");
    assert!(!summary.contains("bloom"), "{summary}");
    assert_has(&shell.ok("inspect t"), "4 segments, 100 pages");
}

#[test]
fn a_dry_run_or_a_failure_changes_nothing() {
    let shell = Shell::with_tables(&[("t", "k\n1\n")]);
    assert_has(&shell.ok("load u t.csv --dry-run"), "wrote nothing");
    shell.write("bad.csv", "a,b\n1,2\n3\n");
    shell.fails("load u bad.csv", 1, "bad.csv, line 3");
    shell.fails("load u missing.csv", 1, "cannot read missing.csv");
    assert!(!shell.path("u").exists());
    shell.fails("load t t.csv", 1, "already a table");
    assert_eq!(shell.ok("scan t"), "k\n1\n");
}

#[test]
fn a_pattern_loads_its_files_and_bad_rows_can_be_set_aside() {
    let shell = Shell::new();
    shell.write("2.csv", "b,c\n3,4\nlost\n");
    shell.write("1.csv", "a,b\n1,2\n");
    shell.fails("load t *.csv", 1, "pass --rejects FILE");
    shell.fails("load t *.csv --same-columns", 1, "lacks 'a'");
    assert_has(&shell.ok("load t *.csv --rejects bad --dry-run"), "would reject 1 row");
    assert_has(&shell.ok("load t *.csv --rejects bad"), "Rejected 1 row, listed in bad");
    assert_eq!(shell.ok("scan t"), "a,b,c\n1,2,\n,3,4\n");
    assert_has(&shell.read("bad"), r#"{"file":"2.csv","line":3,"#);

    let redirected = std::fs::File::open(shell.path("bad")).unwrap();
    let refused = shell.command("load u - --rejects bad").stdin(redirected).output().unwrap();
    assert_eq!(refused.status.code(), Some(2));
}

#[test]
fn sort_by_orders_the_table() {
    let shell = Shell::new();
    shell.write("t.csv", "k,n\nb,1\n,2\na,3\nb,0\n");
    shell.ok("load t t.csv --sort-by k --memory-limit 16MiB");
    assert_eq!(shell.ok("scan t"), "k,n\na,3\nb,1\nb,0\n,2\n");
    assert_has(
        &shell.run("load u t.csv --sort-by kk,n", "", 1).1,
        "in --sort-by: there is no column",
    );
}
