//! Integer blocks: a frame, which may hold one value a run, and may hold the digits of floats.

use multiversion::multiversion;

use super::floats::{Scale, write_scale};
use super::frame::{FRAME_TAGS, Frame, FramePlan};
use super::{Cursor, Encoding, Scratch};
use crate::{Damage, Mask, simd};

const RUNS: u8 = FRAME_TAGS;
const SCALED: u8 = FRAME_TAGS + 1;

/// Reading rows one by one beats unpacking them all while fewer than one in this many is wanted.
const SPARSE: usize = 20;

#[multiversion(targets("x86_64+avx512f+avx512dq", "x86_64+avx2"))]
fn run_starts(values: &[i64]) -> Mask {
    let mut differs = [false; Mask::BITS];
    differs[0] = true;
    for ((differs, value), previous) in differs[1..].iter_mut().zip(&values[1..]).zip(values) {
        *differs = value != previous;
    }
    Mask::of(&differs, |differs| differs)
}

/// Appends a block of 1 to 1,024 `values`.
pub(crate) fn encode_ints(values: &[i64], out: &mut Vec<u8>) -> Encoding {
    let frame = FramePlan::new(values);
    let starts = run_starts(values);
    if starts.count() * 4 <= values.len() * 3 {
        let heads: Vec<i64> = starts.iter().map(|row| values[row]).collect();
        let heads = FramePlan::new(&heads);
        let bitmap = &starts.to_bytes()[..values.len().div_ceil(8)];
        // Runs are slower to decode, so they must save a fifth.
        if (1 + bitmap.len() + heads.bytes()) * 5 < frame.bytes() * 4 {
            out.push(RUNS);
            out.extend(bitmap);
            heads.write(out);
            return Encoding::Runs;
        }
    }
    frame.write(out)
}

/// Like [`encode_ints`], for stored floats.
pub(crate) fn encode_floats(stored: &[i64], out: &mut Vec<u8>) -> Encoding {
    let start = out.len();
    let encoding = encode_ints(stored, out);
    let mut scaled = vec![SCALED];
    if let Some(digits) = write_scale(stored, &mut scaled) {
        encode_ints(&digits, &mut scaled);
        if scaled.len() < out.len() - start {
            out.truncate(start);
            out.extend(scaled);
            return Encoding::Scaled;
        }
    }
    encoding
}

/// A stored block of integers.
#[derive(Clone, Copy)]
pub struct IntBlock<'a> {
    frame: Frame<'a>,
    /// A bit for each row that starts a run; empty unless the block has runs.
    run_starts: &'a [u8],
    scale: Option<Scale<'a>>,
    len: usize,
}

impl<'a> IntBlock<'a> {
    #[inline(always)]
    pub(crate) fn parse(cursor: &mut Cursor<'a>, len: usize) -> Result<Self, Damage> {
        let mut tag = cursor.u8()?;
        let (mut scale, mut run_starts, mut stored) = (None, &[][..], len);
        if tag == SCALED {
            scale = Some(Scale::parse(cursor)?);
            tag = cursor.u8()?;
        }
        if tag == RUNS {
            run_starts = cursor.take(len.div_ceil(8))?;
            let starts = Mask::from_bytes(run_starts);
            Damage::unless(starts.contains(0), "a block's first row starts no run")?;
            stored = starts.count();
            tag = cursor.u8()?;
        }
        Ok(Self { frame: Frame::parse(tag, cursor, stored)?, run_starts, scale, len })
    }

    /// The outermost encoding.
    pub fn encoding(&self) -> Encoding {
        match (self.scale, self.run_starts) {
            (Some(_), _) => Encoding::Scaled,
            (None, []) => self.frame.encoding(),
            (None, _) => Encoding::Runs,
        }
    }

    #[inline(always)]
    fn is_bare_frame(&self) -> bool {
        self.run_starts.is_empty() && self.scale.is_none()
    }

    /// One row's value.
    #[inline(always)]
    pub fn get(&self, row: usize) -> i64 {
        if self.is_bare_frame() { self.frame.get(row) } else { self.get_wrapped(row) }
    }

    fn get_wrapped(&self, row: usize) -> i64 {
        let index = match self.run_starts {
            [] => row,
            starts => (Mask::from_bytes(starts) & Mask::first(row + 1)).count() - 1,
        };
        let value = self.frame.get(index);
        self.scale.map_or(value, |scale| scale.restore_one(row, value))
    }

    /// Every row's value.
    pub fn to_vec(&self, scratch: &mut Scratch) -> Vec<i64> {
        self.decode(scratch).to_vec()
    }

