//! Implicit conversions, which let a column be compared or joined with one of another kind.

use arrow_array::ArrayRef;
use uuid::Uuid;

use super::TimeZone;
use crate::storage::KeyArray;
use crate::{ColumnType, Error, Result, TimeUnit, Value};

#[derive(Clone)]
pub(crate) enum Conversion {
    /// Text to the 16 bytes of the UUID that it spells.
    TextToUuid,
    /// Dates or timestamps without a zone to instants.
    LocalToInstant(TimeZone),
}

impl Conversion {
    /// Returns the conversion that a column of type `from` needs beside one of type `other`.
    pub fn find(from: &ColumnType, other: &ColumnType, time_zone: &TimeZone) -> Option<Self> {
        use ColumnType::{Binary, Date, Text, Timestamp};
        match (from, other) {
            (Text, Binary) => Some(Self::TextToUuid),
            // Keys already compare this way, and can then prune on both sides.
            (Date, _) if time_zone.is_utc() => None,
            (Date | Timestamp { zone: None, .. }, Timestamp { zone: Some(_), .. }) => {
                Some(Self::LocalToInstant(time_zone.clone()))
            }
            _ => None,
        }
    }

    pub fn get_output_type(&self, from: &ColumnType) -> ColumnType {
        let zone = Some("+00:00".to_owned());
        match (self, from) {
            (Self::TextToUuid, _) => ColumnType::Binary,
            (_, &ColumnType::Timestamp { unit, .. }) => ColumnType::Timestamp { unit, zone },
            _ => ColumnType::Timestamp { unit: TimeUnit::Second, zone },
        }
    }

    /// Converts `array`, which holds values of the column `column_name`.
    pub fn convert_array(&self, array: &ArrayRef, column_name: &str) -> Result<ArrayRef> {
        let (keys, ty) = KeyArray::typed(array).map_err(Error::bad_column(column_name))?;
        let convert_value = |value| match (self, value) {
            (Self::LocalToInstant(zone), value) => Ok(zone.convert_to_instant(value)),
            (Self::TextToUuid, Value::Text(text)) => {
                parse_uuid(&text).ok_or_else(|| create_uuid_error(&text, column_name))
            }
            (Self::TextToUuid, null) => Ok(null),
        };
        let values = keys.iter().map(|key| key.map_or(Value::Null, |key| ty.value_of(key)));
        let values = values.map(convert_value).collect::<Result<Vec<_>>>()?;
        self.get_output_type(&ty).array_of(&values).map_err(Error::bad_column(column_name))
    }
}

/// Returns the 16 bytes of the UUID in `text`, which may be in any letter case and lack hyphens.
pub(super) fn parse_uuid(text: &str) -> Option<Value> {
    Uuid::try_parse(text).ok().map(|uuid| uuid.as_bytes()[..].into())
}

pub(super) fn create_uuid_error(text: &str, column_name: &str) -> Error {
    Error::InvalidQuery(format!(
        "{text:?} is not a UUID, which the comparison on column {column_name:?} requires: write \
         32 hexadecimal digits, as in 123e4567-e89b-12d3-a456-426614174000"
    ))
}
