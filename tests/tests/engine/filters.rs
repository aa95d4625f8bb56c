//! Does every kind of runtime filter, on every type of key, leave the naive join's rows?

use fastrand::Rng;
use skipstone::{FilterKind, JoinKind, QueryOptions, RuntimeFilter, Value};
use skipstone_tests::generate::{FAMILIES, edges, pick, relation, sample, tiny_layout, types};
use skipstone_tests::{
    FILTER_KINDS, JoinRule, NullRule, Plan, Relation, Stored, Tally, for_cases, layout, with_filter,
};

/// Checks each filter kind on `column` of a table that has a `row` column, made by a join with the
/// first column of `keys`, and handed in by the caller.
pub fn check_every_kind(
    rng: &mut Rng,
    (probe, column): (&Stored, &str),
    keys: &Relation,
    tallies: &mut [Tally; 3],
) {
    let (probe_key, build_key) = (format!("p.{column}"), format!("b.{}", keys.columns[0].0));
    let narrow = Plan::scan("p", probe).select(&["p.row", &probe_key]);
    let nulls = *pick(rng, &[NullRule::Plain, NullRule::Plain, NullRule::NullSafe]);
    let rule = |kind| JoinRule::new(kind, &[(&probe_key, &build_key)]).nulls(nulls);
    let build = Plan::batch("b", keys);
    let (inner, semi) =
        (narrow.join(&build, rule(JoinKind::Inner)), narrow.join(&build, rule(JoinKind::Semi)));
    let key_array = keys.batch().column(0).clone();
    for (kind, tally) in FILTER_KINDS.into_iter().zip(tallies) {
        tally.add(&inner.check(&with_filter(kind)));
        tally.add(&semi.check(&with_filter(kind)));

        let mut filter = RuntimeFilter::new(kind, &key_array).unwrap();
        if nulls == NullRule::NullSafe && key_array.null_count() > 0 {
            filter = filter.with_null();
        }
        let context = format!("{semi}\nthrough the caller's {filter:?}");
        let mut rows = narrow.query().runtime_filter(&probe_key, filter).execute().unwrap();
        let mut passed = narrow.expected.drain(&mut rows).unwrap();
        // Other rows may pass too, but none that has a match may be lost or changed.
        let number = |row: &[Value]| row[0].to_string();
        let matching: std::collections::HashSet<_> =
            semi.expected.rows.iter().map(|row| number(row)).collect();
        passed.retain(|row| matching.contains(&number(row)));
        semi.expected.assert_rows(&passed, true, context);
    }
}

#[test]
fn every_kind_on_every_key_type_with_tiny_pages() {
    let (types, mut tallies) = (types(), Default::default());
    for_cases(6, |rng| {
        let probe = relation(rng, &types, 60);
        let options = tiny_layout(rng, &probe);
        let probe = probe.store(options);
        for (name, ty) in probe.relation.names().into_iter().zip(&types) {
            let count = *pick(rng, &[0, 1, 2, 4, 5, 12, 30]);
            let own = sample(rng, &probe.relation.select(&[name]), count);
            check_every_kind(rng, (&probe, name), &own, &mut tallies);

            let families: Vec<_> = FAMILIES.iter().filter(|family| family.contains(ty)).collect();
            let family = **pick(rng, &families);
            let other_type = *pick(rng, family);
            let other = relation(rng, &[other_type], count);
            check_every_kind(rng, (&probe, name), &other, &mut tallies);
        }
    });
    for (kind, tally) in FILTER_KINDS.into_iter().zip(tallies) {
        tally.assert_pruned(kind != FilterKind::MinMax);
    }
}

#[test]
fn the_edges_of_every_type_join_those_of_every_comparable_type() {
    let edges_of = |ty: &str| Relation::of("k", ty, edges(&ty.parse().unwrap()));
    for family in FAMILIES {
        for probe_type in family {
            let probe = edges_of(probe_type).store(layout(2, usize::MAX, &["k"]));
            for build_type in family {
                let build = Plan::batch("b", &edges_of(build_type));
                let rule = JoinRule::new(JoinKind::Inner, &[("p.k", "b.k")]);
                let joined = Plan::scan("p", &probe).join(&build, rule);
                for kind in FILTER_KINDS {
                    joined.check(&QueryOptions { threads: Some(1), ..with_filter(kind) });
                }
            }
        }
    }
}
