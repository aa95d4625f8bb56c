//! Whole Arrow arrays as keys, and stored values as Arrow arrays.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{
    AnyDictionaryArray, Array, ArrayRef, BinaryViewArray, BooleanArray, PrimitiveArray,
};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, NullBuffer, ScalarBuffer};
use arrow_schema::DataType;

use super::strings::text_views;
use super::{
    Key, KeyRef, Place, Strings, Value, load_float, store_float, stored_float_key, wide_key,
    wide_number,
};
use crate::{ColumnType, Damage, TimeUnit};

/// The longest text or binary value.
pub(crate) const MAX_VALUE_BYTES: usize = 1 << 28;

/// The keys of an array's values.
#[derive(Clone, Debug)]
pub struct KeyArray {
    /// A key for every row. That of a NULL row means nothing.
    pub values: KeyValues,
    /// Which rows are not NULL, unless all are.
    pub nulls: Option<NullBuffer>,
}

/// Keys of one kind.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "as in `Key`")]
pub enum KeyValues {
    Ints(ScalarBuffer<i64>),
    Bytes(BinaryViewArray),
}

impl KeyArray {
    /// The keys of `array`, or what is wrong with it, worded to follow a column's name.
    pub fn new(array: &dyn Array) -> Result<Self, String> {
        Ok(Self::typed(array)?.0)
    }

    /// Like [`KeyArray::new`], with the type that the keys are of.
    pub fn typed(array: &dyn Array) -> Result<(Self, ColumnType), String> {
        let (mut keys, ty) = Self::stored(array)?;
        if let KeyValues::Ints(stored) = &mut keys.values
            && ty.is_float()
        {
            *stored = stored.iter().map(|&value| stored_float_key(value)).collect();
        }
        Ok((keys, ty))
    }

    /// `array` as the Arrow type that readers yield: [`ColumnType::to_narrow_arrow`].
    pub fn narrow(array: &ArrayRef) -> Result<ArrayRef, String> {
        if let Some(plain) = flatten(array)? {
            return Self::narrow(&plain);
        }
        let ty = column_type(array.data_type())?;
        if *array.data_type() == ty.to_narrow_arrow() {
            return Ok(Arc::clone(array));
        }
        if let Some(text) = array.as_string_opt::<i32>() {
            return Ok(Arc::new(text_views(text)));
        }
        Self::stored(array)?.0.into_array(&ty)
    }

    /// These stored values of type `ty`, as readers yield them.
    fn into_array(self, ty: &ColumnType) -> Result<ArrayRef, String> {
        let Self { values, nulls } = self;
        match values {
            KeyValues::Ints(values) => Ok(int_array(ty, values, nulls)),
            KeyValues::Bytes(values) => {
                let values = if nulls.is_some() { with_nulls(values, nulls)? } else { values };
                match ty {
                    ColumnType::Text => {
                        Ok(Arc::new(values.to_string_view().map_err(|error| error.to_string())?))
                    }
                    _ => binary_array(ty, values).map_err(|error| error.to_string()),
                }
            }
        }
    }

    /// `array` as the Arrow type that queries yield: [`ColumnType::to_arrow`].
    pub fn widen(array: &ArrayRef) -> Result<ArrayRef, String> {
        let array = Self::narrow(array)?;
        let DataType::Decimal64(precision, scale) = *array.data_type() else { return Ok(array) };
        let values = crate::simd::widen(array.as_primitive::<Decimal64Type>().values());
        let wide = PrimitiveArray::<Decimal128Type>::new(values.into(), array.nulls().cloned());
        Ok(Arc::new(wide.with_data_type(DataType::Decimal128(precision, scale))))
    }

    /// Like `new`, but keeps -0.0 apart from 0.0.
    pub(crate) fn stored(array: &dyn Array) -> Result<(Self, ColumnType), String> {
        let ty = column_type(array.data_type())?;
        if let Some(plain) = flatten(array)? {
            return Self::stored(&plain);
        }
        let nulls = array.logical_nulls().filter(|nulls| nulls.null_count() > 0);
        let values = if ty.has_byte_keys() {
            KeyValues::Bytes(byte_keys(array)?)
        } else {
            KeyValues::Ints(int_keys(array)?)
        };
        Ok((Self { values, nulls }, ty))
    }

