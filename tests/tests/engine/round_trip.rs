//! Does a table give back what was written, whatever form the batches took?

use skipstone::{QueryOptions, TableWriter, Value, WriteOptions};
use skipstone_tests::generate::{batches, edges, pick, relation, tiny_layout, types};
use skipstone_tests::{Plan, Relation, for_cases, layout, values};

#[test]
fn every_type_comes_back_from_batches_of_any_form() {
    for_cases(24, |rng| {
        let rows = *pick(rng, &[0, 1, 2, 7, 64, 65, 200, 1025]);
        let relation = relation(rng, &types(), rows);
        let options =
            if rows > 200 { WriteOptions::default() } else { tiny_layout(rng, &relation) };
        let batches = batches(rng, &relation);
        Plan::stream("t", &relation, batches.clone()).check(&QueryOptions::default());
        let stored = relation.store_batches(&batches, options);
        assert_eq!(stored.table.row_count(), rows as u64);
        stored.relation.assert_answer_of(stored.reopen().unwrap().scan());
    });
}

#[test]
fn every_edge_value_comes_back_alone_together_and_from_a_dictionary() {
    for (page_rows, rows) in [(1, 70), (1024, 70), (1024, 1100)] {
        let add = |relation: Relation, ty: &str| {
            let edges = [edges(&ty.parse().unwrap()), vec![Value::Null]].concat();
            relation.and(ty, ty, edges.into_iter().cycle().take(rows))
        };
        let stored = types().into_iter().fold(Relation::default(), add);
        let stored = stored.store(layout(page_rows, usize::MAX, &types()));
        stored.relation.assert_answer_of(stored.table.scan());
    }
}

#[test]
fn values_far_longer_than_a_page_of_memory_come_back() {
    let texts = values([0, 3_000_000, 1, 70_000].map(|length| "é".repeat(length)));
    let stored = Relation::of("text", "text", texts).store(WriteOptions::default());
    stored.relation.assert_answer_of(stored.table.scan());
}

#[test]
fn segments_in_list_files_keep_their_order() {
    let stored = Relation::of("n", "int64", 0..131).store(layout(1, 1, &[]));
    assert_eq!(stored.table.segments().len(), 131);
    stored.relation.assert_answer_of(stored.reopen().unwrap().scan());
}

#[test]
fn new_directories_stay_only_if_the_table_is_committed() {
    let (root, relation) = (tempfile::tempdir().unwrap(), Relation::of("n", "int64", 0..5));
    let written = || {
        let path = root.path().join("db/numbers");
        let mut writer = TableWriter::create(path, &relation.schema(), layout(1, 2, &[])).unwrap();
        writer.write(&relation.batch()).unwrap();
        writer
    };
    drop(written());
    assert_eq!(root.path().read_dir().unwrap().count(), 0);
    written().commit().unwrap();
    relation
        .assert_answer_of(skipstone::Table::open(root.path().join("db/numbers")).unwrap().scan());
}
