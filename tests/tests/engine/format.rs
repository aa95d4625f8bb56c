//! Does `format-spec.md` still tell the truth about the hashes that stored blooms depend on?

use skipstone::storage::KeyRef;

#[test]
fn hashes_match_the_test_vectors_of_the_specification() {
    let spec = include_str!("../../../format-spec.md");
    let ints = [0, 1, -1, i64::MIN].map(|key| (key.to_string(), KeyRef::Int(key)));
    let strings =
        ["", "a", "skipstone"].map(|key| (format!("{key:?}"), KeyRef::Bytes(key.as_bytes())));
    for (name, key) in ints.into_iter().chain(strings) {
        let row = format!("| `{name}` | `{:#018x}` |", key.hash());
        assert!(spec.contains(&row), "the specification lacks {row}");
    }
}
