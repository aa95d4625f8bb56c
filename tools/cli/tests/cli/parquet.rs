//! Parquet as a command's input, and the two binary formats as its output.

use std::fs::{self, File};

use parquet::file::reader::{FileReader, SerializedFileReader};

use crate::{Shell, events};

#[test]
fn a_parquet_file_or_pipe_is_a_build_side() {
    let shell = Shell::with_tables(&[("t", "k\n1\n2\n3\n"), ("b", "k,v\n2.0,x\n2.5,y\n")]);
    shell.ok("scan b --format parquet --output names.dat");
    assert_eq!(shell.rows("join t --inner names.dat k --select names.v"), "x");
    let piped = File::open(shell.path("names.dat")).unwrap();
    let output = shell.command("join t --anti - k --count").stdin(piped).output().unwrap();
    assert_eq!(output.stdout, b"2\n");

    shell.fails("join t --semi names.dat k --null x", 2, "--null must be left out");
    assert_eq!(shell.rows("join t --semi names.dat k --semi b.csv k --null x"), "2");
    shell.fails("load u names.dat --all-text", 2, "--all-text must be left out");
    shell.fails("load u b.csv names.dat", 1, "it is Parquet but b.csv is not");
    shell.fails("scan t --count --output n.parquet", 2, "--count prints a number");
}

#[test]
fn parquet_has_bounded_row_groups() {
    let shell = Shell::with_tables(&[("t", &events(1600))]);
    shell.ok("join t --inner t action --as u --select t.n --output t.parquet");
    let file = SerializedFileReader::new(File::open(shell.path("t.parquet")).unwrap()).unwrap();
    assert_eq!(file.metadata().file_metadata().num_rows(), 2 * 800 * 800);
    assert!(file.num_row_groups() > 1);
    shell.ok("load u t.parquet --no-index");
    assert_eq!(shell.ok("scan u --where '\"t.n\" = 7' --count"), "800\n");
}

#[test]
fn an_arrow_stream_holds_only_the_text_of_its_rows() {
    let notes: String =
        (0..5000).map(|n| format!("{n},a note too long to be inline {n}\n")).collect();
    let shell = Shell::with_tables(&[("t", &events(5000)), ("b", &format!("n,note\n{notes}"))]);
    shell.ok("join t --inner b n --limit 3 --output few.arrows");
    assert!(fs::metadata(shell.path("few.arrows")).unwrap().len() < 4000);
}

#[test]
fn wide_parquet_output_has_no_dictionary_encoders() {
    let names: Vec<_> = (0..1100).map(|index| format!("c{index}")).collect();
    let shell =
        Shell::with_tables(&[("t", &format!("{}\n{}\n", names.join(","), ["1"; 1100].join(",")))]);
    for (flags, has_dictionary) in [("", false), ("--select c0", true)] {
        shell.ok(&format!("scan t {flags} --output t.parquet"));
        let file = SerializedFileReader::new(File::open(shell.path("t.parquet")).unwrap()).unwrap();
        let chunk = file.metadata().row_group(0).column(0);
        assert_eq!(chunk.dictionary_page_offset().is_some(), has_dictionary);
    }
}
