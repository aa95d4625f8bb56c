//! Broken files give an error or the right answer. They also prove what a query never reads.

use std::fs;
use std::path::{Path, PathBuf};

use skipstone::storage::segment::{BLOCK_BYTES, Extent};
use skipstone::storage::{Damage, FORMAT_VERSION, verify};
use skipstone::{Error, JoinKind, Query, QueryOptions, Table, col, storage};
use skipstone_tests::{FILTER_KINDS, JoinRule, Plan, Relation, Stored, layout, with_filter};

/// Flips a bit of each of a file's bytes at `offsets`. Doing so twice mends it.
fn flip(path: &Path, offsets: impl IntoIterator<Item = usize>) {
    let mut bytes = fs::read(path).unwrap();
    offsets.into_iter().for_each(|offset| bytes[offset] ^= 1 << (offset % 8));
    // Written in place: truncating a file makes some file systems flush it.
    let mut file = fs::OpenOptions::new().write(true).open(path).unwrap();
    std::io::Write::write_all(&mut file, &bytes).unwrap();
}

/// Whether `query` on the table as it now is reports damage. If not, it must give `wanted`.
fn is_reported(stored: &Stored, query: impl Fn(Table) -> Query, wanted: &Relation) -> bool {
    match stored.reopen().and_then(|table| wanted.drain(&mut query(table).execute()?)) {
        Ok(found) => wanted.assert_rows(&found, false, "from a damaged table"),
        Err(Error::Storage(storage::Error::Corrupt { .. })) => return true,
        Err(other) => panic!("{other}"),
    }
    false
}

/// The file, column and page of each fault that `verify` finds, and what it is.
fn faults(stored: &Stored) -> Vec<(PathBuf, Option<String>, Option<usize>, Damage)> {
    let fault = |error| match error {
        storage::Error::Corrupt { file, column, page, damage } => (file, column, page, damage),
        other => panic!("{other}"),
    };
    verify(stored.table.path()).unwrap().damage.into_iter().map(fault).collect()
}

fn damaged_files(stored: &Stored) -> Vec<PathBuf> {
    let mut files: Vec<_> = faults(stored).into_iter().map(|fault| fault.0).collect();
    files.dedup();
    files
}

fn file_of_kind(stored: &Stored, extension: &str) -> PathBuf {
    let mut files = fs::read_dir(stored.table.path()).unwrap().map(|entry| entry.unwrap().path());
    files.find(|path| path.extension().is_some_and(|end| end == extension)).unwrap()
}

/// Deletes the row at `position`, whose key is `key`.
fn delete(stored: &mut Stored, position: usize, key: i64) {
    assert_eq!(stored.table.delete(|rows| rows.filter(col("k").eq(key))).unwrap().rows, 1);
    stored.relation.rows.remove(position);
}

/// Changes a part of a segment of one block, and gives the block a valid checksum.
fn forge(stored: &Stored, part: Extent, change: impl FnOnce(&mut [u8])) {
    let segment = stored.table.open_segment(0).unwrap();
    let (mut bytes, end) = (fs::read(segment.path()).unwrap(), segment.footer_extent().end());
    assert!(end <= BLOCK_BYTES as u64);
    change(&mut bytes[part.offset as usize..part.end() as usize]);
    let (body, checksums) = bytes.split_at_mut(end as usize);
    let mut hasher = crc32fast::Hasher::new_with_initial(segment.id() as u32);
    hasher.update(body);
    checksums[..4].copy_from_slice(&hasher.finalize().to_le_bytes());
    fs::write(segment.path(), bytes).unwrap();
}

fn semi_join(keys: &Relation, options: QueryOptions) -> impl Fn(Table) -> Query {
    let keys = Plan::batch("b", keys);
    move |table| {
        table.scan().join(JoinKind::Semi, keys.query(), [("k", "k")]).options(options.clone())
    }
}

fn matching(stored: &Stored, keys: &Relation) -> Relation {
    stored.relation.join(keys, &JoinRule::new(JoinKind::Semi, &[("k", "k")]))
}

