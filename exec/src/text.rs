//! Numbers, and text from tables, as people read them on a terminal.

use std::borrow::Cow;

/// `number` with commas between its thousands.
pub fn format_count(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", format_count(number / 1000), number % 1000),
    }
}

/// A size in the largest binary unit that suits it.
pub fn format_bytes(bytes: u64) -> String {
    match bytes.max(1).ilog(1024).min(4) {
        0 => format!("{bytes} B"),
        power => {
            let unit = ["KiB", "MiB", "GiB", "TiB"][power as usize - 1];
            format!("{:.1} {unit}", bytes as f64 / (1u64 << (10 * power)) as f64)
        }
    }
}

/// A share of a whole as a percentage, with two digits that say something. It never rounds up to all.
pub fn format_share(share: f64) -> String {
    match share * 100.0 {
        0.0 => "0%".to_owned(),
        percent if (99.5..100.0).contains(&percent) => ">99%".to_owned(),
        percent => {
            format!("{percent:.0$}%", (1.0 - percent.log10().floor()).clamp(0.0, 4.0) as usize)
        }
    }
}

/// Whether a character can neither drive nor reorder a terminal.
pub fn is_printable(c: char) -> bool {
    !c.is_control() && !matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` with escapes in place of all other characters.
pub fn printable(text: &str) -> Cow<'_, str> {
    if text.chars().all(is_printable) {
        return text.into();
    }
    let escaped =
        |c: char| if is_printable(c) { c.to_string() } else { c.escape_default().to_string() };
    text.chars().map(escaped).collect::<String>().into()
}

/// As in `1 row` and `1,024 rows`.
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", format_count(number), if number == 1 { "" } else { "s" })
}
