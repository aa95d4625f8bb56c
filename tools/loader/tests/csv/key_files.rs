//! A file of keys is read in the types of its probe columns.

use std::io::{self, Read};

use skipstone_loader::{Input, KeyFile, LoadOptions, MAX_ROW_BYTES};

use crate::{assert_mentions, pipe, shown};

fn read_keys(input: Input, key_type: &str) -> Result<Vec<String>, String> {
    let options = LoadOptions { lone_column: Some("key".into()), ..LoadOptions::default() };
    let keys = [("key".to_owned(), key_type.parse().unwrap())];
    let file = KeyFile::open(input, &keys, &options).map_err(|error| error.to_string())?;
    Ok(file.reader.flat_map(|batch| shown(batch.unwrap().column(0))).collect())
}

#[test]
fn header_is_found_in_any_case_and_below_title() {
    for top in [
        "",
        "KEY\n",
        "\"Key\"\r\n",
        "Users to erase, May\nkey\n",
        "Erase\n\nkey\n",
        "# a\n# b\nkey\n",
    ] {
        for (key_type, rows, expected) in
            [("int64", "07\n8\n", ["7", "8"]), ("text", "07\nA\n", ["07", "A"])]
        {
            assert_eq!(
                read_keys(pipe("keys", format!("{top}{rows}")), key_type).unwrap(),
                expected,
                "{top}"
            );
        }
    }
    assert_eq!(
        read_keys(pipe("keys", "Erase these\n\nKEY,why\n07,old\n"), "int64").unwrap(),
        ["7"]
    );
    assert_eq!(
        read_keys(pipe("keys", "lock\nkey\ndoor\n"), "text").unwrap(),
        ["lock", "key", "door"]
    );
}

#[test]
fn binary_key_is_hexadecimal_or_uuid() {
    let keys = read_keys(pipe("keys", "00ff\n11111111-2222-3333-4444-55555555555A\n"), "binary");
    assert_eq!(keys.unwrap(), ["00ff", "1111111122223333444455555555555a"]);
}

#[test]
fn oversized_line_is_refused_before_end_of_input() {
    struct FailingReader;
    impl Read for FailingReader {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::Error::other("read past twice the row limit"))
        }
    }
    let stream = io::repeat(b'x').take(2 * MAX_ROW_BYTES as u64).chain(FailingReader);
    let message = read_keys(Input::reader("stdin", stream), "text").unwrap_err();
    assert_mentions(&message, &["line 1", "longer than the limit"]);
}
