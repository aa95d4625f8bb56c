//! What have a column's cells shown so far?
//!
//! Evidence only grows, and merging is order-free and idempotent: the same cells give the same
//! evidence however they are chunked, and reading some twice does no harm.

use skipstone_storage::TimeUnit;

use super::amount::parse_amount;
use super::number::{FLOAT_DIGITS, Number, is_non_finite};
use super::rules::{NULL_MARKERS, Rules, null_marker};
use super::time::{Day, Moment};
use crate::DateOrder;

/// Amounts have at most this many decimals; far more is the mark of a printed float.
const AMOUNT_SCALE: i64 = 9;

bitflags::bitflags! {
    /// Each flag says that at least one cell was so.
    #[derive(Clone, Copy, Default, PartialEq)]
    pub struct Seen: u64 {
        const WORD = 1;
        const CODE = 1 << 1;
        const BOOLEAN = 1 << 2;
        const NUMBER = 1 << 3;
        const NON_FINITE = 1 << 4;
        const DATE = 1 << 5;

        const BEYOND_INT64 = 1 << 6;
        const BEYOND_UINT64 = 1 << 7;
        const BEYOND_FLOAT = 1 << 8;
        const PRINTED_FLOAT = 1 << 9;

        /// The mark is the decimal mark: it cannot be grouping thousands.
        const SURE_POINT = 1 << 10;
        const SURE_COMMA = 1 << 11;
        /// The mark groups thousands.
        const GROUPING_POINT = 1 << 12;
        const GROUPING_COMMA = 1 << 13;

        const TIME = 1 << 17;
        const ZONED = 1 << 18;
        const UNZONED = 1 << 19;
        const NANOS = 1 << 20;
        const BEYOND_NANOS = 1 << 21;

        const BLANK_LINE = 1 << 22;
        /// Noted only of fields that may be no more than a trailing delimiter.
        const FILLED = 1 << 23;

        const NUMBER_OR_CODE = 1 << 24;
        /// A mark that its file's dialect does not use was proven to be the decimal mark.
        const CONFIRMED_MARK = 1 << 25;
        /// As in `1.234`, the mark may be either. It is, or is not, the usual one for its file.
        const USUAL_POINT = 1 << 26;
        const USUAL_COMMA = 1 << 27;
        const UNUSUAL_POINT = 1 << 28;
        const UNUSUAL_COMMA = 1 << 29;
        /// A decimal comma in a comma-delimited file, where `"1,5"` may be a list.
        const QUOTED_COMMA = 1 << 30;
        const GROUPED = 1 << 31;
        /// A format that also occurs outside amounts: `(3)`, `18-`, `600 123 456`.
        const AMBIGUOUS_FORMAT = 1 << 32;
        const DOLLAR = 1 << 33;
        const EURO = 1 << 34;
        const POUND = 1 << 35;
        const YEN = 1 << 36;
        const RUPEE = 1 << 37;
        /// Two cells spell one number differently, as `3.1` and `3.10` do.
        const DISTINCT_SPELLINGS = 1 << 38;

        /// A date with the year last, for each separator; and one with a single valid order.
        const SLASH_DATE = 1 << 39;
        const SLASH_DAY_FIRST = 1 << 40;
        const SLASH_MONTH_FIRST = 1 << 41;
        const POINT_DATE = 1 << 42;
        const POINT_DAY_FIRST = 1 << 43;
        const POINT_MONTH_FIRST = 1 << 44;
        const DASH_DATE = 1 << 45;
        const DASH_DAY_FIRST = 1 << 46;
        const DASH_MONTH_FIRST = 1 << 47;
    }
}

impl Seen {
    pub const AMBIGUOUS_MARK: Self = Self::USUAL_POINT
        .union(Self::USUAL_COMMA)
        .union(Self::UNUSUAL_POINT)
        .union(Self::UNUSUAL_COMMA);
    pub const CURRENCY: Self =
        Self::DOLLAR.union(Self::EURO).union(Self::POUND).union(Self::YEN).union(Self::RUPEE);
    pub const NUMERIC: Self = Self::NUMBER.union(Self::NUMBER_OR_CODE).union(Self::NON_FINITE);
    /// For each date separator, the flags for any date, day first and month first.
    pub const DATE_FORMATS: [[Self; 3]; 3] = [
        [Self::SLASH_DATE, Self::SLASH_DAY_FIRST, Self::SLASH_MONTH_FIRST],
        [Self::POINT_DATE, Self::POINT_DAY_FIRST, Self::POINT_MONTH_FIRST],
        [Self::DASH_DATE, Self::DASH_DAY_FIRST, Self::DASH_MONTH_FIRST],
    ];
}

/// Bit sets of the lengths of the fractions that are written as versions could be.
#[derive(Clone, Copy, Default)]
pub struct FractionLengths {
    all: u32,
    ending_in_zero: u32,
}

impl FractionLengths {
    /// Adds a fraction of `length` digits. Lengths from 32 on are ignored.
    #[inline(always)]
    pub fn insert(&mut self, length: usize, ends_in_zero: bool) {
        let bit = 1u32.unbounded_shl(length as u32) & !1;
        self.all |= bit;
        self.ending_in_zero |= bit * u32::from(ends_in_zero);
    }

    pub fn merge(&mut self, other: Self) {
        self.all |= other.all;
        self.ending_in_zero |= other.ending_in_zero;
    }

