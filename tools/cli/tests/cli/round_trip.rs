//! What a query writes loads back to the same values: random tables of edge values, in each format.

use std::fs::File;
use std::sync::Arc;

use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, Decimal128Array, Float32Array, Float64Array, Int64Array,
    RecordBatch, RecordBatchReader, StringArray, UInt64Array,
};
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::DataType;
use fastrand::Rng;
use skipstone::storage::TableWriter;
use skipstone::{ColumnType, Table, WriteOptions};

use crate::Shell;

const TYPES: &str = "boolean int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64 \
    decimal(1,0) decimal(9,2) decimal(18,18) decimal(19,3) decimal(38,0) decimal(38,38) date \
    timestamp(s) timestamp(ms) timestamp timestamp(ns) timestamptz(s) timestamptz(ms) timestamptz \
    timestamptz(ns) binary text text text text text text text";

const PIECES: [&str; 26] = [
    "",
    "NA",
    "NULL",
    "N/A",
    "\\N",
    " ",
    "\t",
    "\u{feff}",
    "sep=",
    "#",
    ",",
    ";",
    "|",
    "\"",
    "\n",
    "\r",
    "\r\n",
    "\0",
    "007",
    "1.50",
    "true",
    "2024-01-01",
    "ü",
    "a",
    "\\",
    "longer than a view",
];

const NAMES: [&str; 12] = [
    "a",
    "b c",
    "\u{feff}d",
    "sep=e",
    "#f",
    "g,h",
    "i;j",
    "k\nl",
    "m\"n",
    "NA",
    "PAR1\x15",
    "2024",
];

/// An end of the range of a signed integer of `bits` bits, or a number of any size within it.
fn integer(random: &mut Rng, bits: u32) -> i64 {
    let any = random.i64(..) >> random.u32(..bits);
    random.choice([i64::MIN, i64::MAX, 0, -1, any, any, any]).unwrap() >> (64 - bits)
}

fn float(random: &mut Rng) -> f64 {
    let edges = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0, 5e-324, f64::MAX, 1e-45, 0.1];
    let any = Some(f64::from_bits(random.u64(..))).filter(|any| !any.is_nan() && random.bool());
    any.or(random.choice(edges)).unwrap()
}

fn column(random: &mut Rng, column_type: &ColumnType, rows: usize) -> ArrayRef {
    fn fill<A: FromIterator<Option<T>> + arrow_array::Array + 'static, T>(
        (random, rows): (&mut Rng, usize),
        value: impl Fn(&mut Rng) -> T,
    ) -> ArrayRef {
        let nulls = random.choice([0.0, 0.3, 0.3, 0.9]).unwrap();
        Arc::new((0..rows).map(|_| (random.f64() >= nulls).then(|| value(random))).collect::<A>())
    }
    let (data_type, each) = (column_type.to_arrow(), (random, rows));
    let bits = 8 * data_type.primitive_width().unwrap_or(0) as u32;
    let array = match *column_type {
        ColumnType::Boolean => fill::<BooleanArray, _>(each, Rng::bool),
        ColumnType::Float32 => fill::<Float32Array, _>(each, |r| float(r) as f32),
        ColumnType::Float64 => fill::<Float64Array, _>(each, float),
        ColumnType::Text => fill::<StringArray, String>(each, |r| {
            (0..r.usize(1..4)).map(|_| r.choice(PIECES).unwrap()).collect()
        }),
        ColumnType::Binary => fill::<BinaryArray, Vec<u8>>(each, |r| {
            (0..r.usize(..5).pow(2)).map(|_| r.u8(..)).collect()
        }),
        ColumnType::Decimal { precision, .. } => {
            let most = 10i128.pow(precision.into()) - 1;
            let digits = fill::<Decimal128Array, _>(each, |r| {
                let any = r.i128(-most..=most) >> r.u32(..3 * u32::from(precision));
                r.choice([-most, most, any, any]).unwrap()
            });
            arrow_array::make_array(
                digits.to_data().into_builder().data_type(data_type.clone()).build().unwrap(),
            )
        }
        _ if data_type.is_unsigned_integer() => fill::<UInt64Array, _>(each, |r| {
            integer(r, bits).cast_unsigned() & (u64::MAX >> (64 - bits))
        }),
        _ => fill::<Int64Array, _>(each, |r| integer(r, bits)),
    };
    arrow_cast::cast(&array, &data_type).unwrap()
}