#[test]
fn a_pruned_page_or_segment_is_never_read() {
    let noise = |row: i64| row.wrapping_mul(0x2545_f491_4f6c_dd1d).rotate_left(row as u32);
    for kind in FILTER_KINDS {
        // The keys are ascending but uneven, so that a page of them spans whole checksum blocks.
        let key = |row: i64| format!("{row:05}{:x}{:x}", noise(row), noise(row + 9999));
        let stored = Relation::of("k", "text", (0..6144).map(key))
            .and("payload", "int64", (0..6144).map(noise))
            .store(layout(1024, 5120, &[]));
        let keys = Relation::of("k", "text", [key(2100), key(3000)]);
        let segment = stored.table.open_segment(0).unwrap();
        let middles = |page| {
            [0, 1].map(|column| {
                let extent = segment.column(column).unwrap().page_extent(page);
                assert!(extent.len >= 2 * BLOCK_BYTES as u64, "{extent:?}");
                (extent.offset + extent.len / 2) as usize
            })
        };
        let (pruned, needed) = ([0, 1, 3, 4].map(middles).concat(), middles(2));
        let (query, wanted) = (semi_join(&keys, with_filter(kind)), matching(&stored, &keys));

        flip(segment.path(), pruned);
        assert!(is_reported(&stored, |table| table.scan(), &stored.relation));
        fs::remove_file(stored.table.segment_path(1)).unwrap();
        assert!(!is_reported(&stored, &query, &wanted), "{kind}");
        flip(segment.path(), needed);
        assert!(is_reported(&stored, &query, &wanted), "{kind}");
    }
}

#[test]
fn a_page_pruned_by_its_bloom_is_never_read() {
    let key = |row: i64| row.wrapping_mul(0x2545_f491_4f6c_dd1d);
    let stored = Relation::of("k", "int64", (0..4096).map(key)).store(layout(1024, 4096, &["k"]));
    let segment = stored.table.open_segment(0).unwrap();
    let column = segment.column(0).unwrap();
    flip(
        segment.path(),
        [0, 2, 3].map(|page| column.page_extent(page).offset as usize + BLOCK_BYTES),
    );
    let keys = Relation::of("k", "int64", [key(1500)]);
    for page_blooms in [true, false] {
        let query = semi_join(&keys, QueryOptions { page_blooms, ..QueryOptions::default() });
        assert_eq!(is_reported(&stored, query, &keys), !page_blooms);
    }
}

#[test]
fn every_flipped_byte_of_a_small_table_is_reported() {
    let mut stored =
        Relation::of("k", "int64", (0..12).map(|n| (n != 5).then_some(n * 7 % 12 * 1000)))
            .and("tag", "text", (0..12).map(|n| ["red", "green"][n % 2]))
            .store(layout(3, 12, &["k"]));
    delete(&mut stored, 2, 2000);
    let keys = Relation::of("k", "int64", [2000, 9000]);
    let (query, wanted) = (semi_join(&keys, QueryOptions::default()), matching(&stored, &keys));
    let manifest = stored.table.path().join("manifest");
    for path in [manifest, stored.table.segment_path(0), file_of_kind(&stored, "del")] {
        for offset in 0..fs::metadata(&path).unwrap().len() as usize {
            flip(&path, [offset]);
            assert!(is_reported(&stored, &query, &wanted), "byte {offset} of {path:?}");
            assert_eq!(damaged_files(&stored), [path.as_path()], "byte {offset}");
            flip(&path, [offset]);
        }
    }
    assert!(!is_reported(&stored, &query, &wanted));
    let sound = verify(stored.table.path()).unwrap();
    assert_eq!((sound.segments, sound.rows, sound.damage.len()), (1, 11, 0));
}

#[test]
fn a_flipped_bit_in_an_index_or_a_zone_map_never_loses_a_row() {
    let key = |row: i64| row.wrapping_mul(0x2545_f491_4f6c_dd1d);
    let stored = Relation::of("k", "int64", (0..8000).map(key)).store(layout(16, 8000, &["k"]));
    let keys = Relation::of("k", "int64", [key(17), key(7000)]);
    let query = semi_join(&keys, QueryOptions::default());
    let segment = stored.table.open_segment(0).unwrap();
    let meta = &segment.meta().columns[0];
    let index = meta.index.as_ref().unwrap();
    for part in [index.filter, index.blooms, meta.zones] {
        let reported = (part.offset as usize..part.end() as usize).step_by(509).filter(|&offset| {
            flip(segment.path(), [offset]);
            let reported = is_reported(&stored, &query, &keys);
            flip(segment.path(), [offset]);
            reported
        });
        assert!(reported.count() > 0, "{part:?} was never read");
    }
}

#[test]
fn a_missing_cut_or_exchanged_file_is_reported() {
    let mut stored = Relation::of("k", "int64", 0..132).store(layout(2, 2, &[]));
    let first_list = file_of_kind(&stored, "list");
    delete(&mut stored, 7, 7);
    // Only the snapshot from before the deletion, which is still open, needs it.
    fs::remove_file(first_list).unwrap();
    let scan = |table: Table| table.scan().filter(col("k").gt_eq(0));
    let other = fs::read(stored.table.segment_path(1)).unwrap();
    for path in [
        &stored.table.segment_path(0),
        &file_of_kind(&stored, "list"),
        &file_of_kind(&stored, "del"),
    ] {
        let intact = fs::read(path).unwrap();
        for contents in [&[], &intact[..intact.len() - 1], &intact[1..], &other[..]] {
            fs::write(path, contents).unwrap();
            assert!(is_reported(&stored, scan, &stored.relation), "{} bytes", contents.len());
            assert_eq!(damaged_files(&stored), [path.as_path()]);
        }
        fs::remove_file(path).unwrap();
        assert!(is_reported(&stored, scan, &stored.relation));
        assert_eq!(faults(&stored), [(path.clone(), None, None, Damage::Missing)]);
        fs::write(path, intact).unwrap();
    }
    assert!(!is_reported(&stored, scan, &stored.relation));
}

