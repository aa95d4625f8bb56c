//! Amounts that are formatted for display.

use skipstone_loader::{DecimalMark, Header, LoadOptions};
use skipstone_storage::ColumnType;

use crate::{Loaded, assert_mentions, read_with};

/// Reads `cells`, separated by `|`, as the quoted values of one column.
fn read_column(cells: &str, delimiter: u8, options: LoadOptions) -> Result<Loaded, String> {
    let options = LoadOptions { header: Header::Present, delimiter: Some(delimiter), ..options };
    read_with(format!("c\n\"{}\"\n", cells.replace('|', "\"\n\"")), &options)
}

fn format_column(table: &Loaded) -> String {
    format!("{}: {}", table.types[0], table.rows.concat().join("|"))
}

#[test]
fn amounts_are_numbers_where_column_settles_their_meaning() {
    for (delimiter, cells, expected) in [
        (b',', "12,000.75|980.00", "decimal(18,2): 12000.75|980.00"),
        (b',', "1,250|980.5", "decimal(18,1): 1250.0|980.5"),
        (b',', "-1,250|1,250,000|7", "int64: -1250|1250000|7"),
        (b',', "$1,250|-$3|$-4|$ (5)", "int64: 1250|-3|-4|-5"),
        (b',', "$12,000.75|($310.25)|n/a", "decimal(18,2): 12000.75|-310.25|∅"),
        (b',', "310.25-|(2.00)|\u{2212}1.50", "decimal(18,2): -310.25|-2.00|-1.50"),
        (b',', "₹12,34,567.50", "decimal(18,2): 1234567.50"),
        (b',', "12.000,75|980,00", "decimal(18,2): 12000.75|980.00"),
        (b';', "12.000,75|1.250|1,125", "decimal(18,3): 12000.750|1250.000|1.125"),
        (b';', "1.250|1.500.000", "int64: 1250|1500000"),
        (b';', "1,250|1,250.50", "decimal(18,2): 1250.00|1250.50"),
        (b';', "1 234,5 €|2\u{a0}000 €", "decimal(18,1): 1234.5|2000.0"),
        (b';', "1'250.50", "decimal(18,2): 1250.50"),
    ] {
        let table = read_column(cells, delimiter, LoadOptions::default()).unwrap();
        assert_eq!(format_column(&table), expected);
        assert_mentions(&table.decisions, &["formatted amounts"]);
    }
}

#[test]
fn ambiguous_amounts_stay_text_and_name_cause() {
    for (delimiter, cells, cause) in [
        (b',', "1,250|980", "--decimal"),
        (b',', "5|(3)", "--decimal"),
        (b',', "600 123 456", "--decimal"),
        (b';', "1,250|1.250", "--decimal"),
        (b';', "1,250|2.5", "--decimal"),
        (b',', "$5|€5", "'€5'"),
        (b',', "1,250.50|1.250,50", "'1.250,50'"),
        (b',', "1,250.50|12,34.50", "'12,34.50'"),
        (b';', "7|192.168.100.200", "'192.168.100.200'"),
        (b',', "5|(-5)", "'(-5)'"),
    ] {
        let table = read_column(cells, delimiter, LoadOptions::default()).unwrap();
        assert_eq!(format_column(&table), format!("text: {cells}"));
        assert_mentions(&table.decisions, &[cause]);
    }
}

#[test]
fn given_mark_settles_group_separator() {
    for (mark, expected) in [
        (DecimalMark::Point, "decimal(18,3): 1250.000|1.250|-3.000"),
        (DecimalMark::Comma, "decimal(18,3): 1.250|1250.000|-3.000"),
    ] {
        let options = LoadOptions { decimal_mark: Some(mark), ..LoadOptions::default() };
        assert_eq!(
            format_column(&read_column("1,250|1.250|(3)", b',', options).unwrap()),
            expected
        );
    }
}

#[test]
fn given_type_does_not_guess_separator() {
    let options =
        LoadOptions { types: vec![("c".into(), ColumnType::Int64)], ..LoadOptions::default() };
    let settled = read_column("1,000|2,000,000", b',', options.clone()).unwrap();
    assert_eq!(format_column(&settled), "int64: 1000|2000000");
    assert_mentions(&read_column("7|1,000", b',', options).unwrap_err(), &["line 3", "--decimal"]);
}