/// Stores a random table as `t`, and returns its rows and the flags that give its types.
fn random_table(shell: &Shell, seed: usize, types: &[&str]) -> (RecordBatch, String) {
    let mut random = Rng::with_seed(seed as u64);
    let (mut names, rows) = (NAMES, random.choice([0, 1, 2, 5, 60, 60, 60]).unwrap());
    random.shuffle(&mut names);
    let (mut columns, mut flags) = (Vec::new(), "--header".to_owned());
    for (at, name) in names.into_iter().enumerate().take(random.choice([1, 2, 12]).unwrap()) {
        let type_name = types[(seed + 7 * at) % types.len()];
        columns.push((name, column(&mut random, &type_name.parse().unwrap(), rows), true));
        flags += &format!(" --type '{name}={type_name}'");
    }
    let batch = RecordBatch::try_from_iter_with_nullable(columns).unwrap();
    let mut writer =
        TableWriter::create(shell.path("t"), &batch.schema(), WriteOptions::default()).unwrap();
    writer.write(&batch).unwrap();
    writer.commit().unwrap();
    (batch, flags)
}

fn collect(reader: impl RecordBatchReader) -> RecordBatch {
    let schema = reader.schema();
    let batches: Vec<_> = reader.map(Result::unwrap).collect();
    arrow_select::concat::concat_batches(&schema, &batches).unwrap()
}

fn stored(shell: &Shell, table: &str) -> RecordBatch {
    collect(Table::open(shell.path(table)).unwrap().scan().execute().unwrap())
}

#[test]
fn csv_loads_back_given_the_same_types() {
    let types: Vec<_> = TYPES.split(' ').collect();
    for seed in 0..6 * types.len() {
        let shell = Shell::new();
        let (rows, flags) = random_table(&shell, seed, &types);
        shell.ok("scan t --output t.csv");
        shell.ok(&format!("load u t.csv {flags}"));
        assert_eq!(stored(&shell, "u"), rows, "seed {seed}: {:?}", shell.read("t.csv"));
    }
}

#[test]
fn arrow_and_parquet_keep_values_and_types() {
    let types: Vec<_> = TYPES.split(' ').filter(|name| !name.ends_with("(s)")).collect();
    for seed in 0..2 * types.len() {
        let shell = Shell::new();
        let (rows, _) = random_table(&shell, seed, &types);
        shell.ok("scan t --output t.arrow");
        let file = FileReader::try_new(File::open(shell.path("t.arrow")).unwrap(), None);
        assert_eq!(collect(file.unwrap()), rows, "seed {seed}");
        shell.ok("scan t --output t.arrows");
        let stream = StreamReader::try_new(File::open(shell.path("t.arrows")).unwrap(), None);
        assert_eq!(collect(stream.unwrap()), rows, "seed {seed}");
        shell.ok("scan t --output t.parquet");
        shell.ok("load u t.parquet");
        assert_eq!(stored(&shell, "u"), rows, "seed {seed}");
    }
}

#[test]
fn seconds_become_milliseconds_in_parquet_or_are_refused() {
    let shell = Shell::new();
    let csv = "at\n2024-02-29 13:45:01\n+999999999-01-01 00:00:00\n";
    shell.run("load t - --type at=timestamp(s)", csv, 0);
    shell.fails("scan t --output t.parquet", 1, "too far off for Parquet");
    shell.ok("scan t --limit 1 --output t.parquet");
    shell.ok("load u t.parquet");
    assert_eq!(shell.ok("scan u"), "at\n2024-02-29 13:45:01\n");
    let millis = DataType::Timestamp(arrow_schema::TimeUnit::Millisecond, None);
    assert_eq!(stored(&shell, "u").column(0).data_type(), &millis);
}
