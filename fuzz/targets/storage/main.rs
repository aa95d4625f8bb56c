//! Does any table or runtime filter with valid checksums make a reader panic, hang or hoard memory?
//!
//! An input is a byte that chooses a seed table, one that chooses a part of it, and then edits.
//! Any error or answer will do: a forged file may well describe other rows.

#![no_main]

mod forge;
mod memory;
mod seeds;

use std::sync::LazyLock;

use skipstone::storage::segment::Segment;
use skipstone::storage::{Location, envelope, verify};
use skipstone::{
    FilterKind, JoinKind, PartialFilter, Query, QueryOptions, RuntimeFilter, Table, col,
};

use crate::memory::{Files, TABLE, location};
use crate::seeds::Seed;

static SEEDS: LazyLock<Vec<Seed>> = LazyLock::new(seeds::all);

libfuzzer_sys::fuzz_target!(
    init: {
        rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap();
        LazyLock::force(&SEEDS);
    },
    |input: &[u8]| {
        if let Some((&[seed, part], edits)) = input.split_first_chunk() {
            check(&SEEDS[usize::from(seed) % SEEDS.len()], part.into(), edits);
        }
    }
);

fn check(seed: &Seed, part: usize, edits: &[u8]) {
    let mut files = seed.files.clone();
    let edited = |file: &[u8]| forge::envelope(file, |payload| forge::edit(payload, edits));
    match part % 8 {
        0 => return use_filter(seed, &edited(&seed.filters[part / 8 % seed.filters.len()])),
        1 | 2 => {
            let path = &seed.envelopes[part / 8 % seed.envelopes.len()];
            files.insert(path.clone(), edited(&files[path]));
        }
        kind => {
            let path = &seed.segment.0;
            files.insert(path.clone(), forge::segment(&files[path], kind < 5, edits));
            agree_with_footer(seed, &mut files);
        }
    }
    use_table(seed, location(files, TABLE.as_ref()));
}

/// Rewrites the segment's entry, as a reader goes no further with one that differs from the footer.
fn agree_with_footer(seed: &Seed, files: &mut Files) {
    let (path, old) = &seed.segment;
    let Ok(segment) = Segment::open(location(files.clone(), path)) else { return };
    let (meta, mut new) = (segment.meta(), old.clone());
    (new.size_bytes, new.rows, new.page_rows) = (segment.size_bytes(), meta.rows, meta.page_rows);
    new.columns.truncate(meta.columns.len());
    for (listed, stored) in new.columns.iter_mut().zip(&meta.columns) {
        (listed.ty, listed.zone) = (stored.ty.clone(), stored.zone.clone());
        listed.indexed = stored.index.is_some();
    }
    let [old, new] = [old, &new].map(|e| forge::payload(&envelope::seal(&[0; 8], e)).to_vec());
    let manifest = files.get_mut(&seed.envelopes[0]).unwrap();
    *manifest = forge::envelope(manifest, |payload| {
        if let Some(at) = payload.windows(old.len()).position(|bytes| bytes == old) {
            payload.splice(at..at + old.len(), new);
        }
    });
}

fn run(query: Query, filter_kind: Option<FilterKind>) {
    let memory_limit = Some(1 << 28);
    let options =
        QueryOptions { threads: Some(1), memory_limit, filter_kind, ..Default::default() };
    let Ok(mut rows) = query.options(options).execute() else { return };
    // A forged footer can truthfully describe a million rows, which only take time.
    for batch in rows.by_ref().map_while(Result::ok).take(4) {
        for column in batch.columns() {
            // Decoders skip Arrow's checks for speed, so what they yield must pass them.
            column.to_data().validate_full().unwrap();
        }
    }
    let _ = rows.profile().to_string();
}

fn use_table(seed: &Seed, location: Location) {
    verify(location.clone()).unwrap();
    let Ok(table) = Table::open(location) else { return };
    let keys = || Query::from_batches("keys", seed.keys.schema(), [seed.keys.clone()]);
    run(table.scan(), None);
    run(table.scan().filter(col("n").is_in([2, 70, 195]).or(col("k").is_null())), None);
    run(table.scan().filter(col("n").is_in([2, 70, 195])), None);
    run(table.scan().filter(col("k").like("%a_b%")), None);
    for kind in [FilterKind::MinMax, FilterKind::InList, FilterKind::Bloom] {
        run(table.scan().join(JoinKind::Inner, keys(), [("k", "k")]), Some(kind));
    }
    run(keys().join(JoinKind::Semi, table.scan(), [("k", "k")]), None);
    let _ = table.scan().count();
}

fn use_filter(seed: &Seed, bytes: &[u8]) {
    let completed = PartialFilter::from_bytes(bytes).and_then(|partial| {
        let other = PartialFilter::from_bytes(&seed.filters[seed.filters.len() - 1])?;
        partial.clone().complete().or_else(|_| partial.merge(other)?.complete())
    });
    let Ok(filter) = completed.or_else(|_| RuntimeFilter::from_bytes(bytes)) else { return };
    let _ = RuntimeFilter::from_bytes(&filter.to_bytes());
    let table = Table::open(location(seed.files.clone(), TABLE.as_ref())).unwrap();
    run(table.scan().runtime_filter("k", filter), None);
}
