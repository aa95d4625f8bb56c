//! Bad input is refused with its place and a way out.

use std::io::{self, Read};

use skipstone_loader::{Input, LoadOptions, MAX_COLUMNS, read};
use skipstone_storage::ColumnType;

use crate::{assert_mentions, read_with};

#[test]
fn bad_rows_are_reported_at_their_line() {
    let cases: [(&[u8], &[&str]); 9] = [
        (b"a,b\r\n1,\"x\r\ny\"\r\n\r\noops\r\n2,3\r\n", &["1.csv, line 5", "found 1", "'oops'"]),
        (b"a,b\n1,2\n3,4,5\n", &["line 3", "found 3"]),
        (b"a,b\n1,2\n3,\"open\n5,6\n", &["line 3", "never closes"]),
        (b"a,b\n1,\"open\n2,\"shut\"\n", &["line 2", "closing quote"]),
        (b"\"a,b\n1,2\n", &["line 1", "never closes"]),
        (b"a,b\n1,2\n3,K\xf6ln\n", &["line 3, column 'b'", "--encoding"]),
        (b"Sales\na;b\nc;d\ne;f\n", &["line 2", "--skip"]),
        (b"\x1f\x8b\x08\x00", &["gzip"]),
        (b"\n", &["empty"]),
    ];
    for (csv, parts) in cases {
        assert_mentions(&read_with(csv, &LoadOptions::default()).unwrap_err(), parts);
    }
}

#[test]
fn messages_do_not_pass_control_characters_on() {
    let error = read_with("a,b\n1,2\n\x1b[2J\n", &LoadOptions::default()).unwrap_err();
    assert_mentions(&error, &["\\u{1b}[2J"]);
}

#[test]
fn a_cell_that_may_yet_fit_hides_no_bad_cell() {
    let error = |usual: &str, bad: &[u8], given: Option<ColumnType>| {
        let top = format!("a;b\n{}", format!("{usual};1\n").repeat(2_000));
        let types = given.map(|given| ("a".into(), given)).into_iter().collect();
        let options = LoadOptions { types, ..LoadOptions::default() };
        read_with([top.as_bytes(), bad, b";1\nshort\n"].concat(), &options).unwrap_err()
    };
    assert_mentions(&error("1", b"x;1\n\xff", None), &["line 2003", "--encoding"]);
    let date = Some(ColumnType::Date);
    assert_mentions(&error("01/02/2024", b"x", date.clone()), &["line 2002", "does not fit"]);
    assert_mentions(&error("01/02/2024", b"01/02/2024 9:30", date), &["line 2002", "does not fit"]);
    let price = Some(ColumnType::Decimal { precision: 4, scale: 2 });
    assert_mentions(&error("1.250", b"1.255", price), &["line 2002", "does not fit"]);
}

#[test]
fn a_misspelt_column_gets_a_suggestion() {
    let options =
        LoadOptions { types: vec![("prcie".into(), ColumnType::Text)], ..LoadOptions::default() };
    assert_mentions(
        &read_with("id,price\n1,2\n", &options).unwrap_err(),
        &["Did you mean \"price\""],
    );
}

#[test]
fn input_past_the_limits_is_refused() {
    let options = LoadOptions::default();
    assert_mentions(&read_with(",".repeat(MAX_COLUMNS), &options).unwrap_err(), &["limit"]);

    let start = io::Cursor::new(format!("a,b\n{}3,\"", "1,2\n".repeat(20)));
    let endless = Input::reader("endless", start.chain(io::repeat(b'x')));
    let error = read(vec![endless], &options).err().unwrap();
    assert_mentions(&error.to_string(), &["line 22", "64 MiB"]);
}
