//! The few kernels that need instructions which portable Rust cannot name.
//!
//! Each is chosen at run time and has a portable twin, which the tests hold it to. Loads and
//! stores go through checked slices, so the only thing that `unsafe` asserts here is that the
//! processor has the instructions. `benches/examples/kernels.rs` shows what each is worth.

#![cfg_attr(target_arch = "x86_64", expect(unsafe_code, reason = "see above"))]

use crate::Mask;

/// Starts loading the cache line that holds `item`.
#[inline(always)]
pub fn prefetch<T>(item: &T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch has no effect that a program can observe, and every x86-64 has SSE.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(item).cast());
    }
    let _ = item;
}

/// How many bits of `words` are set.
#[multiversion::multiversion(targets("x86_64+popcnt"))]
pub fn count_ones(words: &[u64; 16]) -> usize {
    words.iter().map(|word| word.count_ones() as usize).sum()
}

/// Moves bit k of `bits` to the place of the k-th set bit of `places`.
pub fn deposit(bits: &[u64; 16], places: &[u64; 16]) -> [u64; 16] {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("bmi2") && is_x86_feature_detected!("popcnt") {
        // SAFETY: the features were detected on the line above.
        return unsafe { x86::deposit(bits, places) };
    }
    deposit_portably(bits, places)
}

/// [`deposit`] on any processor.
pub fn deposit_portably(bits: &[u64; 16], places: &[u64; 16]) -> [u64; 16] {
    deposit_by(bits, places, deposit_word)
}

#[inline(always)]
fn deposit_by(bits: &[u64; 16], places: &[u64; 16], word: impl Fn(u64, u64) -> u64) -> [u64; 16] {
    let mut deposited = [0; 16];
    let mut used = 0;
    for (out, &places) in deposited.iter_mut().zip(places) {
        let pair = u128::from(bits[(used / 64 + 1) % 16]) << 64 | u128::from(bits[used / 64 % 16]);
        *out = word((pair >> (used % 64)) as u64, places);
        used += places.count_ones() as usize;
    }
    deposited
}

fn deposit_word(mut bits: u64, mut places: u64) -> u64 {
    let mut word = 0;
    while bits != 0 && places != 0 {
        word |= places.isolate_lowest_one() * (bits & 1);
        places &= places - 1;
        bits >>= 1;
    }
    word
}

/// Moves the values at `rows` to the front, in order.
#[inline]
pub fn compact(values: &mut [i64; Mask::BITS], rows: &Mask) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512vbmi") {
        // SAFETY: the feature, which implies AVX-512F and POPCNT, was detected on the line above.
        return unsafe { x86::compact(values, rows) };
    }
    compact_portably(values, rows);
}

/// [`compact`] on any processor.
pub fn compact_portably(values: &mut [i64; Mask::BITS], rows: &Mask) {
    rows.iter().enumerate().for_each(|(kept, row)| values[kept % Mask::BITS] = values[row]);
}

/// Gives each row the value of its run. Row 0 must be one of the `starts`.
#[inline]
pub fn repeat_runs(runs: &[i64; Mask::BITS + 8], starts: &Mask, out: &mut [i64; Mask::BITS]) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512vbmi") {
        // SAFETY: the feature, which implies AVX-512F and POPCNT, was detected on the line above.
        return unsafe { x86::repeat_runs(runs, starts, out) };
    }
    repeat_runs_portably(runs, starts, out);
}

/// [`repeat_runs`] on any processor.
pub fn repeat_runs_portably(
    runs: &[i64; Mask::BITS + 8],
    starts: &Mask,
    out: &mut [i64; Mask::BITS],
) {
    repeat_runs_by(runs, starts, out, |values, picks| {
        picks.map(|pick| values[usize::from(pick % 8)])
    });
}