    /// Collects keys of type `ty`.
    pub fn from_keys(ty: &ColumnType, keys: impl IntoIterator<Item = Option<Key>>) -> Self {
        let keys: Vec<Option<Key>> = keys.into_iter().collect();
        Self::from_refs(ty, keys.iter().map(|key| key.as_ref().map(Key::as_ref)))
    }

    /// Like [`KeyArray::from_keys`], for borrowed keys.
    pub fn from_refs<'a>(ty: &ColumnType, keys: impl Iterator<Item = Option<KeyRef<'a>>>) -> Self {
        let (mut ints, mut bytes) = (Vec::new(), Strings::default());
        let mut valid = Vec::new();
        for key in keys {
            valid.push(key.is_some());
            match key {
                Some(KeyRef::Int(key)) => ints.push(key),
                Some(KeyRef::Bytes(key)) => bytes.push(key),
                None if ty.has_byte_keys() => bytes.push(&[]),
                None => ints.push(0),
            }
        }
        let values = match ty.has_byte_keys() {
            true => KeyValues::Bytes(bytes.into_binary(None)),
            false => KeyValues::Ints(ints.into()),
        };
        Self { values, nulls: valid.contains(&false).then(|| valid.into()) }
    }

    /// These keys of type `from` as keys of type `to`; NULL where `to` has no equal value.
    pub fn convert(self, from: &ColumnType, to: &ColumnType) -> Self {
        if from.shares_keys_with(to) {
            return self;
        }
        Self::from_keys(to, self.iter().map(|key| to.convert_key(key?, from)))
    }

    /// The `len` rows from `start` on.
    pub fn slice(&self, start: usize, len: usize) -> Self {
        let values = match &self.values {
            KeyValues::Ints(values) => KeyValues::Ints(values.slice(start, len)),
            KeyValues::Bytes(values) => KeyValues::Bytes(values.slice(start, len)),
        };
        Self { values, nulls: self.nulls.as_ref().map(|nulls| nulls.slice(start, len)) }
    }

    /// The keys of `rows`.
    pub fn take(&self, rows: &[u32]) -> Self {
        let like = if let KeyValues::Ints(_) = self.values {
            ColumnType::Int64
        } else {
            ColumnType::Binary
        };
        Self::from_refs(&like, rows.iter().map(|&row| self.get(row as usize)))
    }

    /// How many rows there are.
    #[inline]
    pub fn len(&self) -> usize {
        match &self.values {
            KeyValues::Ints(values) => values.len(),
            KeyValues::Bytes(values) => values.len(),
        }
    }

    /// The total length of the keys that are byte strings.
    pub(crate) fn string_bytes(&self) -> usize {
        match &self.values {
            KeyValues::Ints(_) => 0,
            KeyValues::Bytes(strings) => strings.lengths().map(|len| len as usize).sum(),
        }
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The key of a row, or `None` for NULL.
    #[inline]
    pub fn get(&self, row: usize) -> Option<KeyRef<'_>> {
        self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)).then(|| match &self.values {
            KeyValues::Ints(values) => KeyRef::Int(values[row]),
            KeyValues::Bytes(values) => KeyRef::Bytes(values.value(row)),
        })
    }

    /// Every row's key.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Option<KeyRef<'_>>> {
        (0..self.len()).map(|row| self.get(row))
    }
}

/// The column type of an Arrow type, or why it has none, worded to follow a column's name.
pub fn column_type(data_type: &DataType) -> Result<ColumnType, String> {
    ColumnType::from_arrow(data_type).ok_or_else(|| {
        format!("has the Arrow type {data_type}, which Skipstone lacks: cast it, or leave it out")
    })
}

impl ColumnType {
    /// `array`, as a reader yields it, in this type, which must hold its values.
    pub fn cast(&self, array: ArrayRef) -> Result<ArrayRef, String> {
        if column_type(array.data_type())? == *self {
            return Ok(array);
        }
        let (stored, from) = KeyArray::stored(&array)?;
        stored.convert(&from, self).into_array(self)
    }

