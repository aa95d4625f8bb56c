//! Numbers as they are formatted for display: `1,250.50`, `$4`, `(310.25)`, `1 234,5 €`.
//!
//! A cell is reduced to a plain [`Number`] and to flags that describe its format. One cell cannot
//! always show what its separator means, so `plan` resolves that from the flags of the whole column.

use std::net::Ipv4Addr;

use super::evidence::Seen;
use super::number::Number;
use super::rules::Rules;
use crate::DecimalMark;

pub const CURRENCIES: [(char, Seen); 5] = [
    ('$', Seen::DOLLAR),
    ('€', Seen::EURO),
    ('£', Seen::POUND),
    ('¥', Seen::YEN),
    ('₹', Seen::RUPEE),
];
const SPACES: [char; 4] = [' ', '\u{a0}', '\u{202f}', '\u{2009}'];
const MINUS_SIGNS: [char; 2] = ['-', '\u{2212}'];
/// Longer than any formatted number of 38 digits.
const MAX_AMOUNT_BYTES: usize = 128;

/// Parses `text` as a plain or formatted number, and passes it to `visit` with its format flags.
///
/// If the flags intersect [`Seen::AMBIGUOUS_MARK`], the number's mark may be a group separator.
#[inline]
pub fn parse_amount<T>(
    text: &[u8],
    rules: &Rules,
    visit: impl FnOnce(&Number, Seen) -> T,
) -> Option<T> {
    if let Some(number) = Number::parse(text)
        && let Some(flags) = classify_mark(&number, Seen::empty(), rules)
    {
        return Some(visit(&number, flags));
    }
    let (plain, format) = strip_format(text, rules)?;
    let number = Number::parse(plain.as_bytes())?;
    Some(visit(&number, classify_mark(&number, format, rules)?))
}

/// Adds what the mark of `number` shows to `format`. Returns `None` if `rules` forbid the mark.
fn classify_mark(number: &Number, format: Seen, rules: &Rules) -> Option<Seen> {
    let Some(mark) = number.mark else { return Some(format) };
    let flags = MarkFlags::new(mark);
    let is_ambiguous = number.may_be_grouped() && !rules.is_only_mark(mark);
    let evidence = match (is_ambiguous, mark == rules.usual_mark) {
        (false, _) => prove_mark(mark, rules)?,
        (true, true) => flags.usual,
        (true, false) => rules.allows(mark).then_some(flags.unusual)?,
    };
    Some(format | evidence)
}

/// The flags of a cell that proves `mark` to be the decimal mark, unless `rules` forbid it.
fn prove_mark(mark: DecimalMark, rules: &Rules) -> Option<Seen> {
    let mut flags = MarkFlags::new(mark).proven;
    flags.set(Seen::CONFIRMED_MARK, mark != rules.usual_mark);
    flags.set(Seen::QUOTED_COMMA, mark != rules.usual_mark && !rules.expects_either_mark());
    rules.allows(mark).then_some(flags)
}

/// The evidence flags that concern one of the two marks.
pub struct MarkFlags {
    pub proven: Seen,
    pub grouping: Seen,
    pub usual: Seen,
    pub unusual: Seen,
}

impl MarkFlags {
    pub fn new(mark: DecimalMark) -> Self {
        let [proven, grouping, usual, unusual] = match mark {
            DecimalMark::Point => {
                [Seen::SURE_POINT, Seen::GROUPING_POINT, Seen::USUAL_POINT, Seen::UNUSUAL_POINT]
            }
            DecimalMark::Comma => {
                [Seen::SURE_COMMA, Seen::GROUPING_COMMA, Seen::USUAL_COMMA, Seen::UNUSUAL_COMMA]
            }
        };
        Self { proven, grouping, usual, unusual }
    }
}

