//! Turns rows into the bytes of a segment, encoding the columns in parallel.

mod column;
mod dictionary;
mod index;
mod pages;

use std::cmp::Reverse;

use rayon::prelude::*;

pub(crate) use index::IndexRule;
pub use index::{could_be_keys, named_like_a_key};

use super::{ColumnMeta, DictionaryMeta, Extent, IndexMeta, PagesMeta, SegmentMeta, file};
use crate::index::Sketch;
use crate::{Column, KeyArray, envelope};
use column::{EncodedColumn, encode_column};
use pages::EncodedPages;

/// A whole segment file in memory, and what its table needs to know of it.
pub(crate) struct EncodedSegment {
    pub bytes: Vec<u8>,
    pub meta: SegmentMeta,
    pub sketches: Vec<Sketch>,
}

/// Encodes `rows` rows, given for each column as the arrays that make it up.
pub(crate) fn encode_segment(
    id: u64,
    columns: &[(Column, IndexRule)],
    arrays: Vec<Vec<KeyArray>>,
    (rows, page_rows): (usize, usize),
) -> EncodedSegment {
    // Text takes longest, so it starts first, and no thread is left with it alone at the end.
    let mut jobs: Vec<_> = arrays.into_iter().zip(columns).enumerate().collect();
    jobs.sort_by_cached_key(|(_, (arrays, _))| {
        Reverse(arrays.iter().map(KeyArray::string_bytes).sum::<usize>())
    });
    let mut encoded: Vec<(usize, EncodedColumn)> = jobs
        .into_iter()
        .par_bridge()
        .map(|(at, (arrays, (column, rule)))| {
            (at, encode_column(column, *rule, &arrays, page_rows))
        })
        .collect();
    encoded.sort_unstable_by_key(|(at, _)| *at);

    // The small parts of all columns lie together before the footer, to be fetched in few reads.
    let bulk_bytes: usize = encoded.iter().map(|(_, column)| column.bulk_bytes()).sum();
    let mut layout = Layout {
        bulk: Vec::with_capacity(bulk_bytes + bulk_bytes / 32 + (1 << 16)),
        small: Vec::new(),
        small_start: bulk_bytes as u64,
    };
    // A full segment's blooms are whole blocks, so going first keeps their groups of rows aligned.
    let blooms = encoded.iter().map(|(_, parts)| parts.index.as_ref().map(|index| &index.blooms));
    let blooms: Vec<_> =
        blooms.map(|blooms| layout.bulk(blooms.map_or(&[], Vec::as_slice))).collect();
    let (metas, sketches) = (encoded.into_iter().zip(columns).zip(blooms))
        .map(|(((_, parts), (column, _)), blooms)| layout.column(column, parts, blooms))
        .unzip();
    let meta = SegmentMeta { rows, page_rows, columns: metas };

    let mut bytes = layout.bulk;
    bytes.extend(layout.small);
    let footer = bytes.len() as u64;
    envelope::append(&mut bytes, &meta);
    file::seal(&mut bytes, id, footer);
    EncodedSegment { bytes, meta, sketches }
}

struct Layout {
    bulk: Vec<u8>,
    small: Vec<u8>,
    small_start: u64,
}

impl Layout {
    fn bulk(&mut self, part: &[u8]) -> Extent {
        let offset = self.bulk.len() as u64;
        self.bulk.extend(part);
        Extent { offset, len: part.len() as u64 }
    }

    fn small(&mut self, part: &[u8]) -> Extent {
        let offset = self.small_start + self.small.len() as u64;
        self.small.extend(part);
        Extent { offset, len: part.len() as u64 }
    }

    fn pages(&mut self, pages: EncodedPages) -> PagesMeta {
        PagesMeta {
            data: self.bulk(&pages.data),
            directory: self.small(&pages.directory),
            model: self.small(&pages.model),
            encodings: pages.encodings.into_iter().collect(),
        }
    }

    fn column(
        &mut self,
        column: &Column,
        parts: EncodedColumn,
        blooms: Extent,
    ) -> (ColumnMeta, Sketch) {
        let meta = ColumnMeta {
            name: column.name.clone(),
            ty: column.ty.clone(),
            zone: parts.zone,
            distinct: parts.distinct as u64,
            string_bytes: parts.string_bytes as u64,
            pages: self.pages(parts.pages),
            zones: self.small(&parts.page_zones),
            dictionary: parts.dictionary.map(|dictionary| DictionaryMeta {
                entries: dictionary.entries,
                pages: self.pages(dictionary.pages),
                fences: self.small(&dictionary.fences),
            }),
            index: parts.index.map(|index| IndexMeta {
                filter_kind: index.filter_kind,
                filter: self.bulk(&index.filter),
                blooms,
            }),
        };
        (meta, parts.sketch)
    }
}
