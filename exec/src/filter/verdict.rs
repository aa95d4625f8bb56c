//! What an index proves about some rows, and about each of a segment's pages.

use crate::storage::Mask;

/// What an index proves about some rows. `MayMatch` promises nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub(crate) enum Verdict {
    Skip,
    MayMatch,
    AllMatch,
}

impl Verdict {
    #[inline]
    pub fn certain(matches: bool) -> Self {
        if matches { Self::AllMatch } else { Self::Skip }
    }

    /// The verdict on two groups of rows together.
    #[inline]
    pub fn together(self, other: Self) -> Self {
        if self == other { self } else { Self::MayMatch }
    }
}

/// A verdict for each of some pages.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Verdicts {
    /// Those that cannot be skipped.
    pub kept: Mask,
    /// Those in which every row matches.
    pub certain: Mask,
}

impl Verdicts {
    /// Judges `pages` one by one, in ascending order.
    #[inline(always)]
    pub fn of(pages: Mask, mut judge: impl FnMut(usize) -> Verdict) -> Self {
        let mut certain = Mask::NONE;
        let kept = pages.filter(|page| {
            let verdict = judge(page);
            if verdict == Verdict::AllMatch {
                certain.insert(page);
            }
            verdict != Verdict::Skip
        });
        Self { kept, certain }
    }

    /// No proof of anything about `pages`.
    pub fn unknown(pages: Mask) -> Self {
        Self { kept: pages, certain: Mask::NONE }
    }
}