    /// `values` as an array of this type, or which one it cannot hold, worded to follow a column's name.
    pub fn array_of(&self, values: &[Value]) -> Result<ArrayRef, String> {
        let key = |value: &Value| match (value, self.locate(value)) {
            (Value::Null, _) => Ok(None),
            (_, Some(Place::At(key))) => Ok(Some(key)),
            _ => Err(format!("is {self}, and cannot hold the {} {value}", value.kind())),
        };
        KeyArray::from_keys(self, values.iter().map(key).collect::<Result<Vec<_>, _>>()?)
            .into_array(self)
    }
}

/// The values of a dictionary array, row by row.
fn flatten(array: &dyn Array) -> Result<Option<ArrayRef>, String> {
    let take = |coded: &dyn AnyDictionaryArray| {
        arrow_select::take::take(coded.values(), coded.keys(), None)
    };
    array.as_any_dictionary_opt().map(take).transpose().map_err(|error| error.to_string())
}

fn with_nulls(
    values: BinaryViewArray,
    nulls: Option<NullBuffer>,
) -> Result<BinaryViewArray, String> {
    let (views, buffers, _) = values.into_parts();
    BinaryViewArray::try_new(views, buffers, nulls).map_err(|error| error.to_string())
}

fn int_keys(array: &dyn Array) -> Result<ScalarBuffer<i64>, String> {
    if let Some(booleans) = array.as_boolean_opt() {
        return Ok(booleans.values().iter().map(i64::from).collect());
    }
    fn each<T: ArrowNativeType>(raw: ScalarBuffer<T>, key: impl Fn(T) -> i64) -> ScalarBuffer<i64> {
        raw.iter().map(|&value| key(value)).collect()
    }
    Ok(match array.data_type() {
        DataType::Int8 => each::<i8>(raw(array), i64::from),
        DataType::Int16 => each::<i16>(raw(array), i64::from),
        DataType::Int32 | DataType::Date32 | DataType::Decimal32(..) => {
            each::<i32>(raw(array), i64::from)
        }
        DataType::UInt8 => each::<u8>(raw(array), i64::from),
        DataType::UInt16 => each::<u16>(raw(array), i64::from),
        DataType::UInt32 => each::<u32>(raw(array), i64::from),
        DataType::UInt64 => each::<u64>(raw(array), |value| value as i64 ^ i64::MIN),
        DataType::Float32 => each::<f32>(raw(array), |value| store_float(value.into())),
        DataType::Float64 => each::<f64>(raw(array), store_float),
        DataType::Decimal128(precision, _) => {
            // Arrow does not hold a decimal to its declared precision.
            let decimals = array.as_primitive::<Decimal128Type>();
            let overflows = |value: &i128| i64::try_from(*value).is_err();
            if decimals.values().iter().any(overflows)
                && decimals.iter().flatten().any(|v| overflows(&v))
            {
                return Err(format!("holds a number of more than its {precision} digits"));
            }
            each::<i128>(raw(array), |value| value as i64)
        }
        _ => raw(array),
    })
}

/// The values of a primitive array, whatever they stand for.
fn raw<T: ArrowNativeType>(array: &dyn Array) -> ScalarBuffer<T> {
    let data = array.to_data();
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
}

fn byte_keys(array: &dyn Array) -> Result<BinaryViewArray, String> {
    fn copied<'a>(
        values: impl Iterator<Item = Option<&'a [u8]>>,
    ) -> Result<BinaryViewArray, String> {
        let mut builder = Strings::default();
        for value in values.map(Option::unwrap_or_default) {
            check_length(value.len())?;
            builder.push(value);
        }
        Ok(builder.into_binary(None))
    }
    match array.data_type() {
        DataType::Utf8View => Ok(array.as_string_view().clone().to_binary_view()),
        DataType::BinaryView => Ok(array.as_binary_view().clone()),
        DataType::Utf8 => Ok(text_views(array.as_string()).to_binary_view()),
        DataType::Binary => Ok(array.as_binary::<i32>().into()),
        DataType::LargeUtf8 => {
            copied(array.as_string::<i64>().iter().map(|v| v.map(str::as_bytes)))
        }
        DataType::LargeBinary => copied(array.as_binary::<i64>().iter()),
        DataType::FixedSizeBinary(_) => copied(array.as_fixed_size_binary().iter()),
        DataType::Decimal128(..) => {
            let mut builder = Strings::with_capacity(array.len(), array.len() * 16);
            raw::<i128>(array).iter().for_each(|&number| builder.push(&wide_key(number)));
            Ok(builder.into_binary(None))
        }
        _ => Ok(BinaryViewArray::new_null(array.len())),
    }
}

