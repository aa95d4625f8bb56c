//! Seeded random joins on tiny pages give plain DataFusion's rows.

use skipstone_tests::for_cases;
use skipstone_tests::generate::{SqlCase, tiny_layout};

use crate::twins::Twins;

#[test]
fn random_joins_give_plain_datafusions_rows() {
    let (mut asked, mut compared, mut joined, mut streamed, mut pruned) = (0, 0, 0, 0, 0);
    for_cases(40, |rng| {
        let (case, mut twins) = (SqlCase::new(rng), Twins::new());
        for (name, rows) in &case.tables {
            twins = match *name == "c" && rng.bool() {
                true => twins.hold(name, rows),
                false => twins.store(name, rows, tiny_layout(rng, rows)),
            };
        }
        for _ in 0..10 {
            asked += 1;
            let Some(answer) = twins.compare(&case.query(rng)) else { continue };
            let scans = &answer.profile.scans;
            compared += 1;
            joined += usize::from(!answer.profile.joins.is_empty());
            streamed += usize::from(answer.plan.contains("join input"));
            pruned += usize::from(scans.iter().any(|scan| scan.pages_read < scan.pages_total));
        }
    });
    let counts = format!("{:?}", [asked, compared, joined, streamed, pruned]);
    assert!(compared > asked * 2 / 3 && joined > asked / 3, "{counts}");
    assert!(streamed > asked / 20 && pruned > asked / 5, "{counts}");
}
