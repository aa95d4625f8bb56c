//! Zone maps: the bounds and the NULL count of a segment's or a page's keys.
//!
//! Bounds of byte strings may be cut short, and then lie outside the keys instead of on them.

use serde::{Deserialize, Serialize};

use crate::encoding::{
    Cursor, IntBlock, Model, Scratch, TextBlock, TextCodec, encode_ints, encode_text,
};
use crate::{Damage, Key, KeyRef, Mask};

/// How much of a bound is kept past the prefix that all the keys share.
const DISTINGUISHING_BYTES: usize = 16;
const MAX_BOUND_BYTES: usize = 1024;

/// What is known of some rows' keys.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Zone {
    /// How many rows are NULL.
    pub nulls: u64,
    /// Inclusive bounds on the other rows' keys; `None` if every row is NULL.
    pub bounds: Option<(Key, Key)>,
}

/// A borrowed [`Zone`].
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "as in `Zone`")]
pub struct ZoneRef<'a> {
    pub nulls: u64,
    pub bounds: Option<(KeyRef<'a>, KeyRef<'a>)>,
}

impl Zone {
    /// Borrows the zone.
    pub fn as_ref(&self) -> ZoneRef<'_> {
        let bounds = self.bounds.as_ref().map(|(min, max)| (min.as_ref(), max.as_ref()));
        ZoneRef { nulls: self.nulls, bounds }
    }

    /// The zone of all the rows of `zones`.
    pub fn union<'a>(zones: impl IntoIterator<Item = ZoneRef<'a>>) -> Self {
        let mut nulls = 0u64;
        let bounds = zones
            .into_iter()
            .inspect(|zone| nulls = nulls.saturating_add(zone.nulls))
            .filter_map(|zone| zone.bounds)
            .reduce(|all, next| (all.0.min(next.0), all.1.max(next.1)));
        Self { nulls, bounds: bounds.map(|(min, max)| (min.to_key(), max.to_key())) }
    }
}

/// Short bounds for keys from `min` to `max`.
pub(crate) fn byte_bounds(min: &[u8], max: &[u8]) -> (Key, Key) {
    let shared = min.iter().zip(max).take_while(|(a, b)| a == b).count();
    let keep = (shared + DISTINGUISHING_BYTES).min(MAX_BOUND_BYTES);
    let mut upper = max.to_vec();
    // A prefix sorts before its string, so the upper bound is raised, if any byte can be.
    if max.len() > keep
        && let Some(last) = max[..keep].iter().rposition(|&byte| byte != u8::MAX)
    {
        upper.truncate(last + 1);
        upper[last] += 1;
    }
    (Key::Bytes(min[..min.len().min(keep)].to_vec()), Key::Bytes(upper))
}

/// Three blocks with a value for each page: NULL counts, lower bounds and upper bounds.
pub(crate) fn encode_page_zones(zones: &[Zone], byte_keys: bool) -> Vec<u8> {
    let mut out = Vec::new();
    encode_ints(&zones.iter().map(|zone| zone.nulls as i64).collect::<Vec<_>>(), &mut out);
    let filler = zones.iter().find_map(|zone| zone.bounds.as_ref());
    for upper in [false, true] {
        let (mut ints, mut strings) = (vec![0; zones.len()], vec![&[][..]; zones.len()]);
        for (page, zone) in zones.iter().enumerate() {
            match zone.bounds.as_ref().or(filler).map(|(min, max)| if upper { max } else { min }) {
                Some(Key::Int(bound)) => ints[page] = *bound,
                Some(Key::Bytes(bound)) => strings[page] = bound,
                None => {}
            }
        }
        match byte_keys {
            true => encode_text(&strings, &TextCodec::Plain, &mut out),
            false => encode_ints(&ints, &mut out),
        };
    }
    out
}

/// The zone maps of a column's pages in one segment.
///
/// If the column has a dictionary, the bounds are codes.
pub struct PageZones<'a> {
    nulls: Vec<i64>,
    bounds: Bounds<'a>,
    page_rows: usize,
    rows: usize,
}

enum Bounds<'a> {
    Ints([Vec<i64>; 2]),
    Bytes(Box<[TextBlock<'a>; 2]>),
}

impl<'a> PageZones<'a> {
    pub(crate) fn parse(
        bytes: &'a [u8],
        byte_keys: bool,
        (rows, page_rows): (usize, usize),
        scratch: &mut Scratch,
    ) -> Result<Self, Damage> {
        let (mut cursor, pages) = (Cursor(bytes), rows.div_ceil(page_rows));
        let mut ints = |cursor: &mut Cursor<'_>| {
            Ok::<_, Damage>(IntBlock::parse(cursor, pages)?.to_vec(scratch))
        };
        let nulls = ints(&mut cursor)?;
        let bounds = if byte_keys {
            let mut block = || TextBlock::parse(&mut cursor, pages, &Model::None);
            let blocks = [block()?, block()?];
            for block in &blocks {
                (0..pages).try_for_each(|page| block.stored(page).map(drop))?;
            }
            Bounds::Bytes(Box::new(blocks))
        } else {
            Bounds::Ints([ints(&mut cursor)?, ints(&mut cursor)?])
        };
        Ok(Self { nulls, bounds, page_rows, rows })
    }

    /// The pages that have a NULL.
    pub fn with_nulls(&self) -> Mask {
        at_least(&self.nulls, 1)
    }

    /// The pages that have nothing else.
    pub fn all_null(&self) -> Mask {
        let last = self.nulls.len() - 1;
        let short = Mask::range(last..last + usize::from(self.get(last).bounds.is_none()));
        at_least(&self.nulls, self.page_rows as u64) | short
    }

    /// Every page's lower and upper bound, if they are integers or codes.
    pub fn int_bounds(&self) -> Option<[&[i64]; 2]> {
        if let Bounds::Ints([mins, maxes]) = &self.bounds { Some([mins, maxes]) } else { None }
    }

    /// One page's zone.
    #[inline(always)]
    pub fn get(&self, page: usize) -> ZoneRef<'_> {
        let nulls = self.nulls[page] as u64;
        let rows = self.page_rows.min(self.rows - page * self.page_rows);
        let bounds = (nulls < rows as u64).then(|| match &self.bounds {
            Bounds::Ints([min, max]) => (KeyRef::Int(min[page]), KeyRef::Int(max[page])),
            Bounds::Bytes(blocks) => {
                let bound =
                    |side: usize| KeyRef::Bytes(blocks[side].stored(page).unwrap_or_default());
                (bound(0), bound(1))
            }
        });
        ZoneRef { nulls, bounds }
    }
}

#[multiversion::multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
fn at_least(counts: &[i64], least: u64) -> Mask {
    Mask::of(counts, |count| count as u64 >= least)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cut_bounds_still_enclose_the_keys() {
        let high = [&b"b"[..], &[0xff; 40]].concat();
        assert_eq!(byte_bounds(b"a", &high), (Key::Bytes(b"a".into()), Key::Bytes(b"c".into())));
        assert_eq!(byte_bounds(b"a", &[0xff; 40]).1, Key::Bytes(vec![0xff; 40]));
        let [min, max] = b"12".map(|last| [&[b'x'; 40][..], &[last]].concat());
        assert_eq!(byte_bounds(&min, &max), (Key::Bytes(min), Key::Bytes(max)));
    }
}
