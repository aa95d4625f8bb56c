//! Text functions with DuckDB's results, and translators of its patterns into DataFusion's.

use std::borrow::Cow;
use std::fmt::Write;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, BinaryViewArray, StringViewArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::exec_err;
use datafusion::error::Result;
use unicode_segmentation::UnicodeSegmentation;

use super::ReturnType::Fixed;
use super::{Call, Function, parse};

pub(super) const FUNCTIONS: &[Function] =
    &[LOWER, UPPER, REVERSE, LIKE_PATTERN, REGEX_PATTERN, REGEX_REPLACEMENT, UUID_BYTES];

const fn define_text_function(
    name: &'static str,
    invoke: fn(&Call) -> Result<ArrayRef>,
) -> Function {
    Function { name, return_type: Fixed(&DataType::Utf8View), invoke }
}

fn map_text(call: &Call, map: impl Fn(&str) -> Result<String>) -> Result<ArrayRef> {
    let texts = call.get_text(0)?;
    let mapped = texts.iter().map(|text| text.map(&map).transpose());
    Ok(Arc::new(mapped.collect::<Result<StringViewArray>>()?))
}

/// Maps each character to exactly one, whatever its neighbours.
pub const LOWER: Function = define_text_function("simple_lower", |call| {
    let lower = |letter: char| letter.to_lowercase().next().unwrap_or(letter);
    map_text(call, |text| match text.is_ascii() {
        true => Ok(text.to_ascii_lowercase()),
        false => Ok(text.chars().map(lower).collect()),
    })
});

/// Maps each character to exactly one, so `ß` does not become `SS`.
pub const UPPER: Function = define_text_function("simple_upper", |call| {
    let upper = |letter: char| match (letter, letter.to_uppercase()) {
        (_, mut mapped) if mapped.len() == 1 => mapped.next(),
        ('ß', _) => Some('ẞ'),
        // Greek letters with an iota subscript.
        ('ᾀ'..='ᾇ' | 'ᾐ'..='ᾗ' | 'ᾠ'..='ᾧ', _) => char::from_u32(u32::from(letter) + 8),
        ('ᾳ' | 'ῃ' | 'ῳ', _) => char::from_u32(u32::from(letter) + 9),
        _ => Some(letter),
    };
    map_text(call, |text| match text.is_ascii() {
        true => Ok(text.to_ascii_uppercase()),
        false => Ok(text.chars().filter_map(upper).collect()),
    })
});

/// Keeps combining marks after their letters.
pub const REVERSE: Function = define_text_function("reverse_graphemes", |call| {
    map_text(call, |text| match text.is_ascii() {
        true => Ok(text.chars().rev().collect()),
        false => Ok(text.graphemes(true).rev().collect()),
    })
});

/// Translates a LIKE pattern whose escape character is the second argument, if that is not empty,
/// into one whose escape character is a backslash.
pub const LIKE_PATTERN: Function = define_text_function("translate_like_pattern", |call| {
    let escape = call.get_text(1)?.iter().next().flatten().and_then(|text| text.chars().next());
    map_text(call, |pattern| {
        let (mut translated, mut letters) = (String::new(), pattern.chars());
        while let Some(letter) = letters.next() {
            let is_escape = Some(letter) == escape;
            let Some(literal) = (if is_escape { letters.next() } else { Some(letter) }) else {
                return exec_err!("the LIKE pattern {pattern:?} ends with its escape character");
            };
            if literal == '\\' || (is_escape && matches!(literal, '%' | '_')) {
                translated.push('\\');
            }
            translated.push(literal);
        }
        Ok(translated)
    })
});

/// Translates an RE2 pattern. There `\d`, `\s`, `\w` and `\b` are ASCII, and a character class has
/// no nesting or set operators.
pub const REGEX_PATTERN: Function = define_text_function("translate_regex_pattern", |call| {
    map_text(call, |pattern| {
        let (mut translated, mut rest) = (String::new(), pattern);
        // The length of `translated` at the first member of the open character class.
        let mut class_start = None;
        while let Some(letter) = rest.chars().next() {
            let token_length = match letter {
                '\\' => 1 + rest[1..].chars().next().map_or(0, char::len_utf8),
                '[' if class_start.is_none() => 1 + usize::from(rest.starts_with("[^")),
                '[' if rest.starts_with("[:") => rest.find(":]").map_or(1, |end| end + 2),
                _ => letter.len_utf8(),
            };
            let token;
            (token, rest) = rest.split_at(token_length);
            translated.push_str(&match (token, class_start) {
                ("\\d", _) => "[0-9]".into(),
                ("\\D", _) => "[^0-9]".into(),
                ("\\s", _) => r"[\t\n\f\r\x20]".into(),
                ("\\S", _) => r"[^\t\n\f\r\x20]".into(),
                ("\\w", _) => "[[:word:]]".into(),
                ("\\W", _) => "[[:^word:]]".into(),
                ("\\b" | "\\B", None) => format!("(?-u:{token})").into(),
                ("\\<" | "\\>", _) => token[1..].into(),
                ("[" | "&" | "~", Some(_)) => format!("\\{token}").into(),
                _ => Cow::from(token),
            });
            class_start = match (token, class_start) {
                ("[" | "[^", None) => Some(translated.len()),
                ("]", Some(start)) if translated.len() > start + 1 => None,
                _ => class_start,
            };
        }
        Ok(translated)
    })
});

/// Translates a replacement, in which `\1` is a group, `\\` a backslash, and `$` itself.
pub const REGEX_REPLACEMENT: Function = define_text_function("translate_replacement", |call| {
    map_text(call, |replacement| {
        let (mut translated, mut letters) = (String::new(), replacement.chars());
        while let Some(letter) = letters.next() {
            match (letter, (letter == '\\').then(|| letters.next()).flatten()) {
                ('$', _) => translated.push_str("$$"),
                ('\\', Some(group @ '0'..='9')) => write!(translated, "${{{group}}}")?,
                // A group that does not exist is empty, and keeps a digit apart from the backslash.
                ('\\', Some('\\')) => translated.push_str("\\${no_group}"),
                ('\\', _) => {
                    return exec_err!(
                        "in the replacement {replacement:?}, a backslash must be followed by a \
                         digit or a backslash"
                    );
                }
                _ => translated.push(letter),
            }
        }
        Ok(translated)
    })
});

/// Turns text or binary that spells a UUID into its 16 bytes, which is how a table stores one. Other
/// values keep their bytes.
pub const UUID_BYTES: Function = Function {
    name: "uuid_bytes",
    return_type: Fixed(&DataType::BinaryView),
    invoke: |call| {
        let values = cast(&call.get_array(0)?, &DataType::BinaryView)?;
        let to_bytes =
            |bytes: &[u8]| parse::parse_uuid(bytes).map_or_else(|| bytes.to_vec(), Vec::from);
        let values = values.as_binary_view().iter().map(|bytes| bytes.map(to_bytes));
        Ok(Arc::new(values.collect::<BinaryViewArray>()))
    },
};
