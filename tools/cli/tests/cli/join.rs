//! The join flags, and CSV files as build sides.

use crate::{Shell, assert_has, events};

fn two_tables() -> Shell {
    Shell::with_tables(&[("p", "k,x\n1,a\n2,b\n,c\n"), ("b", "k,y\n2,B\n3,C\n,D\n")])
}

#[test]
fn every_kind_gives_the_same_rows_from_a_table_and_from_csv() {
    let shell = two_tables();
    for (flags, expected) in [
        ("--inner BUILD k", "2,b,B"),
        ("--left BUILD k", ",c, 1,a, 2,b,B"),
        ("--right BUILD k", ",,D 2,b,B 3,,C"),
        ("--full BUILD k", ",,D ,c, 1,a, 2,b,B 3,,C"),
        ("--semi BUILD k", "2,b"),
        ("--anti BUILD k", ",c 1,a"),
        ("--right-semi BUILD k", "2,B"),
        ("--right-anti BUILD k", ",D 3,C"),
        ("--inner BUILD k --null-safe", ",c,D 2,b,B"),
        ("--anti BUILD k --not-in", ""),
        ("--semi BUILD K=K --on \"b.y = 'C'\"", ""),
    ] {
        for build in ["b", "b.csv"] {
            let line = format!("join p {}", flags.replace("BUILD", build));
            assert_eq!(shell.rows(&line), expected, "{line}");
        }
    }
}

#[test]
fn joins_apply_in_order_and_modifiers_follow_their_join() {
    let shell = two_tables();
    let joins = "--left b k --as one --null-safe --semi b.csv y --on 'b.k IS NULL' \
                 --inner b k --null-safe --as two";
    assert_eq!(shell.ok(&format!("join p {joins}")), "k,x,one.y,two.y\n,c,D,D\n");
}

#[test]
fn an_id_list_keeps_its_first_id_and_is_read_as_the_probe_type() {
    let shell = Shell::with_tables(&[("t", "code,n\n007,7\n7,8\nA1,9\n")]);
    let semi = |key: &str, ids: &str| shell.run(&format!("join t --semi - {key}"), ids, 0).0;
    assert_eq!(semi("code", "007\n"), "code,n\n007,7\n");
    assert_eq!(semi("code", "7\n"), "code,n\n7,8\n");
    assert_eq!(semi("code", "code\r\nA1\r\n"), "code,n\nA1,9\n");
    assert_eq!(semi("n", "007\n"), "code,n\n007,7\n");
    assert_eq!(semi("n", ""), "code,n\n");
    assert_has(&shell.run("join t --semi - n", "id\n7\n", 1).1, "write the keys as COL=id");
    assert_has(&shell.run("join t --semi - n", "7\nseven\n", 1).1, "stdin, line 2");
}

#[test]
fn a_key_that_the_probe_type_cannot_hold_matches_nothing() {
    let shell = Shell::with_tables(&[("t", "k,day\n0,2024-01-01\n1,2024-01-02\n2,\n7,\n")]);
    shell.write("ids", "007\n1180591620717411303424\n1.5\n-0.25\n");
    assert_eq!(shell.rows("join t --semi ids k"), "7,");
    assert_eq!(shell.rows("join t --anti ids k --not-in --select k"), "0 1 2");
    assert_eq!(shell.rows("join t --right-anti ids k"), "-0.25 1.50 1180591620717411303424.00");
    shell.write("days", "2024-01-01 09:30\n2024-01-02\n");
    assert_eq!(shell.rows("join t --semi days day"), "1,2024-01-02");
}

#[test]
fn guesses_about_a_build_file_are_told_only_if_they_could_matter() {
    let shell = two_tables();
    let csv = "k;size\n1;NA\n2;5\n";
    assert_eq!(shell.run("join p --semi - k", csv, 0).1, "");
    assert_has(&shell.run("join p --inner - k", csv, 0).1, "note: stdin: NA means NULL in 'size'");
    let overridden = shell.run("join p --inner - k --where 'k = 1' --type size=text", csv, 0);
    assert_eq!(overridden, ("k,x,size\n1,a,NA\n".to_owned(), String::new()));
}

#[test]
fn the_profile_shows_what_runtime_filters_save() {
    let shell = Shell::with_tables(&[("t", &events(50_000))]);
    let scan = |flags: &str| {
        let line = format!("join t --semi - user_id --count --profile=json {flags}");
        let (count, profile) = shell.run(&line, "20000\n30000\n", 0);
        assert_eq!(count, "2\n");
        serde_json::from_str::<serde_json::Value>(&profile).unwrap()["scans"][0].take()
    };
    let pruned = scan("--threads 1");
    assert!(pruned["pages_read"].as_u64().unwrap() <= 3, "{pruned}");
    assert_eq!(pruned["runtime_filters"][0]["output_rows"], 2);
    assert_eq!(scan("--no-runtime-filters")["pages_read"], 49);
}

#[test]
fn a_long_list_from_a_pipe_spills_under_the_memory_limit() {
    let shell = Shell::with_tables(&[("t", &events(200_000))]);
    let ids: String = (10_000..610_000).map(|id| format!("{id}\n")).collect();
    let run = |flags: &str| {
        shell.run(&format!("join t --anti - user_id --not-in --count --profile {flags}"), &ids, 0)
    };
    let ((wanted, _), (count, profile)) = (run(""), run("--memory-limit 16MiB"));
    assert_eq!(count, wanted);
    assert_has(&profile, "shuffled, spilling");
    assert_has(
        &shell.run("scan t --memory-limit 512", "", 2).1,
        "a number without a unit is bytes",
    );
}
