//! What are the queries of `queries.sql`, in the builder's terms?
//!
//! Each is built in the order its SQL is written: joins as listed, then `WHERE`. Pushing filters
//! down and ordering joins are left to the engine, as they are for the peers.

mod extra;

use anyhow::{Result, ensure};
use skipstone::JoinKind::{Anti, Inner, Right, Semi};
use skipstone::{Query, col};
use wildmatch::WildMatch;

use crate::database::Database;
use crate::fold::Aggregate::{self, Max, Sum};

type Plan = dyn Fn(&Database) -> Result<Query>;

/// One query: `SELECT count(*), <aggregates> FROM <rows>`.
pub struct Benchmark {
    pub name: String,
    pub aggregates: Vec<Aggregate>,
    rows: Box<Plan>,
}

impl Benchmark {
    pub fn new(
        name: &str,
        aggregates: &[Aggregate],
        rows: impl Fn(&Database) -> Result<Query> + 'static,
    ) -> Self {
        Self { name: name.to_owned(), aggregates: aggregates.to_vec(), rows: Box::new(rows) }
    }

    /// Builds the query afresh. It yields one column for each aggregate, in their order.
    pub fn plan(&self, db: &Database) -> Result<Query> {
        Ok((self.rows)(db)?.select(self.aggregates.iter().map(|aggregate| aggregate.column())))
    }
}

/// The queries that match any of the globs. A glob that matches none is an error.
pub fn matching(globs: &[String]) -> Result<Vec<Benchmark>> {
    let groups = [lookups(), stars(), ranges(), dense(), extra::all()];
    let mut all: Vec<_> = groups.into_iter().flatten().collect();
    let globs: Vec<_> = globs.iter().map(|glob| WildMatch::new(glob)).collect();
    let names: Vec<_> = all.iter().map(|query| query.name.as_str()).collect();
    for glob in &globs {
        let found = names.iter().any(|name| glob.matches(name));
        ensure!(found, "no query matches '{glob}'; there are {}", names.join(", "));
    }
    all.retain(|query| globs.iter().any(|glob| glob.matches(&query.name)));
    Ok(all)
}

/// A fact table, its key, and what is taken from the rows that match.
type Facts<'a> = (&'static str, &'static str, &'a [Aggregate]);

const BY_ORDER: Facts = ("lineitem", "l_orderkey", &[Sum("l_extendedprice"), Max("l_shipmode")]);
const BY_PART: Facts = ("lineitem", "l_partkey", BY_ORDER.2);
const BY_USER: Facts = ("events", "e_user", &[Sum("e_millis"), Max("e_sku")]);
const BY_SESSION: Facts = ("events", "e_session", BY_USER.2);
const BY_SKU: Facts = ("events", "e_sku", &[Sum("e_millis"), Max("e_time")]);

fn lookup(name: &str, (facts, key, aggregates): Facts, keys: &str) -> Benchmark {
    let keys = keys.to_owned();
    Benchmark::new(name, aggregates, move |db| {
        Ok(db.scan(facts)?.join(Inner, db.scan(&keys)?, [(key, "k")]))
    })
}

fn lookups() -> Vec<Benchmark> {
    let domains = [
        ("order", BY_ORDER),
        ("part", BY_PART),
        ("user", BY_USER),
        ("session", BY_SESSION),
        ("sku", BY_SKU),
    ];
    let sizes = |(domain, facts)| {
        ["10", "1k", "100k"].map(|size| {
            lookup(&format!("lookup_{domain}_{size}"), facts, &format!("{domain}_keys_{size}"))
        })
    };
    domains.into_iter().flat_map(sizes).collect()
}

