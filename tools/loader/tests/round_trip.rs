//! Does a random table, written in a random dialect, load back equal?
//!
//! The writer here shares no code with the loader. Each column holds one *witness*, at a random row:
//! a value that only the column's own type can hold, so that inference has one right answer.

#![cfg(test)]

use std::io::Cursor;
use std::sync::Arc;

use arrow_array::types::{
    Date32Type, Decimal128Type, Int64Type, TimestampMicrosecondType, TimestampNanosecondType,
    UInt64Type,
};
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BooleanArray, Float64Array, PrimitiveArray, RecordBatch,
    RecordBatchReader, StringViewArray,
};
use arrow_select::concat::concat_batches;
use fastrand::Rng;
use jiff::SignedDuration;
use jiff::civil::{DateTime, date};
use skipstone::Table;
use skipstone_loader::{Empties, Header, Input, LoadOptions, load, read};
use skipstone_storage::{ColumnType, TimeUnit, WriteOptions};

const EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);
const NANOS_PER_DAY: i128 = 86_400_000_000_000;

#[test]
fn read_returns_the_table_that_was_written() {
    (0..600).for_each(|seed| round_trip(seed, |input, options| batch(read(vec![input], options)?)));
}

#[test]
fn a_loaded_table_scans_as_the_table_that_was_written() {
    for seed in 1_000..1_100 {
        round_trip(seed, |input, options| {
            let dir = tempfile::tempdir()?;
            let table = dir.path().join("t");
            load(&table, vec![input], options, drop)?;
            batch(Table::open(&table)?.scan().execute()?)
        });
    }
}

type Outcome = Result<RecordBatch, Box<dyn std::error::Error + Send + Sync>>;

fn batch(reader: impl RecordBatchReader) -> Outcome {
    let schema = reader.schema();
    Ok(concat_batches(&schema, &reader.collect::<Result<Vec<_>, _>>()?)?)
}

fn round_trip(seed: u64, load_back: impl Fn(Input, &LoadOptions) -> Outcome + Sync) {
    let rng = &mut Rng::with_seed(seed);
    let dialect = Dialect::random(rng);
    let rows = pick(rng, &[1, 2, 5, 30, 150]);
    let columns: Vec<_> = (0..rng.usize(1..7)).map(|_| column(rng, rows, &dialect)).collect();
    let names: Vec<_> = (1..=columns.len()).map(|number| dialect.name(rng, number)).collect();
    let text = dialect.write(rng, &names, &columns);
    let arrays = names.iter().zip(&columns).map(|(name, c)| (name, Arc::clone(&c.array), true));
    let expected = RecordBatch::try_from_iter_with_nullable(arrays).unwrap();

    let given = names.iter().cloned().zip(columns.iter().map(|c| c.column_type.clone())).collect();
    let has_null_row = (0..rows).any(|row| columns.iter().all(|c| c.cells[row].is_none()));
    for types in [Vec::new(), given] {
        let page_rows = pick(rng, &[7, 64, 1_024]);
        let options = LoadOptions {
            // Unless types are given, a row of bare delimiters may be taken for a spacer.
            empty_rows: if has_null_row && types.is_empty() {
                Empties::Keep
            } else {
                Empties::Detect
            },
            types,
            header: if dialect.has_header { Header::Detect } else { Header::Absent },
            // Only a header of several names is sure to show the delimiter.
            delimiter: (columns.len() == 1 || !dialect.has_header)
                .then_some(dialect.delimiter as u8),
            chunk_bytes: pick(rng, &[Some(1), Some(7), Some(64), Some(500), None]),
            write: WriteOptions { page_rows, segment_rows: 8 * page_rows, ..Default::default() },
            ..LoadOptions::default()
        };
        let threads = rng.usize(1..=4);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let input = Input::reader("random.csv", Cursor::new(dialect.encode(&text)));
        let loaded = pool.install(|| load_back(input, &options)).map_err(|error| error.to_string());
        assert_eq!(
            loaded.as_ref(),
            Ok(&expected),
            "seed {seed}, {threads} thread(s), {dialect:?}, {options:?}, {text:?}"
        );
    }
}

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Quoting {
    /// Only where the grammar demands it, which leaves `9" nail` bare.
    Least,
    AllText,
    Everything,
    AtRandom,
}

#[derive(Clone, Copy, Debug)]
enum Encoding {
    Utf8,
    Utf8WithMark,
    Utf16(fn(u16) -> [u8; 2]),
}

