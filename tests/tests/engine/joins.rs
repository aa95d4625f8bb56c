//! Do trees of joins give the nested loops' rows, however the engine orders and filters them?

use skipstone::{JoinKind, Query, QueryOptions, Value, WriteOptions, col};
use skipstone_tests::generate::{
    FAMILIES, JOIN_KINDS, one_in, pick, plan, projection, relation, tiny_layout,
};
use skipstone_tests::{
    JoinRule, NullRule, Plan, Relation, Tally, every_setting, for_cases, layout,
};

#[test]
fn random_plans_equal_the_naive_join() {
    let (mut tally, settings) = (Tally::default(), every_setting());
    for_cases(30, |rng| {
        let families = [FAMILIES[0], *pick(rng, &FAMILIES)];
        let tables = [rng.usize(..4), 8, 15, 30, 30, 70].map(|rows| {
            let types = [0, 1, 1].map(|family| *pick(rng, families[family]));
            let relation = relation(rng, &types, rows);
            let options = tiny_layout(rng, &relation);
            relation.store(options)
        });
        for _ in 0..25 {
            let sources = rng.usize(2..=6);
            let whole = plan(rng, &tables, sources);
            // With fewer columns, joins can be replaced by their filters.
            let narrow = projection(rng, &whole);
            tally.add(&narrow.check(&QueryOptions::default()));
            tally.add(&narrow.check(pick(rng, &settings)));
            tally.add(&whole.check(pick(rng, &settings)));
            if one_in(rng, 3) {
                narrow.check_partitions(pick(rng, &settings), rng.usize(1..4));
                let (limit, rows) = (rng.u64(..20), whole.expected.rows.len() as u64);
                assert_eq!(whole.query().limit(limit).count().unwrap(), limit.min(rows), "{whole}");
            }
        }
    });
    tally.assert_pruned(true);
}

#[test]
fn each_kind_gives_the_rows_that_sql_defines() {
    let probe = Relation::of("k", "int32", [Some(1), Some(2), Some(2), Some(3), Some(5), None]);
    let probe = probe.store(layout(2, 4, &["k"]));
    let build =
        Plan::batch("b", &Relation::of("k", "int64", [Some(2), Some(2), Some(3), Some(4), None]));
    let counts = [(5, 6), (8, 8), (7, 7), (10, 9), (3, 4), (3, 2), (3, 4), (2, 1)];
    for (kind, (plain, null_safe)) in JOIN_KINDS.into_iter().zip(counts) {
        let rule = JoinRule::new(kind, &[("p.k", "b.k")]);
        let join = |rule| Plan::scan("p", &probe).join(&build, rule);
        join(rule.clone()).check_has(plain);
        join(rule.nulls(NullRule::NullSafe)).check_has(null_safe);
    }
}

#[test]
fn a_key_that_both_sides_share_is_output_once_from_whichever_side_has_it() {
    let side = |name, keys: [i32; 2]| {
        let batch = Relation::of("k", "int32", keys).batch();
        Query::from_batches(name, batch.schema(), [batch])
    };
    let wanted: [&[i32]; 4] = [&[2], &[1, 2], &[2, 3], &[1, 2, 3]];
    for (kind, keys) in JOIN_KINDS.into_iter().zip(wanted) {
        for excluded in 0..=3 {
            let joined = side("p", [1, 2]).join(kind, side("b", [2, 3]), [("k", "k")]);
            let mut rows = joined.filter(col("k").not_eq(excluded)).execute().unwrap();
            let wanted =
                Relation::of("k", "int32", keys.iter().copied().filter(|&k| k != excluded));
            wanted.assert_rows(&wanted.drain(&mut rows).unwrap(), false, kind);
        }
    }
}

/// Tables this large are sampled, filtered adaptively and read in many batches. Nested loops would
/// take too long, so each foreign key is a formula, and the answer follows from it.
#[test]
fn a_chain_of_large_tables_gives_the_rows_that_its_formulas_predict() {
    let (order_of, customer_of) =
        (|line: i64| line * 7919 % 40_000, |order: i64| order * 31 % 25_000);
    let store = |relation: Relation| {
        relation.store(WriteOptions { segment_rows: 30_000, ..layout(128, 1, &[]) })
    };
    let numbered = |name, rows: i64| Relation::of(name, "int64", 0..rows);
    let lines = store(numbered("line", 70_000).and("order", "int32", (0..70_000).map(order_of)));
    let orders =
        store(numbered("order", 35_000).and("customer", "int64", (0..35_000).map(customer_of)));
    let customers = store(numbered("customer", 25_000));
    for (kind, first_customer) in
        [(JoinKind::Inner, 24_900), (JoinKind::Inner, 2000), (JoinKind::Left, 2000)]
    {
        let wanted_customers = customers.table.scan().filter(col("customer").gt_eq(first_customer));
        let side =
            orders.table.scan().join(JoinKind::Semi, wanted_customers, [("customer", "customer")]);
        let query =
            lines.table.scan().join(kind, side, [("order", "order")]).select(["line", "customer"]);
        let row = |line: i64| {
            let order = Some(order_of(line)).filter(|&order| order < 35_000);
            let customer = order.map(customer_of).filter(|&customer| customer >= first_customer);
            (customer.is_some() || kind == JoinKind::Left)
                .then(|| vec![line.into(), Value::from(customer)])
        };
        let shape = numbered("line", 0).and("customer", "int64", 0..0);
        let wanted = shape.with_rows((0..70_000).filter_map(row).collect());
        let mut rows = query.execute().unwrap();
        wanted.assert_rows(&wanted.drain(&mut rows).unwrap(), false, rows.profile());
    }
}
