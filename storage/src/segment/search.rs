//! Binary searches in blocks of ascending keys, run side by side so that their cache misses overlap.

use std::cmp::Ordering;
use std::hint::select_unpredictable;

use super::PageValues;
use crate::key::Strings;
use crate::{Damage, KeyRef};

/// How many searches take their steps together.
const TOGETHER: usize = 32;

/// For each of `keys`, its row in the block that `block_of` gives for its position, with that
/// block's length; or else the row of the next greater key there.
pub(super) fn search_blocks<'p, 'a: 'p>(
    keys: &[KeyRef<'_>],
    block_of: impl Fn(usize) -> Result<(&'p PageValues<'a>, usize), Damage>,
    room: &mut Strings,
) -> Result<Vec<Result<usize, usize>>, Damage> {
    let (mut found, mut searches) = (Vec::with_capacity(keys.len()), Vec::with_capacity(TOGETHER));
    for keys in keys.chunks(TOGETHER) {
        for (at, &key) in keys.iter().enumerate() {
            searches.push(Search::new(key, block_of(found.len() + at)?));
        }
        while searches.iter().any(Search::is_open) {
            for search in searches.iter_mut().filter(|search| search.is_open()) {
                search.step(room)?;
            }
        }
        found.extend(searches.drain(..).map(|search| search.outcome()));
    }
    Ok(found)
}

struct Search<'k, 'p, 'a> {
    key: KeyRef<'k>,
    /// The key's first digits, if it has the form of the block's strings.
    prefix: Option<u64>,
    block: &'p PageValues<'a>,
    low: usize,
    high: usize,
    found: bool,
}

impl<'k, 'p, 'a> Search<'k, 'p, 'a> {
    fn new(key: KeyRef<'k>, (block, len): (&'p PageValues<'a>, usize)) -> Self {
        let prefix = match (block, key) {
            (PageValues::Bytes(block), KeyRef::Bytes(key)) => {
                block.template().and_then(|template| template.prefix_of(key))
            }
            _ => None,
        };
        block.prefetch(len / 2);
        Self { key, prefix: prefix.map(i64::cast_unsigned), block, low: 0, high: len, found: false }
    }

    fn is_open(&self) -> bool {
        self.low < self.high
    }

    /// How the key at `row` compares with the one sought.
    #[inline(always)]
    fn order(&self, row: usize, room: &mut Strings) -> Result<Ordering, Damage> {
        let block = match self.block {
            PageValues::Bytes(block) => block,
            PageValues::Ints(block) => return Ok(KeyRef::Int(block.get(row)).cmp(&self.key)),
            PageValues::Null => return Ok(Ordering::Greater),
        };
        // Digits are numbered in ascending order, so prefixes sort as their strings do.
        if let Some((template, prefix)) = block.template().zip(self.prefix) {
            let order = block.prefix(template, row).cast_unsigned().cmp(&prefix);
            if template.prefix_is_whole() || order.is_ne() {
                return Ok(order);
            }
        }
        room.clear();
        block.append(row, room)?;
        Ok(KeyRef::Bytes(room.get(0)).cmp(&self.key))
    }

    #[inline(always)]
    fn step(&mut self, room: &mut Strings) -> Result<(), Damage> {
        let middle = self.low.midpoint(self.high);
        let order = self.order(middle, room)?;
        self.low = select_unpredictable(order.is_lt(), middle + 1, self.low);
        self.high = select_unpredictable(order.is_lt(), self.high, middle);
        self.found |= order.is_eq();
        if self.is_open() {
            self.block.prefetch(self.low.midpoint(self.high));
        }
        Ok(())
    }

    fn outcome(&self) -> Result<usize, usize> {
        if self.found { Ok(self.low) } else { Err(self.low) }
    }
}