/// For each byte of run starts, how many runs start after its first row and by each of its rows.
static RUNS_SINCE_FIRST_ROW: [[u8; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut at = 0;
    while at < 256 * 8 {
        let (starts, row) = (at / 8, at % 8);
        table[starts][row] = (starts & ((2usize << row) - 2)).count_ones() as u8;
        at += 1;
    }
    table
};

#[inline(always)]
fn repeat_runs_by(
    runs: &[i64; Mask::BITS + 8],
    starts: &Mask,
    out: &mut [i64; Mask::BITS],
    pick: impl Fn(&[i64; 8], [u8; 8]) -> [i64; 8],
) {
    let mut started = 0usize;
    for (rows, starts) in out.as_chunks_mut().0.iter_mut().zip(starts.to_bytes()) {
        let first = (started + usize::from(starts & 1)).wrapping_sub(1) % Mask::BITS;
        if let Some(values) = runs[first..].first_chunk() {
            *rows = pick(values, RUNS_SINCE_FIRST_ROW[usize::from(starts)]);
        }
        started += starts.count_ones() as usize;
    }
}

/// `values` in 128 bits each.
#[multiversion::multiversion(targets("x86_64+avx512f+avx512dq", "x86_64+avx2"))]
pub(crate) fn widen(values: &[i64]) -> Vec<i128> {
    // As pairs of halves, eight at a time, the loop is one that the compiler turns into vector code.
    let halves = |value: i64| match cfg!(target_endian = "little") {
        true => [value, value >> 63],
        false => [value >> 63, value],
    };
    let (mut wide, (groups, rest)) = (Vec::with_capacity(values.len()), values.as_chunks::<8>());
    for group in groups {
        // `array::map` is not always inlined here, and a call for each group is slow.
        let mut pairs = [[0; 2]; 8];
        for (pair, &value) in pairs.iter_mut().zip(group) {
            *pair = halves(value);
        }
        wide.extend_from_slice(&bytemuck::cast::<_, [i128; 8]>(pairs));
    }
    wide.extend(rest.iter().map(|&value| i128::from(value)));
    wide
}

/// Unpacks a leading part of `out` from `width`-bit values, adding `base`; returns its length.
#[inline]
pub(crate) fn unpack_prefix(packed: &[u8], width: usize, base: i64, out: &mut [i64]) -> usize {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512vbmi") {
        // SAFETY: the feature, which implies AVX-512F and BW, was detected on the line above.
        return unsafe { x86::unpack_avx512(packed, width, base, out) };
    } else if is_x86_feature_detected!("avx2") {
        // SAFETY: the feature was detected on the line above.
        return unsafe { x86::unpack_avx2(packed, width, base, out) };
    }
    let _ = (packed, width, base, out);
    0
}

