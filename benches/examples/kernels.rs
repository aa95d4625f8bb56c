//! What is each hand-written kernel worth? Times it beside its portable twin, on one page.
//!
//! Run with `cargo run --release -p skipstone-bench --example kernels`.

use std::hint::black_box;
use std::time::Instant;

use skipstone::storage::encoding::bitpack;
use skipstone::storage::key::hash_int;
use skipstone::storage::{Mask, simd};

/// The least time of a call, in nanoseconds, over several rounds.
fn nanos(mut call: impl FnMut(usize)) -> f64 {
    const CALLS: usize = 2000;
    let round = |_| {
        let started = Instant::now();
        (0..CALLS).for_each(&mut call);
        started.elapsed().as_nanos() as f64 / CALLS as f64
    };
    (0..20).map(round).fold(f64::INFINITY, f64::min)
}

fn report(kernel: &str, chosen: f64, portable: f64) {
    println!("{kernel:<34}{chosen:>8.0}{portable:>10.0}{:>8.1}x", portable / chosen);
}

fn main() {
    // Many different masks, so that the branch predictor cannot learn them.
    let one_in = |n: u64| -> Vec<Mask> {
        let picked =
            |page: usize, row: usize| hash_int((page * Mask::BITS + row) as i64).is_multiple_of(n);
        (0..512)
            .map(|page| Mask::first(Mask::BITS).filter(|row| row == 0 || picked(page, row)))
            .collect()
    };
    let (quarter, half) = (one_in(4), one_in(2));
    let packed: Vec<u8> = (0..2560).map(|at| hash_int(at) as u8).collect();
    let (mut out, runs) = ([0; Mask::BITS], [7; Mask::BITS + 8]);

    println!("{:<34}{:>8}{:>10}", "ns for 1,024 rows", "chosen", "portable");
    report(
        "unpack 20-bit values",
        nanos(|_| bitpack::unpack(&packed, black_box(20), 1, black_box(&mut out))),
        nanos(|_| {
            let (width, out) = (black_box(20), black_box(&mut out));
            (0..Mask::BITS).for_each(|row| out[row] = bitpack::get(&packed, width, row) as i64 + 1);
        }),
    );
    report(
        "test 20-bit values while packed",
        nanos(|_| _ = black_box(simd::packed_within(&packed, black_box((20, Mask::BITS)), 9, 500))),
        nanos(|_| {
            bitpack::unpack(&packed, black_box(20), 0, &mut out);
            black_box(Mask::of(black_box(&out), |value| value.wrapping_sub(9) as u64 <= 500));
        }),
    );
    report(
        "keep a quarter of the rows",
        nanos(|call| simd::compact(black_box(&mut out), &quarter[call % 512])),
        nanos(|call| simd::compact_portably(black_box(&mut out), &quarter[call % 512])),
    );
    report(
        "repeat runs of four",
        nanos(|call| simd::repeat_runs(&runs, &quarter[call % 512], black_box(&mut out))),
        nanos(|call| simd::repeat_runs_portably(&runs, &quarter[call % 512], black_box(&mut out))),
    );
    report(
        "choose half of a quarter",
        nanos(|call| _ = black_box(simd::deposit(&half[call % 512].0, &quarter[call % 512].0))),
        nanos(|call| {
            _ = black_box(simd::deposit_portably(&half[call % 512].0, &quarter[call % 512].0))
        }),
    );
}
