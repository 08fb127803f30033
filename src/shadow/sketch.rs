//! A HyperLogLog of run ids. It shows copies that are too far apart, or on different partitions,
//! for the memory of duplicates to catch. It is written here because checkpoints store it.

use serde::{Deserialize, Serialize};

use super::merge::Merge;
use crate::proof::RunId;

const INDEX_BITS: u32 = 11;
const REGISTERS: usize = 1 << INDEX_BITS;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Sketch(#[serde(with = "serde_bytes")] [u8; REGISTERS]);

impl Sketch {
    pub fn of(ids: impl Iterator<Item = RunId>) -> Self {
        let mut registers = [0; REGISTERS];
        for hash in ids.map(RunId::hash) {
            let register = &mut registers[hash as usize % REGISTERS];
            *register = ((hash >> INDEX_BITS).trailing_zeros() as u8 + 1).max(*register);
        }
        Self(registers)
    }

    pub fn estimate(&self) -> u64 {
        let registers = REGISTERS as f64;
        let sum: f64 = self.0.iter().map(|&rank| 0.5f64.powi(rank.into())).sum();
        let estimate = 0.7213 / (1.0 + 1.079 / registers) * registers * registers / sum;
        let empty = self.0.iter().filter(|&&rank| rank == 0).count() as f64;
        // While many registers are empty, their number is the better guide.
        let is_small = estimate <= 2.5 * registers && empty > 0.0;
        (if is_small { registers * (registers / empty).ln() } else { estimate }).round() as u64
    }
}

impl Merge for Sketch {
    fn merge(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(ours, theirs)| *ours = (*ours).max(*theirs));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_across_sketches_count_once() {
        for count in [1, 50, 3000, 6000, 100_000] {
            let ids = || {
                let mut random = fastrand::Rng::with_seed(count);
                (0..count).map(move |_| RunId(std::array::from_fn(|_| random.u8(..))))
            };
            let mut sketch = Sketch::of(ids().take(count as usize / 2));
            sketch.merge(&Sketch::of(ids()));
            assert!(
                sketch.estimate().abs_diff(count) <= count / 14,
                "{} for {count}",
                sketch.estimate()
            );
        }
    }
}
