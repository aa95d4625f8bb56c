//! DataFusion's errors in words for users, with what to write where a habit of DuckDB's fails.

use datafusion::error::DataFusionError;

/// DuckDB's functions, and what gives the same result here.
const FUNCTIONS: [(&[&str], &str); 15] = [
    (
        &["year", "quarter", "month", "week", "day", "hour", "minute", "second", "epoch"],
        "date_part('year', d) or the like",
    ),
    (&["strftime", "dayname", "monthname"], "to_char(d, '%Y-%m-%d %A')"),
    (&["strptime"], "to_timestamp(text, '%d/%m/%Y')"),
    (&["date_diff", "datediff"], "b::date - a::date for date_diff('day', a, b)"),
    (&["len"], "length(text)"),
    (&["if"], "CASE WHEN a THEN b ELSE c END"),
    (&["count_if"], "count(*) FILTER (WHERE condition)"),
    (&["first"], "first_value(a ORDER BY b)"),
    (&["last"], "last_value(a ORDER BY b)"),
    (
        &["arg_min", "min_by"],
        "first_value(a ORDER BY b) FILTER (WHERE a IS NOT NULL AND b IS NOT NULL)",
    ),
    (
        &["arg_max", "max_by"],
        "first_value(a ORDER BY b DESC) FILTER (WHERE a IS NOT NULL AND b IS NOT NULL)",
    ),
    (&["regexp_matches"], "text ~ pattern"),
    (&["regexp_full_match"], "text SIMILAR TO pattern"),
    (
        &["regexp_extract"],
        "CASE WHEN text !~ 'pattern' THEN '' ELSE regexp_replace(text, '(?s:^.*?)(pattern)(?s:.*)', '\\1') END",
    ),
    (&["mode"], "WHERE a IS NOT NULL GROUP BY a ORDER BY count(*) DESC LIMIT 1"),
];

const UNSUPPORTED_SUBQUERY: &str = "this subquery cannot be run as a join. A correlated one may use \
    outer columns only in its WHERE, only with = if it has an aggregate, and not under LIMIT, UNION \
    or an outer join. EXISTS, IN and ANY belong in WHERE, HAVING or the SELECT list. Write a LEFT JOIN instead";

/// A part of a message, and what to say in the whole message's place.
const REWORDED: [(&str, &str); 15] = [
    ("table function 'read_", "name a file as a table: FROM 'file.csv'"),
    ("Temporary tables not supported", "SQL here makes no tables: use CREATE VIEW or WITH"),
    ("INTERVAL expression cannot be", "put the length in quotes: INTERVAL '3 hours'"),
    ("logical expression InSubquery", UNSUPPORTED_SUBQUERY),
    ("logical expression Exists", UNSUPPORTED_SUBQUERY),
    ("logical expression ScalarSubquery", UNSUPPORTED_SUBQUERY),
    ("logical expression OuterReferenceColumn", UNSUPPORTED_SUBQUERY),
    ("logical expression SetComparison", UNSUPPORTED_SUBQUERY),
    ("__correlated_sq", UNSUPPORTED_SUBQUERY),
    ("__bound_", UNSUPPORTED_SUBQUERY),
    ("undecorrelated Subquery", UNSUPPORTED_SUBQUERY),
    ("__scalar_sq", UNSUPPORTED_SUBQUERY),
    ("subquery can only be used in", UNSUPPORTED_SUBQUERY),
    (
        "recursion limit exceeded",
        "the SQL nests parentheses or subqueries too deeply: name the inner parts in a WITH clause",
    ),
    ("'sum(Boolean)'", "sum takes numbers: write count(*) FILTER (WHERE condition)"),
];

/// How the cast of a sum back to an integer fails.
const PAST_64_BITS: [&str; 2] = ["is out of range Int64", "is out of range UInt64"];

/// What `error` says, without the layers of DataFusion that it came through.
///
/// It may quote stored values, so control characters other than line breaks are escaped.
pub fn message(error: &DataFusionError) -> String {
    let text = match error.find_root() {
        DataFusionError::External(cause) => cause.to_string(),
        DataFusionError::SQL(cause, _) => {
            with_way_out(&cause.to_string()).unwrap_or_else(|| cause.to_string())
        }
        DataFusionError::ArrowError(cause, _) => match cause.to_string() {
            text if PAST_64_BITS.iter().any(|end| text.ends_with(end)) => {
                format!("{text}. If it is a sum, write sum(x::decimal(38, 0))")
            }
            text => text,
        },
        DataFusionError::ResourcesExhausted(cause) => format!(
            "the query needs more memory than the limit allows, in a step that cannot spill, such as \
             the values of one group: raise the memory limit. {cause}"
        ),
        root => {
            let text = root.message();
            with_way_out(&text).unwrap_or_else(|| text.into_owned())
        }
    };
    text.split('\n').map(skipstone::printable).collect::<Vec<_>>().join("\n")
}

fn with_way_out(text: &str) -> Option<String> {
    if let Some(rest) = text.strip_prefix("Invalid function '") {
        let name = rest.split_once('\'')?.0;
        let (_, instead) = FUNCTIONS.iter().find(|(names, _)| names.contains(&name))?;
        return Some(format!("there is no function {name}: write {instead}"));
    }
    if text.starts_with("No field named") && !text.contains("__") {
        return Some(format!("{text}\nIf it is text, put it in single quotes"));
    }
    if text.starts_with("table 'datafusion.") && text.ends_with("' not found") {
        return Some(format!("{text}. A file's name goes in single quotes: FROM 'file.csv'"));
    }
    let reworded = REWORDED.iter().find(|(part, _)| text.contains(part)).map(|(_, words)| *words);
    // What comes before this repeats it at length, and may call the user's slip a bug.
    reworded.or_else(|| Some(&text[text.find("No function matches")?..])).map(str::to_owned)
}