    #[inline]
    pub(crate) fn decode<'s>(&self, scratch: &'s mut Scratch) -> &'s mut [i64] {
        if self.run_starts.is_empty() {
            self.frame.decode(&mut scratch.values[..self.len]);
        } else {
            self.frame.decode(&mut scratch.runs[..self.frame.len]);
            simd::repeat_runs(
                &scratch.runs,
                &Mask::from_bytes(self.run_starts),
                &mut scratch.values,
            );
        }
        let values = &mut scratch.values[..self.len];
        if let Some(scale) = &self.scale {
            scale.restore_all(values);
        }
        values
    }

    /// The values of `rows`, of which there are `count`, in order.
    #[inline]
    pub fn gather<'s>(&self, rows: &Mask, count: usize, scratch: &'s mut Scratch) -> &'s mut [i64] {
        if count * SPARSE < self.len {
            let values = &mut scratch.values[..count];
            values.iter_mut().zip(rows.iter()).for_each(|(value, row)| *value = self.get(row));
            return values;
        }
        self.decode(scratch);
        if count < self.len {
            simd::compact(&mut scratch.values, rows);
        }
        &mut scratch.values[..count]
    }

    /// Starts loading one row's value into the processor's cache.
    #[inline(always)]
    pub(crate) fn prefetch(&self, row: usize) {
        self.frame.prefetch(row);
    }

    /// Those of `rows` whose values lie in one of `ranges`, if it is quicker to leave them packed.
    #[inline]
    pub(crate) fn within(&self, rows: &Mask, ranges: &[[i64; 2]]) -> Option<Mask> {
        (self.is_bare_frame() && rows.count() * SPARSE >= self.len).then_some(())?;
        let add = |passed, &range| Some(passed | self.frame.within(range)?);
        ranges.iter().try_fold(Mask::NONE, add).map(|passed| passed & *rows)
    }

    /// Those of `rows` whose values `test` picks. It sees each run's value once.
    #[inline]
    pub fn filter(
        &self,
        rows: &Mask,
        scratch: &mut Scratch,
        test: impl FnOnce(&mut [i64]) -> Mask,
    ) -> Mask {
        let count = rows.count();
        if count * SPARSE < self.frame.len {
            return rows.choose(&test(self.gather(rows, count, scratch)));
        }
        if self.run_starts.is_empty() || self.scale.is_some() {
            return *rows & test(self.decode(scratch));
        }
        let heads = &mut scratch.values[..self.frame.len];
        self.frame.decode(heads);
        *rows & Mask::from_bytes(self.run_starts).whole_runs(&test(heads))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::key::store_float;

    fn check(values: &[i64], encode: fn(&[i64], &mut Vec<u8>) -> Encoding, seed: u64) -> Encoding {
        let (mut bytes, mut scratch) = (Vec::new(), Scratch::new());
        let encoding = encode(values, &mut bytes);
        let mut cursor = Cursor(&bytes);
        let block = IntBlock::parse(&mut cursor, values.len()).unwrap();
        assert!(cursor.0.is_empty());
        assert_eq!(block.encoding(), encoding);
        assert_eq!(block.to_vec(&mut scratch), values);
        let mut rng = fastrand::Rng::with_seed(seed);
        for one_in in [1, 2, 60] {
            let rows: Mask = (0..values.len()).filter(|_| rng.usize(..one_in) == 0).collect();
            let wanted: Vec<i64> = rows.iter().map(|row| values[row]).collect();
            assert_eq!(block.gather(&rows, rows.count(), &mut scratch), wanted);
            let passed = block.filter(&rows, &mut scratch, |all| Mask::of(all, |v| v % 3 == 0));
            assert_eq!(passed, rows.filter(|row| values[row] % 3 == 0));
            let mut bound = || values[rng.usize(..values.len())].saturating_add(rng.i64(-1..=1));
            let ranges = [[bound(), bound()], [i64::MIN, bound()], [bound(); 2]];
            for some in ranges.chunks(2) {
                let inside = |row: usize| some.iter().any(|r| (r[0]..=r[1]).contains(&values[row]));
                assert!(
                    block.within(&rows, some).is_none_or(|passed| passed == rows.filter(inside))
                );
            }
        }
        encoding
    }

    #[test]
    fn every_shape_of_block_gives_its_values_back() {
        let mut seen = BTreeSet::new();
        for seed in 0..1500 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let len = [1, 2, 7, 64, 1000, 1024][rng.usize(..6)];
            let (base, bits) = (rng.i64(..) >> rng.u32(..64), rng.u32(..=64));
            let step = [1, 1, 1000, 1 << 62][rng.usize(..4)];
            let (slope, run) = ([0, 0, 3, -900][rng.usize(..4)], [1, 1, 9][rng.usize(..3)]);
            let mut values: Vec<i64> = Vec::new();
            while values.len() < len {
                let noise = rng.u64(..).unbounded_shr(64 - bits) as i64;
                let steps = noise.wrapping_add(slope * values.len() as i64);
                let value = base.wrapping_add(steps.wrapping_mul(step));
                values.extend(std::iter::repeat_n(value, rng.usize(1..=run)));
            }
            seen.insert(check(&values[..len], encode_ints, seed));
        }
        use Encoding::*;
        assert_eq!(seen, [Constant, Frame, Delta, Runs].into());
    }

    #[test]
    fn decimal_floats_are_scaled_around_their_exceptions() {
        let mut floats: Vec<f64> =
            (0..1000).map(|n| f64::from(n * 37 % 901 - 400) / 100.0).collect();
        floats[..5].copy_from_slice(&[f64::NAN, -0.0, f64::INFINITY, 0.1 + 0.2, 1e300]);
        let stored: Vec<i64> = floats.into_iter().map(store_float).collect();
        assert_eq!(check(&stored, encode_floats, 0), Encoding::Scaled);
    }
}
