//! A comparison between kinds of value converts one side, or is an error. It is never just false.

use skipstone::{Expr, Join, JoinKind, Query, QueryOptions, Result, Value, col};
use skipstone_tests::{Relation, Stored, layout};

const UUID_TEXT: &str = "123e4567-e89b-12d3-a456-4266141740ab";
const UUID_NUMBER: u128 = 0x123e4567_e89b_12d3_a456_4266141740ab;

fn store_uuids() -> Stored {
    let uuids = (0..100).map(|offset| (UUID_NUMBER + offset).to_be_bytes().to_vec());
    Relation::of("id", "binary", uuids).store(layout(10, 50, &["id"]))
}

fn create_input(relation: &Relation) -> Query {
    Query::from_batches("input", relation.schema(), [relation.batch()])
}

fn count_matches(query: Query, condition: &str, time_zone: &str) -> Result<u64> {
    let options = QueryOptions { time_zone: Some(time_zone.to_owned()), ..QueryOptions::default() };
    query.filter(Expr::parse(condition)?).options(options).count()
}

fn parse_times<const N: usize>(texts: [&str; N]) -> [Value; N] {
    texts.map(|text| Value::parse_time(text).unwrap())
}

#[test]
fn uuid_column_matches_text_literal_in_any_letter_case() {
    let stored = store_uuids();
    let count = |condition: Expr| stored.table.scan().filter(condition).count();
    for text in [UUID_TEXT.to_owned(), UUID_TEXT.to_uppercase(), UUID_TEXT.replace('-', "")] {
        let id = || col("id");
        let conditions = [id().eq(&text), id().not_eq(&text), id().gt(&text), !id().is_in([&text])];
        assert_eq!(conditions.map(|condition| count(condition).unwrap()), [1, 99, 99, 99]);
    }
    let error = count(col("id").eq(&UUID_TEXT[1..])).unwrap_err();
    assert!(error.to_string().contains("is not a UUID"), "{error}");
    assert_eq!(stored.table.delete(|rows| rows.filter(col("id").eq(UUID_TEXT))).unwrap().rows, 1);
}

#[test]
fn other_binary_column_matches_bytes_of_text_literal() {
    let texts = [UUID_TEXT, "a value that is longer than a zone map keeps"];
    let stored = Relation::of("id", "binary", texts.map(str::as_bytes)).store(layout(10, 50, &[]));
    let count = |text: &str| stored.table.scan().filter(col("id").eq(text)).count().unwrap();
    assert_eq!([texts[0], texts[1], "absent"].map(count), [1, 1, 0]);
    let keys = create_input(&Relation::of("id", "text", texts));
    let error = stored.table.scan().join(JoinKind::Semi, keys, [("id", "id")]).count().unwrap_err();
    assert!(error.to_string().contains("cannot compare"), "{error}");
}

#[test]
fn uuid_column_joins_text_column_on_either_side() {
    let stored = store_uuids();
    let absent = UUID_TEXT.replace('1', "f");
    let texts = Relation::of("id", "text", [Some(UUID_TEXT.to_uppercase()), Some(absent), None]);
    use JoinKind::{Anti, Full, Inner, Left, Right, RightAnti, Semi};
    for (kind, expected) in
        [(Inner, 1), (Left, 100), (Right, 3), (Full, 102), (Semi, 1), (Anti, 99), (RightAnti, 2)]
    {
        let forward = stored.table.scan().join(kind, create_input(&texts), [("id", "id")]);
        let backward = create_input(&texts).join(kind.swapped(), &stored.table, [("id", "id")]);
        for query in [forward, backward] {
            assert_eq!(query.execute().unwrap().count_rows().unwrap(), expected, "{kind}");
        }
    }
    let mut rows =
        stored.table.scan().join(Semi, create_input(&texts), [("id", "id")]).execute().unwrap();
    rows.count_rows().unwrap();
    assert_eq!(rows.profile().scans[0].pages_read, 1);

    let invalid = create_input(&Relation::of("id", "text", ["12-34"]));
    let error = stored.table.scan().join(Semi, invalid, [("id", "id")]).count().unwrap_err();
    assert!(error.to_string().contains("\"12-34\" is not a UUID"), "{error}");
}

