//! Runs a random test on consecutive seeds, so that any failure can be run again alone.

use fastrand::Rng;

/// Calls `case` `count` times, times `SKIPSTONE_CASES`, from seed `SKIPSTONE_SEED` on.
pub fn for_cases(count: u64, mut case: impl FnMut(&mut Rng)) {
    let first = setting("SKIPSTONE_SEED", 0);
    for seed in (first..).take((count * setting("SKIPSTONE_CASES", 1)) as usize) {
        let _report = SeedOnFailure(seed);
        case(&mut Rng::with_seed(seed));
    }
}

fn setting(name: &str, default: u64) -> u64 {
    let number = |text: String| text.parse().unwrap_or_else(|_| panic!("{name} must be a number"));
    std::env::var(name).map_or(default, number)
}

struct SeedOnFailure(u64);

impl Drop for SeedOnFailure {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("to run this case first, set SKIPSTONE_SEED={}", self.0);
        }
    }
}
