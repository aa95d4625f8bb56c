//! Which queries keep tuning from fitting the core ones alone? Those of other shapes and data.

use skipstone::JoinKind::{Anti, Inner};
use skipstone::col;

use super::{BY_ORDER, BY_PART, BY_SESSION, BY_SKU, BY_USER, Benchmark, Facts, lookup};
use crate::fold::Aggregate::{self, Max, Sum};

const BY_DOCUMENT: Facts = ("documents", "d_id", &[Sum("d_views"), Max("d_body")]);

const WHOLE_LINEITEM: &[Aggregate] = &[
    Max("l_orderkey"),
    Max("l_partkey"),
    Max("l_suppkey"),
    Max("l_linenumber"),
    Sum("l_quantity"),
    Sum("l_extendedprice"),
    Sum("l_discount"),
    Sum("l_tax"),
    Max("l_returnflag"),
    Max("l_linestatus"),
    Max("l_shipdate"),
    Max("l_commitdate"),
    Max("l_receiptdate"),
    Max("l_shipinstruct"),
    Max("l_shipmode"),
    Max("l_comment"),
];

pub fn all() -> Vec<Benchmark> {
    [lookups(), scans(), flights()].into_iter().flatten().collect()
}

fn lookups() -> Vec<Benchmark> {
    vec![
        lookup("keys_part_1", BY_PART, "part_keys_1"),
        lookup("keys_session_1", BY_SESSION, "session_keys_1"),
        lookup("keys_order_1m", BY_ORDER, "order_keys_1m"),
        lookup("keys_session_1m", BY_SESSION, "session_keys_1m"),
        lookup("absent_order_1k", BY_ORDER, "order_keys_absent"),
        lookup("absent_user_1k", BY_USER, "user_keys_absent"),
        lookup("absent_session_1k", BY_SESSION, "session_keys_absent"),
        lookup("skew_hot_skus", BY_SKU, "sku_keys_hot"),
        lookup("skew_hot_users", BY_USER, "user_keys_hot"),
        lookup("skew_repeated_parts", BY_PART, "part_keys_repeated"),
        lookup("wide_order_1k", ("lineitem", "l_orderkey", WHOLE_LINEITEM), "order_keys_1k"),
        lookup("wide_part_1k", ("lineitem", "l_partkey", WHOLE_LINEITEM), "part_keys_1k"),
        lookup("text_document_10", BY_DOCUMENT, "document_keys_10"),
        lookup("text_document_1k", BY_DOCUMENT, "document_keys_1k"),
    ]
}

fn scans() -> Vec<Benchmark> {
    let sums = [Sum("l_quantity"), Sum("l_extendedprice"), Sum("l_discount")];
    vec![
        Benchmark::new("text_like", &[Sum("d_views")], |db| {
            Ok(db.scan("documents")?.filter(col("d_body").like("%tate%")))
        }),
        Benchmark::new("scan_sums", &sums, |db| db.scan("lineitem")),
        Benchmark::new("scan_ranges", &[Sum("l_extendedprice")], |db| {
            let in_a_year = col("l_shipdate").between("1994-01-01", "1994-12-31");
            let discounted = col("l_discount").between(0.05, 0.07);
            let small = col("l_quantity").lt(24);
            Ok(db.scan("lineitem")?.filter(in_a_year.and(discounted).and(small)))
        }),
        Benchmark::new("scan_text_equal", &[Sum("o_totalprice")], |db| {
            Ok(db.scan("orders")?.filter(col("o_clerk").eq("Clerk#000000042")))
        }),
        Benchmark::new("scan_like", &[Sum("o_totalprice")], |db| {
            Ok(db.scan("orders")?.filter(col("o_comment").like("%special%requests%")))
        }),
    ]
}

fn flights() -> Vec<Benchmark> {
    vec![
        Benchmark::new("flights_big_planes", &[Sum("f_distance"), Max("pl_model")], |db| {
            Ok(db
                .scan("flights")?
                .join(Inner, db.scan("planes")?, [("f_tailnum", "pl_tailnum")])
                .filter(col("pl_seats").gt(300)))
        }),
        Benchmark::new("flights_mountains", &[Sum("f_dep_delay"), Max("al_name")], |db| {
            Ok(db
                .scan("flights")?
                .join(Inner, db.scan("airports")?, [("f_dest", "ap_faa")])
                .join(Inner, db.scan("airlines")?, [("f_carrier", "al_carrier")])
                .filter(col("ap_alt").gt(5000)))
        }),
        Benchmark::new("flights_fog", &[Sum("f_dep_delay"), Max("f_dest")], |db| {
            let keys = [("f_origin", "w_origin"), ("f_time_hour", "w_time_hour")];
            let joined = db.scan("flights")?.join(Inner, db.scan("weather")?, keys);
            Ok(joined.filter(col("w_visib").lt(1)))
        }),
        Benchmark::new("flights_unknown_planes", &[Sum("f_distance"), Max("f_carrier")], |db| {
            Ok(db.scan("flights")?.join(Anti, db.scan("planes")?, [("f_tailnum", "pl_tailnum")]))
        }),
    ]
}
