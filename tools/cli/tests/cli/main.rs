//! Runs the real binary, as a user would, in a temporary directory.

#![allow(clippy::unwrap_used, reason = "a test's helpers may panic too")]

mod advice;
mod conditions;
mod demo;
mod inspect;
mod join;
mod load;
mod output;
mod parquet;
mod round_trip;
mod tables;

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

struct Shell(tempfile::TempDir);

impl Shell {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// A directory with a table, loaded from `NAME.csv`, for each name and text.
    fn with_tables(tables: &[(&str, &str)]) -> Self {
        let shell = Self::new();
        for (name, csv) in tables {
            shell.write(&format!("{name}.csv"), csv);
            shell.ok(&format!("load {name} {name}.csv"));
        }
        shell
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        fs::write(self.path(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_skipstone"));
        command.args(shlex::split(line).unwrap()).current_dir(&self.0).env_remove("COLUMNS");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Standard output and standard error of a command that must exit with `code`.
    fn run(&self, line: &str, stdin: &str, code: i32) -> (String, String) {
        let mut child = self.command(line).spawn().unwrap();
        child.stdin.take().unwrap().write_all(stdin.as_bytes()).unwrap();
        let Output { status, stdout, stderr } = child.wait_with_output().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(status.code(), Some(code), "{line}\n{stderr}");
        (stdout, stderr)
    }

    fn ok(&self, line: &str) -> String {
        self.run(line, "", 0).0
    }

    /// The rows of a query's CSV, sorted and joined by spaces.
    fn rows(&self, line: &str) -> String {
        let csv = self.ok(line);
        let mut rows: Vec<&str> = csv.lines().skip(1).collect();
        rows.sort_unstable();
        rows.join(" ")
    }

    #[track_caller]
    fn fails(&self, line: &str, code: i32, message: &str) {
        let (stdout, stderr) = self.run(line, "", code);
        assert_eq!(stdout, "", "{line}");
        assert_has(&stderr, message);
    }
}

/// Ignores the spaces that align columns.
#[track_caller]
fn assert_has(text: &str, part: &str) {
    let squeezed = text.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    assert!(squeezed.contains(part), "{part:?} is not in:\n{text}");
}

/// A table whose `user_id`s are distinct and scattered.
fn events(rows: u32) -> String {
    let row = |n: u32| format!("{n},{},{}\n", n * 7919 % rows, ["view", "buy"][n as usize % 2]);
    "n,user_id,action\n".to_owned() + &(0..rows).map(row).collect::<String>()
}

#[test]
fn every_help_has_examples() {
    let shell = Shell::new();
    for command in " demo load scan join sql delete compact verify inspect completions".split(' ') {
        assert_has(&shell.ok(&format!("{command} --help")), "Examples:\n skipstone");
    }
}

#[test]
#[cfg(unix)]
fn bash_completes_a_flag() {
    let script = Shell::new().ok("completions bash")
        + "COMP_WORDS=(skipstone join --right-s); COMP_CWORD=2; _skipstone skipstone --right-s join; echo $COMPREPLY";
    let output = Command::new("bash").args(["-c", &script]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "--right-semi\n");
}

#[test]
#[cfg(not(feature = "sql"))]
fn a_build_without_sql_says_how_to_get_it() {
    Shell::new().fails("sql db 'SELECT 1'", 1, "--features sql");
}

#[test]
fn a_wrong_command_line_exits_2() {
    let shell = Shell::with_tables(&[("t", "k\n1\n")]);
    for (line, message) in [
        ("scan t --limit x", "invalid value"),
        ("scan t --threads 0", "invalid value"),
        ("scan t --output t.xlsx", "cannot write a .xlsx file"),
        ("load u t.csv --type k=money", "is not a type"),
        ("load u t.csv --page-rows 2000", "invalid value"),
        ("load u t.csv --encoding klingon", "--encoding must be"),
        ("load t.csv t.csv", "directory first"),
        ("join t", "required"),
        ("join t --on k --inner t k", "goes after the join"),
        ("join t --inner t k=", "KEYS is"),
        ("join t --inner t k --not-in", "after --anti"),
        ("join t --semi - k --semi - k", "only once"),
    ] {
        shell.fails(line, 2, message);
    }
}

#[test]
fn a_misspelt_column_gets_a_suggestion_wherever_it_is_named() {
    let shell = Shell::with_tables(&[("t", "tailnum,seats\nN1,5\n")]);
    for line in [
        "scan t --select tailnun",
        "scan t --select tailnun --count",
        "scan t --where 'tailnun IS NULL'",
        "join t --inner t tailnun=tailnum",
        "join t --inner t tailnum=tailnun",
        "join t --inner t.csv tailnun=tailnum",
        "join t --inner t.csv tailnum=tailnun",
        "join t --inner t.csv seats --type tailnun=text",
        "join t --inner t seats --on 'tailnun IS NULL'",
        "load u t.csv --index seats,tailnun",
        "load u t.csv --index tailnun --dry-run",
        "load u t.csv --type tailnun=text",
        "inspect t --column tailnun",
        "inspect t --key tailnun=N1",
    ] {
        let message = shell.run(line, "", 1).1.replace('\'', "\"");
        assert_has(&message, "id you mean \"tailnum\"?");
    }
}
