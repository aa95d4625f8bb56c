//! Directories as inputs, and the columns that their names give.

use std::fs;
use std::path::Path;

use skipstone_loader::{Input, LoadOptions, read};

use crate::{assert_mentions, shown};

fn write_file(root: &Path, name: &str, text: &str) {
    let path = root.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

#[test]
fn directory_names_become_typed_columns() {
    let directory = tempfile::tempdir().unwrap();
    for (name, text) in [
        ("year=2023/city=S%C3%A3o%2FPaulo/0.csv", "id\n1\n2\n"),
        ("year=2024/city=__HIVE_DEFAULT_PARTITION__/0.csv", "id\n3\n"),
        ("year=2025/city=ignored/0.csv", "id,city\n4,Ulm\n"),
        ("_SUCCESS", "done"),
        ("year=2023/.0.csv.crc", "x"),
    ] {
        write_file(directory.path(), name, text);
    }
    let reader = read(Input::expand(directory.path()).unwrap(), &LoadOptions::default()).unwrap();
    let columns = reader.columns().into_iter().map(|c| format!("{} {}", c.name, c.column_type));
    assert_eq!(columns.collect::<Vec<_>>(), ["id int64", "city text", "year int64"]);
    let batches: Vec<_> = reader.map(Result::unwrap).collect();
    let get_cells =
        |index| batches.iter().flat_map(|batch| shown(batch.column(index))).collect::<Vec<_>>();
    assert_eq!(get_cells(1), ["São/Paulo", "São/Paulo", "∅", "Ulm"]);
    assert_eq!(get_cells(2), ["2023", "2023", "2024", "2025"]);
}

#[test]
fn directory_without_plain_data_files_is_refused() {
    let directory = tempfile::tempdir().unwrap();
    let get_message = || Input::expand(directory.path()).err().unwrap().to_string();
    assert_mentions(&get_message(), &["no data files"]);
    write_file(directory.path(), "_delta_log/0.json", "{}");
    assert_mentions(&get_message(), &["Delta Lake"]);
}
