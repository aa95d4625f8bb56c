//! The time zone in which a query reads dates and timestamps that have no zone.
//!
//! SQL and conditions both use it, with a bundled database, so that they agree on every machine.

use jiff::Timestamp;
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::{self, AmbiguousOffset};

use crate::{Error, Result, Value};

const NANOS_PER_SECOND: i128 = 1_000_000_000;
const NANOS_PER_DAY: i128 = 86_400 * NANOS_PER_SECOND;

/// A time zone, which converts nanoseconds since 1970 between UTC and local time. The default is UTC.
#[derive(Clone, Debug, Default)]
pub struct TimeZone(Option<tz::TimeZone>);

impl TimeZone {
    /// Parses an IANA name in any letter case, or an offset such as `+09:00`. `None` is UTC.
    pub fn parse(name: Option<&str>) -> Result<Self> {
        let Some(name) = name.filter(|name| !["UTC", "+00:00"].contains(name)) else {
            return Ok(Self(None));
        };
        DateTimeParser::new().parse_time_zone(name).map(|zone| Self(Some(zone))).map_err(|_| {
            Error::InvalidQuery(format!(
                "time_zone {name:?} is unknown: use an IANA name such as Asia/Tokyo, or an offset such as +09:00"
            ))
        })
    }

    /// Returns the name in the database's letter case, unless it is the default or an offset.
    pub fn get_iana_name(&self) -> Option<&str> {
        self.0.as_ref()?.iana_name()
    }

    pub(crate) fn is_utc(&self) -> bool {
        self.0.is_none()
    }

    /// Converts a date or a timestamp without a zone to an instant. Other values are unchanged.
    pub(crate) fn convert_to_instant(&self, value: Value) -> Value {
        let local_nanos = match value {
            Value::Date(days) => i128::from(days) * NANOS_PER_DAY,
            Value::Timestamp { nanos, zoned: false } => nanos,
            other => return other,
        };
        Value::Timestamp { nanos: self.convert_to_utc(local_nanos), zoned: true }
    }

    /// Returns a value without a zone that compares with every date as the instant `utc_nanos`
    /// compares with that date's midnight in this zone.
    pub(crate) fn locate_among_dates(&self, utc_nanos: i128) -> Value {
        let midnight = self.convert_to_local(utc_nanos).div_euclid(NANOS_PER_DAY) * NANOS_PER_DAY;
        let nanos = midnight + (utc_nanos - self.convert_to_utc(midnight)).signum();
        Value::Timestamp { nanos, zoned: false }
    }

    /// Returns the local time at an instant.
    pub fn convert_to_local(&self, utc_nanos: i128) -> i128 {
        let Some(zone) = &self.0 else { return utc_nanos };
        utc_nanos
            + i128::from(zone.to_offset(to_lookup_time(utc_nanos)).seconds()) * NANOS_PER_SECOND
    }

    /// As in DuckDB and PostgreSQL, a repeated local time is its later instant, and a skipped one
    /// has the offset from before the transition.
    pub fn convert_to_utc(&self, local_nanos: i128) -> i128 {
        let Some(zone) = &self.0 else { return local_nanos };
        let local = tz::TimeZone::UTC.to_datetime(to_lookup_time(local_nanos));
        let (AmbiguousOffset::Unambiguous { offset }
        | AmbiguousOffset::Gap { before: offset, .. }
        | AmbiguousOffset::Fold { after: offset, .. }) =
            zone.to_ambiguous_timestamp(local).offset();
        local_nanos - i128::from(offset.seconds()) * NANOS_PER_SECOND
    }
}

/// Returns a time in jiff's range with the same zone rules. The calendar repeats every 400 years.
fn to_lookup_time(nanos: i128) -> Timestamp {
    const CYCLE_SECONDS: i128 = 146_097 * 86_400;
    let seconds = nanos.div_euclid(NANOS_PER_SECOND).max(-CYCLE_SECONDS);
    let seconds = seconds.min(CYCLE_SECONDS + seconds.rem_euclid(CYCLE_SECONDS));
    Timestamp::from_second(seconds as i64).unwrap_or_default()
}
