//! Some runs out of a sample, and what that says about the share in all such traffic: the bounds
//! of Wilson's score interval, which stay sound for small samples and for shares near zero.

use std::fmt;

use crate::text::{counted, grouped, percent};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Proportion {
    pub runs: u64,
    pub of: u64,
}

impl Proportion {
    /// The share in the sample, or 0 if that is empty.
    pub fn observed(self) -> f64 {
        self.runs as f64 / self.of.max(1) as f64
    }

    /// The least that the true share can be, at the one-sided normal quantile `z`.
    pub fn lower(self, z: f64) -> f64 {
        if self.runs == 0 { 0.0 } else { self.bound(-z) }
    }

    /// The most that the true share can be, at the one-sided normal quantile `z`.
    pub fn upper(self, z: f64) -> f64 {
        if self.runs >= self.of { 1.0 } else { self.bound(z) }
    }

    fn bound(self, z: f64) -> f64 {
        let (runs, of) = (self.runs as f64, self.of.max(self.runs) as f64);
        let spread = z * (runs * (of - runs) / of + z * z / 4.0).sqrt();
        (runs + z * z / 2.0 + spread) / (of + z * z)
    }

    /// The sample at which the upper bound would meet `limit` if the share stayed as it is. `None`
    /// if no sample is large enough.
    pub fn sample_to_prove(self, limit: f64, z: f64) -> Option<u64> {
        let margin = limit - self.observed();
        (margin > 0.0).then(|| (z * z * limit * (1.0 - limit) / (margin * margin)).ceil() as u64)
    }

    /// The same, with more runs that count and more that do not.
    pub fn with(self, counting: u64, others: u64) -> Self {
        let runs = self.runs.saturating_add(counting);
        Self { runs, of: self.of.saturating_add(counting).saturating_add(others) }
    }
}

impl fmt::Display for Proportion {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let share = percent(self.observed());
        write!(out, "{} of {} ({share})", grouped(self.runs), counted(self.of, "run"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const Z: f64 = 3.090_232_306;

    #[test]
    fn each_bound_is_the_share_from_which_the_sample_lies_z_deviations_away() {
        for (runs, of) in [(1, 20), (3, 100), (81, 263), (50, 1_000_000)] {
            let sample = Proportion { runs, of };
            for (bound, z) in [(sample.lower(Z), Z), (sample.upper(Z), -Z)] {
                let deviation = (bound * (1.0 - bound) / of as f64).sqrt();
                assert!(((sample.observed() - bound) / deviation - z).abs() < 1e-6, "{sample}");
            }
        }
    }

    #[test]
    fn an_empty_sample_rules_nothing_out() {
        let empty = Proportion::default();
        assert_eq!((empty.lower(Z), empty.upper(Z)), (0.0, 1.0));
    }

    #[test]
    fn the_sample_that_proves_a_limit_is_the_smallest_that_does() {
        let needed = Proportion { runs: 0, of: 10 }.sample_to_prove(0.01, Z).unwrap();
        assert!(Proportion { runs: 0, of: needed }.upper(Z) <= 0.01);
        assert!(Proportion { runs: 0, of: needed - 1 }.upper(Z) > 0.01);
        assert_eq!(Proportion { runs: 1, of: 100 }.sample_to_prove(0.01, Z), None);
    }
}