pub(crate) fn check_length(bytes: usize) -> Result<(), String> {
    if bytes > MAX_VALUE_BYTES {
        return Err(format!("holds a value of {bytes} bytes, past the limit of 256 MiB"));
    }
    Ok(())
}

/// Stored integers as an array of `ty`.
pub(crate) fn int_array(
    ty: &ColumnType,
    values: ScalarBuffer<i64>,
    nulls: Option<NullBuffer>,
) -> ArrayRef {
    macro_rules! array {
        ($arrow:ty) => {
            Arc::new(
                PrimitiveArray::<$arrow>::new(values, nulls).with_data_type(ty.to_narrow_arrow()),
            )
        };
        ($arrow:ty, $convert:expr) => {{
            let converted: Vec<_> = values.iter().copied().map($convert).collect();
            Arc::new(
                PrimitiveArray::<$arrow>::new(converted.into(), nulls)
                    .with_data_type(ty.to_narrow_arrow()),
            )
        }};
    }
    match ty {
        ColumnType::Boolean => {
            let bits = BooleanBuffer::collect_bool(values.len(), |row| values[row] != 0);
            Arc::new(BooleanArray::new(bits, nulls))
        }
        ColumnType::Int8 => array!(Int8Type, |value| value as i8),
        ColumnType::Int16 => array!(Int16Type, |value| value as i16),
        ColumnType::Int32 => array!(Int32Type, |value| value as i32),
        ColumnType::UInt8 => array!(UInt8Type, |value| value as u8),
        ColumnType::UInt16 => array!(UInt16Type, |value| value as u16),
        ColumnType::UInt32 => array!(UInt32Type, |value| value as u32),
        ColumnType::UInt64 => array!(UInt64Type, |value| (value ^ i64::MIN) as u64),
        ColumnType::Float32 => array!(Float32Type, |value| load_float(value) as f32),
        ColumnType::Float64 => array!(Float64Type, load_float),
        ColumnType::Decimal { .. } => array!(Decimal64Type),
        ColumnType::Date => array!(Date32Type, |value| value as i32),
        ColumnType::Timestamp { unit: TimeUnit::Second, .. } => array!(TimestampSecondType),
        ColumnType::Timestamp { unit: TimeUnit::Milli, .. } => array!(TimestampMillisecondType),
        ColumnType::Timestamp { unit: TimeUnit::Micro, .. } => array!(TimestampMicrosecondType),
        ColumnType::Timestamp { unit: TimeUnit::Nano, .. } => array!(TimestampNanosecondType),
        ColumnType::Int64 | ColumnType::Text | ColumnType::Binary => {
            Arc::new(PrimitiveArray::<Int64Type>::new(values, nulls))
        }
    }
}

/// Stored byte strings as an array of `ty`, which is binary or a wide decimal.
pub(crate) fn binary_array(ty: &ColumnType, values: BinaryViewArray) -> Result<ArrayRef, Damage> {
    if *ty == ColumnType::Binary {
        return Ok(Arc::new(values));
    }
    let numbers = values.iter().map(|key| key.map_or(Some(0), wide_number));
    let numbers: Option<Vec<i128>> = numbers.collect();
    let numbers = numbers.ok_or(Damage::Malformed("a wide decimal is not 16 bytes long"))?;
    let array = PrimitiveArray::<Decimal128Type>::new(numbers.into(), values.nulls().cloned());
    Ok(Arc::new(array.with_data_type(ty.to_arrow())))
}
