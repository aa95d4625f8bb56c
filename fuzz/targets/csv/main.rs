//! Does any input make the CSV loader panic, hang, or return a wrong table?
//!
//! An input is four bytes that choose the options, then the file. Inputs are small, so the limits
//! on a row's size and the growth of the 64 KiB sample are left to the loader's own tests.

#![no_main]

mod grammar;
mod table;
mod values;

use skipstone_loader::{DateOrder, DecimalMark, Empties, Header, LoadOptions};
use skipstone_storage::{ColumnType, TimeUnit};

use crate::table::Table;

libfuzzer_sys::fuzz_target!(
    // With one thread a wave is eight chunks, so even a short file outlasts the guess at its types.
    init: rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap(),
    |input: &[u8]| {
        if let Some((&[chunk_bytes, layout, typing, tidying], file)) = input.split_first_chunk() {
            check(file, options(layout, typing, tidying), usize::from(chunk_bytes % 96) + 1);
        }
    }
);

fn check(file: &[u8], options: LoadOptions, chunk_bytes: usize) {
    let chunked = LoadOptions { chunk_bytes: Some(chunk_bytes), ..options.clone() };
    let typed = Table::read(file, &chunked);
    let whole = LoadOptions { chunk_bytes: Some(file.len() + 1), ..options };
    assert_eq!(typed, Table::read(file, &whole), "the chunk size changed the result");

    if let Some(delimiter) = chunked.delimiter {
        grammar::check(file, delimiter, &chunked);
    }

    // Giving types changes the guess about empty rows, and can make a row a reject.
    let inferred = chunked.types.is_empty();
    if chunked.empty_rows == Empties::Detect || (chunked.rejects.is_some() && !inferred) {
        return;
    }
    let text = Table::read(file, &LoadOptions { all_text: true, types: vec![], ..chunked.clone() });
    match (typed, text) {
        (Ok(typed), Ok(text)) => values::check(&typed, &text, &chunked),
        (typed, text) if inferred => assert_eq!(typed.err(), text.err(), "types changed an error"),
        _ => {}
    }
}

/// Takes one of `choices`, leaving the rest of `seed` for the next. A zero byte takes the first.
fn pick<T: Clone>(seed: &mut u8, choices: &[T]) -> T {
    let count = choices.len() as u8;
    let choice = choices[usize::from(*seed % count)].clone();
    *seed /= count;
    choice
}

fn options(mut layout: u8, mut typing: u8, mut tidying: u8) -> LoadOptions {
    let delimiters = [None, Some(b','), Some(b';'), Some(b'\t'), Some(b'|'), Some(b' ')];
    let orders = [None, Some(DateOrder::DayFirst), Some(DateOrder::MonthFirst)];
    let marks = [None, Some(DecimalMark::Point), Some(DecimalMark::Comma)];
    let empties = [Empties::Skip, Empties::Keep, Empties::Detect];
    let rejects = std::env::temp_dir().join(format!("skipstone-fuzz-{}.jsonl", std::process::id()));
    let types = [
        ColumnType::Int8,
        ColumnType::UInt64,
        ColumnType::Float64,
        ColumnType::Decimal { precision: 4, scale: 2 },
        ColumnType::Decimal { precision: 38, scale: 20 },
        ColumnType::Date,
        ColumnType::Timestamp { unit: TimeUnit::Second, zone: None },
        ColumnType::Timestamp { unit: TimeUnit::Nano, zone: Some("+00:00".into()) },
    ];
    let mut options = LoadOptions {
        delimiter: pick(&mut layout, &delimiters),
        header: pick(&mut layout, &[Header::Detect, Header::Present, Header::Absent]),
        null_texts: pick(&mut layout, &[vec![], vec!["-1".into(), "?".into()]]),
        date_order: pick(&mut typing, &orders),
        decimal_mark: pick(&mut typing, &marks),
        empty_rows: pick(&mut tidying, &empties),
        empty_columns: pick(&mut tidying, &[Empties::Detect, Empties::Keep, Empties::Skip]),
        trim: pick(&mut tidying, &[None, Some(false), Some(true)]),
        rejects: pick(&mut tidying, &[None, Some(rejects)]),
        ..LoadOptions::default()
    };
    if pick(&mut layout, &[false, true]) && options.header == Header::Absent {
        options.types.push(("column1".into(), pick(&mut typing, &types)));
    }
    options
}
