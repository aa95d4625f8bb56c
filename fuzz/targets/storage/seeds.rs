//! The sound tables and filters that inputs damage: every type, in shapes that suit each encoding.

use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::types::*;
use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, Int64Array, PrimitiveArray, RecordBatch, StringArray,
};
use skipstone::storage::table::SegmentEntry;
use skipstone::storage::{Location, key::hash_int, verify};
use skipstone::{
    ColumnType, FilterKind, FilterSpec, IndexChoice, RuntimeFilter, Table, TableWriter,
    WriteOptions, col,
};

use crate::memory::{Files, Memory, TABLE};

/// A table of a key `k` and a row number `n`.
pub struct Seed {
    pub files: Files,
    /// The last segment.
    pub segment: (PathBuf, SegmentEntry),
    /// The manifest, then any list and deletion file.
    pub envelopes: Vec<PathBuf>,
    /// A few of the keys.
    pub keys: RecordBatch,
    /// Those keys as complete and partial filters of each kind.
    pub filters: Vec<Vec<u8>>,
}

fn noise(row: i64) -> i64 {
    hash_int(row) as i64
}

/// Some NULLs, and then a whole page of them.
fn rows(count: i64) -> impl Iterator<Item = Option<i64>> {
    (0..count).map(|row| (row != 3 && row != 77 && !(128..192).contains(&row)).then_some(row))
}

fn numbers<T: ArrowPrimitiveType>(value: impl Fn(i64) -> T::Native) -> PrimitiveArray<T> {
    rows(200).map(|row| row.map(&value)).collect()
}

fn text(count: i64, value: impl Fn(i64) -> String) -> ArrayRef {
    Arc::new(rows(count).map(|row| row.map(&value)).collect::<StringArray>())
}

pub fn all() -> Vec<Seed> {
    let word = |n: i64| ["amber", "béryl", "coral", "ivory", "jasper"][noise(n) as usize % 5];
    let decimals = |digits, value: fn(i64) -> i128| {
        Arc::new(numbers::<Decimal128Type>(value).with_precision_and_scale(digits, 2).unwrap())
    };
    let columns: Vec<ArrayRef> = vec![
        Arc::new(rows(200).map(|row| row.map(|n| noise(n) < 0)).collect::<BooleanArray>()),
        Arc::new(numbers::<Int8Type>(|n| noise(n) as i8)),
        Arc::new(numbers::<Int16Type>(|_| 7)),
        Arc::new(numbers::<Int32Type>(|n| noise(n / 20) as i32)),
        Arc::new(numbers::<Int64Type>(noise)),
        Arc::new(numbers::<Int64Type>(|n| noise(noise(n) % 4))),
        Arc::new(numbers::<UInt8Type>(|n| n as u8)),
        Arc::new(numbers::<UInt16Type>(|n| noise(n) as u16 % 50 * 100)),
        Arc::new(numbers::<UInt32Type>(|n| (n * 1000 + (noise(n) & 7)) as u32)),
        Arc::new(numbers::<UInt64Type>(hash_int)),
        Arc::new(numbers::<Float32Type>(|n| f32::from_bits(noise(n) as u32))),
        Arc::new(numbers::<Float64Type>(|n| match n % 50 {
            0 => f64::NAN,
            1 => -0.0,
            _ => (noise(n) % 9999) as f64 / 100.0,
        })),
        Arc::new(numbers::<Float64Type>(|n| ((noise(n) % 3) as f64).exp())),
        decimals(12, |n| (noise(n) % 99_999).into()),
        decimals(38, |n| i128::from(noise(n)) << 40),
        decimals(30, |n| (noise(n) % 3).into()),
        Arc::new(numbers::<Date32Type>(|n| 19_000 + n as i32 / 3)),
        Arc::new(numbers::<TimestampSecondType>(|n| n * 86_400)),
        Arc::new(numbers::<TimestampNanosecondType>(noise).with_timezone("+00:00")),
        Arc::new(rows(200).map(|n| n.map(|n| noise(n).to_le_bytes())).collect::<BinaryArray>()),
        text(200, |n| word(n).into()),
        text(200, |n| format!("id-{:016x}", noise(n))),
        text(600, |n| format!("{} {} {} {n}", word(n), word(n + 999), word(n * 7))),
        text(100, |n| format!("{n}{}", word(n).repeat(200))),
        text(3300, |n| format!("{:x}", noise(n % 1100) >> 20)),
    ];
    let mut seeds: Vec<_> = columns.into_iter().map(|keys| Seed::new(keys, 4096)).collect();
    // Enough segments for a list file.
    seeds.push(Seed::new(Arc::new(Int64Array::from_iter_values(0..70)), 1));
    seeds
}

impl Seed {
    fn new(keys: ArrayRef, segment_rows: usize) -> Self {
        let numbers: ArrayRef = Arc::new(Int64Array::from_iter_values(0..keys.len() as i64));
        let batch = RecordBatch::try_from_iter([("k", keys), ("n", numbers)]).unwrap();
        let memory = Arc::new(Memory::default());
        let location = Location::new(memory.clone(), TABLE);
        let index = IndexChoice::Columns(vec!["k".into()]);
        let options = WriteOptions { page_rows: 64, segment_rows, index, ..Default::default() };
        let mut writer = TableWriter::create(location.clone(), &batch.schema(), options).unwrap();
        writer.write(&batch).unwrap();
        writer.commit().unwrap();
        let open = || Table::open(location.clone()).unwrap();
        open().delete(|rows| rows.filter(col("n").is_in([1, 9, 10, 11]))).unwrap();
        let damage = verify(location.clone()).unwrap().damage;
        assert!(damage.is_empty(), "{damage:?}");

        let table = open();
        let last = table.segments().len() - 1;
        let segment = (table.segment_path(last), table.segments()[last].clone());
        let mut files = memory.0.lock().unwrap().clone();
        files.retain(|path, _| path.parent() == Some(TABLE.as_ref()));
        let mut envelopes: Vec<_> = files.keys().cloned().collect();
        envelopes.retain(|path| path.extension().is_none_or(|end| end != "seg"));
        envelopes.sort_by_key(|path| path.extension().map(ToOwned::to_owned));
        let keys = batch.project(&[0]).unwrap().slice(4, 5);
        Self { files, segment, envelopes, filters: filters(keys.column(0)), keys }
    }
}

fn filters(keys: &ArrayRef) -> Vec<Vec<u8>> {
    let spec = FilterSpec::new(ColumnType::from_arrow(keys.data_type()).unwrap(), 2, 5);
    let both = |kind| {
        let mut partial = spec.partial(0, [keys]).unwrap();
        partial.reduce_to(kind);
        [RuntimeFilter::new(kind, keys).unwrap().to_bytes(), partial.to_bytes()]
    };
    let mut filters =
        [FilterKind::MinMax, FilterKind::InList, FilterKind::Bloom].map(both).concat();
    filters.push(spec.partial(1, [keys]).unwrap().to_bytes());
    filters
}
