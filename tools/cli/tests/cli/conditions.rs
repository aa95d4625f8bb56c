//! `--where` means what SQL's WHERE means, NULL included.

use crate::Shell;

const ROWS: &str = "\
n,a,b,s,ok,day,price
1,1,1,50%,true,2024-01-01,0.10
2,1,2,Abc,false,2024-01-02,-0.30
3,,2,abd,,,
4,,,,true,2024-02-29,2.00
";

#[test]
fn conditions_keep_the_rows_that_sql_keeps() {
    let shell = Shell::with_tables(&[("t", ROWS)]);
    for (condition, expected) in [
        ("a = b", "1"),
        ("NOT a = b", "2"),
        ("t.a < \"b\" OR n == 4 AND ok", "2 4"),
        ("-1 < price AND price <= 0.1", "1 2"),
        ("price NOT BETWEEN -0.3 AND 1.999", "4"),
        ("b IN (2, NULL)", "2 3"),
        ("b NOT IN (2, NULL)", ""),
        ("s LIKE 'ab%'", "3"),
        ("s NOT ILIKE 'ab_'", "1"),
        ("s LIKE '%!%' ESCAPE '!'", "1"),
        ("a IS NULL AND b IS NOT NULL", "3"),
        ("a IS DISTINCT FROM b", "2 3"),
        ("a IS NOT DISTINCT FROM b", "1 4"),
        ("b IS DISTINCT FROM 2 AND n > 1", "4"),
        ("b IS NOT DISTINCT FROM NULL", "4"),
        ("ok IS TRUE", "1 4"),
        ("ok IS NOT FALSE", "1 3 4"),
        ("a = b IS NOT TRUE", "2 3 4"),
        ("(a = 1 AND b = 1) IS FALSE", "2 3"),
        ("(NOT (a = 2 OR b = 1)) IS NOT TRUE", "1 3 4"),
        ("(b IN (2, NULL)) IS NOT TRUE", "1 4"),
        ("(b IN (2, NULL)) IS NOT FALSE", "1 2 3 4"),
        ("day > DATE '2024-01-01' AND day < TIMESTAMP '2024-02-29 00:00:01'", "2 4"),
        ("day = '2024-02-29'", "4"),
    ] {
        let quoted = shlex::try_quote(condition).unwrap();
        assert_eq!(
            shell.rows(&format!("scan t --select n --where {quoted}")),
            expected,
            "{quoted}"
        );
    }
}

#[test]
fn a_long_or_chain_runs() {
    let shell = Shell::with_tables(&[("t", ROWS)]);
    let chain: Vec<String> = (3..8000).map(|n| format!("n={n}")).collect();
    assert_eq!(shell.rows(&format!("scan t --select n --where '{}'", chain.join(" OR "))), "3 4");
}

#[test]
fn refusals_say_what_to_do() {
    let shell = Shell::with_tables(&[("t", ROWS)]);
    shell.fails("scan t --where 'a + 1 > 2'", 1, "in --where: the operator +");
    shell.fails("scan t --where 's = \"Denver\"'", 1, "single quotes");
    shell.fails("join t --semi t n --as u --where 'u.a = 1'", 1, "--on");
}
