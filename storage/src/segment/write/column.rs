//! Encodes one column of one segment: with a dictionary or without, its zone maps and its index.

use std::cell::OnceCell;

use arrow_buffer::{NullBuffer, NullBufferBuilder};

use super::dictionary::{EncodedDictionary, encode_dictionary, rank};
use super::index::{EncodedIndex, IndexRule, Keys, sample_keys};
use super::pages::{EncodedPages, IntCodec, PageShape, Stored, encode_pages, page_zones};
use crate::encoding::{TextCodec, min_max};
use crate::index::{Sketch, Zone, encode_page_zones};
use crate::key::{NEGATIVE_ZERO, Strings};
use crate::{Column, KeyArray, KeyValues, Mask, simd};

pub(super) struct EncodedColumn {
    pub zone: Zone,
    pub sketch: Sketch,
    pub distinct: usize,
    pub string_bytes: usize,
    pub pages: EncodedPages,
    pub page_zones: Vec<u8>,
    pub dictionary: Option<EncodedDictionary>,
    pub index: Option<EncodedIndex>,
}

impl EncodedColumn {
    /// The size of the parts that grow with the rows.
    pub fn bulk_bytes(&self) -> usize {
        self.pages.data.len()
            + self.dictionary.as_ref().map_or(0, |dictionary| dictionary.pages.data.len())
            + self.index.as_ref().map_or(0, |index| index.filter.len() + index.blooms.len())
    }
}

pub(super) fn encode_column(
    column: &Column,
    rule: IndexRule,
    arrays: &[KeyArray],
    page_rows: usize,
) -> EncodedColumn {
    let shapes = page_shapes(arrays, page_rows);
    let count = shapes.iter().map(|shape| shape.values).sum();
    let encoder = Encoder { column, rule, shapes: &shapes };
    if column.ty.has_byte_keys() {
        let mut values = Vec::with_capacity(count);
        for array in arrays {
            if let KeyValues::Bytes(strings) = &array.values {
                extend_valid(&mut values, strings.bytes_iter(), array.nulls.as_ref());
            }
        }
        let string_bytes = values.iter().map(|value| value.len()).sum();
        EncodedColumn { string_bytes, ..encoder.bytes(&values) }
    } else {
        let mut values = Vec::with_capacity(count);
        for array in arrays {
            if let KeyValues::Ints(ints) = &array.values {
                extend_valid(&mut values, ints.iter().copied(), array.nulls.as_ref());
            }
        }
        encoder.ints(&values)
    }
}

fn extend_valid<T>(out: &mut Vec<T>, values: impl Iterator<Item = T>, nulls: Option<&NullBuffer>) {
    match nulls {
        None => out.extend(values),
        Some(nulls) => out.extend(values.zip(nulls).filter(|pair| pair.1).map(|pair| pair.0)),
    }
}

fn page_shapes(arrays: &[KeyArray], page_rows: usize) -> Vec<PageShape> {
    let total = arrays.iter().map(KeyArray::len).sum();
    let mut nulls = NullBufferBuilder::new(total);
    for array in arrays {
        match &array.nulls {
            Some(some) => nulls.append_buffer(some),
            None => nulls.append_n_non_nulls(array.len()),
        }
    }
    let nulls = nulls.finish();
    let shape = |start: usize| {
        let rows = page_rows.min(total - start);
        let valid = nulls.as_ref().map(|nulls| nulls.inner().slice(start, rows).sliced());
        let valid = valid.map_or(Mask::first(rows), |bytes| Mask::from_bytes(&bytes));
        PageShape::new(rows, valid & Mask::first(rows))
    };
    (0..total).step_by(page_rows).map(shape).collect()
}

struct Encoder<'a> {
    column: &'a Column,
    rule: IndexRule,
    shapes: &'a [PageShape],
}

/// How many distinct values a column has, and their hashes, which most integer columns never need.
struct Hashed {
    hashes: OnceCell<Vec<u64>>,
    sketch: Sketch,
    distinct: usize,
}

impl Hashed {
    fn new<T: Stored>(values: &[T], codec: &T::Codec, keep: bool) -> Self {
        let mut hashed = Self { hashes: OnceCell::new(), sketch: Sketch::default(), distinct: 0 };
        hashed.sketch = match keep {
            true => Sketch::of(hashed.hashes(values, codec).iter().copied()),
            false => Sketch::of(values.iter().map(|value| value.hash(codec))),
        };
        hashed.distinct = (hashed.sketch.estimate() as usize).min(values.len());
        hashed
    }

    fn hashes<T: Stored>(&self, values: &[T], codec: &T::Codec) -> &[u64] {
        self.hashes.get_or_init(|| values.iter().map(|value| value.hash(codec)).collect())
    }
}