    /// Whether a fraction that ends in zero is longer than another. No program writes that, whether
    /// it prints a fixed scale or the fewest digits.
    pub fn is_irregular(self) -> bool {
        self.ending_in_zero.checked_ilog2().is_some_and(|length| length > self.all.trailing_zeros())
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Evidence {
    pub seen: Seen,
    pub whole_digits: i64,
    /// The longest fraction, not counting those after an ambiguous mark.
    pub scale: i64,
    /// One bit for each of [`NULL_MARKERS`].
    markers: u8,
}

impl Evidence {
    pub fn merge(&mut self, other: &Self) {
        self.seen |= other.seen;
        self.whole_digits = self.whole_digits.max(other.whole_digits);
        self.scale = self.scale.max(other.scale);
        self.markers |= other.markers;
    }

    /// Takes in a cell, and returns it trimmed unless it means NULL outside a text column.
    pub fn observe<'a>(&mut self, cell: &'a [u8], rules: &Rules) -> Option<&'a [u8]> {
        let text = cell.trim_ascii();
        if text.is_empty() || rules.is_null_text(cell) || rules.is_null_text(text) {
            return None;
        } else if let Some(marker) = null_marker(text) {
            self.markers |= 1 << marker;
            return None;
        }
        if parse_amount(text, rules, |number, format| self.observe_number(number, format)).is_some()
        {
            return Some(text);
        }
        if let Some(moment) = Moment::parse(text) {
            self.observe_moment(&moment, rules);
        } else if text.eq_ignore_ascii_case(b"true") || text.eq_ignore_ascii_case(b"false") {
            self.seen |= Seen::BOOLEAN;
        } else if is_non_finite(text) {
            self.seen |= Seen::NON_FINITE;
        } else {
            self.seen |= Seen::WORD;
        }
        Some(text)
    }

    pub fn observe_integer(&mut self, value: i64) {
        if let Some(number) = Number::parse(value.to_string().as_bytes()) {
            self.observe_number(&number, Seen::empty());
        }
    }

    fn observe_number(&mut self, number: &Number, format: Seen) {
        let (whole_digits, scale) = (number.whole_digits(), number.scale());
        self.seen |= format;
        self.whole_digits = self.whole_digits.max(whole_digits);
        if format.intersects(Seen::AMBIGUOUS_MARK) {
            self.note(Seen::BEYOND_UINT64, number.scaled(3).is_some_and(i128::is_negative));
        } else {
            self.scale = self.scale.max(scale);
        }
        self.note(Seen::CODE, number.looks_like_code);
        self.note(Seen::NUMBER, !number.looks_like_code && !number.may_be_code());
        self.note(Seen::NUMBER_OR_CODE, number.may_be_code());
        if scale == 0 {
            let value = number.scaled(0).unwrap_or(i128::MAX);
            self.note(Seen::BEYOND_INT64, i64::try_from(value).is_err());
            self.note(Seen::BEYOND_UINT64, u64::try_from(value).is_err());
        }
        let printed_float = match number.exponent {
            Some(_) => scale > AMOUNT_SCALE || whole_digits > FLOAT_DIGITS,
            None => scale > AMOUNT_SCALE && number.significant_digits() >= FLOAT_DIGITS,
        };
        self.note(Seen::PRINTED_FLOAT, printed_float);
        if !self.seen.contains(Seen::BEYOND_FLOAT) {
            self.note(Seen::BEYOND_FLOAT, !number.survives_as_float());
        }
    }

    fn observe_moment(&mut self, moment: &Moment, rules: &Rules) {
        self.seen |= Seen::DATE;
        if let Day::YearLast { day_first, month_first, format } = moment.day {
            let [any_order, only_day_first, only_month_first] = Seen::DATE_FORMATS[format];
            self.seen |= any_order;
            self.note(only_day_first, month_first.is_none());
            self.note(only_month_first, day_first.is_none());
            self.note(
                Seen::WORD,
                rules.date_order.is_some() && moment.day.read(rules.date_order).is_none(),
            );
        }
        let time = moment.time.unwrap_or_default();
        self.note(Seen::TIME, moment.time.is_some());
        self.seen |= if time.zoned { Seen::ZONED } else { Seen::UNZONED };
        self.note(Seen::NANOS, time.nanos % 1_000 != 0);
        for order in [DateOrder::DayFirst, DateOrder::MonthFirst] {
            let days = moment.day.read(Some(order));
            self.note(
                Seen::BEYOND_NANOS,
                days.is_some_and(|d| time.ticks(d, TimeUnit::Nano).is_none()),
            );
        }
    }

    pub fn note(&mut self, flag: Seen, holds: bool) {
        if holds {
            self.seen |= flag;
        }
    }

    /// Whether some cell was plain text.
    pub fn has_words(&self) -> bool {
        self.seen.contains(Seen::WORD)
    }

    /// Whether some cell was, or looked like, a number, a date or a boolean.
    pub fn has_values(&self) -> bool {
        self.seen.intersects(
            Seen::NUMBER | Seen::NUMBER_OR_CODE | Seen::CODE | Seen::DATE | Seen::BOOLEAN,
        )
    }

    pub fn has_marker(&self, marker: &str) -> bool {
        NULL_MARKERS
            .iter()
            .position(|m| *m == marker)
            .is_some_and(|bit| self.markers >> bit & 1 == 1)
    }
}