#[test]
fn literal_without_offset_is_read_in_query_time_zone() {
    // Midnight in New York; then 01:30 there before and after clocks go back; then 03:30 after they go forward.
    let instants =
        ["2024-03-01 05:00Z", "2024-11-03 05:30Z", "2024-11-03 06:30Z", "2024-03-10 07:30Z"];
    let stored = Relation::of("instant", "timestamptz", parse_times(instants))
        .and("day", "date", parse_times(["2024-02-29", "2024-03-01", "2024-03-01", "2024-03-02"]))
        .store(layout(2, 2, &[]));
    for (condition, expected) in [
        ("instant = '2024-03-01'", [0, 1, 0]),
        ("instant = DATE '2024-03-01'", [0, 1, 0]),
        ("instant = TIMESTAMP '2024-03-01 14:00'", [0, 0, 1]),
        ("instant IN (TIMESTAMPTZ '2024-03-01 05:00', '2024-03-10 02:30')", [1, 1, 0]),
        ("instant = '2024-03-01 05:00Z'", [1, 1, 1]),
        ("instant < '2024-11-03 01:30'", [2, 3, 2]),
        ("day = TIMESTAMPTZ '2024-03-01 05:00Z'", [0, 2, 0]),
        ("day <= TIMESTAMPTZ '2024-03-01 04:59Z'", [3, 1, 3]),
        ("day < TIMESTAMPTZ '2024-02-29 15:01Z'", [1, 1, 3]),
        ("DATE '2024-03-01' = TIMESTAMPTZ '2024-03-01 05:00Z'", [0, 4, 0]),
    ] {
        let actual = ["UTC", "America/New_York", "+09:00"]
            .map(|zone| count_matches(stored.table.scan(), condition, zone).unwrap());
        assert_eq!(actual, expected, "{condition}");
    }
    let error = count_matches(stored.table.scan(), "TRUE", "Mars/Olympus").unwrap_err();
    assert!(error.to_string().contains("Mars/Olympus"), "{error}");
}

#[test]
fn column_without_zone_is_read_in_query_time_zone() {
    let instants = Relation::of("instant", "timestamptz", parse_times(["2024-02-29 15:00Z"]))
        .and("n", "int64", [1])
        .store(layout(2, 2, &[]));
    for (ty, text) in [("date", "2024-03-01"), ("timestamp(ms)", "2024-03-01 00:00")] {
        let locals = Relation::of("local", ty, parse_times([text])).and("n", "int64", [1]);
        let join_on = |keys| Join::new(JoinKind::Inner, create_input(&locals), [keys]);
        for (join, condition) in [
            (join_on(("instant", "local")), "TRUE"),
            (join_on(("n", "n")), "local = instant"),
            (join_on(("n", "n")).on(col("instant").eq(col("local"))), "TRUE"),
        ] {
            let query = instants.table.scan().join_with(join);
            let actual = ["UTC", "Asia/Tokyo"]
                .map(|zone| count_matches(query.clone(), condition, zone).unwrap());
            assert_eq!(actual, [0, 1], "{ty}, {condition}");
        }
    }
}

#[test]
fn backslash_is_ordinary_in_like_unless_it_is_the_escape_character() {
    let paths = Relation::of("path", "text", [r"C:\temp\a", "C:temp", r"a\x", "a_"]);
    for (condition, expected) in [
        (r"path LIKE 'C:\temp%' AND path <> 'C:temp'", 1),
        (r"path LIKE 'a\_' AND path <> 'a_'", 1),
        (r"path ILIKE 'A\_' ESCAPE '' AND path <> 'a_'", 1),
        (r"path LIKE 'a\_' ESCAPE '\' AND path = 'a_'", 1),
        (r"path LIKE '%\%'", 2),
    ] {
        assert_eq!(
            count_matches(create_input(&paths), condition, "UTC").unwrap(),
            expected,
            "{condition}"
        );
    }
}
