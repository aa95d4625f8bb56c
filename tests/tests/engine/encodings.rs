//! Full-size pages with ragged tails, in every encoding: are they read and filtered rightly?

use std::collections::BTreeSet;

use fastrand::Rng;
use skipstone::QueryOptions;
use skipstone::storage::encoding::Encoding;
use skipstone_tests::generate::{condition, every_encoding, pick, sample};
use skipstone_tests::{Plan, Stored, Tally, for_cases, layout};

use crate::filters::check_every_kind;

/// One segment of four full pages and a tail, and another of only a few rows.
fn table(rng: &mut Rng) -> Stored {
    let segment_rows = 4096 + pick(rng, &[1, 7, 63, 64, 65, 500, 1023]);
    let relation = every_encoding(rng, segment_rows + 9);
    let options = layout(1024, segment_rows, &relation.names());
    let stored = relation.store(options);
    assert_has_every_encoding(&stored);
    stored
}

fn assert_has_every_encoding(stored: &Stored) {
    use Encoding::*;
    let segment = stored.table.open_segment(0).unwrap();
    let columns = &segment.meta().columns;
    for encoding in [Null, Constant, Frame, Delta, Runs, Scaled, Plain, Tokens, Zstd, Template] {
        // A new encoding stops this compiling until it has a column of its own.
        let name = match encoding {
            Null => "null_pages".to_owned(),
            Constant | Frame | Delta | Runs | Scaled | Plain | Tokens | Zstd | Template => {
                encoding.to_string()
            }
        };
        let chosen = &columns[stored.relation.position(&name)].pages.encodings;
        assert!(chosen.iter().any(|used| used.0 == encoding), "{name} has {chosen:?}");
    }
    for (name, least) in
        [("int_codes", 1025), ("text_codes", 1025), ("template_codes", 1025), ("float_codes", 2)]
    {
        let dictionary = columns[stored.relation.position(name)].dictionary.as_ref();
        assert!(dictionary.is_some_and(|dictionary| dictionary.entries >= least), "{name}");
    }
}

#[test]
fn every_encoding_yields_all_its_rows_or_any_few() {
    for_cases(2, |rng| {
        let stored = table(rng);
        let scan = Plan::scan("t", &stored);
        scan.check(&QueryOptions::default());
        // The flag keeps half the rows, and each other condition some smaller share.
        for condition in [
            skipstone::col("t.flag"),
            skipstone::col("t.float_codes").eq(0.0),
            skipstone::col("t.row").is_in([0, 1023, 1024, 4095, 4096]),
        ] {
            assert!(scan.filter(condition).check(&QueryOptions::default()).rows > 0);
        }
    });
}

#[test]
fn every_filter_kind_on_every_encoding() {
    let mut tallies: [Tally; 3] = Default::default();
    for_cases(1, |rng| {
        let stored = table(rng);
        for name in &stored.relation.names()[1..] {
            // Keys that nearly every row has would only make the join large.
            let most = if matches!(*name, "constant" | "flag" | "null_pages") { 1 } else { 24 };
            for count in BTreeSet::from([1, most]) {
                let keys = sample(rng, &stored.relation.select(&[name]), count);
                check_every_kind(rng, (&stored, name), &keys, &mut tallies);
            }
        }
    });
    tallies.iter().for_each(|tally| tally.assert_pruned(false));
    tallies[1].assert_pruned(true);
}

#[test]
fn random_conditions_on_every_encoding() {
    for_cases(1, |rng| {
        let stored = table(rng);
        let scan = Plan::scan("t", &stored);
        for name in scan.expected.names() {
            let narrow =
                scan.select(&BTreeSet::from([name, "t.frame"]).into_iter().collect::<Vec<_>>());
            for _ in 0..6 {
                narrow.filter(condition(rng, &narrow.expected, 1)).check(&QueryOptions::default());
            }
        }
    });
}
