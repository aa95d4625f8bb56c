//! Did a scan read far more pages than a better layout would have let it? Judged from its counters.

use super::{ScanProfile, load};
use crate::filter::{KeyTest, Leaf};
use crate::format_count;
use crate::scan::{Conjunct, Scan};
use crate::storage::index::PageBlooms;
use crate::{Action, Advice};

/// The one change that would have spared `scan` the most, with an index before a new order.
pub(super) fn for_scan(scan: &Scan, profile: &ScanProfile) -> Option<Advice> {
    let pruned_little = profile.pages_read >= Advice::MIN_PAGES.max(profile.pages_total / 10);
    let conjuncts = scan.conjuncts.iter().filter_map(|conjunct| conjunct.current().ok()?);
    let advice =
        conjuncts.filter(|_| pruned_little).filter_map(|one| for_filter(scan, &one, profile));
    let rank = |(advice, pages): &(Advice, f64)| (advice.action != Action::Index, *pages as u64);
    advice.min_by_key(rank).map(|(advice, _)| advice)
}

/// The advice, and the pages that following it would leave.
fn for_filter(scan: &Scan, filter: &Conjunct, profile: &ScanProfile) -> Option<(Advice, f64)> {
    let (columns, counters) = (filter.predicate.columns(), &filter.counters);
    let column = &scan.column(*columns.first().filter(|_| columns.len() == 1)?).name;
    let (ranges, tested) = (ranges(filter)? as f64, load(&counters.input_rows));
    let (read, total) = (profile.pages_read as f64, profile.pages_total as f64);
    let rows = profile.rows_read as f64 * load(&counters.output_rows) as f64 / tested as f64;
    let pays = |pages: f64| tested > 0 && pages * Advice::MIN_GAIN <= read;
    let seen = format!(
        "Its filter passes few rows, yet {} pages were read.",
        format_count(profile.pages_read)
    );

    let holding = match scan.conjuncts.len() {
        1 => profile.pages_with_match as f64,
        _ => read * (1.0 - (-rows / read).exp()),
    };
    let indexed = holding + ranges * read * PageBlooms::FALSE_POSITIVE_RATE;
    if load(&counters.pages_without_index) * 2 > profile.pages_read && pays(indexed) {
        return Some((
            Advice::index(&scan.table, column, ("the scan", indexed)).because(&seen),
            indexed,
        ));
    }
    let sorted = ranges + rows * total / profile.rows_total as f64;
    let order = scan.table.write_options().sort_by;
    let spoilt = order.first().filter(|first| *first != column).map(String::as_str);
    pays(sorted).then(|| {
        (
            Advice::sort(&scan.table, column, ("the scan", sorted), spoilt.as_slice())
                .because(&seen),
            sorted,
        )
    })
}

/// How many separate stretches of a sorted column a filter wants, if that is known.
fn ranges(filter: &Conjunct) -> Option<usize> {
    let mut ranges = Some(0);
    filter.predicate.for_each_leaf(&mut |leaf| {
        let more = match leaf {
            Leaf::Test(test) => match &test.keys {
                KeyTest::Set(set) => Some(set.len()),
                KeyTest::Nothing | KeyTest::Ints(_) | KeyTest::Bytes(_) => Some(1),
                _ => None,
            },
            _ => None,
        };
        ranges = ranges.zip(more).map(|(ranges, more)| ranges + more);
    });
    ranges
}
