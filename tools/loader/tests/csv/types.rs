//! Which type a column gets, and that its values survive.

use skipstone_loader::{DateOrder, DecimalMark, Header, LoadOptions};
use skipstone_storage::ColumnType;

use crate::{assert_mentions, loaded, read_with};

/// Reads a column written as `a|b|c`, and gives back `type: a|b|c`.
fn column_with(cells: &str, options: LoadOptions) -> Result<String, String> {
    let options = LoadOptions { header: Header::Present, delimiter: Some(b','), ..options };
    let table = read_with(format!("c\n{}\n", cells.replace('|', "\n")), &options)?;
    Ok(format!("{}: {}", table.types[0], table.rows.concat().join("|")))
}

fn column(cells: &str) -> String {
    column_with(cells, LoadOptions::default()).unwrap()
}

fn declared(cells: &str, column_type: ColumnType) -> Result<String, String> {
    column_with(
        cells,
        LoadOptions { types: vec![("c".into(), column_type)], ..LoadOptions::default() },
    )
}

#[test]
fn values_already_in_their_usual_spelling_are_unchanged() {
    for (column_type, cells) in [
        ("int64", "0|-7|12345678|123456789|9223372036854775807|-9223372036854775808"),
        ("uint64", "1|18446744073709551615"),
        ("decimal(38,0)", "-1|18446744073709551615"),
        ("decimal(38,0)", "1|70000000000000000000"),
        ("decimal(38,2)", "0.10|12345678901234568.00"),
        ("decimal(38,18)", "1.100000000000000000|2.123456789012345678"),
        ("float64", "0.30000000000000004|1234.5|NaN|-inf"),
        ("date", "1969-12-31|2024-02-29|9999-12-31"),
        ("timestamp(ns)", "2024-05-01T08:00:00|2024-05-01T08:00:00.000000001"),
    ] {
        assert_eq!(column(cells), format!("{column_type}: {cells}"));
    }
}

#[test]
fn codes_and_mixtures_stay_text_as_written() {
    for cells in [
        "3.10|2|B4",
        "10115|01067",
        "1|+4930123456",
        "12E3|7",
        "1|123456789012345678901234567890123456789",
        "9007199254740993|NaN",
        "1|1e999",
        "T|F",
        "true|1",
        "NA|NULL",
        "NA|ZA",
        "Nan|Nan",
        "2024-01-31|2024-02-30",
        "2024-01-31|7",
        "30 Feb 2024|1 Mar 2024",
        "1-MAR-24|2-MAR-24",
        "May 2024|June 2024",
        "13/01/2024|01/13/2024",
        "2024-01-01 10:00:00|2024-01-01 10:00:00Z",
        "2024-01-01|9999-01-01|2024-01-01 10:00:00.000000001",
    ] {
        assert_eq!(column(cells), format!("text: {cells}"));
    }
}

#[test]
fn other_spellings_keep_their_value() {
    assert_eq!(column("4|-0.5|2.75|.5| 8 |\"9\""), "decimal(18,2): 4.00|-0.50|2.75|0.50|8.00|9.00");
    assert_eq!(column("6|25e-4|1e3"), "decimal(18,4): 6.0000|0.0025|1000.0000");
    assert_eq!(column("9007199254740993|0.125"), "decimal(38,3): 9007199254740993.000|0.125");
    assert_eq!(column("6.02e23|1.000000000000000056e-01"), "float64: 6.02e23|0.1");
    assert_eq!(
        column("3 Apr 2024|04-MAY-2024|\"June 5, 2024\""),
        "date: 2024-04-03|2024-05-04|2024-06-05"
    );
    assert_eq!(column("Dec 1 2024 9:05 PM"), "timestamp: 2024-12-01T21:05:00");
    assert_eq!(column("TRUE|false|NA"), "boolean: true|false|∅");
    assert_eq!(column("1|NA|NULL|N/A|\\N||\"\""), "int64: 1|∅|∅|∅|∅|∅|∅");
    assert_eq!(column("a||\"\""), "text: a|∅|");
    assert_eq!(
        column("2024-03-01|2024/3/2 7:05|12/31/2024 12:30:00.25 AM"),
        "timestamp: 2024-03-01T00:00:00|2024-03-02T07:05:00|2024-12-31T00:30:00.250"
    );
    assert_eq!(
        column("2024-06-01 01:00:00+02|2024-06-01T01:00:00-03:30|2024-06-01T01:00Z"),
        "timestamptz: 2024-05-31T23:00:00|2024-06-01T04:30:00|2024-06-01T01:00:00"
    );
}

#[test]
fn day_and_month_order_is_decided_once_or_not_at_all() {
    assert_eq!(column("05/06/2023|30/06/2023"), "date: 2023-06-05|2023-06-30");
    assert_eq!(column("05/06/2023|6/30/2023"), "date: 2023-05-06|2023-06-30");
    let open = loaded("due\n05/06/2023\n");
    assert_eq!(open.types, ["text"]);
    assert_mentions(&open.decisions, &["'due'", "--date-order"]);
    let day_first = LoadOptions { date_order: Some(DateOrder::DayFirst), ..LoadOptions::default() };
    assert_eq!(column_with("05/06/2023", day_first).unwrap(), "date: 2023-06-05");
}

