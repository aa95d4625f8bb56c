//! The plan's tree. Columns are known by ID, so moving a node never renames anything.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use super::build::BuildSide;
use super::input::InputNode;
use crate::expr::Conversion;
use crate::filter::{ColumnId, Predicate};
use crate::profile::{JoinCounters, ScanCounters};
use crate::scan::Conjunct;
use crate::storage::KeyRef;
use crate::{ColumnType, JoinKind, Table};

pub(crate) type ColumnSet = BTreeSet<ColumnId>;

/// What is known of a column, whichever node it flows through.
pub(crate) struct ColumnInfo {
    /// The name of its source in the query.
    pub source: Arc<str>,
    pub name: String,
    pub ty: ColumnType,
    /// Its table and its position there, if it is stored.
    pub stored: Option<(Table, usize)>,
}

impl ColumnInfo {
    /// Whether it is stored and has no value. Its type, which nothing could decide, is then no bar
    /// to comparing it with anything.
    pub fn is_always_null(&self) -> bool {
        self.stored.as_ref().is_some_and(|(table, position)| {
            let id = table.columns()[*position].id;
            let mut stored = table.segments().iter().filter_map(|entry| entry.column(id));
            stored.all(|(_, column)| column.zone.bounds.is_none())
        })
    }

    /// Whether it is stored binary data of 16 bytes a value, as a UUID column is.
    pub fn holds_uuids(&self) -> bool {
        const UUID_BYTES: usize = size_of::<uuid::Bytes>();
        let Some((table, column_index)) = &self.stored else { return false };
        let id = table.columns()[*column_index].id;
        let mut stored = (table.segments().iter().enumerate())
            .filter_map(|(segment_index, entry)| Some((segment_index, entry.values_of(id)?)));
        let is_uuid = |key| matches!(key, KeyRef::Bytes(bytes) if bytes.len() == UUID_BYTES);
        let has_uuid_bounds = stored.clone().all(|(_, (_, column))| {
            column.zone.as_ref().bounds.is_some_and(|(min, max)| is_uuid(min) && is_uuid(max))
        });
        // Longer values can have bounds that were cut to 16 bytes, so one footer is checked too.
        has_uuid_bounds
            && stored.next().is_some_and(|(segment_index, (index, _))| {
                table.open_segment(segment_index).is_ok_and(|segment| {
                    let meta = segment.meta();
                    meta.columns[index].string_bytes as usize <= meta.rows * UUID_BYTES
                })
            })
    }
}

/// Column `output`, which is computed by applying `conversion` to column `input`.
pub(crate) struct ConvertedColumn {
    pub input: ColumnId,
    pub output: ColumnId,
    pub conversion: Conversion,
}

pub(crate) enum Node {
    Scan(ScanNode),
    /// The caller's batches or stream.
    Input(InputNode),
    Filter(Box<Node>, Predicate),
    Limit(Box<Node>, u64),
    /// Adds column `merged`: the first of `parts` that is not NULL.
    Coalesce {
        input: Box<Node>,
        parts: [ColumnId; 2],
        merged: ColumnId,
    },
    /// Adds a converted copy of a column.
    Convert(Box<Node>, ConvertedColumn),
    /// Joins that are not yet built, and can be done in any order.
    Group(Group),
    /// A full outer join that is not yet built. It cannot be reordered with others.
    Full(Box<Node>, Box<Attachment>),
    /// A join whose build side is ready.
    Probe(Box<Node>, Box<Built>),
    /// Adds columns that a scan further down left for later.
    Fetch(Box<Node>, Deferred),
}

pub(crate) struct ScanNode {
    pub name: Arc<str>,
    pub table: Table,
    pub columns: Range<ColumnId>,
    pub conjuncts: Vec<Conjunct>,
    /// How many rows pass the query's own conditions, once that has been sampled.
    pub sampled_rows: Option<f64>,
    pub counters: Arc<ScanCounters>,
}

impl ScanNode {
    /// The column, which no user can name, that has each row's ID.
    pub fn row_id(&self) -> ColumnId {
        self.columns.end
    }

