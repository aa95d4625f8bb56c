//! Do conditions mean what they do in SQL, however much they prune?

use skipstone::{Error, Expr, Value, col};
use skipstone_tests::generate::{
    FAMILIES, condition, one_in, pick, projection, relation, tiny_layout, types,
};
use skipstone_tests::{Plan, Relation, Tally, every_setting, for_cases, layout};

#[test]
fn random_conditions_keep_the_rows_that_the_model_keeps() {
    let (mut tally, settings) = (Tally::default(), every_setting());
    for_cases(40, |rng| {
        let family = *pick(rng, &FAMILIES[..4]);
        let types = [*pick(rng, family), *pick(rng, family), *pick(rng, &types()), "text"];
        let rows = *pick(rng, &[1, 30, 100, 100, 400]);
        let relation = relation(rng, &types, rows);
        let options = tiny_layout(rng, &relation);
        let stored = relation.store(options);
        let sources = [Plan::scan("t", &stored), Plan::batch("t", &stored.relation)];
        for _ in 0..30 {
            let mut plan = sources[usize::from(one_in(rng, 8))].clone();
            for _ in 0..*pick(rng, &[1, 1, 1, 2, 3]) {
                let depth = rng.usize(..3);
                plan = plan.filter(condition(rng, &plan.expected, depth));
                if one_in(rng, 10) {
                    plan = plan.limit(rng.usize(..=rows));
                }
            }
            tally.add(&projection(rng, &plan).check(pick(rng, &settings)));
        }
    });
    tally.assert_pruned(true);
}

#[test]
fn a_literal_means_what_was_typed() {
    let tenth = Value::Number { digits: 1, scale: 1 };
    let noon = Value::Timestamp { nanos: 43_200_000_000_000, zoned: true };
    let stored = Relation::of("single", "float32", [0.1f32])
        .and("double", "float64", [0.1])
        .and("exact", "decimal(5,1)", [tenth.clone()])
        .and("day", "date", [Value::Date(1)])
        .and("at", "timestamptz", [noon])
        .and("bytes", "binary", [b"ab".to_vec()])
        .store(layout(1, 1, &[]));
    for condition in [
        col("single").eq(0.1),
        col("single").eq(tenth.clone()),
        col("double").eq(tenth),
        col("exact").eq(0.1),
        col("day").eq("1970-01-02"),
        col("day").gt("1970-01-01 23:59:59"),
        col("at").eq("1970-01-01 12:00:00"),
        col("at").eq("1970-01-01T14:00:00+02:00"),
        col("bytes").eq("ab"),
    ] {
        let count = |condition: Expr| stored.table.scan().filter(condition).count().unwrap();
        assert_eq!([count(condition.clone()), count(!condition.clone())], [1, 0], "{condition}");
    }
}

#[test]
fn a_condition_that_has_no_meaning_is_refused() {
    let rows = Relation::of("seats", "int32", [1]).and("model", "text", ["a"]);
    let refusal =
        |condition| Plan::batch("t", &rows).query().filter(condition).count().unwrap_err();
    for condition in [col("seats").eq("1"), col("model").lt(col("seats")), col("seats").like("1%")]
    {
        assert!(matches!(refusal(condition), Error::TypeMismatch { .. }));
    }
    assert!(refusal(col("saets").eq(1)).to_string().contains("Did you mean \"seats\"?"));
}
