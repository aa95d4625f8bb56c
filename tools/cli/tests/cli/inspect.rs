//! `inspect`'s figures, held to counts that are made another way.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use serde_json::{Value, json};

use crate::{Shell, assert_has};

const ROWS: usize = 40_000;
const PAGES_PER_SEGMENT: usize = 20;

/// `n` is in order, `user_id` is scattered and seldom repeats, and `city` is a few words or NULL.
fn row(n: usize) -> (usize, usize, &'static str) {
    (n, n * 7919 % 19_997 * 3, ["Oslo", "Lima", "Pune", ""][n * n % 7 % 4])
}

pub fn loaded(flags: &str) -> Shell {
    let shell = Shell::new();
    let lines: String =
        (0..ROWS).map(row).map(|(n, user, city)| format!("{n},{user},{city}\n")).collect();
    shell.write("t.csv", "n,user_id,city\n".to_owned() + &lines);
    shell.ok(&format!("load t t.csv --segment-rows {} {flags}", PAGES_PER_SEGMENT * 1024));
    shell
}

pub fn inspect(shell: &Shell, flags: &str) -> Value {
    serde_json::from_str(&shell.ok(&format!("inspect {flags} --format json"))).unwrap()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn sum(items: &[Value], field: &str) -> u64 {
    items.iter().map(|item| item[field].as_u64().unwrap()).sum()
}

fn file(shell: &Shell, segment: usize) -> String {
    format!("t/{}", inspect(shell, "t --segments")["segments"][segment]["file"].as_str().unwrap())
}

#[test]
fn columns_are_described_as_their_rows_are() {
    let shell = loaded("--index user_id");
    let report = inspect(&shell, "t");
    let [n, user, city] = list(&report["columns"]) else { unreachable!() };
    assert_eq!(
        [&n["min"], &n["max"], &n["overlap"], &n["blooms"]],
        [&json!(0), &json!(39_999), &json!(0.0), &Value::Null]
    );
    assert_eq!(
        [&city["min"], &city["max"], &city["distinct"]],
        [&json!("Lima"), &json!("Pune"), &json!(3)]
    );
    assert_eq!(city["nulls"], (0..ROWS).filter(|&n| row(n).2.is_empty()).count());
    assert_eq!(user["overlap"], 1.0);
    assert!((18_000..22_000).contains(&user["distinct"].as_u64().unwrap()));
    // Eight probes for each key, in 20 bits a key.
    let fill = user["blooms"]["fill"].as_f64().unwrap();
    assert!((fill - (1.0 - (-8.0f64 / 20.0).exp())).abs() < 0.02, "{fill}");

    let text = shell.ok("inspect t");
    assert_has(&text, "t: 40,000 rows, 3 columns, 2 segments, 40 pages");
    assert_has(&text, "Page ranges hardly overlap in n,");
    assert_has(&text, "Page ranges overlap in user_id,");
    assert_has(&shell.ok(&format!("inspect {}", file(&shell, 0))), "20,480 rows");
    shell.fails("inspect t.csv", 1, "there is no table");
}

#[test]
fn the_measured_false_positive_rate_is_what_absent_keys_meet() {
    let shell = loaded("--index user_id --page-rows 40");
    let blooms = inspect(&shell, "t")["columns"][1]["blooms"].take();
    let table = skipstone::Table::open(shell.path("t")).unwrap();
    let segment = table.open_segment(0).unwrap();
    let (reader, mut kept) = (segment.column(1).unwrap(), 0);
    for absent in (0..20_000).map(|n| skipstone::storage::KeyRef::Int(n * 3 + 1)) {
        kept += reader
            .index()
            .unwrap()
            .1
            .pages_that_may_hold(absent.hash(), segment.pages())
            .unwrap()
            .count();
    }
    let ratio = blooms["false_positive_rate"].as_f64().unwrap() / (kept as f64 / 20_000.0 / 512.0);
    assert!((0.7..1.4).contains(&ratio), "{blooms} against {kept}");
}

#[test]
fn sizes_add_up_to_those_of_the_files() {
    let shell = loaded("--index user_id,city");
    let report = inspect(&shell, "t --segments --layout --pages");
    let (columns, bytes) = (list(&report["columns"]), &report["bytes"]);
    let spec = include_str!("../../../../format-spec.md");
    let mut on_disk = 0;
    for segment in 0..2 {
        let of_segment = |list: &[Value]| {
            list.iter().filter(|item| item["segment"] == segment).cloned().collect::<Vec<_>>()
        };
        let (parts, mut end) = (of_segment(list(&report["layout"])), 0);
        for part in &parts {
            assert_eq!(part["offset"], end, "{part}");
            assert!(
                spec.contains(part["part"].as_str().unwrap()),
                "the specification lacks {part}"
            );
            end += part["bytes"].as_u64().unwrap();
        }
        assert_eq!(end, fs::metadata(shell.path(&file(&shell, segment))).unwrap().len());
        let pages: Vec<_> = parts.into_iter().filter(|part| part["part"] == "pages").collect();
        assert_eq!(sum(&of_segment(list(&report["pages"])), "bytes"), sum(&pages, "bytes"));
        on_disk += end;
    }
    let of_columns =
        ["data_bytes", "index_bytes", "zone_map_bytes"].map(|field| sum(columns, field));
    assert_eq!(json!(of_columns), json!([bytes["data"], bytes["index"], bytes["zone_maps"]]));
    assert_eq!(of_columns.iter().sum::<u64>() + bytes["framing"].as_u64().unwrap(), on_disk);
    assert_eq!(bytes["total"], on_disk);
}

#[test]
fn pages_show_their_bounds_encodings_and_rows() {
    let shell = loaded("");
    assert_has(&shell.ok("inspect t --column n"), "- - 20480 39999");
    assert_has(&shell.ok("inspect t --column n --pages"), "0 1024 2047 delta\n");
    assert_has(
        &shell.ok("inspect t --column city --pages --segment 1"),
        "Lima Pune dictionary+frame\n",
    );
    assert_has(&shell.ok("inspect t --layout"), "40 trailer\n");

    shell.ok("delete t --where 'n = 23555'");
    let page = inspect(&shell, "t --segment 1 --page 3")["page"].take();
    let rows = (23_552..24_576)
        .map(row)
        .map(|(n, user, city)| json!([n, user, Some(city).filter(|city| !city.is_empty())]));
    assert_eq!(
        page,
        json!({ "columns": ["n", "user_id", "city"], "rows": rows.collect::<Vec<_>>(), "deleted": [3] })
    );
    assert_has(
        &shell.ok("inspect t --segment 1 --page 3 --column n"),
        "2 23554\n(deleted) 3 23555\n",
    );
    shell.fails("inspect t --segment 2", 1, "numbered from 0 to 1");
    shell.fails("inspect t --page 20", 1, "numbered from 0 to 19");
}

#[test]
fn a_key_is_found_where_a_full_scan_finds_it_and_pruned_as_a_query_prunes_it() {
    let shell = loaded("--index user_id");
    shell.ok("delete t --where 'n < 3000'");
    let keys = [
        "user_id=23757",
        "user_id=23758",
        "user_id=-1",
        "user_id=1.5",
        "n=30000",
        "n=5",
        "city='Oslo'",
        "city='Mars'",
    ];
    for key in keys {
        let report = inspect(&shell, &format!("t --key {key}"))["key"].take();
        let (name, value) = key.split_once('=').unwrap();
        let has_key = |&n: &usize| {
            let (_, user, city) = row(n);
            BTreeMap::from([
                ("n", n.to_string()),
                ("user_id", user.to_string()),
                ("city", format!("'{city}'")),
            ])[name]
                == value
        };
        let rows: Vec<usize> = (3000..ROWS).filter(has_key).collect();
        let in_table = |field: &str| -> BTreeSet<usize> {
            let segments = list(&report["segments"]).iter().enumerate();
            let pages = segments.flat_map(|(at, segment)| {
                list(&segment[field])
                    .iter()
                    .map(move |page| at * PAGES_PER_SEGMENT + page.as_u64().unwrap() as usize)
            });
            pages.collect()
        };
        assert_eq!(report["rows"], rows.len(), "{key}");
        assert_eq!(in_table("holding"), rows.iter().map(|n| n / 1024).collect(), "{key}");
        assert!(in_table("holding").is_subset(&in_table("kept_by_zone_maps")), "{key}");
        assert!(
            name != "user_id" || in_table("holding").is_subset(&in_table("kept_by_blooms")),
            "{key}"
        );

        let profile =
            shell.run(&format!("scan t --where \"{key}\" --count --profile=json"), "", 0).1;
        let scan = serde_json::from_str::<Value>(&profile).unwrap()["scans"][0].take();
        for fate in ["read_for_nothing", "matched"] {
            assert_eq!(report["page_map"][fate], scan["page_map"][fate], "{key}");
        }
    }
    assert_has(&shell.ok("inspect t --key n=30000"), "Segments ruled out by zone map: 0\n");
    assert_has(&shell.ok("inspect t --key n=30000"), "1 9 no index 9 1\n");
    shell.fails("inspect t --key n=abc", 1, "n is int64, so a key of it cannot be text");
    shell.fails("inspect t --key n=NULL", 1, "NULL is no key");
    shell.fails("inspect t --key n", 2, "COL=VALUE");
}

#[test]
fn a_damaged_segment_is_shown_as_damaged_beside_all_that_can_be_read() {
    let shell = loaded("--index user_id");
    let (sound, path) = (inspect(&shell, "t --layout"), shell.path(&file(&shell, 0)));
    let intact = fs::read(&path).unwrap();
    for part in list(&sound["layout"]).iter().filter(|part| part["segment"] == 0) {
        let mut bytes = intact.clone();
        bytes[part["offset"].as_u64().unwrap() as usize] ^= 1;
        fs::write(&path, bytes).unwrap();
        let report = inspect(&shell, "t --segments --pages --layout --page 0 --key n=30000");
        let damaged: Vec<_> =
            list(&report["segments"]).iter().map(|segment| &segment["damaged"]).collect();
        assert_eq!(damaged, [true, false], "{part}");
        assert_eq!([&report["rows"], &report["key"]["rows"]], [ROWS, 1], "{part}");
        assert_eq!(
            inspect(&shell, "t")["columns"][2]["nulls"],
            sound["columns"][2]["nulls"],
            "{part}"
        );
        assert_eq!(list(&report["pages"]).iter().filter(|page| page["segment"] == 1).count(), 60);
    }
    fs::remove_file(&path).unwrap();
    let text = shell.ok("inspect t --segments --key n=5");
    assert_has(&text, "Segment 0 is damaged");
    assert_has(&text, "the file is missing");
    assert_has(&text, "leaving out damaged segments");
}

#[test]
fn the_default_view_of_a_table_decodes_no_page() {
    let shell = loaded("--index user_id");
    let (before, path) = (inspect(&shell, "t --layout"), shell.path(&file(&shell, 0)));
    let is_pages = |part: &&Value| part["part"] == "pages" && part["column"] == "user_id";
    let pages = list(&before["layout"]).iter().find(is_pages).unwrap();
    let [offset, len] = ["offset", "bytes"].map(|field| pages[field].as_u64().unwrap() as usize);
    let mut bytes = fs::read(&path).unwrap();
    bytes[offset + 4096..offset + len - 4096].fill(0xff);
    fs::write(&path, bytes).unwrap();

    assert_eq!(inspect(&shell, "t")["columns"], before["columns"]);
    shell.write("kept.csv", "old");
    shell.fails("scan t --output kept.csv", 1, "is damaged");
    assert_eq!(shell.read("kept.csv"), "old");
}

#[test]
fn names_and_values_cannot_drive_the_terminal() {
    let name = "a\u{1b}[2J\u{9b}\u{202e}\n_id";
    let rows: String =
        (0..400).map(|n| format!("\"\u{1b}]0;\u{7}\u{9b}{}\"\n", n * 37 % 400)).collect();
    let shell = Shell::new();
    shell.write("t.csv", format!("\"{name}\"\n{rows}"));
    shell.ok("load t t.csv --header --no-index --page-rows 4");
    let name = inspect(&shell, "t")["columns"][0]["name"].as_str().unwrap().to_owned();
    assert!(name.contains('\u{9b}'));
    let key = format!("--key '{name}=\u{1b}]0;\u{7}\u{9b}7'");
    for format in ["table", "json"] {
        for flags in ["", "--segments --segment 0 --pages --layout --page 0", &key] {
            let text = shell.ok(&format!("inspect t {flags} --format {format}"));
            assert!(text.chars().all(|c| c == '\n' || skipstone::is_printable(c)), "{text:?}");
        }
    }
}

#[test]
fn a_page_is_never_written_over_a_table_and_a_bad_path_stops_a_delete_before_it_starts() {
    let shell = loaded("");
    shell.fails("inspect t --html t/manifest", 1, "is part of a table");
    shell.fails(
        &format!("scan t --format csv --output {}", file(&shell, 0)),
        1,
        "is part of a table",
    );
    shell.fails("delete t --where 'n = 7' --profile-html no/such.html", 1, "cannot write");
    assert_eq!(inspect(&shell, "t")["rows"], ROWS);
}

#[test]
fn a_lost_list_of_deleted_rows_is_damage() {
    let shell = loaded("");
    shell.ok("delete t --where 'n = 7'");
    let mut files = fs::read_dir(shell.path("t")).unwrap().map(|entry| entry.unwrap().path());
    fs::remove_file(
        files.find(|path| path.extension().is_some_and(|ending| ending == "del")).unwrap(),
    )
    .unwrap();
    assert_eq!(inspect(&shell, "t")["damage"][0]["segment"], 0);
}
