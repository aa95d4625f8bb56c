//! Column names on the command line, and lists of them.
//!
//! A name that holds a comma or `=` goes in double quotes, as in SQL.

/// Splits `text` at each `separator` outside double quotes.
pub fn split(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut quoted = false;
    text.split(move |c| {
        quoted ^= c == '"';
        c == separator && !quoted
    })
}

/// The name that `text` spells, without the spaces or the quotes around it.
pub fn unquote(text: &str) -> String {
    let text = text.trim();
    let inner = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    inner.map_or_else(|| text.to_owned(), |inner| inner.replace("\"\"", "\""))
}

/// The names in all of `lists`, each of which is separated by commas.
pub fn list(lists: &[String]) -> Vec<String> {
    lists.iter().flat_map(|text| split(text, ',')).map(unquote).collect()
}
