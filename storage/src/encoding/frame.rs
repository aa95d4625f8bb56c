//! Frames: integers as `base + step * (offset + slope * index / 1024)`, the offsets bit-packed.
//!
//! With no slope this is frame of reference, and with no bits a constant. A slope does for sorted
//! values what delta coding does, yet leaves each value readable alone. All arithmetic wraps.

use multiversion::multiversion;

use super::{Cursor, Encoding, bitpack};
use crate::{Damage, Mask, simd};

const HAS_STEP: u8 = 1;
const HAS_SLOPE: u8 = 2;
/// The tags that frames use; those of other blocks follow.
pub(super) const FRAME_TAGS: u8 = 4;
const SLOPE_SHIFT: u32 = 10;

#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    width: usize,
    base: i64,
    step: i64,
    slope: i64,
}

#[inline(always)]
fn line(slope: i64, index: usize) -> i64 {
    slope.wrapping_mul(index as i64) >> SLOPE_SHIFT
}

/// The smallest and the largest of `values`, of which there must be some.
#[multiversion(targets("x86_64+avx512f+avx512dq", "x86_64+avx2"))]
pub fn min_max(values: &[i64]) -> (i64, i64) {
    let mut bounds = (i64::MAX, i64::MIN);
    for &value in values {
        bounds = (bounds.0.min(value), bounds.1.max(value));
    }
    bounds
}

/// The greatest common divisor of the values' distances from `min`, or 1.
fn common_step(values: &[i64], min: i64) -> i64 {
    let (mut step, mut previous) = (0, min);
    for &value in values {
        if std::mem::replace(&mut previous, value) == value {
            continue;
        }
        let mut distance = value.wrapping_sub(min) as u64;
        while step != 0 {
            (distance, step) = (step, distance % step);
        }
        step = distance;
        if step == 1 {
            break;
        }
    }
    i64::try_from(step).unwrap_or(1).max(1)
}

/// A frame chosen for some values, not yet written.
pub(super) struct FramePlan<'a> {
    shape: Shape,
    min: i64,
    /// What `base` lies above `min`, in steps.
    shift: i64,
    values: &'a [i64],
    /// Each value's distance from `min` in steps, unless the step is 1.
    steps: Vec<i64>,
}

impl<'a> FramePlan<'a> {
    pub fn new(values: &'a [i64]) -> Self {
        let (min, max) = if values.is_empty() { (0, 0) } else { min_max(values) };
        let step = if min == max { 1 } else { common_step(values, min) };
        let in_steps = |value: i64| (value.wrapping_sub(min) as u64 / step as u64) as i64;
        let steps =
            if step == 1 { Vec::new() } else { values.iter().map(|&v| in_steps(v)).collect() };
        let span = in_steps(max) as u64;
        let shape = Shape { width: bitpack::width_for(span), base: min, step, slope: 0 };
        let mut plan = Self { shape, min, shift: 0, values, steps };
        if let [first, .., last] = *values
            && (1..1 << 42).contains(&span)
        {
            plan.try_slope(in_steps(last) - in_steps(first), span);
        }
        plan
    }

    fn try_slope(&mut self, rise: i64, span: u64) {
        if rise.unsigned_abs() <= span / 2 {
            return;
        }
        let slope = (rise << SLOPE_SHIFT) / (self.values.len() as i64 - 1);
        let (low, high) = self.offsets(slope, 0).fold((i64::MAX, i64::MIN), |(low, high), at| {
            (low.min(at as i64), high.max(at as i64))
        });
        let base = self.min.wrapping_add(low.wrapping_mul(self.shape.step));
        let sloped =
            Shape { width: bitpack::width_for((high - low) as u64), base, slope, ..self.shape };
        if sloped.bytes(self.values.len()) < self.bytes() {
            (self.shape, self.shift) = (sloped, low);
        }
    }

    #[inline]
    fn offsets(&self, slope: i64, shift: i64) -> impl ExactSizeIterator<Item = u64> {
        let (values, origin) =
            if self.steps.is_empty() { (self.values, self.min) } else { (&self.steps[..], 0) };
        let origin = origin.wrapping_add(shift);
        let offset = move |(index, value): (usize, &i64)| {
            value.wrapping_sub(origin).wrapping_sub(line(slope, index)) as u64
        };
        values.iter().enumerate().map(offset)
    }