#[derive(Debug)]
struct Dialect {
    delimiter: char,
    quoting: Quoting,
    line_ends: &'static [&'static str],
    ends_last_line: bool,
    has_header: bool,
    encoding: Encoding,
    decimal_mark: &'static str,
    /// The most spaces on either side of a value that is not text.
    padding: usize,
    /// NULL in a column that is not text.
    null: &'static str,
}

impl Dialect {
    fn random(rng: &mut Rng) -> Self {
        use Encoding::{Utf8, Utf8WithMark, Utf16};
        use Quoting::{AllText, AtRandom, Everything, Least};
        let delimiter = pick(rng, &[',', ';', '\t', '|']);
        let encodings =
            [Utf8, Utf8, Utf8WithMark, Utf16(u16::to_le_bytes), Utf16(u16::to_be_bytes)];
        Self {
            delimiter,
            quoting: pick(rng, &[Least, AllText, Everything, AtRandom]),
            line_ends: pick(rng, &[&["\n"][..], &["\r\n"], &["\r"], &["\n", "\r\n"]]),
            ends_last_line: rng.bool(),
            has_header: rng.u8(..5) > 0,
            encoding: pick(rng, &encodings),
            decimal_mark: if delimiter != ',' && rng.bool() { "," } else { "." },
            padding: pick(rng, &[0, 0, 0, 3]),
            null: pick(rng, &["", "", "", "NA", "NULL", "N/A", "\\N"]),
        }
    }

    fn name(&self, rng: &mut Rng, number: usize) -> String {
        let stems = ["c", "net price ", "größe_", "a \"b\" ", "two\nlines "];
        format!("{}{number}", if self.has_header { pick(rng, &stems) } else { "column" })
    }

    fn write(&self, rng: &mut Rng, names: &[String], columns: &[Column]) -> String {
        let mut lines: Vec<Vec<_>> = Vec::new();
        if self.has_header {
            lines.push(names.iter().map(|name| self.quoted(rng, name, true)).collect());
        }
        for row in 0..columns[0].cells.len() {
            lines.push(columns.iter().map(|column| self.field(rng, column, row)).collect());
        }
        let mut text = String::new();
        for (index, fields) in lines.iter().enumerate() {
            let line = fields.join(&self.delimiter.to_string());
            text += &line;
            if index + 1 < lines.len() || self.ends_last_line || line.is_empty() {
                text += pick(rng, self.line_ends);
            }
        }
        text
    }

    fn field(&self, rng: &mut Rng, column: &Column, row: usize) -> String {
        match (&column.cells[row], column.column_type == ColumnType::Text) {
            (None, true) => String::new(),
            (None, false) => self.null.into(),
            (Some(text), true) => self.quoted(rng, text, true),
            (Some(text), false) => {
                let [left, right] = [(); 2].map(|()| " ".repeat(rng.usize(..=self.padding)));
                self.quoted(rng, &format!("{left}{text}{right}"), false)
            }
        }
    }

    fn quoted(&self, rng: &mut Rng, text: &str, is_text: bool) -> String {
        let must =
            text.is_empty() || text.starts_with('"') || text.contains([self.delimiter, '\r', '\n']);
        let wants = match self.quoting {
            Quoting::Least => false,
            Quoting::AllText => is_text,
            Quoting::Everything => true,
            Quoting::AtRandom => rng.bool(),
        };
        if must || wants { format!("\"{}\"", text.replace('"', "\"\"")) } else { text.into() }
    }

    fn encode(&self, text: &str) -> Vec<u8> {
        let marked = format!("\u{feff}{text}");
        match self.encoding {
            Encoding::Utf8 => text.into(),
            Encoding::Utf8WithMark => marked.into(),
            Encoding::Utf16(bytes) => marked.encode_utf16().flat_map(bytes).collect(),
        }
    }
}

struct Column {
    column_type: ColumnType,
    array: ArrayRef,
    /// Each value as it is spelled, before padding and quotes.
    cells: Vec<Option<String>>,
}

