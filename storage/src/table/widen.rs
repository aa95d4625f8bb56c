//! Which type holds both a column's values and some new ones, with nothing lost?
//!
//! Ranges are judged by the values that there are, and not by all that their types could hold.

use crate::index::Zone;
use crate::key::Place;
use crate::{ColumnType, Value};

/// Values of one type, as far as their zone describes them.
pub(super) type Values<'a> = (&'a ColumnType, &'a Zone);

/// The lowest and highest whole number or decimal of a type, in its own digits, and its scale.
pub(super) fn exact_range(ty: &ColumnType) -> Option<(i128, i128, u8)> {
    use ColumnType::*;
    let signed = |bits: u32| (-(1 << (bits - 1)), (1 << (bits - 1)) - 1, 0);
    Some(match *ty {
        Int8 => signed(8),
        Int16 => signed(16),
        Int32 => signed(32),
        Int64 => signed(64),
        UInt8 => (0, u8::MAX.into(), 0),
        UInt16 => (0, u16::MAX.into(), 0),
        UInt32 => (0, u32::MAX.into(), 0),
        UInt64 => (0, u64::MAX.into(), 0),
        Decimal { precision, scale } => {
            (1 - 10i128.pow(precision.into()), 10i128.pow(precision.into()) - 1, scale)
        }
        _ => return None,
    })
}

/// Whether `wide` has an equal for each of `values`.
pub(super) fn holds(wide: &ColumnType, (ty, zone): Values<'_>) -> bool {
    use ColumnType::*;
    let Some((min, max)) = zone.bounds.as_ref().filter(|_| wide != ty) else { return true };
    let bounds = || [min, max].map(|key| ty.value_of(key.as_ref()));
    let within = |low: i128, high: i128, scale| {
        let [min, max] = bounds();
        min.compare(&Value::Number { digits: low, scale }).is_some_and(|order| order.is_ge())
            && max
                .compare(&Value::Number { digits: high, scale })
                .is_some_and(|order| order.is_le())
    };
    let reachable =
        || bounds().iter().all(|value| matches!(wide.locate(value), Some(Place::At(_))));
    match (wide, ty, exact_range(wide), exact_range(ty)) {
        (.., Some((low, high, scale)), Some((.., own_scale))) => {
            own_scale <= scale && within(low, high, scale)
        }
        (Float64, .., Some((.., 0))) => within(-(1 << 53), 1 << 53, 0),
        (Float32, .., Some((.., 0))) => within(-(1 << 24), 1 << 24, 0),
        (Float64, Float32, ..) => true,
        (Timestamp { zone: None, .. }, Date, ..) => reachable(),
        (Timestamp { unit, .. }, Timestamp { unit: own, .. }, ..) => own <= unit && reachable(),
        _ => false,
    }
}

/// The type for a column that has `old` values and is to get `new` ones: its own, if that will do.
pub(super) fn common_type(old: Values<'_>, new: Values<'_>) -> Option<ColumnType> {
    if old.1.bounds.is_none() && !holds(old.0, new) {
        return Some(new.0.clone());
    }
    let wider = match (exact_range(old.0), exact_range(new.0), old.0, new.0) {
        (Some((.., a)), Some((.., b)), ..) => {
            let decimal = |precision| ColumnType::Decimal { precision, scale: a.max(b) };
            vec![ColumnType::Int64, ColumnType::UInt64, decimal(18), decimal(38)]
        }
        (.., ColumnType::Timestamp { zone, .. }, &ColumnType::Timestamp { unit, .. }) => {
            vec![ColumnType::Timestamp { unit, zone: zone.clone() }]
        }
        _ if old.0.is_float() || new.0.is_float() => vec![ColumnType::Float64],
        _ => vec![new.0.clone()],
    };
    [old.0.clone()]
        .into_iter()
        .chain(wider)
        .find(|ty| ty.is_valid() && holds(ty, old) && holds(ty, new))
}

/// The zone of both `parts` in keys of `ty`, which holds them.
pub(super) fn union_as(ty: &ColumnType, parts: [Values<'_>; 2]) -> Zone {
    let converted = parts.map(|(from, zone)| {
        let convert = |key: &crate::Key| match from.shares_keys_with(ty) {
            true => Some(key.clone()),
            false => ty.convert_key(key.as_ref(), from),
        };
        Zone {
            nulls: zone.nulls,
            bounds: zone.bounds.as_ref().and_then(|(min, max)| convert(min).zip(convert(max))),
        }
    });
    Zone::union(converted.iter().map(Zone::as_ref))
}
