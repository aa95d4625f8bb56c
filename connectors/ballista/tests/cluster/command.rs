//! The command, as a user runs it.

use std::process::Command;

use crate::servers::{Database, PROGRAM};

#[test]
fn one_command_starts_a_cluster_runs_a_join_and_leaves_nothing() {
    let (shop, temporary) = (Database::shop(), tempfile::tempdir().unwrap());
    let sql = "SELECT count(*) AS n FROM events JOIN days USING (day) WHERE week = 2";
    let mut command = Command::new(PROGRAM);
    command.current_dir(shop.directory.path()).env("TMPDIR", temporary.path());
    // The servers hold its standard error too, so this returns only once they have all ended.
    let output =
        command.args(["local", ".", sql, "--strategy=shuffle", "--profile"]).output().unwrap();
    let [rows, profile] =
        [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    assert_eq!(rows, "n\n1400\n", "{profile}");
    assert!(profile.contains("global in-list filter on day: 7 keys from days"), "{profile}");
    assert_eq!(temporary.path().read_dir().unwrap().count(), 0);
}

#[test]
fn bash_completes_a_subcommands_flag() {
    let script = r#"source <("$0" completions bash); COMP_WORDS=(skipstone-cluster sql --sch); COMP_CWORD=2
        $(complete -p skipstone-cluster | grep -o '_skipstone[^ ]*') skipstone-cluster --sch sql; echo $COMPREPLY"#;
    let output = Command::new("bash").args(["-c", script, PROGRAM]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "--scheduler\n");
}