    pub fn bytes(&self) -> usize {
        self.shape.bytes(self.values.len())
    }

    pub fn write(&self, out: &mut Vec<u8>) -> Encoding {
        let Shape { width, base, step, slope } = self.shape;
        out.push((HAS_STEP * u8::from(step != 1)) | (HAS_SLOPE * u8::from(slope != 0)));
        out.push(width as u8);
        let fields = [Some(base), (step != 1).then_some(step), (slope != 0).then_some(slope)];
        out.extend(fields.into_iter().flatten().flat_map(i64::to_le_bytes));
        bitpack::pack(self.offsets(slope, self.shift), width, out);
        self.shape.encoding()
    }
}

impl Shape {
    fn bytes(&self, len: usize) -> usize {
        let fields = 1 + usize::from(self.step != 1) + usize::from(self.slope != 0);
        2 + 8 * fields + bitpack::packed_bytes(len, self.width)
    }

    fn encoding(&self) -> Encoding {
        match (self.width, self.slope) {
            (0, 0) => Encoding::Constant,
            (_, 0) => Encoding::Frame,
            _ => Encoding::Delta,
        }
    }
}

/// A stored frame.
#[derive(Clone, Copy)]
pub(super) struct Frame<'a> {
    shape: Shape,
    /// The offsets and whatever follows them, which spares the loads near the end a slow path.
    packed: &'a [u8],
    pub len: usize,
}

impl<'a> Frame<'a> {
    #[inline(always)]
    pub fn parse(tag: u8, cursor: &mut Cursor<'a>, len: usize) -> Result<Self, Damage> {
        let width = usize::from(cursor.u8()?);
        Damage::unless(
            tag < FRAME_TAGS && (width <= 56 || width == 64),
            "a block's header is wrong",
        )?;
        let base = cursor.i64()?;
        let step = if tag & HAS_STEP == 0 { 1 } else { cursor.i64()? };
        let slope = if tag & HAS_SLOPE == 0 { 0 } else { cursor.i64()? };
        let packed = cursor.0;
        cursor.take(bitpack::packed_bytes(len, width))?;
        Ok(Self { shape: Shape { width, base, step, slope }, packed, len })
    }

    pub fn encoding(&self) -> Encoding {
        self.shape.encoding()
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> i64 {
        let Shape { width, base, step, slope } = self.shape;
        let offset =
            (bitpack::get(self.packed, width, index) as i64).wrapping_add(line(slope, index));
        base.wrapping_add(step.wrapping_mul(offset))
    }

    #[inline(always)]
    pub fn prefetch(&self, index: usize) {
        if let Some(byte) = self.packed.get(index * self.shape.width / 8) {
            simd::prefetch(byte);
        }
    }

    /// Which values lie from `low` to `high`, if that can be told without decoding them. Positions
    /// past the last mean nothing.
    #[inline]
    pub fn within(&self, [low, high]: [i64; 2]) -> Option<Mask> {
        let Shape { width, base, step: 1, slope: 0 } = self.shape else { return None };
        let largest = base.checked_add_unsigned(bitpack::low_bits(width))?;
        let (low, high) = (low.max(base), high.min(largest));
        if low > high {
            return Some(Mask::NONE);
        }
        simd::packed_within(
            self.packed,
            (width, self.len),
            low.abs_diff(base) as u32,
            high.abs_diff(low) as u32,
        )
    }

    /// Fills `out`, which is `self.len` long.
    #[inline]
    pub fn decode(&self, out: &mut [i64]) {
        let Shape { width, base, step, slope } = self.shape;
        if step == 1 && slope == 0 {
            return bitpack::unpack(self.packed, width, base, out);
        }
        bitpack::unpack(self.packed, width, 0, out);
        apply_line(out, base, step, slope);
    }
}

#[multiversion(targets("x86_64+avx512f+avx512dq", "x86_64+avx2"))]
fn apply_line(offsets: &mut [i64], base: i64, step: i64, slope: i64) {
    for (index, value) in offsets.iter_mut().enumerate() {
        *value = base.wrapping_add(step.wrapping_mul(value.wrapping_add(line(slope, index))));
    }
}
