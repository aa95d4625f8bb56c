//! The ways in which the same table gets written down.

use skipstone_loader::{Header, LoadOptions};

use crate::{assert_mentions, loaded, read_files, read_with};

#[test]
fn every_form_gives_the_clean_table() {
    let clean = loaded("n,city\n1,Århus\n2,Graz\n");
    assert_eq!(clean.rows, [["1", "Århus"], ["2", "Graz"]]);
    let utf16 = "\u{feff}n,city\r\n1,Århus\r\n2,Graz".encode_utf16().flat_map(u16::to_be_bytes);
    let texts = [
        "\u{feff}n,city\r\n1,Århus\r\n2,Graz",
        "n;city\r1;Århus\r2;Graz\r",
        "\n\nn\tcity\n1\tÅrhus\n\r\n2\tGraz\n\n",
        "\"n\"|\"city\"\r\n\"1\"|\"Århus\"\n\"2\"|\"Graz\"",
        "sep=:\nn: city\n1:Århus\n2:Graz\n",
    ];
    for csv in texts.map(Vec::from).into_iter().chain([utf16.collect()]) {
        let table = loaded(csv);
        assert_eq!(
            (&table.names, &table.types, &table.rows),
            (&clean.names, &clean.types, &clean.rows)
        );
    }
    let options = LoadOptions {
        encoding: Some("latin1".into()),
        skip_lines: Some(1),
        ..LoadOptions::default()
    };
    assert_eq!(read_with(b"Cities\nn,city\n1,\xc5rhus\n2,Graz\n", &options).unwrap(), clean);
}

#[test]
fn quotes_open_a_value_only_at_its_start() {
    let table = loaded("n,what\n1,a 9\" nail\n2,\"x,\r\n\"\"y\"\"\"\n3,7\"\n");
    assert_eq!(table.rows, [["1", "a 9\" nail"], ["2", "x,\r\n\"y\""], ["3", "7\""]]);
}

#[test]
fn delimiters_inside_values_do_not_mislead() {
    assert_eq!(loaded("tag\nred\ngreen\nblue;dark\n").rows, [["red"], ["green"], ["blue;dark"]]);
    assert_eq!(loaded("1,\"a;b\"\n2,\"c;d\"\n").rows, [["1", "a;b"], ["2", "c;d"]]);
    assert_eq!(loaded("1,5;2,5\n3,5;4,5\n").rows, [["1.5", "2.5"], ["3.5", "4.5"]]);
}

#[test]
fn a_first_row_like_the_others_is_data() {
    let table = loaded("1,ann\n2,bo\n");
    assert_eq!((table.names.join(","), table.rows.len()), ("column1,column2".into(), 2));
    assert_mentions(&table.decisions, &["--header"]);
    assert_eq!(loaded("land,2023,2024\nAT,5,6\n").names, ["land", "2023", "2024"]);
    assert_mentions(&loaded("a,b\nc,d\n").decisions, &["--no-header"]);
    let absent = LoadOptions { header: Header::Absent, ..LoadOptions::default() };
    assert_eq!(read_with("a,b\nc,d\n", &absent).unwrap().rows.len(), 2);
    assert_eq!(loaded("a,b\n").rows.len(), 0);
}

#[test]
fn a_blank_line_in_a_single_column_is_a_null_and_is_reported() {
    let table = loaded("n\n1\n\n");
    assert_eq!(table.rows, [["1"], ["∅"]]);
    assert_mentions(&table.decisions, &["blank line"]);
    assert_eq!(loaded("n\n1\n").decisions, "");
    assert_eq!(loaded("\n1\n\n2\n").rows, [["∅"], ["1"], ["∅"], ["2"]]);
    assert_eq!(loaded("\nn\n1\n").rows, [["1"]]);
}

#[test]
fn names_become_distinct() {
    assert_eq!(loaded("x,,x,x_2\n1,2,3,4\n").names, ["x", "column2", "x_2_", "x_2"]);
}

#[test]
fn a_lone_column_has_a_header_only_if_it_is_the_given_name() {
    let options = LoadOptions { lone_column: Some("sku".into()), ..LoadOptions::default() };
    for (csv, rows) in [("sku\nA1\n", 1), ("B2\nA1\n", 2), ("", 0)] {
        let table = read_with(csv, &options).unwrap();
        assert_eq!((table.names, table.rows.len()), (vec!["sku".to_owned()], rows));
    }
}

#[test]
fn files_are_matched_by_name_and_typed_together() {
    let options = LoadOptions::default();
    let table = read_files(&[b"a,b\n1,2\n", b"", b"b;a\nx;3\n"], &options).unwrap();
    assert_eq!(table.types, ["int64", "text"]);
    assert_eq!(table.rows, [["1", "2"], ["3", "x"]]);
    assert_mentions(&table.decisions, &["2.csv is empty", "3.csv, line 2, column 'b': 'x'"]);
}
