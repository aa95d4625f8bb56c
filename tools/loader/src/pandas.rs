//! What pandas stores only as metadata: the unit of a period column, and a range index.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Int64Type};
use arrow_array::{ArrayRef, make_array};
use arrow_schema::{ArrowError, DataType, Field, Schema};
use serde::Deserialize;
use skipstone_storage::{ColumnType, TimeUnit};

use crate::types::time::days_since_epoch;

const MONTHS: [&str; 12] =
    ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"];
const WEEKDAYS: [&str; 7] = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"];

/// The frequency of a pandas period column, which Arrow holds as ordinals: 2024-01 is 648.
#[derive(Clone, Copy)]
pub struct Period(Frequency);

/// A period starts `ordinal * length + offset` units after the start of 1970.
#[derive(Clone, Copy)]
enum Frequency {
    Months { length: i64, offset: i64 },
    Days { length: i64, offset: i64 },
    BusinessDays,
    Ticks { length: i64, unit: TimeUnit },
}

impl Period {
    /// Returns `None` if `field` is no period column, and an error if its frequency is unknown.
    pub fn from_field(field: &Field) -> Result<Option<Self>, ArrowError> {
        #[derive(Deserialize)]
        struct Metadata {
            freq: String,
        }
        if field.extension_type_name() != Some("pandas.period")
            || *field.data_type() != DataType::Int64
        {
            return Ok(None);
        }
        let json = field.extension_type_metadata().unwrap_or_default();
        let metadata = serde_json::from_str::<Metadata>(json).ok();
        let frequency = metadata.and_then(|metadata| parse_frequency(&metadata.freq));
        frequency.map(|frequency| Some(Self(frequency))).ok_or_else(|| {
            ArrowError::CastError(format!(
                "the period column {:?} has the unknown frequency {json:?}; convert it with to_timestamp()",
                field.name()
            ))
        })
    }

    /// The type of the starts of the periods.
    pub fn get_column_type(self) -> ColumnType {
        match self.0 {
            Frequency::Ticks { unit, .. } => ColumnType::Timestamp { unit, zone: None },
            _ => ColumnType::Date,
        }
    }

    /// Converts an array of ordinals to the start of each period.
    pub fn convert_ordinals(self, ordinals: &ArrayRef) -> Result<ArrayRef, ArrowError> {
        let out_of_range = || ArrowError::CastError("a pandas period is out of range".to_owned());
        let ordinals = ordinals.as_primitive_opt::<Int64Type>().ok_or_else(out_of_range)?;
        let get_start = |ordinal| self.0.get_start(ordinal).ok_or_else(out_of_range);
        let starts = ordinals.try_unary::<_, Int64Type, _>(get_start)?;
        match self.get_column_type() {
            ColumnType::Date => {
                let narrow = |days: i64| days.try_into().map_err(|_| out_of_range());
                Ok(Arc::new(starts.try_unary::<_, Date32Type, _>(narrow)?))
            }
            timestamp => {
                let data = arrow_array::Array::into_data(starts).into_builder();
                data.data_type(timestamp.to_arrow()).build().map(make_array)
            }
        }
    }
}

impl Frequency {
    /// The start of the period `ordinal`, in days or ticks since 1970.
    fn get_start(self, ordinal: i64) -> Option<i64> {
        match self {
            Self::Months { length, offset } => {
                let months = ordinal.checked_mul(length)?.checked_add(offset)?;
                let (year, month) = (1970 + months.div_euclid(12), 1 + months.rem_euclid(12));
                days_since_epoch(year, month, 1).map(i64::from)
            }
            Self::Days { length, offset } => ordinal.checked_mul(length)?.checked_add(offset),
            // Day 0 was a Thursday, three days after a Monday.
            Self::BusinessDays => {
                let since_monday = ordinal.checked_add(3)?;
                let weeks = since_monday.div_euclid(5).checked_mul(7)?;
                weeks.checked_add(since_monday.rem_euclid(5) - 3)
            }
            Self::Ticks { length, .. } => ordinal.checked_mul(length),
        }
    }
}

/// Parses a frequency such as `M`, `Q-MAR` or `15min`. A multiple does not affect the ordinals.
fn parse_frequency(text: &str) -> Option<Frequency> {
    let text = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let (unit, anchor) = text.split_once('-').unwrap_or((text, ""));
    let find_anchor =
        |names: &[&str]| (0..).zip(names).find(|(_, n)| **n == anchor).map(|(i, _)| i);
    let ticks = |length, unit| Frequency::Ticks { length, unit };
    Some(match unit {
        // The anchor is the last month of the fiscal year, or the last day of the week.
        "Y" | "A" => Frequency::Months { length: 12, offset: find_anchor(&MONTHS)? - 11 },
        "Q" => Frequency::Months { length: 3, offset: find_anchor(&MONTHS)? - 11 },
        "M" => Frequency::Months { length: 1, offset: 0 },
        "W" => Frequency::Days { length: 7, offset: find_anchor(&WEEKDAYS)? - 10 },
        "D" => Frequency::Days { length: 1, offset: 0 },
        "B" => Frequency::BusinessDays,
        "h" | "H" => ticks(3600, TimeUnit::Second),
        "min" | "T" => ticks(60, TimeUnit::Second),
        "s" | "S" => ticks(1, TimeUnit::Second),
        "ms" | "L" => ticks(1, TimeUnit::Milli),
        "us" | "U" => ticks(1, TimeUnit::Micro),
        "ns" | "N" => ticks(1, TimeUnit::Nano),
        _ => return None,
    })
}

/// A named index of evenly spaced integers, for which pandas writes no column.
#[derive(Clone, Deserialize)]
pub(crate) struct RangeIndex {
    pub name: String,
    start: i64,
    stop: i64,
    step: i64,
}

impl RangeIndex {
    pub fn from_schema(schema: &Schema) -> Option<Self> {
        let metadata: serde_json::Value =
            serde_json::from_str(schema.metadata().get("pandas")?).ok()?;
        Self::deserialize(metadata.get("index_columns")?.get(0)?).ok()
    }

    /// The number of values, unless the step is zero.
    pub fn count_values(&self) -> Option<u64> {
        let span =
            (i128::from(self.stop) - i128::from(self.start)) * i128::from(self.step.signum());
        let step = Some(self.step.unsigned_abs()).filter(|&step| step > 0)?;
        Some(u64::try_from(span).unwrap_or(0).div_ceil(step))
    }

    /// The values of `row_count` rows from `first_row` on, which must be within the range.
    pub fn generate_values(&self, first_row: u64, row_count: usize) -> ArrayRef {
        let get_value =
            |row: u64| self.start.wrapping_add(self.step.wrapping_mul(row.cast_signed()));
        let values = (first_row..).take(row_count).map(get_value);
        Arc::new(arrow_array::Int64Array::from_iter_values(values))
    }
}
