//! NOT IN's rule: rows count as a match unless some key column, NULL in neither, tells them apart.
//!
//! Rows are grouped by which of their keys are NULL. Each group of probe rows is looked up in each
//! group of build rows by the columns that both have, so the work stays in proportion to the rows.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use arrow_buffer::NullBuffer;

use super::probe::Round;
use super::{JoinTable, KeyColumn};
use crate::Result;
use crate::storage::{KeyArray, KeyValues};

/// A bit for each key column that is NULL.
pub(super) type Pattern = u64;

pub(super) struct UnknownMatches {
    table: Arc<JoinTable>,
    groups: BTreeMap<Pattern, Arc<Vec<u32>>>,
    /// A build group's table, by the columns that are left once those of a pattern are ignored.
    tables: Mutex<HashMap<(Pattern, Pattern), Arc<JoinTable>>>,
}

pub(super) fn compute_null_patterns<'a>(
    nulls: impl Iterator<Item = Option<&'a NullBuffer>>,
    row_count: usize,
) -> Vec<Pattern> {
    let mut patterns = vec![0; row_count];
    for (column, nulls) in nulls.enumerate().filter_map(|(column, nulls)| Some((column, nulls?))) {
        (!nulls.inner()).set_indices().for_each(|row| patterns[row] |= 1 << column);
    }
    patterns
}

fn group<'a>(
    nulls: impl Iterator<Item = Option<&'a NullBuffer>>,
    rows: usize,
) -> BTreeMap<Pattern, Arc<Vec<u32>>> {
    let patterns = compute_null_patterns(nulls, rows);
    let mut groups = BTreeMap::<Pattern, Vec<u32>>::new();
    (0..).zip(patterns).for_each(|(row, pattern)| groups.entry(pattern).or_default().push(row));
    groups.into_iter().map(|(pattern, rows)| (pattern, Arc::new(rows))).collect()
}

/// The keys of `rows` in the columns that are not `ignored`; with none left, one constant key.
fn known_keys<'a>(
    columns: impl Iterator<Item = &'a KeyArray>,
    rows: &[u32],
    ignored: Pattern,
) -> Vec<KeyArray> {
    let known = columns.enumerate().filter(|(column, _)| ignored >> column & 1 == 0);
    let keys: Vec<KeyArray> = known.map(|(_, keys)| keys.take(rows)).collect();
    if keys.is_empty() {
        return vec![KeyArray { values: KeyValues::Ints(vec![0; rows.len()].into()), nulls: None }];
    }
    keys
}

impl UnknownMatches {
    pub fn new(table: Arc<JoinTable>) -> Self {
        let groups = group(table.keys.iter().map(|key| key.nulls.as_ref()), table.rows);
        Self { table, groups, tables: Mutex::default() }
    }

    /// The lookups that find the matches in which a NULL has a part.
    pub fn rounds(
        self: Arc<Self>,
        probe: Vec<KeyArray>,
    ) -> impl Iterator<Item = Result<Round>> + Send {
        let probe_groups = group(probe.iter().map(|keys| keys.nulls.as_ref()), probe[0].len());
        let pairs: Vec<_> = probe_groups
            .into_iter()
            .flat_map(|(pattern, rows)| {
                self.groups.keys().map(move |&build| (pattern | build, build, Arc::clone(&rows)))
            })
            .filter(|&(ignored, ..)| ignored != 0)
            .collect();
        pairs.into_iter().map(move |(ignored, build, rows)| {
            let table = self.table_of(build, ignored)?;
            let ordinals = table.index.find(&known_keys(probe.iter(), &rows, ignored));
            Ok(Round::of_some_rows(table, ordinals, [rows, Arc::clone(&self.groups[&build])]))
        })
    }

    fn table_of(&self, build: Pattern, ignored: Pattern) -> Result<Arc<JoinTable>> {
        let mut tables = self.tables.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(table) = tables.get(&(build, ignored)) {
            return Ok(Arc::clone(table));
        }
        let keys =
            known_keys(self.table.keys.iter().map(|key| &key.keys), &self.groups[&build], ignored);
        let keys = keys.into_iter().map(|keys| KeyColumn { keys, nulls: None, null_safe: false });
        let table = Arc::new(JoinTable::of_keys(keys.collect())?);
        Ok(Arc::clone(tables.entry((build, ignored)).or_insert(table)))
    }
}
