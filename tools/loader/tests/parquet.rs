//! Parquet input through the loader's public API.

#![cfg(test)]

use std::io::Cursor;
use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::{
    ArrayRef, DictionaryArray, Float64Array, Int32Array, Int64Array, ListArray, NullArray,
    RecordBatch, StringArray, Time32SecondArray, TimestampSecondArray,
};
use arrow_cast::display::array_value_to_string;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::data_type::{ByteArray, ByteArrayType, Int96, Int96Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use skipstone_loader::{Input, LoadOptions, ParquetReader, load};

fn compressed(columns: Vec<(&str, ArrayRef)>, codec: Compression) -> Vec<u8> {
    let columns = columns.into_iter().map(|(name, array)| (name, array, true));
    let batch = RecordBatch::try_from_iter_with_nullable(columns).unwrap();
    let properties =
        WriterProperties::builder().set_compression(codec).set_max_row_group_row_count(Some(700));
    let mut writer =
        ArrowWriter::try_new(vec![], batch.schema(), Some(properties.build())).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

fn file(columns: Vec<(&str, ArrayRef)>) -> Vec<u8> {
    compressed(columns, Compression::UNCOMPRESSED)
}

fn numbers(range: std::ops::Range<i64>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(range))
}

fn pipes(files: &[&[u8]]) -> Vec<Input> {
    let pipe =
        |(n, bytes): (u32, &&[u8])| Input::reader(format!("f{n}"), Cursor::new(bytes.to_vec()));
    (1..).zip(files).map(pipe).collect()
}

/// The column types and then each row, or else the error's message.
fn lines(files: &[&[u8]]) -> Result<Vec<String>, String> {
    let reader =
        ParquetReader::open(pipes(files), &std::env::temp_dir()).map_err(|e| e.to_string())?;
    let types: Vec<_> = reader.columns().iter().map(|c| c.column_type.to_string()).collect();
    let mut lines = vec![types.join(",")];
    for batch in reader {
        let batch = batch.map_err(|error| error.to_string())?;
        for row in 0..batch.num_rows() {
            let cells =
                batch.columns().iter().map(|c| array_value_to_string(c, row).unwrap_or_default());
            lines.push(cells.collect::<Vec<_>>().join(","));
        }
    }
    Ok(lines)
}

#[track_caller]
fn assert_refused(files: &[&[u8]], part: &str) {
    let message = lines(files).unwrap_err();
    assert!(message.contains(part), "{part:?} is missing from {message:?}");
}

#[test]
fn every_usual_codec_loads_across_row_groups_and_batches() {
    let (zstd, gzip) =
        (Compression::ZSTD(Default::default()), Compression::GZIP(Default::default()));
    let rows = (0..70_000).map(|n| format!("{n},{}", n + 5));
    let expected: Vec<_> = std::iter::once("int64,int64".to_owned()).chain(rows).collect();
    for codec in [Compression::SNAPPY, zstd, gzip, Compression::LZ4, Compression::LZ4_RAW] {
        let bytes = compressed(vec![("a", numbers(0..70_000)), ("b", numbers(5..70_005))], codec);
        assert!(lines(&[&bytes]).unwrap() == expected, "{codec}");
    }
}

#[test]
fn files_are_matched_by_column_name() {
    let coded: DictionaryArray<Int32Type> = ["x"].into_iter().collect();
    let at = |zone: &str| Arc::new(TimestampSecondArray::from(vec![0]).with_timezone(zone)) as _;
    let first = file(vec![
        ("n", Arc::new(NullArray::new(1))),
        ("s", Arc::new(coded)),
        ("at", at("+01:00")),
    ]);
    let text = Arc::new(StringArray::from(vec!["y"]));
    let second = file(vec![("at", at("UTC")), ("s", text), ("n", numbers(7..8))]);
    let rows = [",x,1970-01-01T01:00:00+01:00", "7,y,1970-01-01T01:00:00+01:00"];
    assert_eq!(lines(&[&first, &second]).unwrap(), ["int64,text,timestamptz(s)", rows[0], rows[1]]);

    let (wide, narrow) = (numbers(0..1), Arc::new(Int32Array::from(vec![1])));
    let (wide, narrow) = (file(vec![("n", wide)]), file(vec![("n", narrow)]));
    assert_eq!(lines(&[&narrow, &wide]).unwrap(), ["int64", "1", "0"]);
    assert_eq!(lines(&[&first, &wide]).unwrap()[2], "0,,");
    let words = file(vec![("n", Arc::new(StringArray::from(vec!["x"])))]);
    assert_refused(&[&wide, &words], "f2: the column 'n' is text here but int64");
    assert_refused(&[&file(vec![("n", numbers(0..1)), ("n", numbers(0..1))])], "two columns");
}

#[test]
fn a_type_that_tables_lack_is_named() {
    let list = ListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(1)])]);
    assert_refused(&[&file(vec![("tags", Arc::new(list))])], "'tags' has the type 'List");
    let time = Arc::new(Time32SecondArray::from(vec![1]));
    assert_refused(&[&file(vec![("opens", time)])], "'opens' has the type 'Time32");
}

