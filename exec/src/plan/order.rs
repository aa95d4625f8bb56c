//! Chooses the order of a group's joins, and the side that each builds: always the cheapest next.
//!
//! Each build pushes its keys into the other side, which makes that side smaller in turn. Filters
//! so travel along chains of tables, and from a fact table to a dimension as well as back.

use super::compile::Planner;
use super::estimate::SMALL_ROWS;
use super::filters::KeyFilter;
use super::node::{Attachment, ColumnSet, Group, KeyPair, Node, tested_columns};
use crate::filter::{Comparison, KeyTest, Leaf, Predicate, Tree};
use crate::scan::Conjunct;
use crate::{CompareOp, Error, JoinKind, Result};

/// A join that can be done next.
#[derive(Clone, Copy)]
enum Move {
    /// Input `build` is built and joined to input `probe`.
    Inner { probe: usize, build: usize },
    /// An attachment is joined to `input`; if `swap`, it is the input that is built.
    Attach { attachment: usize, input: usize, swap: bool },
}

impl Planner<'_> {
    /// Builds all of a group's joins, leaving the one pipeline that streams past them.
    pub(super) fn order(&self, mut group: Group, needed: &ColumnSet) -> Result<Node> {
        // Until some of a stream is read, it seems larger than any table.
        for node in group.sides().filter(|node| matches!(node, Node::Input(_))) {
            self.sample(node)?;
        }
        loop {
            self.apply_ready_conditions(&mut group);
            if group.inputs.len() == 1 && group.attachments.is_empty() {
                return Ok(group.inputs.swap_remove(0));
            }
            let mut best = self.cheapest_move(&group)?;
            if best.0 > SMALL_ROWS {
                self.refine_estimates(&mut group, needed)?;
                best = self.cheapest_move(&group)?;
            }
            let (probe, join) = take_sides(&mut group, best.1);
            let still_needed = group.needed_columns(needed);
            let (joined, filters) = self.build_join(probe, join, &still_needed)?;
            group.inputs.push(joined);
            self.transfer(&mut group, filters);
        }
    }

    fn refine_estimates(&self, group: &mut Group, needed: &ColumnSet) -> Result<()> {
        let needed = group.needed_columns(needed);
        for node in group.sides() {
            if let Node::Group(inner) = node {
                *node = self.order(std::mem::take(inner), &needed)?;
            }
            self.sample(node)?;
        }
        Ok(())
    }

    /// Applies the conditions and equalities whose columns have come together in one input.
    fn apply_ready_conditions(&self, group: &mut Group) {
        for key in std::mem::take(&mut group.equalities) {
            match group.input_with([key.probe, key.build].into_iter()) {
                Some(_) => group.conditions.push(self.equality(key)),
                None => group.equalities.push(key),
            }
        }
        for condition in std::mem::take(&mut group.conditions) {
            match group.input_with(condition.predicate.columns().into_iter()) {
                Some(input) => drop(group.inputs[input].push(condition)),
                None => group.conditions.push(condition),
            }
        }
    }

    fn equality(&self, key: KeyPair) -> Conjunct {
        let columns = [key.probe, key.build];
        let types = columns.map(|column| self.columns[column].ty.clone());
        let mut predicate =
            Tree::Leaf(Leaf::Compare(Comparison { columns, types, op: CompareOp::Eq }));
        if key.null_safe {
            let both_null = Predicate::all(
                columns.map(|column| Predicate::test(column, KeyTest::Nothing, true)),
            );
            predicate = Tree::Any(vec![predicate, both_null]);
        }
        Conjunct::condition(predicate, self.describe_key(key))
    }

    /// The next join, and its cost: the rows built, and any by which it multiplies the probe side.
    fn cheapest_move(&self, group: &Group) -> Result<(f64, Move)> {
        let rows: Vec<f64> = group.inputs.iter().map(Node::estimate).collect();
        let mut moves = Vec::new();
        for key in &group.equalities {
            let [Some(a), Some(b)] =
                [key.probe, key.build].map(|column| group.input_with([column].into_iter()))
            else {
                continue;
            };
            let (probe, build) = if rows[b] <= rows[a] { (a, b) } else { (b, a) };
            let keys: Vec<KeyPair> =
                group.equalities.iter().filter_map(|key| link(group, *key, probe, build)).collect();
            let growth = self.join_rows(&keys, rows[probe], rows[build]) - 2.0 * rows[probe];
            moves.push((rows[build] + growth.max(0.0), Move::Inner { probe, build }));
        }
        for (attachment, join) in group.attachments.iter().enumerate() {
            let Some(input) =
                group.input_with(join.tested_columns().filter(|&column| !join.side.has(column)))
            else {
                continue;
            };
            // NOT IN must see every build row. And a probe row of a semi or anti join stops at its
            // first match, where a build row would be tried against every row with its key.
            let stops_early = join.kind != JoinKind::Left
                && !join.conditions.is_empty()
                && self.repeats_keys(join.keys.iter().map(|key| key.probe), rows[input]);
            let swap = rows[input] < join.side.estimate() && !join.not_in && !stops_early;
            let cost = if swap { rows[input] } else { join.side.estimate() };
            moves.push((cost, Move::Attach { attachment, input, swap }));
        }
        let cheapest = moves.into_iter().min_by(|a, b| a.0.total_cmp(&b.0));
        cheapest.ok_or_else(|| Error::internal("a group's joins are not connected"))
    }

    /// Gives other inputs the filters on columns that theirs must equal.
    fn transfer(&self, group: &mut Group, filters: Vec<KeyFilter>) {
        for pushed in filters {
            let partner = |key: &KeyPair| match [pushed.key.probe, pushed.key.build] {
                columns if columns.contains(&key.probe) => Some(key.build),
                columns => columns.contains(&key.build).then_some(key.probe),
            };
            let joined = group.inputs.len() - 1;
            let partners: Vec<_> = group.equalities.iter().filter_map(partner).collect();
            for column in partners {
                if let Some(input) =
                    group.input_with([column].into_iter()).filter(|&input| input != joined)
                {
                    group.inputs[input].push(self.runtime_conjunct(&pushed, column, true));
                }
            }
        }
    }
}