impl Encoder<'_> {
    fn ints(&self, values: &[i64]) -> EncodedColumn {
        let codec = if self.column.ty.is_float() { IntCodec::Floats } else { IntCodec::Integers };
        let hashed = Hashed::new(values, &codec, false);
        let pages = encode_pages(values, self.shapes, &codec);
        // Both zeros have one key, and a dictionary's keys must differ.
        let two_zeros = codec == IntCodec::Floats && values.contains(&NEGATIVE_ZERO);
        if values.is_empty()
            || two_zeros
            || !int_dictionary_pays(values, hashed.distinct, pages.data.len())
        {
            return self.plain(values, &codec, hashed, pages);
        }
        let (entries, codes) = rank(values, hashed.hashes(values, &codec), hashed.distinct, &codec);
        let dictionary = encode_dictionary(&entries, &codec, &codec);
        self.coded(values, &codec, hashed, (&entries, &codes), dictionary)
    }

    fn bytes(&self, values: &[&[u8]]) -> EncodedColumn {
        let hashed = Hashed::new(values, &TextCodec::Plain, true);
        if values.is_empty() || hashed.distinct * 2 > values.len() {
            let codec = TextCodec::choose(values, true);
            return self.plain(values, &codec, hashed, encode_pages(values, self.shapes, &codec));
        }
        let (entries, codes) = rank(
            values,
            hashed.hashes(values, &TextCodec::Plain),
            hashed.distinct,
            &TextCodec::Plain,
        );
        // The entries lie scattered among the rows, and are about to be read several times in order.
        let mut gathered = Strings::default();
        for (at, entry) in entries.iter().enumerate() {
            if let Some([ahead, ..]) = entries.get(at + 16) {
                simd::prefetch(ahead);
            }
            gathered.push(entry);
        }
        let entries: Vec<&[u8]> = gathered.iter().collect();
        let codec = TextCodec::choose(&entries, false);
        let dictionary = encode_dictionary(&entries, &codec, &TextCodec::Plain);
        self.coded(values, &codec, hashed, (&entries, &codes), dictionary)
    }

    fn plain<T: Stored>(
        &self,
        values: &[T],
        codec: &T::Codec,
        hashed: Hashed,
        pages: EncodedPages,
    ) -> EncodedColumn {
        let (zones, distinct) = (page_zones(values, self.shapes, codec), hashed.distinct);
        let zone = Zone::union(zones.iter().map(Zone::as_ref));
        let keys = Keys { values, codec, shapes: self.shapes, distinct };
        let useful = || keys.index_is_useful(self.column, &zones, &sample_keys(values, codec));
        let index =
            self.wants_index(useful).then(|| keys.build_index(&zone, hashed.hashes(values, codec)));
        let page_zones = encode_page_zones(&zones, self.column.ty.has_byte_keys());
        EncodedColumn {
            zone,
            sketch: hashed.sketch,
            distinct,
            string_bytes: 0,
            pages,
            page_zones,
            dictionary: None,
            index,
        }
    }

    fn coded<T: Stored>(
        &self,
        values: &[T],
        codec: &T::Codec,
        hashed: Hashed,
        (entries, codes): (&[T], &[i64]),
        dictionary: EncodedDictionary,
    ) -> EncodedColumn {
        let distinct = entries.len();
        let zones = page_zones(codes, self.shapes, &IntCodec::Integers);
        let zone = Zone {
            nulls: zones.iter().map(|zone| zone.nulls).sum(),
            bounds: Some(T::bounds(&[entries[0], entries[distinct - 1]], codec)),
        };
        let keys = Keys { values, codec, shapes: self.shapes, distinct };
        let useful =
            || keys.index_is_useful(self.column, &zones, &sample_keys(codes, &IntCodec::Integers));
        EncodedColumn {
            index: self
                .wants_index(useful)
                .then(|| keys.build_index(&zone, hashed.hashes(values, codec))),
            zone,
            sketch: hashed.sketch,
            distinct,
            string_bytes: 0,
            pages: encode_pages(codes, self.shapes, &IntCodec::Integers),
            page_zones: encode_page_zones(&zones, false),
            dictionary: Some(dictionary),
        }
    }

    fn wants_index(&self, useful: impl FnOnce() -> bool) -> bool {
        self.rule == IndexRule::Always || (self.rule == IndexRule::IfUseful && useful())
    }
}

/// A dictionary costs every read a lookup, so it must save a third of `plain_bytes`.
fn int_dictionary_pays(values: &[i64], distinct: usize, plain_bytes: usize) -> bool {
    const OVERHEAD_BITS: usize = 512;
    let (min, max) = min_max(values);
    let code_bits = distinct.next_power_of_two().ilog2() as usize;
    let gap_bits = (max.abs_diff(min) / distinct.max(1) as u64).max(1).ilog2() as usize + 7;
    let page_header_bits = values.len() / 8;
    let bits = values.len() * code_bits + page_header_bits + distinct * gap_bits + OVERHEAD_BITS;
    distinct > 1 && bits / 8 * 3 < plain_bytes * 2
}
