//! Trees of joins of every kind, with conditions, limits and projections between them.

use fastrand::Rng;
use skipstone::JoinKind;

use super::{batches, comparable, condition, one_in, pick};
use crate::{JoinRule, NullRule, Plan, Relation, Stored};

/// Every kind of join.
pub const JOIN_KINDS: [JoinKind; 8] = {
    use JoinKind::*;
    [Inner, Left, Right, Full, Semi, Anti, RightSemi, RightAnti]
};

/// A step is drawn again, a few times, while it leaves no rows or more than this.
const MAX_ROWS: usize = 300;
const ATTEMPTS: usize = 4;

/// A plan that joins `sources` of the `tables`, each scanned, or given as a batch or a stream.
pub fn plan(rng: &mut Rng, tables: &[Stored], sources: usize) -> Plan {
    // Only among streams, whose length is unknown, does the planner take small inputs for large.
    let stream_percent = *pick(rng, &[0, 0, 10, 70]);
    Planner { rng, tables, stream_percent, named: 0 }.tree(sources)
}

/// `plan` with only some of its columns, or none.
pub fn projection(rng: &mut Rng, plan: &Plan) -> Plan {
    let mut names = plan.expected.names();
    rng.shuffle(&mut names);
    plan.select(&names[..rng.usize(..=names.len().min(4))])
}

struct Planner<'a> {
    rng: &'a mut Rng,
    tables: &'a [Stored],
    stream_percent: u8,
    named: usize,
}

impl Planner<'_> {
    fn tree(&mut self, sources: usize) -> Plan {
        let mut plan = if sources == 1 {
            self.source()
        } else {
            let built = if self.rng.bool() { 1 } else { self.rng.usize(1..sources) };
            let (probe, build) = (self.tree(sources - built), self.tree(built));
            let rule = |rng: &mut Rng| join_rule(rng, &probe.expected, &build.expected);
            self.attempt(|rng| probe.join(&build, rule(rng))).unwrap_or(probe)
        };
        while one_in(self.rng, 3) {
            let (limits, depth) = (plan.ordered && one_in(self.rng, 3), self.rng.usize(..3));
            let step = |rng: &mut Rng| match limits {
                true => plan.limit(rng.usize(..=plan.expected.rows.len() + 1)),
                false => plan.filter(condition(rng, &plan.expected, depth)),
            };
            plan = self.attempt(step).unwrap_or(plan);
        }
        plan
    }

    fn source(&mut self) -> Plan {
        self.named += 1;
        let (name, stored) = (format!("t{}", self.named), pick(self.rng, self.tables));
        if self.rng.u8(..100) < self.stream_percent {
            Plan::stream(&name, &stored.relation, batches(self.rng, &stored.relation))
        } else if one_in(self.rng, 10) {
            Plan::batch(&name, &stored.relation)
        } else {
            Plan::scan(&name, stored)
        }
    }

    fn attempt(&mut self, step: impl Fn(&mut Rng) -> Plan) -> Option<Plan> {
        (1..=ATTEMPTS).find_map(|attempt| {
            let plan = step(self.rng);
            let may_be_empty = attempt == ATTEMPTS || one_in(self.rng, 10);
            (usize::from(!may_be_empty)..=MAX_ROWS)
                .contains(&plan.expected.rows.len())
                .then_some(plan)
        })
    }
}

fn join_rule(rng: &mut Rng, probe: &Relation, build: &Relation) -> JoinRule {
    let mut keys = Vec::new();
    for (left, ty) in &probe.columns {
        let partners = build.columns.iter().filter(|column| comparable(ty, &column.1));
        keys.extend(partners.map(|(right, _)| (left.clone(), right.clone())));
    }
    rng.shuffle(&mut keys);
    keys.truncate(*pick(rng, &[1, 1, 1, 1, 2, 2, 3]));
    let kind = if one_in(rng, 4) { JoinKind::Inner } else { *pick(rng, &JOIN_KINDS) };
    let nulls = match rng.u8(..4) {
        0 => NullRule::NullSafe,
        1 | 2 if kind == JoinKind::Anti => NullRule::NotIn,
        _ => NullRule::Plain,
    };
    let on = one_in(rng, 3).then(|| {
        let pairs = probe.rows.iter().zip(&build.rows).map(|(a, b)| [&a[..], b].concat());
        let columns = [&probe.columns[..], &build.columns].concat();
        condition(rng, &Relation { columns, rows: pairs.collect() }, 1)
    });
    JoinRule { kind, keys, nulls, on }
}
