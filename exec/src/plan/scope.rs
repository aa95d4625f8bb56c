//! Which column does this name mean?

use std::cell::{Cell, OnceCell};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::filter::ColumnId;
use crate::storage::UnknownColumn;
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Visibility {
    Output,
    /// A key that another column of the same name stands for; known only as `table.name`.
    Merged,
    /// A column on the side of a semi or anti join that is not output.
    Dropped,
}

#[derive(Clone)]
pub(super) struct Entry {
    pub id: ColumnId,
    pub table: Arc<str>,
    pub name: String,
    pub visibility: Visibility,
}

impl Entry {
    fn qualified(&self) -> String {
        format!("{}.{}", self.table, self.name)
    }

    fn is_called(&self, name: &str, same: impl Fn(&str, &str) -> bool, qualified: bool) -> bool {
        if !qualified {
            return self.visibility != Visibility::Merged && same(&self.name, name);
        }
        name.split_at_checked(self.table.len()).is_some_and(|(table, rest)| {
            same(table, &self.table)
                && rest.strip_prefix('.').is_some_and(|rest| same(rest, &self.name))
        })
    }
}

/// The columns that can be named at one point of a query.
#[derive(Clone, Default)]
pub(super) struct Scope(pub Vec<Entry>);

impl Scope {
    /// The position of the column called `name` or `table.name`; letter case only breaks ties.
    pub fn find(&self, name: &str) -> Result<usize> {
        self.find_among(name, 0..self.0.len())
    }

    /// Like [`Scope::find`], where only the entries at the indices in `candidates` can match.
    fn find_among(
        &self,
        name: &str,
        candidates: impl Iterator<Item = usize> + Clone,
    ) -> Result<usize> {
        let exact: fn(&str, &str) -> bool = |a, b| a == b;
        let caseless: fn(&str, &str) -> bool = |a, b| a.to_lowercase() == b.to_lowercase();
        let mut dropped = false;
        for (same, qualified) in
            [(exact, false), (exact, true), (caseless, false), (caseless, true)]
        {
            let called = candidates
                .clone()
                .map(|index| (index, &self.0[index]))
                .filter(|(_, entry)| entry.is_called(name, same, qualified));
            let (gone, mut found): (Vec<_>, Vec<_>) =
                called.partition(|(_, entry)| entry.visibility == Visibility::Dropped);
            dropped |= !gone.is_empty();
            found.dedup_by_key(|(_, entry)| entry.id);
            match found[..] {
                [] => {}
                [(position, _)] => return Ok(position),
                _ => {
                    let candidates = found.iter().map(|(_, entry)| entry.qualified()).collect();
                    return Err(Error::AmbiguousColumn { name: name.to_owned(), candidates });
                }
            }
        }
        Err(if dropped {
            Error::ColumnNotOutput { name: name.to_owned() }
        } else {
            self.unknown(name)
        })
    }

    fn unknown(&self, name: &str) -> Error {
        let known: Vec<String> = self.output().into_iter().map(|(name, _)| name).collect();
        let visible = self.0.iter().filter(|entry| entry.visibility != Visibility::Dropped);
        let spelt =
            |entry: &Entry| if name.contains('.') { entry.qualified() } else { entry.name.clone() };
        let spellings: Vec<String> = visible.map(spelt).collect();
        UnknownColumn { known, ..UnknownColumn::new(name, spellings) }.into()
    }

    /// The output columns, with `table.name` for a name that two different ones have.
    pub fn output(&self) -> Vec<(String, ColumnId)> {
        let output = || self.0.iter().filter(|entry| entry.visibility == Visibility::Output);
        let mut sole_owner: HashMap<&str, Option<ColumnId>> = HashMap::new();
        for entry in output() {
            let owner = sole_owner.entry(&entry.name).or_insert(Some(entry.id));
            *owner = owner.filter(|&id| id == entry.id);
        }
        let name = |entry: &Entry| match sole_owner[entry.name.as_str()] {
            Some(_) => entry.name.clone(),
            None => entry.qualified(),
        };
        output().map(|entry| (name(entry), entry.id)).collect()
    }

