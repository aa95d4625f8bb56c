//! Probes with dictionary-coded keys: each entry is looked up once, and the rows follow their codes.

use std::sync::{Arc, Mutex, PoisonError, Weak};

use arrow_array::types::Int64Type;
use arrow_array::{Array, DictionaryArray};

use super::JoinTable;
use crate::filter::NO_KEY;
use crate::storage::KeyArray;
use crate::{Error, Result};

/// A dictionary's entries, and each one's ordinal.
type Lookup = (Weak<dyn Array>, Arc<Vec<u32>>);

/// The lookups of the dictionaries that scans are still using.
#[derive(Default)]
pub(super) struct CodedLookups(Mutex<Vec<Lookup>>);

impl CodedLookups {
    /// Each row's ordinal in `table`, or [`NO_KEY`].
    pub fn find(&self, keys: &DictionaryArray<Int64Type>, table: &JoinTable) -> Result<Vec<u32>> {
        let of_entries = self.of_entries(keys.values(), table)?;
        let ordinal = |&code: &i64| of_entries.get(code as usize).copied().unwrap_or(NO_KEY);
        let mut ordinals: Vec<u32> = keys.keys().values().iter().map(ordinal).collect();
        if let Some(nulls) = keys.nulls() {
            let null = KeyArray::new(&arrow_array::new_null_array(keys.values().data_type(), 1));
            let of_null = table.index.find(&[null.map_err(Error::internal)?])[0];
            (!nulls.inner()).set_indices().for_each(|row| ordinals[row] = of_null);
        }
        Ok(ordinals)
    }

    fn of_entries(&self, entries: &Arc<dyn Array>, table: &JoinTable) -> Result<Arc<Vec<u32>>> {
        let lookups = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        // A weak pointer keeps its address from being reused, so equal addresses are one dictionary.
        let identity = Arc::downgrade(entries);
        if let Some((_, known)) = lookups().iter().find(|(other, _)| other.ptr_eq(&identity)) {
            return Ok(Arc::clone(known));
        }
        let ordinals =
            Arc::new(table.index.find(&[KeyArray::new(entries).map_err(Error::internal)?]));
        let mut lookups = lookups();
        lookups.retain(|(entries, _)| entries.strong_count() > 0);
        lookups.push((identity, Arc::clone(&ordinals)));
        Ok(ordinals)
    }
}
