//! What surrounds a table's values: titles, empty rows, trailing delimiters and padding.

use skipstone_loader::{Empties, Header, LoadOptions};

use crate::{assert_mentions, loaded, read_with, shows};

const CLEAN: &str = "n,city,fee: 1,Graz,2.50 / 2,Ulm,4.00";

#[test]
fn titles_are_left_out_and_reported() {
    let table = "n,city,fee\n1,Graz,2.50\n2,Ulm,4\n";
    for (title, lines) in [
        ("Fees\n", 1),
        ("Fees by city,,\r\n,,\r\n", 2),
        (",,\n", 1),
        ("# made 2024-05-01, 09:00, by cron, on host 3\n# unit: EUR\n", 2),
        ("Account:,4711\n\"Period:\nspring\",2024\n\n", 4),
    ] {
        let read = loaded(format!("{title}{table}"));
        assert_eq!(shows(&read), CLEAN, "{title}");
        assert_mentions(&read.decisions, &[&format!("{lines} line(s) above"), "--skip"]);
    }
    assert_eq!(shows(&loaded("Fees, 2024\nn;city;fee\n1;Graz;2,50\n2;Ulm;4\n")), CLEAN);
    assert_eq!(shows(&loaded("Staff\n\nname,city\nAnn,Graz\n")), "name,city: Ann,Graz");
    let error = read_with(format!("Fees\n\n{table}3\n"), &LoadOptions::default()).unwrap_err();
    assert_mentions(&error, &["line 6"]);
}

#[test]
fn a_header_or_a_row_is_not_taken_for_a_title() {
    for (csv, rows) in [
        (",score\nann,absent\nbo,3\ncy,4\n", 3),
        ("1,,\n2,bo,unknown\n3,cy,4\n", 3),
        ("name,qty,\nann,3,\nbo,none,ask\ncy,4,\ndi,5,ok\ned,6,\nfe,7,\n", 6),
        ("#id,name\n1,ann\n", 1),
        ("tag\nred\nblue\ngrey\n\na;b\nc;d\n", 6),
    ] {
        let table = loaded(csv);
        assert!(table.rows.len() == rows && !table.decisions.contains("above"), "{table:?}");
    }
    for csv in ["name\nLee, Ann\nKim, Bo\n", "a,b\nx,1,2\ny,3,4\n"] {
        assert_mentions(&read_with(csv, &LoadOptions::default()).unwrap_err(), &["line 2"]);
    }
    let from_the_top = LoadOptions { skip_lines: Some(0), ..LoadOptions::default() };
    let named = LoadOptions { header: Header::Present, ..LoadOptions::default() };
    for options in [from_the_top, named] {
        assert_eq!(read_with("Fees,,\nn,a,b\n1,2,3\n", &options).unwrap().rows.len(), 2);
    }
}

#[test]
fn empty_rows_are_counted_and_left_out_unless_wanted() {
    let csv = "n,city,fee\n1,Graz,2.50\n  \n\n2,Ulm,4\n,,\n,,\r\n";
    assert_eq!(shows(&loaded(csv)), CLEAN);
    assert_mentions(&loaded(csv).decisions, &["2 row(s)", "--empty-rows keep"]);
    assert_eq!(shows(&loaded(format!("{csv},\n , , , \n"))), CLEAN);
    assert_eq!(shows(&loaded("n,w\n1,\"\"\n,\n")), "n,w: 1, / ∅,∅");
    for (empty_rows, all_text, rows) in
        [(Empties::Keep, false, 4), (Empties::Detect, true, 4), (Empties::Skip, true, 2)]
    {
        let options = LoadOptions { empty_rows, all_text, ..LoadOptions::default() };
        assert_eq!(read_with(csv, &options).unwrap().rows.len(), rows);
    }
}

#[test]
fn trailing_delimiters_make_no_column() {
    for csv in [
        "n,city,fee,\n1,Graz,2.50,\n2,Ulm,4,\n",
        "n,city,fee\r\n1,Graz,2.50,\r\n2,Ulm,4,\r\n",
        "n,city,fee,,\n1,Graz,2.50\n2,Ulm,4\n",
        "n,city,fee,\n1,Graz,2.50\n2,Ulm,4,\n",
    ] {
        let table = loaded(csv);
        assert_eq!(shows(&table), CLEAN, "{csv}");
        assert_mentions(&table.decisions, &["--empty-columns keep"]);
        assert_eq!(table.decisions.lines().count(), 1);
    }
    assert_eq!(shows(&loaded("1|a|\n2|b|\n")), "column1,column2: 1,a / 2,b");
    assert_eq!(shows(&loaded("n,note\n1,\n")), "n,note: 1,∅");
    let keep = LoadOptions { empty_columns: Empties::Keep, ..LoadOptions::default() };
    assert_eq!(shows(&read_with("n,\n1,\n", &keep).unwrap()), "n,column2: 1,∅");
}

#[test]
fn a_late_value_after_a_trailing_delimiter_is_never_lost() {
    let rows = format!("1,{},\n", "x".repeat(1000)).repeat(100);
    let table = loaded(format!("a,b,\n{rows}2,y\n3,z,7\n"));
    assert_eq!(table.types, ["int64", "text", "int64"]);
    assert_eq!(table.rows[100..], [["2", "y", "∅"], ["3", "z", "7"]]);
    let error = read_with(format!("a,b\n{rows}3,z,7\n"), &LoadOptions::default()).unwrap_err();
    assert_mentions(&error, &["line 102", "expected 2"]);
}

