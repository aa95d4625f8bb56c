//! Some segments of one version of a table, which can be sent to another process.
//!
//! That process needs no manifest, so it reads this version however the table changes. Only the
//! files must stay: the sender keeps the whole table open for that.

use std::path::PathBuf;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::manifest::Manifest;
use super::{SegmentEntry, Table};

impl Table {
    /// The table as if it had only the segments at `positions`.
    pub fn part(&self, positions: &[usize]) -> Self {
        let entries = positions.iter().map(|&at| self.segments()[at].clone()).collect();
        Self::of(self.location(), (self.manifest_of(Vec::new()), None), entries)
    }

    fn manifest_of(&self, segments: Vec<SegmentEntry>) -> Manifest {
        let Manifest { id, rewrites, layout, columns, sketches, zones, .. } = &self.0.manifest;
        Manifest {
            id: *id,
            rewrites: *rewrites,
            layout: layout.clone(),
            columns: columns.clone(),
            sketches: sketches.clone(),
            zones: zones.clone(),
            lists: Vec::new(),
            segments,
        }
    }
}

/// Its path, and a manifest that lists all its segments.
impl Serialize for Table {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        (self.path(), self.manifest_of(self.segments().to_vec()).to_bytes()).serialize(out)
    }
}

impl<'de> Deserialize<'de> for Table {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let (path, manifest) = <(PathBuf, Vec<u8>)>::deserialize(from)?;
        let mut manifest = Manifest::parse(&manifest).map_err(D::Error::custom)?;
        let entries = std::mem::take(&mut manifest.segments);
        Ok(Self::of(path.into(), (manifest, None), entries))
    }
}
