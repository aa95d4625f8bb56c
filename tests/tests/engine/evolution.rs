//! Does a table that is appended to, replaced, deleted from and compacted equal one kept in memory?
//!
//! Columns come, go, move and widen. Numbers only: `k` and `a` to `c`, each on one ladder of types.

use std::sync::Arc;

use fastrand::Rng;
use skipstone::storage::fs::Location;
use skipstone::{
    ColumnType, Expr, JoinKind, Query, Table, TableWriter, Value, WriteOptions, col, compact,
};
use skipstone_tests::generate::{one_in, pick};
use skipstone_tests::{JoinRule, Relation, every_setting, for_cases, layout};

use crate::simulated_disk::SimulatedDisk;

/// Each type, with a value that the one before cannot hold.
const LADDER: [(&str, i64); 4] =
    [("int8", 100), ("int16", 30_000), ("int32", 1 << 30), ("int64", 1 << 40)];

fn number(rng: &mut Rng) -> i64 {
    rng.i64(-3..12)
}

/// Some of the columns, always with `k`, in any order. The first row needs each one's whole type.
fn new_rows(rng: &mut Rng) -> Relation {
    let mut names: Vec<_> =
        ["a", "b", "c"].into_iter().filter(|_| rng.bool()).chain(["k"]).collect();
    rng.shuffle(&mut names);
    let rows = rng.usize(..25);
    names.into_iter().fold(Relation::default(), |relation, name| {
        let (ty, large) = *pick(rng, &LADDER);
        let rest = (0..rows).map(|_| (!one_in(rng, 6)).then(|| number(rng)));
        relation.and(name, ty, [Some(large)].into_iter().chain(rest))
    })
}

/// A column with no value left may take the new type or not, so `after` is asked for that one.
fn append(model: &mut Relation, new: &Relation, after: &Table) {
    let rung =
        |ty: &ColumnType| LADDER.iter().position(|rung| rung.0.parse().ok().as_ref() == Some(ty));
    for (name, ty) in &new.columns {
        match model.columns.iter().position(|column| column.0 == *name) {
            None => model.columns.push((name.clone(), ty.clone())),
            Some(at) if model.rows.iter().all(|row| row[at] == Value::Null) => {
                model.columns[at].1 = after.scan().column_type(name).unwrap()
            }
            Some(at) if rung(&model.columns[at].1) < rung(ty) => {
                model.columns[at].1 = ColumnType::Int64
            }
            Some(_) => {}
        }
    }
    let width = model.columns.len();
    model.rows.iter_mut().for_each(|row| row.resize(width, Value::Null));
    for values in &new.rows {
        let mut row = vec![Value::Null; width];
        for (name, value) in new.names().into_iter().zip(values) {
            row[model.position(name)] = value.clone();
        }
        model.rows.push(row);
    }
}

fn condition(rng: &mut Rng, model: &Relation) -> Expr {
    let column = col(*pick(rng, &model.names()));
    match rng.u8(..4) {
        0 => column.is_null(),
        1 => column.lt(number(rng)),
        2 => column.gt(pick(rng, &LADDER).1 - 1),
        _ => column.eq(number(rng)),
    }
}

/// A join of `kind` with a few keys, on any column: the model's answer, and the engine's step.
fn join(
    rng: &mut Rng,
    model: &Relation,
    kind: JoinKind,
) -> (Relation, impl FnOnce(Query) -> Query + use<>) {
    let keys = Relation::of("id", "int64", [number(rng), number(rng), pick(rng, &LADDER).1]);
    let name = (*pick(rng, &model.names())).to_owned();
    let expected = model.join(&keys, &JoinRule::new(kind, &[(&name, "id")]));
    let build = Query::from_batches("ids", keys.schema(), [keys.batch()]);
    (expected, move |rows: Query| rows.join(kind, build, [(name.as_str(), "id")]))
}

fn change(rng: &mut Rng, model: &mut Relation, location: Location) {
    let options = layout(rng.usize(1..5), rng.usize(4..20), if rng.bool() { &["k"] } else { &[] });
    let before = model.rows.len();
    match if model.columns.is_empty() { 0 } else { rng.u8(..10) } {
        choice @ 0..=4 => {
            let new = new_rows(rng);
            let writer = if choice == 0 {
                *model = Relation::default();
                TableWriter::replace(location.clone(), &new.schema(), options)
            } else {
                TableWriter::append(location.clone(), &new.schema(), options)
            };
            let mut writer = writer.unwrap();
            writer.write(&new.batch()).unwrap();
            assert_eq!(writer.commit().unwrap().rows, new.rows.len() as u64);
            append(model, &new, &Table::open(location).unwrap());
        }
        5 | 6 => {
            let condition = condition(rng, model);
            let doomed = model.filter(&condition).rows;
            model.rows.retain(|row| !doomed.contains(row));
            let deleted = Table::open(location).unwrap().delete(|rows| rows.filter(condition));
            assert_eq!(deleted.unwrap().rows, (before - model.rows.len()) as u64);
        }
        7 => {
            let (doomed, step) = join(rng, model, JoinKind::Semi);
            model.rows.retain(|row| !doomed.rows.contains(row));
            let deleted = Table::open(location).unwrap().delete(step);
            assert_eq!(deleted.unwrap().rows, (before - model.rows.len()) as u64);
        }
        8 => drop(compact(location, |old| old).unwrap()),
        _ => {
            let sort_by = if rng.bool() { vec!["k".to_owned()] } else { Vec::new() };
            compact(location, |_| WriteOptions { sort_by, ..options }).unwrap();
        }
    }
}

#[test]
fn random_changes_equal_a_table_in_memory() {
    let settings = every_setting();
    for_cases(20, |rng| {
        let location = Location::new(Arc::<SimulatedDisk>::default(), "/table");
        let mut model = Relation::default();
        for step in 0..20 {
            change(rng, &mut model, location.clone());
            let table = Table::open(location.clone()).unwrap();
            assert_eq!(table.row_count(), model.rows.len() as u64);
            let (condition, options) = (condition(rng, &model), pick(rng, &settings));
            let kind =
                *pick(rng, &[JoinKind::Inner, JoinKind::Left, JoinKind::Semi, JoinKind::Anti]);
            let (joined, join) = join(rng, &model, kind);
            for (expected, query) in [
                (model.clone(), table.scan()),
                (model.filter(&condition), table.scan().filter(condition.clone())),
                (joined, join(table.scan())),
            ] {
                let context = format!("step {step}, where {condition}, {kind} join");
                let query = query.select(expected.names()).options(options.clone());
                let found = expected.drain(&mut query.execute().unwrap()).unwrap();
                expected.assert_rows(&found, false, context);
            }
        }
    });
}
