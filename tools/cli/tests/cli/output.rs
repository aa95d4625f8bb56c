//! Each output format, and where output goes.

use std::io::Read;

use crate::{Shell, assert_has, events};

const AWKWARD: &str = "\
\"a,b\",n,price,x,ok,day,at
\"\",18446744073709551615,-0.05,0.30000000000000004,true,2024-02-29,2024-02-29 13:45:00.25Z
,,,,,,
\"say \"\"hi\"\"\nü\",0,12.00,NaN,false,0001-01-01,1969-12-31 23:59:59Z
";

#[test]
fn csv_loads_back_unchanged() {
    for csv in [AWKWARD, "s\n\"a;b\"\n\n\"\"\nNA\n", &events(30_000)] {
        assert_eq!(Shell::with_tables(&[("t", csv)]).ok("scan t"), csv);
    }
}

#[test]
fn json_has_numbers_nulls_and_escaped_text() {
    let shell = Shell::with_tables(&[("t", AWKWARD)]);
    let lines = shell.ok("scan t --format jsonl");
    let expected = [
        r#"{"a,b":"","n":18446744073709551615,"price":-0.05,"x":0.30000000000000004,"ok":true,"day":"2024-02-29","at":"2024-02-29 13:45:00.25Z"}"#,
        r#"{"a,b":null,"n":null,"price":null,"x":null,"ok":null,"day":null,"at":null}"#,
        r#"{"a,b":"say \"hi\"\nü","n":0,"price":12.00,"x":"NaN","ok":false,"day":"0001-01-01","at":"1969-12-31 23:59:59Z"}"#,
    ];
    assert_eq!(lines, expected.join("\n") + "\n");
    assert_eq!(shell.ok("scan t --output t.json"), "");
    assert_eq!(shell.read("t.json"), format!("[\n{}\n]\n", expected.join(",\n")));
    assert_eq!(shell.ok("scan t --format json --limit 0"), "[]\n");
    assert_eq!(shell.ok("scan t --select 'ok, \"a,b\"' --limit 1"), "ok,\"a,b\"\ntrue,\"\"\n");
}

#[test]
fn a_table_aligns_escapes_and_fits() {
    let csv = "n,text,more\n5,\x1b[2J日本,1\n,abcdefghijklmnopqrstuvwxyz,2\n";
    let shell = Shell::with_tables(&[("t", csv)]);
    let output = shell.command("scan t --format table").env("COLUMNS", "26").output().unwrap();
    let expected = "    n  text
int64  text
─────  ───────────────────
    5  \\u{1b}[2J日本
 NULL  abcdefghijklmnopqr…

2 rows
3 columns, 2 shown (select fewer to see the others)
";
    assert_eq!(String::from_utf8(output.stdout).unwrap(), expected);
}

#[test]
fn a_table_shows_the_first_rows_and_counts_them_all() {
    let shell = Shell::with_tables(&[("t", &events(150_000))]);
    let table = shell.ok("scan t --format table");
    assert_has(&table, "150,000 rows, 40 shown");
    assert_eq!(table.lines().count(), 45);
    assert_eq!(shell.ok("scan t --format table --limit 100").lines().count(), 105);
}

#[test]
fn a_closed_pipe_is_no_error() {
    let shell = Shell::with_tables(&[("t", &events(50_000))]);
    let mut child = shell.command("scan t").spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
}

#[test]
fn no_output_destroys_a_table_a_linked_file_or_the_result() {
    let shell = Shell::with_tables(&[("t", "id\n1\n")]);
    shell.fails("load u t.csv --rejects t/manifest", 2, "--rejects");
    shell.fails("scan t --output x --format csv --profile-html ./x", 2, "a file each");
    shell.write("kept.csv", "old");
    std::os::unix::fs::symlink("kept.csv", shell.path("link.csv")).unwrap();
    shell.fails("scan t --select nope --output link.csv", 1, "nope");
    assert_eq!(shell.read("kept.csv"), "old");
    shell.ok("scan t --output link.csv");
    assert!(shell.read("kept.csv") == "id\n1\n" && shell.path("link.csv").is_symlink());
}

#[test]
fn null_rows_load_back_without_flags() {
    for csv in ["a,b\n1,x\n,\n3,z\n", "a,b\nx,y\n,\n,"] {
        assert_eq!(Shell::with_tables(&[("t", csv)]).ok("scan t"), csv);
    }
}

#[test]
fn null_in_single_column_is_not_blank_line() {
    for (input, expected) in
        [("n\n1\n\n3\n", "n\n1\n\"\"\n3\n"), ("s\nx\n\nz\n", "\"s\"\nx\n\"\"\nz\n")]
    {
        let shell = Shell::with_tables(&[("t", input), ("copy", expected)]);
        assert_eq!(shell.ok("scan t"), expected);
        assert_eq!(shell.ok("scan copy --format json"), shell.ok("scan t --format json"));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn committed_change_succeeds_when_stdout_is_full() {
    let shell = Shell::with_tables(&[("t", "k\n1\n2\n")]);
    for (line, exit_status) in [
        ("load t t.csv --append", 0),
        ("delete t --where k=1 --profile-html /dev/full", 0),
        ("compact t", 0),
        ("load t t.csv --append --dry-run", 1),
    ] {
        let full_device = std::fs::File::create("/dev/full").unwrap();
        let output = shell.command(line).stdout(full_device).output().unwrap();
        assert_eq!(output.status.code(), Some(exit_status), "{line}");
        assert_has(&String::from_utf8_lossy(&output.stderr), "No space left");
    }
    assert_eq!(shell.rows("scan t"), "2 2");
}

#[test]
#[cfg(target_os = "linux")]
fn nohup_keeps_hangup_ignored_and_termination_removes_draft() {
    use std::process::{Command, Stdio};
    let shell = Shell::with_tables(&[("t", "k\n1\n")]);
    // Opening the named pipe blocks the command after it has made its draft.
    assert!(Command::new("mkfifo").arg(shell.path("fifo")).status().unwrap().success());
    let mut command = Command::new("nohup");
    command.arg(env!("CARGO_BIN_EXE_skipstone")).current_dir(shell.path(""));
    command.args(["scan", "t", "--output", "out.csv", "--profile-html", "fifo"]);
    let mut child =
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let process_id = child.id().to_string();
    let has_signal = |field: &str, signal: u32| {
        let status = std::fs::read_to_string(format!("/proc/{process_id}/status")).unwrap();
        let mask = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
        u64::from_str_radix(mask.trim(), 16).unwrap() >> (signal - 1) & 1 == 1
    };
    let (hangup, termination) = (1, 15);
    // The handler's thread starts once all dispositions are final.
    let count_threads = || std::fs::read_dir(format!("/proc/{process_id}/task")).unwrap().count();
    while !(has_signal("SigCgt:", termination) && count_threads() > 1) {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::yield_now();
    }
    assert!(has_signal("SigIgn:", hangup));
    assert!(Command::new("sh").args(["-c", "kill $0", &process_id]).status().unwrap().success());
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_eq!(std::fs::read_dir(shell.path("")).unwrap().count(), ["t", "t.csv", "fifo"].len());
}