/// Returns `text` with only its sign, digits and decimal mark, and flags for what was removed.
fn strip_format(text: &[u8], rules: &Rules) -> Option<(String, Seen)> {
    let text = (text.len() <= MAX_AMOUNT_BYTES).then(|| str::from_utf8(text))?.ok()?;
    let start = text.find(|c: char| c.is_ascii_digit())?;
    let end = text.rfind(|c: char| c.is_ascii_digit())? + 1;
    let (is_negative, mut format) = parse_affixes(&text[..start], &text[end..])?;
    let digits = &text[start..end];
    let separators = || digits.matches(|c: char| !c.is_ascii_digit());

    let has_point_currency = format.intersects(Seen::CURRENCY - Seen::EURO);
    let is_group_separator = |mark: DecimalMark| {
        separators().filter(|&separator| separator.as_bytes() == [mark.byte()]).count() > 1
            || !rules.allows(mark)
            || (has_point_currency
                && mark == DecimalMark::Comma
                && mark != rules.usual_mark
                && Number::parse(digits.as_bytes()).is_some_and(|n| n.may_be_grouped()))
    };
    let mark = separators().next_back().and_then(parse_mark).filter(|&m| !is_group_separator(m));
    let mark_index = mark.and_then(|mark| digits.rfind(char::from(mark.byte())));
    let (whole, fraction) = digits.split_at(mark_index.unwrap_or(digits.len()));

    if let Some(separator) = whole.matches(|c: char| !c.is_ascii_digit()).next() {
        let is_address = format.is_empty() && digits.parse::<Ipv4Addr>().is_ok();
        if !has_valid_groups(whole, separator) || (is_address && rules.allows(DecimalMark::Point)) {
            return None;
        }
        format |= match (parse_mark(separator), separator) {
            (Some(group_mark), _) => {
                let proof = prove_mark(group_mark.opposite(), rules)?;
                Seen::GROUPED | MarkFlags::new(group_mark).grouping | proof
            }
            // Telephone numbers are grouped in the same way.
            (None, " ") => Seen::AMBIGUOUS_FORMAT,
            (None, "'" | "’") => Seen::GROUPED,
            (None, _) => separator.starts_with(SPACES).then_some(Seen::GROUPED)?,
        };
    }
    let mut plain = String::from(if is_negative { "-" } else { "" });
    plain.extend(whole.chars().filter(char::is_ascii_digit));
    plain.push_str(fraction);
    (!format.is_empty() || is_negative).then_some((plain, format))
}

fn parse_mark(separator: &str) -> Option<DecimalMark> {
    match separator {
        "." => Some(DecimalMark::Point),
        "," => Some(DecimalMark::Comma),
        _ => None,
    }
}

/// Parses the text around the digits. Returns whether it negates them, and its format flags.
fn parse_affixes(prefix: &str, suffix: &str) -> Option<(bool, Seen)> {
    let mut format = Seen::empty();
    let mut signs = [String::new(), String::new()];
    for (affix, sign) in [prefix, suffix].into_iter().zip(&mut signs) {
        for character in affix.chars().filter(|character| !SPACES.contains(character)) {
            match CURRENCIES.iter().find(|(symbol, _)| *symbol == character) {
                Some(_) if !format.is_empty() => return None,
                Some((_, currency)) => format = *currency,
                None => sign.push(if MINUS_SIGNS.contains(&character) { '-' } else { character }),
            }
        }
    }
    match signs.each_ref().map(String::as_str) {
        ["", ""] => Some((false, format)),
        ["+", ""] if !format.is_empty() => Some((false, format)),
        // `- 5` is an item of a list.
        ["-", ""] if !format.is_empty() || !prefix.ends_with(SPACES) => Some((true, format)),
        // `(3)` may be a footnote, and `18-` an open range.
        ["(", ")"] | ["", "-"] => Some((true, format | Seen::AMBIGUOUS_FORMAT)),
        _ => None,
    }
}

/// Whether `separator` splits `whole` into thousands, or into India's lakhs and crores.
fn has_valid_groups(whole: &str, separator: &str) -> bool {
    let groups: Vec<&str> = whole.split(separator).collect();
    let [first, middle @ .., last] = &groups[..] else { return false };
    let has_group_length = |length: usize| {
        (1..=length).contains(&first.len()) && middle.iter().all(|group| group.len() == length)
    };
    groups.iter().all(|group| group.bytes().all(|byte| byte.is_ascii_digit()))
        && !first.starts_with('0')
        && last.len() == 3
        && (has_group_length(3) || (separator == "," && has_group_length(2)))
}