fn stars() -> Vec<Benchmark> {
    vec![
        Benchmark::new("star_brand_box", &[Sum("l_extendedprice"), Sum("l_quantity")], |db| {
            Ok(db
                .scan("lineitem")?
                .join(Inner, db.scan("part")?, [("l_partkey", "p_partkey")])
                .filter(col("p_brand").eq("Brand#23").and(col("p_container").eq("MED BOX"))))
        }),
        Benchmark::new("star_one_customer", &[Sum("l_extendedprice"), Max("l_comment")], |db| {
            Ok(db
                .scan("lineitem")?
                .join(Inner, db.scan("orders")?, [("l_orderkey", "o_orderkey")])
                .join(Inner, db.scan("customer")?, [("o_custkey", "c_custkey")])
                .filter(col("c_name").eq("Customer#000001234")))
        }),
        Benchmark::new("star_one_day", &[Sum("l_extendedprice"), Max("o_clerk")], |db| {
            Ok(db
                .scan("lineitem")?
                .join(Inner, db.scan("orders")?, [("l_orderkey", "o_orderkey")])
                .filter(col("o_orderdate").eq("1995-03-15")))
        }),
        Benchmark::new("star_nation", &[Sum("l_extendedprice"), Max("s_name")], |db| {
            Ok(db
                .scan("lineitem")?
                .join(Inner, db.scan("supplier")?, [("l_suppkey", "s_suppkey")])
                .join(Inner, db.scan("nation")?, [("s_nationkey", "n_nationkey")])
                .filter(col("n_name").eq("KENYA")))
        }),
        Benchmark::new(
            "star_three_dimensions",
            &[Sum("l_extendedprice"), Max("p_type"), Max("o_orderdate")],
            |db| {
                let in_two_years = col("o_orderdate").between("1995-01-01", "1996-12-31");
                Ok(db
                    .scan("lineitem")?
                    .join(Inner, db.scan("part")?, [("l_partkey", "p_partkey")])
                    .join(Inner, db.scan("supplier")?, [("l_suppkey", "s_suppkey")])
                    .join(Inner, db.scan("orders")?, [("l_orderkey", "o_orderkey")])
                    .filter(col("p_size").eq(15).and(col("s_nationkey").lt(5)).and(in_two_years)))
            },
        ),
        Benchmark::new("star_snowflake", &[Sum("l_extendedprice"), Max("n_name")], |db| {
            let steel = col("p_type").eq("ECONOMY ANODIZED STEEL");
            Ok(db
                .scan("lineitem")?
                .join(Inner, db.scan("orders")?, [("l_orderkey", "o_orderkey")])
                .join(Inner, db.scan("customer")?, [("o_custkey", "c_custkey")])
                .join(Inner, db.scan("nation")?, [("c_nationkey", "n_nationkey")])
                .join(Inner, db.scan("region")?, [("n_regionkey", "r_regionkey")])
                .join(Inner, db.scan("part")?, [("l_partkey", "p_partkey")])
                .filter(col("r_name").eq("AMERICA").and(steel)))
        }),
        Benchmark::new("star_two_column_key", &[Sum("l_quantity"), Sum("ps_supplycost")], |db| {
            let keys = [("l_partkey", "ps_partkey"), ("l_suppkey", "ps_suppkey")];
            Ok(db
                .scan("lineitem")?
                .join(Inner, db.scan("partsupp")?, keys)
                .filter(col("ps_availqty").lt(5)))
        }),
        Benchmark::new("star_semi", &[Sum("o_totalprice")], |db| {
            let by_air = col("l_shipdate").eq("1994-06-01").and(col("l_shipmode").eq("AIR"));
            let shipped = db.scan("lineitem")?.filter(by_air);
            Ok(db.scan("orders")?.join(Semi, shipped, [("o_orderkey", "l_orderkey")]))
        }),
        Benchmark::new("star_anti", &[Sum("c_acctbal")], |db| {
            let rich = db.scan("customer")?.filter(col("c_acctbal").gt(9990));
            Ok(rich.join(Anti, db.scan("orders")?, [("c_custkey", "o_custkey")]))
        }),
        Benchmark::new("star_outer", &[Sum("e_millis"), Max("u_signup")], |db| {
            let leap_day = db.scan("users")?.filter(col("u_signup").eq("2024-02-29"));
            Ok(db.scan("events")?.join(Right, leap_day, [("e_user", "u_id")]))
        }),
        Benchmark::new("star_cohort", &[Sum("e_millis"), Max("e_sku")], |db| {
            Ok(db
                .scan("events")?
                .join(Inner, db.scan("users")?, [("e_user", "u_id")])
                .filter(col("u_country").eq("IS").and(col("u_plan").eq("enterprise"))))
        }),
        Benchmark::new("star_brand_purchases", &[Sum("pr_cents"), Max("u_country")], |db| {
            Ok(db
                .scan("events")?
                .join(Inner, db.scan("products")?, [("e_sku", "pr_sku")])
                .join(Inner, db.scan("users")?, [("e_user", "u_id")])
                .filter(col("pr_brand").eq("brand77").and(col("e_type").eq("purchase"))))
        }),
    ]
}

fn ranges() -> Vec<Benchmark> {
    vec![Benchmark::new("range_outages", &[Sum("e_millis"), Max("e_session")], |db| {
        Ok(db.scan("events")?.join(Inner, db.scan("outages")?, [("e_time", "ou_second")]))
    })]
}

fn dense() -> Vec<Benchmark> {
    vec![
        Benchmark::new("dense_orders", &[Sum("l_extendedprice"), Sum("o_totalprice")], |db| {
            Ok(db.scan("lineitem")?.join(Inner, db.scan("orders")?, [("l_orderkey", "o_orderkey")]))
        }),
        Benchmark::new("dense_parts", &[Sum("l_quantity"), Sum("p_retailprice")], |db| {
            Ok(db
                .scan("lineitem")?
                .join(Inner, db.scan("part")?, [("l_partkey", "p_partkey")])
                .filter(col("p_size").lt_eq(40)))
        }),
        Benchmark::new("dense_users", &[Sum("e_millis"), Max("u_signup")], |db| {
            Ok(db.scan("events")?.join(Inner, db.scan("users")?, [("e_user", "u_id")]))
        }),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_aggregates_are_those_of_the_sql() {
        let blocks: Vec<_> = include_str!("../../queries.sql").split("-- name: ").skip(1).collect();
        let queries = matching(&["*".to_owned()]).unwrap();
        assert_eq!(queries.len(), blocks.len());
        for (query, block) in queries.iter().zip(blocks) {
            let aggregates: Vec<_> =
                query.aggregates.iter().map(|each| format!("{each:?}").to_lowercase()).collect();
            let list = aggregates.join(", ").replace('"', "");
            let opening = format!("{} SELECT count(*), {list} FROM", query.name);
            assert!(block.replace('\n', " ").starts_with(&opening), "{opening}\n{block}");
        }
    }
}
