//! A join's build side, indexed by key.
//!
//! Its keys are converted to the probe side's types, so the many probe rows need no conversion,
//! and the index can serve as the probe scan's filter as it is.

use std::sync::Arc;

use arrow_buffer::NullBuffer;

use crate::filter::{KeyIndex, KeySet, NO_KEY};
use crate::run::Batch;
use crate::storage::KeyArray;
use crate::{ColumnType, Error, Result};

/// About the most that indexing a row takes, beside the row itself.
const INDEX_BYTES_PER_ROW: usize = 48;

/// About what `rows` take as part of a join's table.
pub(crate) fn table_bytes(rows: &Batch) -> usize {
    rows.size_bytes() + rows.rows * INDEX_BYTES_PER_ROW
}

/// Where one of a join's keys is in a side's batches, and how it is compared.
#[derive(Clone)]
pub(crate) struct JoinKey {
    pub position: usize,
    /// The type of the probe side's column.
    pub ty: ColumnType,
    pub null_safe: bool,
}

impl JoinKey {
    pub fn read(&self, rows: &Batch) -> Result<KeyColumn> {
        let (keys, ty) =
            KeyArray::typed(&rows.columns[self.position]).map_err(Error::bad_column("key"))?;
        Ok(KeyColumn {
            nulls: keys.nulls.clone(),
            keys: keys.convert(&ty, &self.ty),
            null_safe: self.null_safe,
        })
    }
}

/// One key column of some rows.
pub(crate) struct KeyColumn {
    /// NULL where the value is, and where the probe's type has no equal value.
    pub keys: KeyArray,
    /// Where the value itself is NULL.
    pub nulls: Option<NullBuffer>,
    pub null_safe: bool,
}

impl KeyColumn {
    /// The rows that some probe key could match.
    fn matchable(&self) -> Option<NullBuffer> {
        match (&self.keys.nulls, &self.nulls) {
            (Some(converted), Some(own)) if self.null_safe => {
                Some(NullBuffer::new(converted.inner() | &!own.inner()))
            }
            (converted, _) => converted.clone(),
        }
    }

    pub fn matches_null(&self) -> bool {
        self.null_safe && self.nulls.is_some()
    }
}

/// The rows that have each ordinal's key.
enum KeyRows {
    /// Only the row with the ordinal's own number.
    Same,
    One(Vec<u32>),
    Many {
        starts: Vec<u32>,
        rows: Vec<u32>,
    },
}

pub(crate) struct JoinTable {
    pub keys: Vec<KeyColumn>,
    pub index: Arc<KeyIndex>,
    pub rows: usize,
    key_rows: KeyRows,
}

impl JoinTable {
    pub fn new(rows: &Batch, keys: &[JoinKey]) -> Result<Self> {
        Self::of_keys(keys.iter().map(|key| key.read(rows)).collect::<Result<_>>()?)
    }

    pub(super) fn of_keys(keys: Vec<KeyColumn>) -> Result<Self> {
        let rows = keys[0].keys.len();
        if rows >= NO_KEY as usize {
            let problem = "a join's smaller side has over 4 billion rows: set a lower memory limit, so that it is shuffled";
            return Err(Error::InvalidQuery(problem.to_owned()));
        }
        let matchable = keys
            .iter()
            .fold(None, |all, key| NullBuffer::union(all.as_ref(), key.matchable().as_ref()));
        let (index, ordinals) =
            KeyIndex::new(keys.iter().map(|key| key.keys.clone()).collect(), matchable.as_ref());
        let indexed_rows = rows - matchable.map_or(0, |rows| rows.null_count());
        let key_rows = ordinals
            .map_or(KeyRows::Same, |ordinals| group_rows(&ordinals, index.len(), indexed_rows));
        Ok(Self { keys, index: Arc::new(index), rows, key_rows })
    }

    /// Whether no probe row can match more than one row.
    pub fn has_unique_keys(&self) -> bool {
        !matches!(self.key_rows, KeyRows::Many { .. })
    }

    /// The distinct keys of one key column, NULL aside.
    pub fn key_set(&self, column: usize) -> KeySet {
        match &self.keys[..] {
            [only] if !only.matches_null() => KeySet::new(Arc::clone(&self.index)),
            keys => KeySet::of(keys[column].keys.clone()),
        }
    }

    /// The rows that have the key with this ordinal.
    #[inline(always)]
    pub fn rows_of<'a>(&'a self, ordinal: &'a u32) -> &'a [u32] {
        let at = *ordinal as usize;
        match &self.key_rows {
            _ if *ordinal == NO_KEY => &[],
            KeyRows::Same => std::slice::from_ref(ordinal),
            KeyRows::One(rows) => &rows[at..=at],
            KeyRows::Many { starts, rows } => &rows[starts[at] as usize..starts[at + 1] as usize],
        }
    }

    /// Replaces ordinals by their one row. Only for unique keys.
    pub fn unique_rows(&self, ordinals: &mut [u32]) {
        if let KeyRows::One(rows) = &self.key_rows {
            ordinals.iter_mut().for_each(|ordinal| *ordinal = rows[*ordinal as usize]);
        }
    }
}

/// Sorts rows by ordinal, by counting.
fn group_rows(ordinals: &[u32], distinct: usize, indexed_rows: usize) -> KeyRows {
    let indexed = || (0u32..).zip(ordinals).filter(|(_, ordinal)| **ordinal != NO_KEY);
    let mut rows = vec![0; indexed_rows];
    if indexed_rows == distinct {
        indexed().for_each(|(row, &ordinal)| rows[ordinal as usize] = row);
        return KeyRows::One(rows);
    }
    // Each count lands two places on, and filling moves its start one place back, to where it belongs.
    let mut starts = vec![0u32; distinct + 2];
    indexed().for_each(|(_, &ordinal)| starts[ordinal as usize + 2] += 1);
    (1..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
    for (row, &ordinal) in indexed() {
        let next = &mut starts[ordinal as usize + 1];
        rows[*next as usize] = row;
        *next += 1;
    }
    KeyRows::Many { starts, rows }
}