#[test]
fn a_mark_that_may_group_thousands_is_not_guessed() {
    assert_eq!(
        loaded("a;b\n2,5;1.75\n1,250;1.250\n").rows,
        [["2.500", "1.750"], ["1.250", "1.250"]]
    );
    let open = loaded("a;b\n1;12.500\n");
    assert_eq!(open.types, ["int64", "text"]);
    assert_mentions(&open.decisions, &["'b'", "--decimal"]);
    let point = LoadOptions { decimal_mark: Some(DecimalMark::Point), ..LoadOptions::default() };
    assert_eq!(read_with("a;b\n1;12.500\n", &point).unwrap().types[1], "decimal(18,3)");
    assert_eq!(column("\"1,5\"|\"2,25\""), "text: 1,5|2,25");
}

#[test]
fn null_texts_apply_to_every_column_unless_quoted_on_purpose() {
    let options =
        LoadOptions { null_texts: vec!["NA".into(), "-999".into()], ..LoadOptions::default() };
    let rows = |csv| read_with(csv, &options).unwrap().rows;
    assert_eq!(rows("a,b\nNA,-999\n\"NA\",4\nx,5\n"), [["∅", "∅"], ["NA", "4"], ["x", "5"]]);
    assert_eq!(rows("\"a\"\n\"NA\"\n\"x\"\n"), [["∅"], ["x"]]);
}

#[test]
fn given_types_convert_exactly_or_fail() {
    let money = ColumnType::Decimal { precision: 4, scale: 2 };
    assert_eq!(declared("007|1.0|NA", ColumnType::Int8).unwrap(), "int8: 7|1|∅");
    assert_eq!(declared("y|0", ColumnType::Boolean).unwrap(), "boolean: true|false");
    assert_eq!(
        declared("1/2/2020|13/2/2020", ColumnType::Date).unwrap(),
        "date: 2020-02-01|2020-02-13"
    );
    for (cells, column_type) in [
        ("1|128", ColumnType::Int8),
        ("1|2.75", ColumnType::Int64),
        ("1|100", money.clone()),
        ("1|0.125", money),
        ("1|1e39", ColumnType::Float32),
        ("2020-01-01|2020-01-01 10:00", ColumnType::Date),
    ] {
        assert_mentions(
            &declared(cells, column_type).unwrap_err(),
            &["line 3, column 'c'", "--type"],
        );
    }
    assert_mentions(
        &declared("1/2/2020", ColumnType::Date).unwrap_err(),
        &["line 2", "--date-order"],
    );
    let all_text = LoadOptions { all_text: true, ..LoadOptions::default() };
    assert_eq!(column_with("1.50|NA", all_text).unwrap(), "text: 1.50|NA");
}

#[test]
fn the_value_that_keeps_numbers_as_text_is_named_even_if_it_comes_first() {
    let table = loaded("id,kg,fee,tel\n1,tbd,12.5%,030 12\n2,4,3%,040 34\n3,5,7,050 56\n");
    assert_eq!(table.types, ["int64", "text", "text", "text"]);
    assert_mentions(&table.decisions, &["line 2, column 'kg': 'tbd'", "'12.5%'", "plain numbers"]);
    assert_eq!(table.decisions.lines().count(), 2);
}

#[test]
fn one_dialects_decimal_mark_does_not_settle_anothers_thousands() {
    let files: [&[u8]; 2] = [b"k,v\na,2.500\n", b"k;v\nc;1.250\n"];
    let table = crate::read_files(&files, &skipstone_loader::LoadOptions::default()).unwrap();
    assert_eq!((table.types[1].as_str(), table.rows[1][1].as_str()), ("text", "1.250"));
    crate::assert_mentions(&table.decisions, &["--decimal"]);
    assert_eq!(crate::loaded("code\n12e3\n45e1\n").rows, [["12e3"], ["45e1"]]);
}

#[test]
fn date_order_is_settled_for_each_separator() {
    assert_eq!(
        column("05/28/2024|28.05.2024|03/05/2024|03.05.2024"),
        "date: 2024-05-28|2024-05-28|2024-03-05|2024-05-03"
    );
    let table = crate::read_files(
        &[b"id,day\n1,05/28/2024\n", b"id;day\n2;03.05.2024\n"],
        &LoadOptions::default(),
    )
    .unwrap();
    assert_eq!(table.types[1], "text");
    assert_mentions(&table.decisions, &["--date-order"]);
}

#[test]
fn numbers_that_would_become_equal_stay_text() {
    for cells in ["3.1|3.10|3.9", "250.00|7|250.0", "1.200|1.5|1.20"] {
        assert_eq!(column(cells), format!("text: {cells}"));
    }
    assert_mentions(
        &loaded("version\n3.10\n3.9\n3.1\n").decisions,
        &["'3.10' and '3.1'", "--type"],
    );
    assert_eq!(column("3.5|2.10|4|4.00"), "decimal(18,2): 3.50|2.10|4.00|4.00");
    let two_writers: [&[u8]; 2] = [b"price\n2.5\n1.25\n", b"price\n2.50\n1.25\n"];
    let table = crate::read_files(&two_writers, &LoadOptions::default()).unwrap();
    assert_eq!(table.types, ["decimal(18,2)"]);
}
