//! Moves conditions and runtime filters as close to the scans as they can go without changing the
//! answer, and gathers joins into groups that can be reordered.
//!
//! Nothing passes below a limit, or into a side that an outer join pads with NULL. But a condition
//! that would reject the padded rows makes that join an inner one, and then it can.

use super::node::{Attachment, ConvertedColumn, Group, Node};
use crate::JoinKind;
use crate::filter::{ColumnId, Predicate};
use crate::scan::{Conjunct, Origin};

impl Node {
    /// `probe` joined as `join` says.
    pub fn join(probe: Self, mut join: Attachment) -> Self {
        match join.kind {
            JoinKind::Right | JoinKind::RightSemi | JoinKind::RightAnti => {
                let (probe, join) = join.swapped(probe);
                Self::join(probe, join)
            }
            JoinKind::Full => Self::Full(Box::new(probe), Box::new(join)),
            JoinKind::Inner => {
                let mut group = probe.into_group();
                group.add_inner(join);
                Self::Group(group)
            }
            JoinKind::Left | JoinKind::Semi | JoinKind::Anti => {
                let mut group = probe.into_group();
                for condition in std::mem::take(&mut join.conditions) {
                    if condition.uses_only(|column| join.side.has(column)) {
                        join.side.push(condition);
                    } else if join.kind == JoinKind::Semi
                        && condition.uses_only(|column| !join.side.has(column))
                    {
                        group.push(condition);
                    } else {
                        join.conditions.push(condition);
                    }
                }
                group.attachments.push(join);
                Self::Group(group)
            }
        }
    }

    /// Filters the node's output by `conjunct`, and says whether that reached a scan.
    ///
    /// An optional conjunct that cannot reach one is dropped.
    pub fn push(&mut self, conjunct: Conjunct) -> bool {
        let predicate = &conjunct.predicate;
        match self {
            Self::Scan(scan) => {
                let absorbed = matches!(conjunct.origin, Origin::Condition(_))
                    && scan.conjuncts.last_mut().is_some_and(|last| last.absorb(&conjunct));
                if !absorbed {
                    scan.conjuncts.push(conjunct);
                }
                return true;
            }
            Self::Filter(input, _) => return input.push(conjunct),
            Self::Coalesce { input, merged: output, .. }
            | Self::Convert(input, ConvertedColumn { output, .. })
                if conjunct.uses_only(|column| column != *output) =>
            {
                return input.push(conjunct);
            }
            Self::Fetch(input, _) if conjunct.uses_only(|column| input.has(column)) => {
                return input.push(conjunct);
            }
            Self::Group(group) => return group.push(conjunct),
            Self::Full(probe, join) => {
                let needs_probe = predicate.rejects_nulls_in(|column| probe.has(column));
                if needs_probe || predicate.rejects_nulls_in(|column| join.side.has(column)) {
                    join.kind = if needs_probe { JoinKind::Left } else { JoinKind::Right };
                    if let Self::Full(probe, join) = std::mem::take(self) {
                        *self = Self::join(*probe, *join);
                    }
                    return self.push(conjunct);
                }
            }
            Self::Probe(probe, built)
                if built.kind.outputs_probe_columns()
                    && conjunct.uses_only(|column| probe.has(column)) =>
            {
                if predicate.rejects_nulls_in(|_| true) {
                    built.kind = match built.kind {
                        JoinKind::Right => JoinKind::Inner,
                        JoinKind::Full => JoinKind::Left,
                        other => other,
                    };
                }
                if !built.kind.keeps_unmatched_build() {
                    return probe.push(conjunct);
                }
            }
            _ => {}
        }
        if !conjunct.optional {
            *self = Self::Filter(Box::new(std::mem::take(self)), conjunct.predicate);
        }
        false
    }
}

impl Group {
    /// Its inputs, and the sides of its attachments.
    pub fn sides(&mut self) -> impl Iterator<Item = &mut Node> {
        self.inputs.iter_mut().chain(self.attachments.iter_mut().map(|join| &mut join.side))
    }

    fn add_inner(&mut self, join: Attachment) {
        let Group { inputs, equalities, conditions, attachments } = join.side.into_group();
        self.inputs.extend(inputs);
        self.equalities.extend(equalities);
        self.conditions.extend(conditions);
        self.attachments.extend(attachments);
        for key in join.keys {
            self.equalities.push(key);
            if !key.null_safe {
                self.make_inner(|side| side.has(key.probe) || side.has(key.build));
            }
        }
        for condition in join.conditions {
            self.push(condition);
        }
    }

    /// Turns the left joins whose padded rows `rejects` says will all be dropped into inner joins.
    fn make_inner(&mut self, rejects: impl Fn(&Node) -> bool) {
        let is_inner = |join: &Attachment| join.kind == JoinKind::Left && rejects(&join.side);
        while let Some(at) = self.attachments.iter().position(is_inner) {
            let join = self.attachments.remove(at);
            self.add_inner(join);
        }
    }

    pub fn push(&mut self, conjunct: Conjunct) -> bool {
        self.make_inner(|side| conjunct.predicate.rejects_nulls_in(|column| side.has(column)));
        match self.input_with(conjunct.predicate.columns().into_iter()) {
            Some(at) => self.inputs[at].push(conjunct),
            None if conjunct.optional => false,
            None => {
                self.conditions.push(conjunct);
                false
            }
        }
    }

    /// The input that has all the `columns`.
    pub fn input_with(&self, columns: impl Iterator<Item = ColumnId>) -> Option<usize> {
        let columns: Vec<ColumnId> = columns.collect();
        self.inputs.iter().position(|input| columns.iter().all(|&column| input.has(column)))
    }
}

impl Conjunct {
    /// Takes in `other`, if the two are one range written as two conditions.
    fn absorb(&mut self, other: &Self) -> bool {
        let (Origin::Condition(text), Origin::Condition(more)) = (&mut self.origin, &other.origin)
        else {
            return false;
        };
        let absorbed = Predicate::absorb(&mut self.predicate, &other.predicate);
        if absorbed {
            *text = format!("{text} AND {more}");
        }
        absorbed
    }
}
