//! Hash joins: index the build side's keys once, then stream the probe side past them.

mod build;
mod coded;
mod hash_join;
mod not_in;
mod partition;
mod probe;
mod shuffle;

use std::fmt;

use serde::{Deserialize, Serialize};

use build::KeyColumn;
pub(crate) use build::{JoinKey, JoinTable, table_bytes};
pub(crate) use hash_join::{HashJoin, JoinShape};
pub(crate) use partition::{Partitioner, Routing, Splitting};
pub(crate) use shuffle::SplitBuild;

/// Which rows a join outputs. The probe side is the left, and the build side the right.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JoinKind {
    /// Each matching pair.
    Inner,
    /// Each matching pair, and each probe row that has no match.
    Left,
    /// Each matching pair, and each build row that has no match.
    Right,
    /// Each matching pair, and each row of either side that has no match.
    Full,
    /// Each probe row that has a match, once.
    Semi,
    /// Each probe row that has no match.
    Anti,
    /// Each build row that has a match, once.
    RightSemi,
    /// Each build row that has no match.
    RightAnti,
}

impl JoinKind {
    /// The kind that gives the same rows with the sides exchanged.
    #[must_use]
    pub fn swapped(self) -> Self {
        match self {
            Self::Inner | Self::Full => self,
            Self::Left => Self::Right,
            Self::Right => Self::Left,
            Self::Semi => Self::RightSemi,
            Self::RightSemi => Self::Semi,
            Self::Anti => Self::RightAnti,
            Self::RightAnti => Self::Anti,
        }
    }

    pub(crate) fn outputs_probe_columns(self) -> bool {
        !matches!(self, Self::RightSemi | Self::RightAnti)
    }

    pub(crate) fn outputs_build_columns(self) -> bool {
        self.swapped().outputs_probe_columns()
    }

    /// Whether probe rows with no match come out, so that no filter may remove them.
    pub fn keeps_unmatched_probe(self) -> bool {
        matches!(self, Self::Left | Self::Full | Self::Anti)
    }

    pub(crate) fn keeps_unmatched_build(self) -> bool {
        self.swapped().keeps_unmatched_probe()
    }
}

impl fmt::Display for JoinKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = ["inner", "left", "right", "full", "semi", "anti", "right semi", "right anti"];
        f.pad(names[*self as usize])
    }
}