#[test]
fn verify_goes_on_past_damage_and_names_each_page() {
    let key = |row: i64| row.wrapping_mul(0x2545_f491_4f6c_dd1d).rotate_left(row as u32);
    let stored = Relation::of("k", "int64", (0..5000).map(key)).store(layout(1024, 4096, &[]));
    let (segment, last) = (stored.table.open_segment(0).unwrap(), stored.table.segment_path(1));
    let column = segment.column(0).unwrap();
    flip(segment.path(), [0, 2].map(|page| column.page_extent(page).offset as usize + BLOCK_BYTES));
    fs::remove_file(&last).unwrap();
    let places: Vec<_> = faults(&stored).into_iter().map(|f| (f.0, f.1, f.2)).collect();
    let page = |page| (segment.path().to_owned(), Some("k".to_owned()), Some(page));
    assert_eq!(places, [page(0), page(2), (last, None, None)]);
}

#[test]
fn verify_finds_an_index_that_lies_under_valid_checksums() {
    let lies = ["its zone map", "the segment filter", "its bloom"];
    for (part, lie) in lies.into_iter().enumerate() {
        let stored = Relation::of("k", "int64", [5, 900, 31, 7777]).store(layout(2, 4, &["k"]));
        let meta = stored.table.open_segment(0).unwrap().meta().columns[0].clone();
        let index = meta.index.unwrap();
        match part {
            // Zeros parse as three constant blocks: no NULLs, and both bounds 0.
            0 => forge(&stored, meta.zones, |zones| zones.fill(0)),
            1 => forge(&stored, index.filter, |filter| filter.fill(0)),
            _ => forge(&stored, index.blooms, |rows| rows.iter_mut().for_each(|row| *row &= 1)),
        }
        let found = faults(&stored);
        let pages: Vec<_> = found.iter().filter_map(|fault| fault.2).collect();
        assert_eq!(pages, if part == 2 { &[1][..] } else { &[0, 1] }, "{found:?}");
        assert!(found.iter().all(|fault| fault.3.to_string().starts_with(lie)), "{found:?}");
    }
}

#[test]
fn a_newer_format_is_told_apart_from_damage() {
    let stored = Relation::of("k", "int64", 0..4).store(layout(2, 4, &[]));
    let is_newer = |error: &storage::Error, path: &Path| matches!(error, storage::Error::NewerFormat { file, .. } if file == path);
    for path in [stored.table.segment_path(0), stored.table.path().join("manifest")] {
        let mut bytes = fs::read(&path).unwrap();
        let end = bytes.len();
        let (version, sealed) = match path.extension() {
            Some(_) => (end - 16, end - 40..end - 12),
            None => (8, 0..end - 4),
        };
        bytes[version..][..4].copy_from_slice(&(FORMAT_VERSION + 1).to_le_bytes());
        let checksum = crc32fast::hash(&bytes[sealed.clone()]);
        bytes[sealed.end..][..4].copy_from_slice(&checksum.to_le_bytes());
        fs::write(&path, bytes).unwrap();

        let damage = verify(stored.table.path()).unwrap().damage;
        assert!(matches!(&damage[..], [error] if is_newer(error, &path)), "{damage:?}");
        let read = stored.reopen().and_then(|t| stored.relation.drain(&mut t.scan().execute()?));
        assert!(matches!(&read, Err(Error::Storage(error)) if is_newer(error, &path)), "{read:?}");
    }
    let nowhere = verify(stored.table.path().join("absent"));
    assert!(matches!(nowhere, Err(storage::Error::NotATable { .. })));
}

#[test]
fn a_footer_that_places_an_index_past_the_data_is_refused() {
    let stored = Relation::of("k", "int64", [5, 900, 31, 7777]).store(layout(2, 4, &["k"]));
    let footer = stored.table.open_segment(0).unwrap().footer_extent();
    // The footer ends with the length of the last column's blooms.
    forge(&stored, footer, |footer| footer[footer.len() - 1] = 0x7f);
    assert_eq!(faults(&stored), [(stored.table.segment_path(0), None, None, Damage::PastEnd)]);
}