#[test]
fn a_row_that_may_have_shifted_is_bad() {
    let skip = LoadOptions { empty_columns: Empties::Skip, ..LoadOptions::default() };
    for csv in ["n,who,note\n1,Bo,\n2,Cy,x\n3,Lee,Ann,\n", "n,who,note\n1,Bo,,\n2,Cy,x,\n3,y,\n"] {
        let error = read_with(csv, &LoadOptions::default()).unwrap_err();
        assert_mentions(&error, &["line 4", "--empty-columns skip"]);
        assert_eq!(read_with(csv, &skip).unwrap().rows.len(), 3);
    }
}

#[test]
fn padding_is_dropped_only_where_it_lays_out_the_file() {
    for csv in [
        "n, city, fee\n1, Graz, 2.50\n2, Ulm, 4\n",
        "\"n\" , \"city\" , \"fee\"\r\n1 , \"Graz\" , 2.50\r\n2 , \"Ulm\" , 4",
        "n|city  |fee\n1|Graz  |2.50\n2|Ulm   |4\n",
    ] {
        assert_eq!(shows(&loaded(csv)), CLEAN, "{csv}");
        assert_mentions(&loaded(csv).decisions, &["--no-trim"]);
    }
    assert_eq!(
        loaded("n, who\n1, \" Lee,\r\n Ann \"\n2,  \n").rows,
        [["1", " Lee,\r\n Ann "], ["2", "∅"]]
    );
    for (csv, trim, value) in [
        ("n,who\n1, Bo \n", None, " Bo "),
        ("n,who\n1, Bo \n", Some(true), "Bo"),
        ("n, who\n1, Bo \n", Some(false), " Bo "),
    ] {
        let options = LoadOptions { trim, ..LoadOptions::default() };
        assert_eq!(read_with(csv, &options).unwrap().rows, [["1", value]]);
    }
    let error = read_with("n, who\n1, \"a\nb\"\n2, \"c\n", &LoadOptions::default()).unwrap_err();
    assert_mentions(&error, &["line 4", "never closes"]);
}

#[test]
fn lines_that_could_be_a_header_and_its_rows_are_no_title() {
    for (csv, rows) in [
        (
            "name,phone,,\nal,555-1,,\nbo,none,call,later\ncy,5552,x,y\ndi,5553,x,y\ned,5554,x,y\n",
            5,
        ),
        ("#tag,owner,,\n#rust,al,,\n#go,bo,,\nmisc,cy,x,y\nmore,di,z,w\nlast,ed,q,r\n", 5),
    ] {
        assert_eq!(loaded(csv).rows.len(), rows, "{csv}");
    }
    let uneven = "sku,qty\nA1,unknown,red\nA2,4,blue\nA3,5,green\n";
    assert_mentions(&read_with(uneven, &LoadOptions::default()).unwrap_err(), &["line 2"]);
    let (rows, summary) = ("7,al,,\n".repeat(20), "x,1,2,3\n".repeat(40));
    assert_eq!(loaded(format!("id,name,,\n{rows},,,\nwho,a,b,c\n{summary}")).rows.len(), 62);
}

#[test]
fn a_first_row_of_mostly_values_is_data_and_a_later_files_header_is_not() {
    let table = loaded("1001,2024-01-05,pending\n1002,2024-01-06,12.50\n1003,2024-01-07,8.00\n");
    assert_eq!(table.rows.len(), 3);
    assert_mentions(&loaded("1001,pending\n1002,12.50\n").decisions, &["--no-header"]);
    let files: [&[u8]; 2] = [b"1,al\n2,bo\n", b"id,name\n3,cy\n"];
    assert_mentions(
        &crate::read_files(&files, &LoadOptions::default()).unwrap_err(),
        &["it has a header"],
    );
}

#[test]
fn blank_lines_are_reported_whatever_row_starts_their_chunk() {
    let options =
        LoadOptions { header: Header::Absent, empty_rows: Empties::Keep, ..LoadOptions::default() };
    assert_mentions(&read_with(",,\n1\n\n2\n3\n4\n", &options).unwrap().decisions, &["blank"]);
}

#[test]
fn empty_row_among_data_or_without_line_break_is_null_row() {
    assert_eq!(shows(&loaded("a,b\n1,x\n,\n3,z\n,\n")), "a,b: 1,x / ∅,∅ / 3,z / ∅,∅");
    assert_eq!(shows(&loaded("a,b\n1,x\n,\n,")), "a,b: 1,x / ∅,∅ / ∅,∅");
    assert_mentions(&loaded("a,b\n,\n1,x\n").decisions, &["1 row(s)", "--empty-rows skip"]);
}

#[test]
fn repeated_header_is_left_out_unless_it_could_be_data() {
    let table = loaded("id,qty\n1,5\nid,qty\n2,6\n\u{feff}id,qty\r\n3,7\n");
    assert_eq!(shows(&table), "id,qty: 1,5 / 2,6 / 3,7");
    assert_eq!(table.types, ["int64", "int64"]);
    assert_mentions(&table.decisions, &["2 row(s) that repeat the header"]);
    assert_eq!(shows(&loaded("a,b\nx,y\na,b\n")), "a,b: x,y / a,b");
}

#[test]
fn total_row_is_loaded_and_named() {
    let table = loaded("item,qty\nbolt,5\nnut,6\nGrand Total:,11\n,\n");
    assert_eq!(table.rows.len(), 3);
    assert_mentions(&table.decisions, &["line 4", "'Grand Total:', looks like a total"]);
    assert_eq!(loaded("group,qty\ntotal,11\nmen,5\nwomen,6\n").decisions, "");
}

#[test]
fn title_above_one_column_is_left_out() {
    assert_eq!(shows(&loaded("Users to erase, May\n\nid\n1\n2\n")), "id: 1 / 2");
    assert_eq!(shows(&loaded("order size\nunknown\n1\n2\n")), "order size: unknown / 1 / 2");
}
