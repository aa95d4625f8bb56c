//! One trimmed, non-null cell as a value of a given type, in any spelling that we know.
//!
//! A value is converted exactly or refused. The one exception is a float, which is the nearest;
//! inference chooses floats only where that is exact. A value that fits under no reading is of the
//! wrong type, not ambiguous, so that verdict does not depend on the other values.

use std::str::FromStr;

use skipstone_storage::TimeUnit;

use super::amount::parse_amount;
use super::evidence::Seen;
use super::number::{Number, is_non_finite};
use super::plan::{Constraints, Plan};
use super::rules::Rules;
use super::time::{Moment, Time};
use crate::error::excerpt;
use crate::{DateOrder, Problem};

#[derive(Clone, Copy)]
pub struct Converter<'a> {
    pub plan: &'a Plan,
    pub rules: &'a Rules,
    pub is_declared: bool,
}

/// Why a cell has no value under a plan.
#[derive(Clone, Copy)]
pub enum Misfit {
    InvalidText,
    WrongType,
    /// The column of the table that is being appended to cannot hold this kind of value.
    Incompatible,
    AmbiguousDate,
    AmbiguousNumber,
}

impl Misfit {
    /// Whether no later value can make the cell readable.
    pub fn is_certain(self, inferred: bool) -> bool {
        matches!(
            (self, inferred),
            (Self::InvalidText | Self::Incompatible, _) | (Self::WrongType, false)
        )
    }

    pub fn problem(self, cell: &[u8], plan: &Plan, constraints: &Constraints) -> Problem {
        let text = excerpt(cell);
        match self {
            Self::InvalidText => Problem::InvalidText { text },
            Self::WrongType => Problem::WrongType { text, expected: plan.column_type.clone() },
            Self::Incompatible => {
                let stored = constraints.stored.as_ref().unwrap_or(&plan.column_type).clone();
                Problem::Incompatible { text, stored }
            }
            Self::AmbiguousDate => Problem::AmbiguousDate { text },
            Self::AmbiguousNumber => Problem::AmbiguousNumber { text },
        }
    }
}

impl Converter<'_> {
    pub fn boolean(text: &[u8]) -> Result<bool, Misfit> {
        let any_of =
            |names: [&str; 5]| names.iter().any(|name| text.eq_ignore_ascii_case(name.as_bytes()));
        if any_of(["true", "t", "yes", "y", "1"]) {
            Ok(true)
        } else if any_of(["false", "f", "no", "n", "0"]) {
            Ok(false)
        } else {
            Err(Misfit::WrongType)
        }
    }

    /// Two hexadecimal digits for each byte, or the usual text of a UUID.
    pub fn binary(text: &[u8]) -> Result<Vec<u8>, Misfit> {
        let groups = text.split(|&byte| byte == b'-');
        if text.len() == 36 && groups.clone().map(<[u8]>::len).eq([8, 4, 4, 4, 12]) {
            return Self::binary(&groups.collect::<Vec<_>>().concat());
        }
        let digit = |byte: &u8| char::from(*byte).to_digit(16);
        let byte = |pair: &[u8]| Some((digit(pair.first()?)? << 4 | digit(pair.get(1)?)?) as u8);
        text.chunks(2).map(byte).collect::<Option<_>>().ok_or(Misfit::WrongType)
    }

    fn number<T>(self, text: &[u8], convert: impl Fn(&Number) -> Option<T>) -> Result<T, Misfit> {
        let read = |number: &Number, format: Seen| {
            let fraction = convert(number);
            if !format.intersects(Seen::AMBIGUOUS_MARK) {
                let value = fraction.ok_or(Misfit::WrongType)?;
                let is_settled = !format.contains(Seen::QUOTED_COMMA) || self.plan.mark.is_some();
                return is_settled.then_some(value).ok_or(Misfit::AmbiguousNumber);
            }
            let is_usual = number.mark == Some(self.rules.usual_mark);
            let grouped = Number::parse(&number.to_grouped_text()).as_ref().and_then(&convert);
            if fraction.is_none() && (grouped.is_none() || (is_usual && self.is_declared)) {
                return Err(Misfit::WrongType);
            }
            let value = match self.plan.mark {
                None => fraction.filter(|_| is_usual),
                mark if mark == number.mark => fraction,
                Some(_) => grouped,
            };
            value.ok_or(Misfit::AmbiguousNumber)
        };
        parse_amount(text, self.rules, read).ok_or(Misfit::WrongType)?
    }

    /// The number times ten to the power `scale`, if it has at most `precision` digits.
    pub fn exact<T: TryFrom<i128>>(
        self,
        text: &[u8],
        precision: u8,
        scale: u8,
    ) -> Result<T, Misfit> {
        let fits = |value: &i128| value.unsigned_abs() < 10u128.saturating_pow(precision.into());
        self.number(text, |number| number.scaled(scale).filter(fits)?.try_into().ok())
    }

    pub fn float<F: FromStr + Copy + Into<f64>>(self, text: &[u8]) -> Result<F, Misfit> {
        if is_non_finite(text) {
            return str::from_utf8(text).ok().and_then(|t| t.parse().ok()).ok_or(Misfit::WrongType);
        }
        self.number(text, |number| number.to_float().filter(|v: &F| (*v).into().is_finite()))
    }

    fn moment<T>(self, text: &[u8], convert: impl Fn(i64, Time) -> Option<T>) -> Result<T, Misfit> {
        let near = Moment::parse(text).map(|moment| (moment, 0));
        let (moment, more_days) =
            near.or_else(|| Moment::parse_far(text)).ok_or(Misfit::WrongType)?;
        let time = moment.time.unwrap_or_default();
        let read = |order| convert(i64::from(moment.day.read(order)?) + more_days, time);
        read(moment.day.select_order(self.plan.date_orders)).ok_or_else(|| {
            let other = read(Some(DateOrder::DayFirst)).or(read(Some(DateOrder::MonthFirst)));
            match (other, self.rules.date_order) {
                (Some(_), None) => Misfit::AmbiguousDate,
                _ => Misfit::WrongType,
            }
        })
    }

    pub fn date(self, text: &[u8]) -> Result<i32, Misfit> {
        self.moment(text, |days, time| days.try_into().ok().filter(|_| time == Time::default()))
    }

    /// A time without an offset fits a zoned column only if that zone is UTC.
    pub fn timestamp(self, text: &[u8], unit: TimeUnit, zone: Option<&str>) -> Result<i64, Misfit> {
        self.moment(text, |days, time| {
            let fits = time.zoned == zone.is_some() || matches!(zone, Some("UTC" | "+00:00"));
            time.ticks(days, unit).filter(|_| fits)
        })
    }
}