/// `key` with its probe column in input `probe`, if it links that input with input `build`.
fn link(group: &Group, key: KeyPair, probe: usize, build: usize) -> Option<KeyPair> {
    let links =
        |key: &KeyPair| group.inputs[probe].has(key.probe) && group.inputs[build].has(key.build);
    [key, key.swapped()].into_iter().find(links)
}

/// Takes a move's probe side, and the rest of its join, out of the group.
fn take_sides(group: &mut Group, chosen: Move) -> (Node, Attachment) {
    match chosen {
        Move::Inner { probe, build } => {
            let mut keys = Vec::new();
            for key in std::mem::take(&mut group.equalities) {
                match link(group, key, probe, build) {
                    Some(key) => keys.push(key),
                    None => group.equalities.push(key),
                }
            }
            let side = group.inputs.remove(build);
            let probe = group.inputs.remove(probe - usize::from(build < probe));
            (
                probe,
                Attachment {
                    kind: JoinKind::Inner,
                    side,
                    keys,
                    conditions: Vec::new(),
                    not_in: false,
                },
            )
        }
        Move::Attach { attachment, input, swap } => {
            let (input, join) = (group.inputs.remove(input), group.attachments.remove(attachment));
            if swap { join.swapped(input) } else { (input, join) }
        }
    }
}

impl Group {
    /// `needed`, and the columns that the group's remaining joins and conditions test.
    fn needed_columns(&self, needed: &ColumnSet) -> ColumnSet {
        let attached = self.attachments.iter().flat_map(Attachment::tested_columns);
        needed
            .iter()
            .copied()
            .chain(tested_columns(&self.equalities, &self.conditions))
            .chain(attached)
            .collect()
    }
}
