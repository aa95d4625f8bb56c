//! Advice is held to its word: its command is run, and the pages that a query reads are counted.

use serde_json::Value;

use crate::inspect::{inspect, loaded};
use crate::{Shell, assert_has};

fn scan(shell: &Shell, line: &str) -> Value {
    let profile = shell.run(&format!("{line} --count --profile=json"), "", 0).1;
    serde_json::from_str::<Value>(&profile).unwrap()["scans"][0].take()
}

#[track_caller]
fn follow(shell: &Shell, advice: &Value, action: &str) {
    assert_eq!(advice["action"], action, "{advice}");
    shell.ok(advice["command"].as_str().unwrap().strip_prefix("skipstone ").unwrap());
}

#[test]
fn a_key_with_no_index_is_given_one() {
    let (shell, query) = (loaded("--no-index"), "scan t --where 'user_id IN (23757, 3)'");
    let before = scan(&shell, query);
    assert_eq!(before["pages_read"], 40);
    assert_eq!(inspect(&shell, "t")["advice"][0]["command"], before["advice"]["command"]);
    follow(&shell, &before["advice"], "index");
    let after = scan(&shell, query);
    assert!(after["pages_read"].as_u64() <= Some(6) && after["advice"].is_null(), "{after}");
}

#[test]
fn keys_that_lie_on_most_pages_are_sorted_whatever_their_names() {
    let shell = Shell::new();
    let rows: String = (0..40_000).map(|n| format!("{n},N{}\n", n * 7919 % 1999)).collect();
    shell.write("t.csv", "n,\"-tail, \"\"o'\"\" $num\"\n".to_owned() + &rows);
    shell.write("ids.csv", "k\nN5\nN1500\n");
    shell.ok("load 'my table' t.csv");
    let query = r#"join 'my table' --semi ids.csv '"-tail, ""o'\''"" $num"=k'"#;
    let before = scan(&shell, query);
    assert!(before["pages_read"].as_u64() > Some(25), "{before}");
    let advice = inspect(&shell, "'my table'")["advice"][0].take();
    assert_eq!(advice["command"], before["advice"]["command"]);
    assert_has(advice["reason"].as_str().unwrap(), "would prune less on n.");
    assert_has(
        &shell.run(&format!("{query} --count --profile"), "", 0).1,
        "skipstone compact 'my table' --sort-by",
    );
    follow(&shell, &advice, "sort");
    assert_eq!(scan(&shell, query)["pages_read"], 2);
    assert_eq!(inspect(&shell, "'my table'")["advice"], serde_json::json!([]));
}

#[test]
fn an_index_that_saves_nothing_is_dropped_and_the_others_are_kept() {
    let shell = loaded("--index n,user_id");
    let report = inspect(&shell, "t --column n");
    follow(&shell, &report["advice"][0], "drop_index");
    let after = inspect(&shell, "t");
    assert!(after["columns"][0]["blooms"].is_null() && after["columns"][1]["blooms"].is_object());
    assert_eq!(scan(&shell, "scan t --where 'n = 77'")["pages_read"], 1);
}

#[test]
fn a_filter_that_passes_many_rows_gets_no_advice() {
    let shell = loaded("--no-index");
    for condition in ["user_id > 9000", "city <> 'Oslo'", "n = 5", "user_id < n"] {
        let scan = scan(&shell, &format!("scan t --where \"{condition}\""));
        assert!(scan["advice"].is_null(), "{scan}");
    }
}

#[test]
fn the_profile_draws_where_pages_were_pruned_and_read() {
    let shell = loaded("--index user_id");
    let line = "scan t --where 'n >= 10240 AND user_id = 23757' --count --profile";
    let profile = shell.run(line, "", 0).1;
    let strip = |fate: &str| {
        profile
            .lines()
            .find(|line| line.contains(fate) && line.contains('│'))
            .unwrap()
            .split('│')
            .nth(1)
            .unwrap()
    };
    // That user has rows 1, 19,998 and 39,995.
    assert_eq!(strip("pruned by zone map"), "█".repeat(10) + &" ".repeat(30));
    assert_eq!(strip("matched"), format!("{0}█{0}█", " ".repeat(19)));
    assert_eq!(
        strip("pruned by bloom"),
        format!("{}{} {} ", " ".repeat(10), "█".repeat(9), "█".repeat(19))
    );
}

#[test]
fn advice_does_not_go_in_circles() {
    // One hot value, two keys that both want the order, and a sorted key with gaps.
    let row = |n: u32| {
        format!(
            "{},{},{}\n",
            n * 7919 % 500 * u32::from(n.is_multiple_of(5)),
            n * 31 % 1999,
            n * 1000
        )
    };
    let shell = Shell::new();
    shell.write("t.csv", "a_id,b_id,id\n".to_owned() + &(0..40_000).map(row).collect::<String>());
    shell.ok("load t t.csv --index id");
    assert_eq!(inspect(&shell, "t --column id")["advice"], serde_json::json!([]));
    follow(&shell, &inspect(&shell, "t --column a_id")["advice"][0], "sort");
    for flags in ["t", "t --column a_id"] {
        let advice = inspect(&shell, flags)["advice"].to_string();
        assert!(!advice.contains("sort-by"), "{advice}");
    }
}

#[test]
fn index_advice_commands_can_all_be_run_in_order() {
    let shell = Shell::new();
    let rows: String =
        (0..40_000).map(|n| format!("{n},{},{}\n", n * 7919 % 40_000, n * 4729 % 40_000)).collect();
    shell.write("t.csv", "n,a_id,b_id\n".to_owned() + &rows);
    shell.ok("load t t.csv --index n");
    let advice = inspect(&shell, "t")["advice"].take();
    for (index, action) in ["drop_index", "index", "index"].into_iter().enumerate() {
        follow(&shell, &advice[index], action);
    }
    let columns = inspect(&shell, "t")["columns"].take();
    assert_eq!([0, 1, 2].map(|index| columns[index]["blooms"].is_object()), [false, true, true]);
    assert_has(&shell.run("compact t --drop-index c_id", "", 1).1, "there is no column \"c_id\"");
}

#[test]
fn advice_command_passes_control_characters_through_posix_shell() {
    let (shell, column_name) = (Shell::new(), "o'%s\\\t\u{202e}_id");
    let rows: String = (0..40_000).map(|n| format!("{n},{}\n", n * 7919 % 40_000)).collect();
    shell.write("t.csv", format!("n,\"{column_name}\"\n{rows}"));
    shell.ok("load t t.csv --no-index --delimiter ,");
    let command = inspect(&shell, "t")["advice"][0]["command"].take();
    let script = format!("printf '%s\\n' {}", command.as_str().unwrap());
    assert!(script.chars().all(skipstone::is_printable), "{script}");
    let output = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
    assert_eq!(String::from_utf8(output.stdout).unwrap().lines().last(), Some(column_name));
}