fn column(rng: &mut Rng, rows: usize, dialect: &Dialect) -> Column {
    let mut draw = Draw { rng: rng.fork(), rows };
    match rng.u8(..10) {
        0 => draw.booleans(),
        1 => draw.exact::<Int64Type>(ColumnType::Int64, i64::MIN.into(), i64::MAX.into(), 0, ""),
        2 => draw.exact::<UInt64Type>(ColumnType::UInt64, 0, u64::MAX.into(), 0, ""),
        3 | 4 => {
            let precision = pick(rng, &[18, 38]);
            let scale = rng.u8(u8::from(precision == 18)..=9);
            let max = 10i128.pow(precision.into()) - 1;
            let column_type = ColumnType::Decimal { precision, scale };
            draw.exact::<Decimal128Type>(column_type, -max, max, scale, dialect.decimal_mark)
        }
        5 => draw.floats(dialect.decimal_mark),
        6 => draw.dates(),
        7 if rng.bool() => draw.timestamps::<TimestampMicrosecondType>(TimeUnit::Micro),
        7 => draw.timestamps::<TimestampNanosecondType>(TimeUnit::Nano),
        _ => draw.texts(),
    }
}

struct Draw {
    rng: Rng,
    rows: usize,
}

impl Draw {
    /// Values and their spellings: NULLs, what `value` draws, and the witness.
    fn cells<T: Clone>(
        &mut self,
        witness: T,
        mut value: impl FnMut(&mut Rng) -> T,
        spell: impl Fn(&mut Rng, &T) -> String,
    ) -> (Vec<Option<T>>, Vec<Option<String>>) {
        let rng = &mut self.rng;
        let null_share = pick(rng, &[0.0, 0.1, 0.9]);
        let mut values: Vec<_> =
            (0..self.rows).map(|_| (rng.f64() >= null_share).then(|| value(rng))).collect();
        values[rng.usize(..self.rows)] = Some(witness);
        let cells = values.iter().map(|value| Some(spell(rng, value.as_ref()?))).collect();
        (values, cells)
    }

    fn primitive<T: ArrowPrimitiveType<Native: TryFrom<i128>>>(
        &mut self,
        column_type: ColumnType,
        witness: i128,
        value: impl FnMut(&mut Rng) -> i128,
        spell: impl Fn(&mut Rng, &i128) -> String,
    ) -> Column {
        let (values, cells) = self.cells(witness, value, spell);
        let natives = values.into_iter().map(|v| v.map(|v| T::Native::try_from(v).ok().unwrap()));
        let array = PrimitiveArray::<T>::from_iter(natives).with_data_type(column_type.to_arrow());
        Column { column_type, array: Arc::new(array), cells }
    }

    fn booleans(&mut self) -> Column {
        let spell = |rng: &mut Rng, &value: &bool| {
            pick(rng, if value { &["true", "True", "TRUE"] } else { &["false", "False", "FALSE"] })
                .to_owned()
        };
        let (values, cells) = self.cells(true, Rng::bool, spell);
        Column {
            column_type: ColumnType::Boolean,
            array: Arc::new(BooleanArray::from(values)),
            cells,
        }
    }

    /// Often all but the witness are small, so that it overturns a narrower guess.
    fn exact<T: ArrowPrimitiveType<Native: TryFrom<i128>>>(
        &mut self,
        column_type: ColumnType,
        min: i128,
        max: i128,
        scale: u8,
        mark: &str,
    ) -> Column {
        let (most_digits, trims) = (pick(&mut self.rng, &[3, 12, 38]), self.rng.bool());
        let one = 10i128.pow(scale.into());
        let value = |rng: &mut Rng| {
            let bound = 10i128.pow(rng.u32(..=most_digits));
            let value = rng.i128(-bound..bound).clamp(min, max);
            if rng.bool() { value } else { value / one * one }
        };
        let spell = |_: &mut Rng, &value: &i128| {
            let digits = format!("{:01$}", value.abs(), usize::from(scale) + 1);
            let (whole, fraction) = digits.split_at(digits.len() - usize::from(scale));
            let fraction = if trims { fraction.trim_end_matches('0') } else { fraction };
            let sign = if value < 0 { "-" } else { "" };
            format!("{sign}{whole}{}{fraction}", if fraction.is_empty() { "" } else { mark })
        };
        self.primitive::<T>(column_type, max, value, spell)
    }

