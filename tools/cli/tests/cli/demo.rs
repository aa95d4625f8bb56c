//! The demo shows pruning, can be repeated, and keeps to its own files.

use crate::{Shell, assert_has};

#[test]
fn the_demo_reruns_and_its_printed_join_prunes_by_bloom() {
    let shell = Shell::new();
    shell.ok("demo --rows 100000");
    shell.write("skipstone-demo/events/notes.txt", "mine");
    let (transcript, profile) = shell.run("demo --rows 100000", "", 0);
    assert_eq!(shell.read("skipstone-demo/events/notes.txt"), "mine");
    assert_has(&profile, "pages by bloom");

    let join = &transcript[transcript.find(" join ").unwrap()..];
    let join = join.lines().next().unwrap();
    let (rows, profile) = shell.run(&format!("{join}=json"), "", 0);
    assert_eq!(
        rows.lines().count(),
        transcript.rsplit("--profile\n").next().unwrap().lines().count()
    );
    let scan = &serde_json::from_str::<serde_json::Value>(&profile).unwrap()["scans"][0];
    let pages = |counter: &str| scan[counter].as_u64().unwrap();
    assert!(pages("pages_pruned_by_bloom") * 2 > pages("pages_total"), "{scan}");
}

#[test]
fn the_demo_refuses_a_directory_that_is_not_its_own() {
    let shell = Shell::new();
    shell.write("users.csv", "mine");
    shell.fails("demo .", 1, "did not make");
    assert_eq!(shell.read("users.csv"), "mine");
}
