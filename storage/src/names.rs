//! What to say about a column name that does not exist, wherever it was given.

use std::fmt;

/// A name that no column has, with the names that it could have meant.
#[derive(Clone, Debug, thiserror::Error)]
pub struct UnknownColumn {
    /// The name as it was given.
    pub name: String,
    /// The name that it is most likely a misspelling of, if any is close.
    pub suggestion: Option<String>,
    /// The names that there are.
    pub known: Vec<String>,
}

impl UnknownColumn {
    /// `name` is none of `known`.
    pub fn new(name: &str, known: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let known: Vec<String> = known.into_iter().map(Into::into).collect();
        let lower = name.to_lowercase();
        let likeness = |known: &str| {
            let known = known.to_lowercase();
            let part = lower.len().min(known.len()) >= 3
                && (known.contains(&lower) || lower.contains(&known));
            strsim::normalized_damerau_levenshtein(&lower, &known) + if part { 0.3 } else { 0.0 }
        };
        let close = known.iter().map(|known| (likeness(known), known)).filter(|pair| pair.0 >= 0.6);
        let suggestion = close.min_by(|a, b| b.0.total_cmp(&a.0)).map(|pair| pair.1.clone());
        Self { name: name.to_owned(), suggestion, known }
    }
}

impl fmt::Display for UnknownColumn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 40;
        write!(f, "there is no column {:?}. ", self.name)?;
        match (&self.suggestion, self.known.split_at_checked(SHOWN)) {
            (Some(name), _) => write!(f, "Did you mean {name:?}?"),
            (None, Some((shown, more @ [_, ..]))) => {
                write!(f, "The columns are {} and {} more", shown.join(", "), more.len())
            }
            (None, _) => write!(f, "The columns are {}", self.known.join(", ")),
        }
    }
}
