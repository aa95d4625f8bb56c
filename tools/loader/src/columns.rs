//! Which columns do the inputs have between them, and where is each in each input?
//!
//! Columns are matched by name, in order of first appearance. An input that shares none with those
//! before it is refused: it is another table, or it has no header.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::error::Quoted;
use crate::job::match_columns;
use crate::{Decision, Error, LoadOptions, MAX_COLUMNS, Result};

#[derive(Default)]
pub struct Columns {
    pub names: Vec<String>,
    /// For each column, whether it may be no more than a trailing delimiter.
    pub doubtful: Vec<bool>,
    first_input: String,
}

/// How far the columns of an input may differ from those before it.
#[derive(Clone, Copy, PartialEq)]
pub enum Matching {
    Same,
    Overlapping,
}

impl Matching {
    pub fn new(options: &LoadOptions) -> Self {
        if options.same_columns { Self::Same } else { Self::Overlapping }
    }
}

impl Columns {
    pub fn lone(name: String) -> Self {
        Self { names: vec![name], doubtful: vec![false], ..Self::default() }
    }

    /// Returns the index of the column `name`, in any letter case, and adds it if there is none.
    pub fn find_or_add(&mut self, name: &str) -> usize {
        self.find(name).unwrap_or_else(|| {
            self.names.push(name.to_owned());
            self.doubtful.push(false);
            self.names.len() - 1
        })
    }

    /// The index of the column `name`, or else of the first that differs only in letter case.
    pub fn find(&self, name: &str) -> Option<usize> {
        let lower_case = name.to_lowercase();
        let exact = self.names.iter().position(|known| known == name);
        exact.or_else(|| self.names.iter().position(|known| known.to_lowercase() == lower_case))
    }

    /// Takes in the names of an input, of which those past `required` are doubtful, and returns the
    /// field of each column known so far.
    pub fn add(
        &mut self,
        input: &str,
        names: &[String],
        required: usize,
        matching: Matching,
        decisions: &mut Vec<Decision>,
    ) -> Result<Vec<Option<usize>>> {
        if matching == Matching::Same && !self.names.is_empty() {
            let known: HashSet<&String> = self.names.iter().collect();
            let here: HashSet<&String> = names.iter().collect();
            // A doubtful column need not be on both sides.
            let wanted = self
                .names
                .iter()
                .zip(&self.doubtful)
                .filter(|(name, doubtful)| !**doubtful || here.contains(name));
            let found =
                names.iter().zip(0..).filter(|(name, at)| *at < required || known.contains(name));
            let wanted: Vec<_> = wanted.map(|(name, _)| name.clone()).collect();
            let found: Vec<_> = found.map(|(name, _)| name.clone()).collect();
            match_columns((&self.first_input, &wanted), (input, &found))?;
        }
        let mut unmatched: HashMap<&String, usize> = names.iter().zip(0..).collect();
        let mut fields: Vec<_> = self.names.iter().map(|name| unmatched.remove(name)).collect();
        if matching == Matching::Overlapping {
            let in_order: BTreeMap<_, _> = unmatched.into_iter().collect();
            let mut folded: HashMap<_, _> =
                in_order.into_iter().map(|(name, field)| (name.to_lowercase(), field)).collect();
            for (name, slot) in self.names.iter().zip(&mut fields).filter(|(_, f)| f.is_none()) {
                *slot = folded.remove(&name.to_lowercase());
                decisions.extend(slot.map(|field| Decision::MatchedIgnoringCase {
                    input: input.to_owned(),
                    name: names[field].clone(),
                    column: name.clone(),
                }));
            }
        }
        let taken: HashSet<usize> = fields.iter().flatten().copied().collect();
        let added: Vec<usize> = (0..names.len()).filter(|field| !taken.contains(field)).collect();

        let difference = match taken.iter().any(|&field| field < required) {
            _ if self.names.is_empty() => None,
            _ if self.names.len() + added.len() > MAX_COLUMNS => {
                Some(format!("between them they pass the limit of {MAX_COLUMNS} columns"))
            }
            true => None,
            false => Some(format!("they share none, and it starts with {}", Quoted(&names[0]))),
        };
        if let Some(difference) = difference {
            let (input, first) = (input.to_owned(), self.first_input.clone());
            return Err(Error::ColumnsDiffer { input, first, difference });
        } else if self.names.is_empty() {
            input.clone_into(&mut self.first_input);
        }
        self.names.extend(added.iter().map(|&field| names[field].clone()));
        fields.extend(added.into_iter().map(Some));
        self.doubtful.resize(fields.len(), true);
        for (doubtful, field) in self.doubtful.iter_mut().zip(&fields) {
            *doubtful &= field.is_none_or(|field| field >= required);
        }
        Ok(fields)
    }

    /// Says which columns some inputs lack. Each input is given with the result of [`Columns::add`].
    pub fn missing<'a>(
        &self,
        inputs: impl Iterator<Item = (&'a String, &'a [Option<usize>])> + Clone,
    ) -> impl Iterator<Item = Decision> {
        let mut groups: BTreeMap<(&String, usize), Vec<String>> = BTreeMap::new();
        for (at, name) in self.names.iter().enumerate().filter(|(at, _)| !self.doubtful[*at]) {
            let mut lacking =
                inputs.clone().filter(|(_, fields)| fields.get(at).is_none_or(Option::is_none));
            if let Some((first, _)) = lacking.next() {
                groups.entry((first, lacking.count())).or_default().push(name.clone());
            }
        }
        groups.into_iter().map(|((input, other_inputs), columns)| Decision::MissingColumns {
            input: input.clone(),
            other_inputs,
            columns,
        })
    }
}