#[test]
fn old_timestamps_get_a_unit_that_holds_them() {
    let int96 = |nanos: u32, julian_day: u32| {
        let schema = Arc::new(parse_message_type("message m { required int96 at; }").unwrap());
        let mut writer = SerializedFileWriter::new(vec![], schema, Default::default()).unwrap();
        let mut group = writer.next_row_group().unwrap();
        let mut column = group.next_column().unwrap().unwrap();
        let time = Int96::from(vec![nanos, 0, julian_day]);
        column.typed::<Int96Type>().write_batch(&[time], None, None).unwrap();
        column.close().unwrap();
        group.close().unwrap();
        writer.into_inner().unwrap()
    };
    let (fine, far) = (int96(1, 2_440_588), int96(1000, 5_373_484));
    assert_eq!(lines(&[&fine]).unwrap(), ["timestamp(ns)", "1970-01-01T00:00:00.000000001"]);
    assert_eq!(lines(&[&far]).unwrap(), ["timestamp", "9999-12-31T00:00:00.000001"]);
    assert_refused(&[&fine, &far], "both nanoseconds and");
}

#[test]
fn damage_never_panics_or_loses_rows() {
    let text = Arc::new(StringArray::from(vec![Some("a"), None, Some("longer than a view")]));
    let intact = file(vec![("n", numbers(0..3)), ("s", text)]);
    for at in 0..intact.len() {
        assert!(lines(&[&intact[..at]]).is_err(), "cut at {at}");
        for flip in [0x02, 0x10, 0xff] {
            let mut damaged = intact.clone();
            damaged[at] ^= flip;
            let rows = lines(&[&damaged]).map_or(3, |lines| lines.len() - 1);
            assert_eq!(rows, 3, "{flip:#x} at {at}");
        }
    }
}

#[test]
fn a_load_makes_a_whole_table_or_none() {
    let (dir, options) = (tempfile::tempdir().unwrap(), LoadOptions::default());
    let (table, good) = (dir.path().join("t"), file(vec![("n", numbers(0..2000))]));
    let mut bad = good.clone();
    bad[5..40].fill(0xff);
    let error = load(&table, pipes(&[&good, &bad]), &options, |_| {}).unwrap_err();
    assert!(error.to_string().starts_with("f2: the file is damaged"), "{error}");
    assert!(!table.exists());
    assert_eq!(load(&table, pipes(&[&good, &good]), &options, |_| {}).unwrap().rows, 4000);

    let csv = load(dir.path().join("u"), pipes(&[b"PAR1,PAR2\n1,2\n"]), &options, |_| {});
    assert_eq!(csv.unwrap().columns[0].name, "PAR1");
}

#[test]
fn value_that_common_type_would_round_is_refused() {
    let floats = file(vec![("n", Arc::new(Float64Array::from(vec![0.5])))]);
    assert_eq!(
        lines(&[&floats, &file(vec![("n", numbers(7..8))])]).unwrap(),
        ["float64", "0.5", "7.0"]
    );
    let large = file(vec![("n", numbers((1 << 53) + 1..(1 << 53) + 2))]);
    assert_refused(&[&floats, &large], "f2: the column 'n' holds 9007199254740993");
}

#[test]
fn enum_is_text() {
    let write_enum = |value: &[u8]| {
        let schema =
            Arc::new(parse_message_type("message m { required binary e (ENUM); }").unwrap());
        let mut writer = SerializedFileWriter::new(vec![], schema, Default::default()).unwrap();
        let mut group = writer.next_row_group().unwrap();
        let mut column = group.next_column().unwrap().unwrap();
        let values = [ByteArray::from(value.to_vec())];
        column.typed::<ByteArrayType>().write_batch(&values, None, None).unwrap();
        column.close().unwrap();
        group.close().unwrap();
        writer.into_inner().unwrap()
    };
    assert_eq!(lines(&[&write_enum("grün".as_bytes())]).unwrap(), ["text", "grün"]);
    assert_refused(&[&write_enum(b"\xff")], "damaged");
}