    fn floats(&mut self, mark: &str) -> Column {
        let edges = [0.0, -0.0, 5e-324, f64::MAX, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
        let kinds = self.rng.u8(1..=4);
        let value = |rng: &mut Rng| match rng.u8(..kinds) {
            0 => f64::from(rng.i16(..)) / 100.0,
            1 => rng.f64(),
            2 => f64::from_bits(rng.u64(..f64::INFINITY.to_bits())),
            _ => pick(rng, &edges),
        };
        // Sixteen plain digits before the mark are taken for an ID or an amount, never a float.
        let spell = |rng: &mut Rng, &value: &f64| {
            let scientific = value >= 1e15 || (value != 0.0 && rng.u8(..8) == 0);
            if scientific { format!("{value:e}") } else { format!("{value:?}") }.replace('.', mark)
        };
        let (values, cells) = self.cells(0.1 + 0.2, value, spell);
        Column {
            column_type: ColumnType::Float64,
            array: Arc::new(Float64Array::from(values)),
            cells,
        }
    }

    /// A way to write dates, and a source of days that often leaves their order to the witness.
    fn calendar(&mut self, years: [i16; 2]) -> (&'static str, impl Fn(&mut Rng) -> i128 + use<>) {
        let formats =
            ["%F", "%F", "%Y/%-m/%-d", "%d/%m/%Y", "%-d.%-m.%Y", "%-m/%-d/%Y", "%m-%d-%Y"];
        let last_day = pick(&mut self.rng, &[12, 31]);
        let days = move |rng: &mut Rng| {
            let month = date(rng.i16(years[0]..=years[1]), rng.i8(1..=12), 1);
            let day = rng.i8(0..last_day.min(month.days_in_month()));
            month.at(0, 0, 0, 0).duration_since(EPOCH).as_nanos() / NANOS_PER_DAY + i128::from(day)
        };
        (pick(&mut self.rng, &formats), days)
    }

    fn dates(&mut self) -> Column {
        let (format, days) = self.calendar([1000, 2999]);
        let spell = |_: &mut Rng, days: &i128| spell_time(days * NANOS_PER_DAY, format);
        self.primitive::<Date32Type>(ColumnType::Date, 20, days, spell)
    }

    fn timestamps<T: ArrowPrimitiveType<Native = i64>>(&mut self, unit: TimeUnit) -> Column {
        let (date_format, days) =
            self.calendar(if unit == TimeUnit::Nano { [1678, 2261] } else { [1001, 2998] });
        let time_format = pick(&mut self.rng, &[" %T%.f", "T%T%.f", " %-I:%M:%S%.f %p"]);
        let (zoned, tick) = (self.rng.bool(), i128::from(unit.nanos()));
        let steps = [NANOS_PER_DAY, 1_000_000_000, 1_000_000, tick];
        let steps = &steps[..self.rng.usize(1..=4)];
        let value = |rng: &mut Rng| {
            let step = pick(rng, steps);
            (days(rng) * NANOS_PER_DAY + rng.i128(0..NANOS_PER_DAY) / step * step) / tick
        };
        let offsets = [("Z", 0), (" UTC", 0), ("+02", 120), ("-03:30", -210), ("+0545", 345)];
        let spell = |rng: &mut Rng, ticks: &i128| {
            let (offset, minutes) = if zoned { pick(rng, &offsets) } else { ("", 0) };
            let local = ticks * tick + minutes * 60_000_000_000;
            let date_alone = !zoned && local % NANOS_PER_DAY == 0 && rng.bool();
            let time_format = if date_alone { "" } else { time_format };
            spell_time(local, &format!("{date_format}{time_format}{offset}"))
        };
        let column_type = ColumnType::Timestamp { unit, zone: zoned.then(|| "+00:00".into()) };
        self.primitive::<T>(column_type, 20 * NANOS_PER_DAY / tick + 1, value, spell)
    }

    /// Awkward characters, or values of another type that the witness alone keeps as text.
    fn texts(&mut self) -> Column {
        let awkward =
            ["a", "é", "語", "🪨", " ", "\"", ",", ";", "\t", "|", "\n", "\r", "\r\n", "\\", "NA"];
        let (witness, pieces, most): (_, &[_], _) = match self.rng.u8(..7) {
            0 => ("04109", &["1", "23"], 4),
            1 => ("A7", &["3.10", "-0", "1e3", " 5 ", "NULL"], 1),
            2 => ("2024-02-30", &["2024-02-29", "2024/3/1", "N/A"], 1),
            3 => ("maybe", &["TRUE", "false", "\\N"], 1),
            4 => ("", &awkward, 80),
            _ => ("word", &awkward, 4),
        };
        let value = |rng: &mut Rng| (0..rng.usize(..=most)).map(|_| pick(rng, pieces)).collect();
        let (values, cells) = self.cells(witness.to_owned(), value, |_, text| text.clone());
        Column {
            column_type: ColumnType::Text,
            array: Arc::new(StringViewArray::from(values)),
            cells,
        }
    }
}

fn spell_time(nanos: i128, format: &str) -> String {
    (EPOCH + SignedDuration::from_nanos_i128(nanos)).strftime(format).to_string()
}
