//! About how many distinct keys does a column have? A HyperLogLog, right to about 5%.

use serde::{Deserialize, Serialize};

const INDEX_BITS: u32 = 9;
const REGISTERS: usize = 1 << INDEX_BITS;

/// A distinct-count estimate that can be merged with others.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sketch {
    registers: Vec<u8>,
}

impl Default for Sketch {
    fn default() -> Self {
        Self { registers: vec![0; REGISTERS] }
    }
}

impl Sketch {
    /// The sketch of the keys with these hashes.
    pub fn of(hashes: impl IntoIterator<Item = u64>) -> Self {
        let mut registers = [0; REGISTERS];
        for hash in hashes {
            let register = &mut registers[hash as usize % REGISTERS];
            let rank = (hash | (REGISTERS as u64 - 1)).leading_zeros() as u8 + 1;
            if rank > *register {
                *register = rank;
            }
        }
        Self { registers: registers.into() }
    }

    /// Adds the keys of `other`.
    pub fn merge(&mut self, other: &Self) {
        for (ours, theirs) in self.registers.iter_mut().zip(&other.registers) {
            *ours = (*ours).max(*theirs);
        }
    }

    /// The estimated number of distinct keys.
    pub fn estimate(&self) -> u64 {
        let registers = REGISTERS as f64;
        let sum: f64 = self.registers.iter().map(|&rank| 1.0 / (1u64 << rank.min(63)) as f64).sum();
        let raw = 0.7213 / (1.0 + 1.079 / registers) * registers * registers / sum;
        let empty = self.registers.iter().filter(|&&rank| rank == 0).count();
        let small = raw <= 2.5 * registers && empty > 0;
        (if small { registers * (registers / empty as f64).ln() } else { raw }).round() as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::key::hash_int;

    #[test]
    fn merged_estimates_are_close_at_every_size() {
        for distinct in [0, 1, 10, 900, 5000, 300_000] {
            let mut sketch = Sketch::of((0..distinct * 2 / 3).map(hash_int));
            sketch.merge(&Sketch::of((distinct / 3..distinct).map(hash_int)));
            let error = sketch.estimate().abs_diff(distinct as u64);
            assert!(error * 7 <= distinct as u64, "{} for {distinct}", sketch.estimate());
        }
    }
}
