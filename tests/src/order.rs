//! Which of two values is the greater? Answered exactly, by other means than the engine's keys.

use std::cmp::Ordering;

use skipstone::Value::{self, *};

pub(crate) const DAY_NANOS: i128 = 86_400_000_000_000;

/// SQL's order, or `None` if either is NULL. Both zeros are equal, and NaN is the greatest number.
pub fn compare(a: &Value, b: &Value) -> Option<Ordering> {
    Some(match (a, b) {
        (Null, _) | (_, Null) => return None,
        (Boolean(a), Boolean(b)) => a.cmp(b),
        (Text(a), Text(b)) => a.as_bytes().cmp(b.as_bytes()),
        (Binary(a), Binary(b)) => a.cmp(b),
        (Float(a), Float(b)) => match (a.is_nan(), b.is_nan()) {
            (false, false) => a.partial_cmp(b)?,
            (a, b) => a.cmp(&b),
        },
        (&Number { digits: a, scale }, &Number { digits: b, scale: other }) => match scale == other
        {
            true => a.cmp(&b),
            false => whole_and_fraction(a, scale).cmp(&whole_and_fraction(b, other)),
        },
        (&Float(float), &Number { digits, scale }) => float_against_decimal(float, digits, scale),
        (Number { .. }, Float(_)) => compare(b, a)?.reverse(),
        _ => instant(a).cmp(&instant(b)),
    })
}

/// An order in which only identical rows are equal, so that -0.0 for 0.0 is a wrong answer.
pub(crate) fn compare_rows(a: &[Value], b: &[Value]) -> Ordering {
    for pair in a.iter().zip(b) {
        let order = match pair {
            (Float(a), Float(b)) if *a == 0.0 && *b == 0.0 => a.total_cmp(b),
            (a, b) => compare(a, b).unwrap_or_else(|| (*a == Null).cmp(&(*b == Null))),
        };
        if order.is_ne() {
            return order;
        }
    }
    Ordering::Equal
}

fn instant(value: &Value) -> i128 {
    match *value {
        Date(days) => i128::from(days) * DAY_NANOS,
        Timestamp { nanos, .. } => nanos,
        _ => panic!("{value:?} is compared with a value of another kind"),
    }
}

fn whole_and_fraction(digits: i128, scale: u8) -> (i128, i128) {
    let unit = 10i128.pow(scale.into());
    (digits.div_euclid(unit), digits.rem_euclid(unit) * 10i128.pow(38 - u32::from(scale)))
}

fn float_against_decimal(float: f64, digits: i128, scale: u8) -> Ordering {
    let rough = digits as f64 / 10f64.powi(scale.into());
    if !float.is_finite() || digits == 0 || (float - rough).abs() > rough.abs() * 1e-9 {
        return float.partial_cmp(&rough).unwrap_or(Ordering::Greater);
    }
    // Too close to call, so both are written out in full. Such a float has under 200 places.
    let (whole, fraction) = whole_and_fraction(digits.abs(), scale);
    let decimal = format!("{whole:040}.{fraction:038}{:0162}", 0);
    let by_size = format!("{:0241.200}", float.abs()).cmp(&decimal);
    if digits < 0 { by_size.reverse() } else { by_size }
}