    pub fn without_conditions(&self) -> Self {
        Self {
            name: Arc::clone(&self.name),
            table: self.table.clone(),
            columns: self.columns.clone(),
            conjuncts: Vec::new(),
            sampled_rows: None,
            counters: Arc::clone(&self.counters),
        }
    }
}

/// Columns of a table that are to be fetched by row ID.
pub(crate) struct Deferred {
    pub source: ScanNode,
    pub columns: ColumnSet,
}

/// Two columns that a join requires to be equal.
#[derive(Clone, Copy)]
pub(crate) struct KeyPair {
    pub probe: ColumnId,
    pub build: ColumnId,
    pub null_safe: bool,
}

impl KeyPair {
    pub fn swapped(self) -> Self {
        Self { probe: self.build, build: self.probe, ..self }
    }
}

/// The inner join of `inputs`, with left, semi and anti joins attached.
///
/// An attachment, an equality or a condition is applied once all its columns are in one input.
#[derive(Default)]
pub(crate) struct Group {
    pub inputs: Vec<Node>,
    pub equalities: Vec<KeyPair>,
    pub conditions: Vec<Conjunct>,
    pub attachments: Vec<Attachment>,
}

/// A join, all but its probe side.
pub(crate) struct Attachment {
    pub kind: JoinKind,
    pub side: Node,
    pub keys: Vec<KeyPair>,
    pub conditions: Vec<Conjunct>,
    pub not_in: bool,
}

impl Attachment {
    /// The columns, of both sides, that it tests.
    pub fn tested_columns(&self) -> impl Iterator<Item = ColumnId> {
        tested_columns(&self.keys, &self.conditions)
    }

    /// The same join seen from the other side, and its probe side.
    pub fn swapped(self, probe: Node) -> (Node, Self) {
        let keys = self.keys.into_iter().map(KeyPair::swapped).collect();
        (self.side, Self { kind: self.kind.swapped(), side: probe, keys, ..self })
    }
}

pub(crate) fn tested_columns(
    keys: &[KeyPair],
    conditions: &[Conjunct],
) -> impl Iterator<Item = ColumnId> {
    let keys = keys.iter().flat_map(|key| [key.probe, key.build]);
    keys.chain(conditions.iter().flat_map(|condition| condition.predicate.columns()))
}

/// A join's build side, read and indexed.
pub(crate) struct Built {
    pub kind: JoinKind,
    pub not_in: bool,
    pub keys: Vec<KeyPair>,
    pub condition: Option<Predicate>,
    pub build: BuildSide,
    /// About how many rows come out for each probe row that gets to it.
    pub fanout: f64,
    pub counters: Arc<JoinCounters>,
}

impl Default for Node {
    /// What stands in for a node while it is being moved.
    fn default() -> Self {
        Self::Group(Group::default())
    }
}

impl Node {
    /// Whether `column` can be output.
    pub fn has(&self, column: ColumnId) -> bool {
        match self {
            Self::Scan(scan) => scan.columns.contains(&column) || column == scan.row_id(),
            Self::Input(input) => input.columns.contains(&column),
            Self::Fetch(input, deferred) => deferred.columns.contains(&column) || input.has(column),
            Self::Filter(input, _) | Self::Limit(input, _) => input.has(column),
            Self::Coalesce { input, merged: output, .. }
            | Self::Convert(input, ConvertedColumn { output, .. }) => {
                *output == column || input.has(column)
            }
            Self::Group(group) => {
                let outer = group.attachments.iter().filter(|join| join.kind == JoinKind::Left);
                group.inputs.iter().chain(outer.map(|join| &join.side)).any(|node| node.has(column))
            }
            Self::Full(probe, join) => probe.has(column) || join.side.has(column),
            Self::Probe(probe, built) => {
                (built.kind.outputs_build_columns() && built.build.columns.contains(&column))
                    || (built.kind.outputs_probe_columns() && probe.has(column))
            }
        }
    }

    /// Adds the converted copy `column` to the node's output.
    pub fn add_conversion(&mut self, column: ConvertedColumn) {
        *self = Self::Convert(Box::new(std::mem::take(self)), column);
    }

    pub fn into_group(self) -> Group {
        match self {
            Self::Group(group) => group,
            other => Group { inputs: vec![other], ..Group::default() },
        }
    }
}
