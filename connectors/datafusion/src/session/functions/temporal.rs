//! Timestamps in a time zone, and intervals by length.
//!
//! Values are converted to nanoseconds since 1970 in 128 bits, which hold every unit's range.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, Int64Array, IntervalMonthDayNanoArray};
use datafusion::arrow::compute::kernels::{numeric, zip};
use datafusion::arrow::compute::{cast, try_binary};
use datafusion::arrow::datatypes::{
    DataType, IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit, TimeUnit,
};
use datafusion::arrow::error::ArrowError;
use datafusion::common::{exec_datafusion_err, internal_err};
use datafusion::error::Result;
use jiff::civil::Date;
use skipstone::TimeZone;

use super::ReturnType::{Argument, Fixed};
use super::{Call, Function};
use crate::external;

pub(super) const FUNCTIONS: &[Function] =
    &[NORMALIZE_INTERVAL, ADD_TO_ZONED, SUBTRACT_ZONED, TO_DURATION];

pub const INTERVAL: DataType = DataType::Interval(IntervalUnit::MonthDayNano);
pub(super) const EPOCH: Date = Date::constant(1970, 1, 1);
pub(super) const SECOND_NANOS: i128 = 1_000_000_000;
pub(super) const DAY_NANOS: i128 = 86_400 * SECOND_NANOS;

pub fn get_time_zone(name: &str) -> Result<TimeZone> {
    TimeZone::parse(Some(name)).map_err(external)
}

fn get_tick_nanos(unit: TimeUnit) -> i128 {
    match unit {
        TimeUnit::Second => SECOND_NANOS,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    }
}

pub(super) fn to_nanos(ticks: i64, unit: TimeUnit) -> i128 {
    i128::from(ticks) * get_tick_nanos(unit)
}

/// Rounds half away from zero. Returns `None` past the range of `unit`.
pub(super) fn round_to_ticks(nanos: i128, unit: TimeUnit) -> Option<i64> {
    let tick_nanos = get_tick_nanos(unit);
    ((nanos + nanos.signum() * (tick_nanos / 2)) / tick_nanos).try_into().ok()
}

pub(super) fn get_ticks(timestamps: &ArrayRef) -> Result<Int64Array> {
    Ok(cast(timestamps, &DataType::Int64)?.as_primitive().clone())
}

pub(super) fn create_timestamps(ticks: &Int64Array, data_type: &DataType) -> Result<ArrayRef> {
    Ok(cast(ticks, data_type)?)
}

fn get_unit_and_zone(data_type: &DataType) -> Result<(TimeUnit, Option<TimeZone>)> {
    match data_type {
        DataType::Timestamp(unit, zone) => {
            Ok((*unit, zone.as_deref().map(get_time_zone).transpose()?))
        }
        other => internal_err!("got {other}, expected a timestamp"),
    }
}

fn create_range_error() -> ArrowError {
    ArrowError::ArithmeticOverflow("a timestamp is out of range".to_owned())
}

/// Converts between units, and between local times and instants.
pub(super) fn convert_timestamps(values: &ArrayRef, target_type: &DataType) -> Result<ArrayRef> {
    let (unit, zone) = get_unit_and_zone(values.data_type())?;
    let (target_unit, target_zone) = get_unit_and_zone(target_type)?;
    let ticks = get_ticks(values)?.try_unary(|ticks| {
        let nanos = match (&zone, &target_zone) {
            (Some(zone), None) => zone.convert_to_local(to_nanos(ticks, unit)),
            (None, Some(zone)) => zone.convert_to_utc(to_nanos(ticks, unit)),
            _ => to_nanos(ticks, unit),
        };
        round_to_ticks(nanos, target_unit).ok_or_else(create_range_error)
    })?;
    create_timestamps(&ticks, target_type)
}