/// Which of the first `len` `width`-bit values of `packed` are at most `span` above `low`, if this
/// processor can tell without unpacking them. Positions from `len` on mean nothing.
#[inline]
pub fn packed_within(
    packed: &[u8],
    (width, len): (usize, usize),
    low: u32,
    span: u32,
) -> Option<Mask> {
    // Such a value lies within four bytes, wherever it starts.
    (width <= 25).then_some(())?;
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512vbmi") {
        // SAFETY: the feature, which implies AVX-512F and BW, was detected on the line above.
        return Some(unsafe { x86::within_avx512(packed, (width, len), low, span) });
    } else if is_x86_feature_detected!("avx2") {
        // SAFETY: the feature was detected on the line above.
        return Some(unsafe { x86::within_avx2(packed, (width, len), low, span) });
    }
    let _ = (packed, len, low, span);
    None
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    use crate::Mask;
    use crate::encoding::bitpack::low_bits;

    #[target_feature(enable = "bmi2,popcnt")]
    pub fn deposit(bits: &[u64; 16], places: &[u64; 16]) -> [u64; 16] {
        super::deposit_by(bits, places, |bits, places| _pdep_u64(bits, places))
    }

    #[target_feature(enable = "avx512f,popcnt")]
    pub fn compact(values: &mut [i64; Mask::BITS], rows: &Mask) {
        let mut kept = 0;
        for (group, rows) in rows.to_bytes().into_iter().enumerate() {
            let packed = _mm512_maskz_compress_epi64(rows, cast(values.as_chunks::<8>().0[group]));
            let start = usize::min(kept, Mask::BITS - 8);
            values[start..start + 8].copy_from_slice(&cast::<_, [i64; 8]>(packed));
            kept += rows.count_ones() as usize;
        }
    }

    #[target_feature(enable = "avx512f,popcnt")]
    pub fn repeat_runs(runs: &[i64; Mask::BITS + 8], starts: &Mask, out: &mut [i64; Mask::BITS]) {
        super::repeat_runs_by(runs, starts, out, |values, picks| {
            let picks = _mm512_cvtepu8_epi64(_mm_cvtsi64_si128(i64::from_le_bytes(picks)));
            cast(_mm512_permutexvar_epi64(picks, cast(*values)))
        });
    }

    /// Byte indices that bring the eight bytes from `first` into one lane.
    fn lane_from(first: usize) -> u64 {
        0x0706_0504_0302_0100 + first as u64 * 0x0101_0101_0101_0101
    }

    /// Fills `out` by a test of each 64 bytes of `packed` that start `stride` apart, padded with zeros.
    #[inline(always)]
    fn test_windows<T>(packed: &[u8], stride: usize, out: &mut [T], test: impl Fn(&[u8; 64]) -> T) {
        let (mut rest, mut tail) = (packed, [0; 128]);
        let mut out = out.iter_mut();
        while let Some((bytes, bits)) =
            rest.first_chunk().and_then(|bytes| Some((bytes, out.next()?)))
        {
            (*bits, rest) = (test(bytes), &rest[stride.min(64)..]);
        }
        tail[..rest.len().min(64)].copy_from_slice(&rest[..rest.len().min(64)]);
        for (at, bits) in out.enumerate() {
            *bits = test(tail[(at * stride).min(64)..].first_chunk().unwrap_or(&[0; 64]));
        }
    }

    /// Like [`unpack_avx512`], sixteen values at a time, and comparing them instead of storing them.
    #[target_feature(enable = "avx512vbmi")]
    pub fn within_avx512(packed: &[u8], (width, len): (usize, usize), low: u32, span: u32) -> Mask {
        let spread = cast(std::array::from_fn::<u32, 16, _>(|at| lane_from(at * width / 8) as u32));
        let shifts = cast(std::array::from_fn::<u32, 16, _>(|at| (at * width % 8) as u32));
        let [mask, low, span] =
            [low_bits(width) as u32, low, span].map(|n| _mm512_set1_epi32(n as i32));
        let mut passed = [0u16; 64];
        test_windows(packed, 2 * width, &mut passed[..len.div_ceil(16)], |bytes| {
            let lanes = _mm512_srlv_epi32(_mm512_permutexvar_epi8(spread, cast(*bytes)), shifts);
            _mm512_cmple_epu32_mask(_mm512_sub_epi32(_mm512_and_si512(lanes, mask), low), span)
        });
        Mask(cast(passed))
    }

    /// Eight values at a time, each four from a load of their own.
    #[target_feature(enable = "avx2")]
    pub fn within_avx2(packed: &[u8], (width, len): (usize, usize), low: u32, span: u32) -> Mask {
        let second = (width / 2).min(48);
        let spread = cast(std::array::from_fn::<u32, 8, _>(|at| {
            lane_from(at * width / 8 - at / 4 * second) as u32
        }));
        let shifts = cast(std::array::from_fn::<u32, 8, _>(|at| (at * width % 8) as u32));
        let [mask, low, span] =
            [low_bits(width) as u32, low, span].map(|n| _mm256_set1_epi32(n as i32));
        let mut passed = [0u8; 128];
        test_windows(packed, width, &mut passed[..len.div_ceil(8)], |bytes| {
            let half =
                |start: usize| -> __m128i { bytemuck::pod_read_unaligned(&bytes[start..][..16]) };
            let loaded = _mm256_set_m128i(half(second), half(0));
            let lanes = _mm256_srlv_epi32(_mm256_shuffle_epi8(loaded, spread), shifts);
            let above = _mm256_sub_epi32(_mm256_and_si256(lanes, mask), low);
            let inside = _mm256_cmpeq_epi32(_mm256_min_epu32(above, span), above);
            _mm256_movemask_ps(_mm256_castsi256_ps(inside)) as u8
        });
        Mask(cast(passed))
    }

    /// Eight values take `width` bytes: one permute puts each in its own lane.
    #[target_feature(enable = "avx512vbmi")]
    pub fn unpack_avx512(packed: &[u8], width: usize, base: i64, out: &mut [i64]) -> usize {
        let spread = cast(std::array::from_fn::<u64, 8, _>(|at| lane_from(at * width / 8)));
        let shifts = cast(std::array::from_fn::<u64, 8, _>(|at| (at * width % 8) as u64));
        let (mask, base) = (_mm512_set1_epi64(low_bits(width) as i64), _mm512_set1_epi64(base));
        let (mut rest, mut done) = (packed, 0);
        for group in out.as_chunks_mut::<8>().0 {
            let Some(bytes) = rest.first_chunk::<64>() else { break };
            let lanes = _mm512_srlv_epi64(_mm512_permutexvar_epi8(spread, cast(*bytes)), shifts);
            *group = cast(_mm512_add_epi64(_mm512_and_si512(lanes, mask), base));
            (rest, done) = (&rest[width.min(64)..], done + 8);
        }
        done
    }

    /// AVX2 shuffles within 16 bytes, so each pair of values gets a load of its own.
    #[target_feature(enable = "avx2")]
    pub fn unpack_avx2(packed: &[u8], width: usize, base: i64, out: &mut [i64]) -> usize {
        let pair_start: [usize; 4] = std::array::from_fn(|pair| (pair * width / 4).min(48));
        let spread: [__m256i; 2] = cast(std::array::from_fn::<u64, 8, _>(|at| {
            lane_from(at * width / 8 - pair_start[at / 2])
        }));
        let shifts: [__m256i; 2] =
            cast(std::array::from_fn::<u64, 8, _>(|at| (at * width % 8) as u64));
        let (mask, base) = (_mm256_set1_epi64x(low_bits(width) as i64), _mm256_set1_epi64x(base));
        let (mut rest, mut done) = (packed, 0);
        for group in out.as_chunks_mut::<8>().0 {
            let Some(bytes) = rest.first_chunk::<64>() else { break };
            let pair = |pair: usize| -> __m128i {
                bytemuck::pod_read_unaligned(&bytes[pair_start[pair]..][..16])
            };
            for (half, values) in group.as_chunks_mut::<4>().0.iter_mut().enumerate() {
                let loaded = _mm256_set_m128i(pair(2 * half + 1), pair(2 * half));
                let lanes =
                    _mm256_srlv_epi64(_mm256_shuffle_epi8(loaded, spread[half]), shifts[half]);
                *values = cast(_mm256_add_epi64(_mm256_and_si256(lanes, mask), base));
            }
            (rest, done) = (&rest[width.min(64)..], done + 8);
        }
        done
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;
    use crate::encoding::bitpack;

    #[test]
    fn every_unpack_kernel_agrees_with_the_portable_one() {
        let packed: Vec<u8> = {
            let mut rng = fastrand::Rng::with_seed(2);
            (0..2000).map(|_| rng.u8(..)).collect()
        };
        for width in (1..=56).chain([64]) {
            let expected: Vec<i64> = (0..200)
                .map(|at| (bitpack::get(&packed, width, at) as i64).wrapping_add(-7))
                .collect();
            let mut out = vec![0; 200];
            if is_x86_feature_detected!("avx2") {
                // SAFETY: the feature was detected on the line above.
                assert_eq!(unsafe { x86::unpack_avx2(&packed, width, -7, &mut out) }, 200);
                assert_eq!(out, expected, "AVX2, width {width}");
            }
            out.fill(0);
            bitpack::unpack(&packed, width, -7, &mut out);
            assert_eq!(out, expected, "width {width}");
        }
    }

    #[test]
    fn testing_packed_values_agrees_with_testing_them_unpacked() {
        let mut rng = fastrand::Rng::with_seed(5);
        for (width, len) in
            (0..=25).flat_map(|width| [1, 15, 17, 1000, 1024].map(|len| (width, len)))
        {
            let bytes = bitpack::packed_bytes(len, width) + rng.usize(..2) * 70;
            let packed: Vec<u8> = (0..bytes).map(|_| rng.u8(..)).collect();
            let low = bitpack::get(&packed, width, rng.usize(..len)) as u32;
            let (span, all) = (rng.u32(..) >> (31 - rng.usize(..=width)) >> 1, Mask::first(len));
            let inside = |at| (bitpack::get(&packed, width, at) as u32).wrapping_sub(low) <= span;
            if is_x86_feature_detected!("avx2") {
                // SAFETY: the feature was detected on the line above.
                let with_avx2 = unsafe { x86::within_avx2(&packed, (width, len), low, span) };
                assert_eq!(all & with_avx2, all.filter(inside), "AVX2, {len} of width {width}");
                let with_best = packed_within(&packed, (width, len), low, span).unwrap();
                assert_eq!(all & with_best, all.filter(inside), "{len} of width {width}");
            }
        }
    }

    #[test]
    fn compacting_and_repeating_agree_with_the_portable_ones() {
        let mut rng = fastrand::Rng::with_seed(4);
        for _ in 0..20 {
            let rows = Mask([(); 16].map(|()| rng.u64(..))) | Mask::first(1);
            let runs = [(); Mask::BITS + 8].map(|()| rng.i64(..));
            let (mut ours, mut portable) = ([0; Mask::BITS], [0; Mask::BITS]);
            repeat_runs(&runs, &rows, &mut ours);
            repeat_runs_portably(&runs, &rows, &mut portable);
            assert_eq!(ours, portable);
            compact(&mut ours, &rows);
            compact_portably(&mut portable, &rows);
            assert_eq!(ours[..rows.count()], runs[..rows.count()]);
            assert_eq!(portable[..rows.count()], runs[..rows.count()]);
        }
    }

    #[test]
    fn deposit_agrees_with_the_portable_one() {
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..100 {
            let [bits, places] = [(); 2].map(|()| [(); 16].map(|()| rng.u64(..)));
            assert_eq!(deposit(&bits, &places), deposit_portably(&bits, &places));
        }
    }
}