    /// Keeps the named columns. One that was ambiguous keeps its table in its name.
    pub fn select(&self, names: &[String]) -> Result<Self> {
        let output: HashMap<ColumnId, String> =
            self.output().into_iter().map(|(name, id)| (id, name)).collect();
        let name_index = NameIndex::new(self);
        let selected = |name: &String| {
            let entry = name_index.find_entry(name)?;
            let name = output.get(&entry.id).cloned().unwrap_or_else(|| entry.qualified());
            Ok(Entry { name, visibility: Visibility::Output, ..entry.clone() })
        };
        names.iter().map(selected).collect::<Result<_>>().map(Self)
    }

    /// The output columns, all as those of one `table`.
    pub fn renamed(&self, table: &Arc<str>) -> Self {
        let entry = |(name, id)| Entry {
            id,
            table: Arc::clone(table),
            name,
            visibility: Visibility::Output,
        };
        Self(self.output().into_iter().map(entry).collect())
    }

    /// Renames tables that `other` has too, as a self-join does, to `name_2` and so on.
    pub fn keep_apart_from(&mut self, other: &Self) {
        let tables = |scope: &Self| {
            let mut seen = HashSet::new();
            let runs = scope.0.chunk_by(|a, b| a.table == b.table).map(|run| &run[0].table);
            runs.filter(|table| seen.insert(*table)).cloned().collect::<Vec<Arc<str>>>()
        };
        let (ours, theirs) = (tables(self), tables(other));
        let mut taken = theirs.clone();
        for table in ours.iter().filter(|table| theirs.contains(table)) {
            let mut numbered = (2..).map(|number| Arc::<str>::from(format!("{table}_{number}")));
            let free = numbered
                .find(|name| !taken.contains(name) && !ours.contains(name))
                .unwrap_or_default();
            self.0
                .iter_mut()
                .filter(|entry| entry.table == *table)
                .for_each(|entry| entry.table = Arc::clone(&free));
            taken.push(free);
        }
    }

    pub fn drop_all(&mut self) {
        self.0.iter_mut().for_each(|entry| entry.visibility = Visibility::Dropped);
    }
}

/// Looks up many names in one scope, in time that does not grow with its column count.
pub(super) struct NameIndex<'a> {
    scope: &'a Scope,
    lookup_count: Cell<usize>,
    /// The indices of the entries for each case-folded `name` and `table.name`.
    candidates: OnceCell<HashMap<String, Vec<usize>>>,
}

impl<'a> NameIndex<'a> {
    /// Up to this many linear searches cost less than building the hash table.
    const MAX_LINEAR_LOOKUPS: usize = 32;

    pub fn new(scope: &'a Scope) -> Self {
        Self { scope, lookup_count: Cell::new(0), candidates: OnceCell::new() }
    }

    /// Returns the entry that [`Scope::find`] finds for `name`.
    pub fn find_entry(&self, name: &str) -> Result<&'a Entry> {
        self.lookup_count.update(|count| count + 1);
        let index = if self.lookup_count.get() <= Self::MAX_LINEAR_LOOKUPS {
            self.scope.find(name)?
        } else {
            let candidates =
                self.candidates.get_or_init(|| self.index_entries()).get(&fold_case(name));
            self.scope.find_among(name, candidates.into_iter().flatten().copied())?
        };
        Ok(&self.scope.0[index])
    }

    fn index_entries(&self) -> HashMap<String, Vec<usize>> {
        let mut candidates = HashMap::<_, Vec<_>>::new();
        for (index, entry) in self.scope.0.iter().enumerate() {
            for name in [&entry.name, &entry.qualified()] {
                candidates.entry(fold_case(name)).or_default().push(index);
            }
        }
        candidates
    }
}

/// The lower case of a sigma depends on what follows it, so both forms become one.
fn fold_case(name: &str) -> String {
    name.to_lowercase().replace('ς', "σ")
}
