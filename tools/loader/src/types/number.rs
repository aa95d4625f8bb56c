//! Is this text a number, and exactly which?
//!
//! Digits are kept as written, so nothing is rounded on the way to an integer or a decimal.
//! `amount` removes group separators and currency signs first.

use std::io::{Cursor, Write};

use crate::DecimalMark;

/// Any decimal of this many digits survives a trip through an `f64`.
pub const FLOAT_DIGITS: i64 = 15;

pub struct Number<'a> {
    text: &'a [u8],
    whole: &'a [u8],
    fraction: &'a [u8],
    pub mark: Option<DecimalMark>,
    pub exponent: Option<i64>,
    /// Written as codes are and quantities are not: `007`, `+4930123`, `12E3`, `5.`.
    pub looks_like_code: bool,
}

/// Splits `text` after its leading digits.
pub fn leading_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().position(|byte| !byte.is_ascii_digit()).unwrap_or(text.len()))
}

/// The value of at most 18 digits.
pub fn small_value(digits: &[u8]) -> i64 {
    digits.iter().fold(0, |value, digit| value * 10 + i64::from(digit - b'0'))
}

fn unsigned(text: &[u8]) -> &[u8] {
    text.strip_prefix(b"-").or(text.strip_prefix(b"+")).unwrap_or(text)
}

/// Whether `text` is NaN or an infinity, as `f64` parses them.
pub fn is_non_finite(text: &[u8]) -> bool {
    ["nan", "inf", "infinity"]
        .iter()
        .any(|name| unsigned(text).eq_ignore_ascii_case(name.as_bytes()))
}

impl<'a> Number<'a> {
    pub fn parse(text: &'a [u8]) -> Option<Self> {
        let (whole, rest) = leading_digits(unsigned(text));
        let (mark, (fraction, rest)) = match rest {
            [b'.', rest @ ..] => (Some(DecimalMark::Point), leading_digits(rest)),
            [b',', rest @ ..] => (Some(DecimalMark::Comma), leading_digits(rest)),
            _ => (None, (&rest[..0], rest)),
        };
        if whole.is_empty() && fraction.is_empty() {
            return None;
        }
        let exponent = match rest {
            [] => None,
            [b'e' | b'E', power @ ..] => {
                Some(str::from_utf8(power).ok()?.parse::<i16>().ok()?.into())
            }
            _ => return None,
        };
        let looks_like_code = matches!(whole, [b'0', _, ..])
            || (mark.is_some() && fraction.is_empty())
            || (mark.is_none() && text.starts_with(b"+"))
            || (mark.is_none()
                && matches!(
                    (whole, rest),
                    (_, [b'E', b'0'..=b'9', ..]) | (b"0", [_, b'0'..=b'9', ..])
                ));
        Some(Self { text, whole, fraction, mark, exponent, looks_like_code })
    }

    /// Whether it is written like `12e3`, which is a number only among others.
    pub fn may_be_code(&self) -> bool {
        self.mark.is_none() && matches!(leading_digits(self.text).1, [b'e', b'0'..=b'9', ..])
    }

    /// Whether the mark could as well separate thousands, as in `12,500`.
    pub fn may_be_grouped(&self) -> bool {
        let groups = matches!(self.whole, [b'1'..=b'9', more @ ..] if more.len() < 3);
        groups && self.fraction.len() == 3 && self.exponent.is_none()
    }

    /// The number with its mark read as a group separator. Requires [`Self::may_be_grouped`].
    pub fn to_grouped_text(&self) -> Vec<u8> {
        let sign = self.text.iter().take(1).filter(|&&byte| byte == b'-');
        sign.copied().chain(self.digits()).collect()
    }

    /// The digits after the mark, if the number is written as a version could be: `3.10`.
    pub fn get_version_fraction(&self) -> Option<&'a [u8]> {
        let is_plain = self.text.len() == self.whole.len() + 1 + self.fraction.len();
        (is_plain && self.mark == Some(DecimalMark::Point) && !self.whole.is_empty())
            .then_some(self.fraction)
    }

    fn digits(&self) -> impl DoubleEndedIterator<Item = u8> + use<'a> {
        self.whole.iter().chain(self.fraction).copied()
    }

    /// The digits from the first that is not zero.
    fn digits_from_first(&self) -> impl Iterator<Item = u8> + use<'a> {
        self.digits().skip_while(|&digit| digit == b'0')
    }

    /// The number is its digits times ten to this power.
    fn power(&self) -> i64 {
        self.exponent.unwrap_or(0) - self.fraction.len() as i64
    }

    /// Digits after the decimal mark, once any exponent is applied.
    pub fn scale(&self) -> i64 {
        (-self.power()).max(0)
    }

    /// Digits before the decimal mark, once any exponent is applied.
    pub fn whole_digits(&self) -> i64 {
        match self.digits_from_first().count() as i64 {
            0 => 0,
            count => (count + self.power()).max(0),
        }
    }

    /// Digits from the first to the last that is not zero.
    pub fn significant_digits(&self) -> i64 {
        let zeros = self.digits().rev().take_while(|&digit| digit == b'0').count();
        self.digits_from_first().count().saturating_sub(zeros) as i64
    }

    /// The number times ten to the power `scale`, if that is an integer that fits.
    pub fn scaled(&self, scale: u8) -> Option<i128> {
        let shift = self.power() + i64::from(scale);
        let kept = (self.whole.len() + self.fraction.len()) as i64 + shift.min(0);
        let mut value = 0i128;
        for (index, digit) in (0..).zip(self.digits()) {
            if index < kept {
                value = value.checked_mul(10)?.checked_add((digit - b'0').into())?;
            } else if digit != b'0' {
                return None;
            }
        }
        if value != 0 && shift > 0 {
            value = value.checked_mul(10i128.checked_pow(shift.try_into().ok()?)?)?;
        }
        Some(if self.text.starts_with(b"-") { -value } else { value })
    }

    /// The nearest float, which is infinite if the number is out of range.
    pub fn to_float<F: std::str::FromStr>(&self) -> Option<F> {
        let text = str::from_utf8(self.text).ok()?;
        match self.mark {
            Some(DecimalMark::Comma) => text.replace(',', ".").parse().ok(),
            _ => text.parse().ok(),
        }
    }

    /// Whether the nearest `f64` prints as these digits again. Long plain numbers never count:
    /// they are IDs or amounts, even where a float happens to hold them.
    pub fn survives_as_float(&self) -> bool {
        let digits = self.significant_digits();
        if self.exponent.is_none() && self.whole_digits() > FLOAT_DIGITS {
            return false;
        } else if digits == 0
            || (digits <= FLOAT_DIGITS && self.power().abs() < 200 && self.text.len() < 100)
        {
            return true;
        }
        let Some(value) = self.to_float::<f64>().filter(|v| v.is_finite() && *v != 0.0) else {
            return false;
        };
        let prints_back = |printed: std::fmt::Arguments| {
            let mut buffer = Cursor::new([0; 64]);
            buffer.write_fmt(printed).is_ok() && {
                let mantissa = buffer.get_ref().iter().copied().take_while(|&byte| byte != b'e');
                mantissa
                    .filter(u8::is_ascii_digit)
                    .eq(self.digits_from_first().take(digits as usize))
            }
        };
        // Writers print either the shortest digits that identify a float, or a fixed number.
        prints_back(format_args!("{value:e}"))
            || (digits <= 40 && prints_back(format_args!("{value:.*e}", digits as usize - 1)))
    }
}