/// An interval as days and less than a day, both of one sign. Arrow compares intervals field by
/// field, which only then is by length. A month is 30 days.
pub const NORMALIZE_INTERVAL: Function = Function {
    name: "normalize_interval",
    return_type: Fixed(&INTERVAL),
    invoke: |call| {
        let values = call.get_array(0)?;
        let split_days = |nanos: i128| {
            let days = i32::try_from(nanos / DAY_NANOS)
                .map_err(|_| exec_datafusion_err!("an interval is longer than 2^31 days"))?;
            Ok(IntervalMonthDayNano::new(0, days, (nanos % DAY_NANOS) as i64))
        };
        let normalized: Result<IntervalMonthDayNanoArray> = match *values.data_type() {
            DataType::Duration(unit) => {
                get_ticks(&values)?.try_unary(|ticks| split_days(to_nanos(ticks, unit)))
            }
            _ => cast(&values, &INTERVAL)?.as_primitive::<IntervalMonthDayNanoType>().try_unary(
                |interval| {
                    let days = i128::from(interval.months) * 30 + i128::from(interval.days);
                    split_days(days * DAY_NANOS + i128::from(interval.nanoseconds))
                },
            ),
        };
        Ok(Arc::new(normalized?))
    },
};

/// A zoned timestamp plus an interval, whose months and days are local and whose rest is elapsed time.
pub const ADD_TO_ZONED: Function =
    Function { name: "add_to_zoned", return_type: Argument(0), invoke: add_to_zoned };

fn add_to_zoned(call: &Call) -> Result<ArrayRef> {
    let (instants, intervals) = (call.get_array(0)?, call.get_array(1)?);
    let intervals = intervals.as_primitive::<IntervalMonthDayNanoType>();
    let (unit, _) = get_unit_and_zone(call.return_type)?;
    let calendar_parts: IntervalMonthDayNanoArray =
        intervals.unary(|interval| IntervalMonthDayNano { nanoseconds: 0, ..interval });
    let local = convert_timestamps(&instants, &DataType::Timestamp(unit, None))?;
    let moved = convert_timestamps(&numeric::add(&local, &calendar_parts)?, call.return_type)?;
    // The round trip through local time would move an instant in a repeated hour.
    let has_calendar_part = calendar_parts.iter().map(|part| Some(part? != Default::default()));
    let moved = zip::zip(&has_calendar_part.collect(), &moved, &instants)?;
    let ticks = try_binary(&get_ticks(&moved)?, intervals, |ticks, interval| {
        let nanos = to_nanos(ticks, unit) + i128::from(interval.nanoseconds);
        round_to_ticks(nanos, unit).ok_or_else(create_range_error)
    })?;
    create_timestamps(&ticks, call.return_type)
}

/// The difference of two zoned timestamps as whole local days and the rest, which can exceed 24 hours.
pub const SUBTRACT_ZONED: Function = Function {
    name: "subtract_zoned",
    return_type: Fixed(&INTERVAL),
    invoke: |call| {
        let (ends, starts) = (call.get_array(0)?, call.get_array(1)?);
        let (unit, zone) = get_unit_and_zone(ends.data_type())?;
        let zone = zone.unwrap_or_default();
        let subtract = |end: i64, start: i64| {
            let [low, high] = [start.min(end), start.max(end)].map(|ticks| to_nanos(ticks, unit));
            let add_days = |day_count: i128| match day_count {
                0 => low,
                _ => zone.convert_to_utc(zone.convert_to_local(low) + day_count * DAY_NANOS),
            };
            let mut day_counts = (0..=(high - low) / DAY_NANOS + 1).rev();
            let day_count = day_counts.find(|&count| add_days(count) <= high).unwrap_or(0);
            let sign = if end < start { -1 } else { 1 };
            let days = (sign * day_count).try_into().map_err(|_| create_range_error())?;
            Ok(IntervalMonthDayNano::new(0, days, (sign * (high - add_days(day_count))) as i64))
        };
        let differences: IntervalMonthDayNanoArray =
            try_binary(&get_ticks(&ends)?, &get_ticks(&starts)?, subtract)?;
        Ok(Arc::new(differences))
    },
};

/// An interval without months as a duration in microseconds, which can be summed, averaged and grouped.
pub const TO_DURATION: Function = Function {
    name: "to_duration",
    return_type: Fixed(&DataType::Duration(TimeUnit::Microsecond)),
    invoke: |call| {
        let ticks = call.get_array(0)?.as_primitive::<IntervalMonthDayNanoType>().try_unary(
            |interval| {
                let nanos =
                    i128::from(interval.days) * DAY_NANOS + i128::from(interval.nanoseconds);
                round_to_ticks(nanos, TimeUnit::Microsecond).ok_or_else(create_range_error)
            },
        )?;
        create_timestamps(&ticks, call.return_type)
    },
};
