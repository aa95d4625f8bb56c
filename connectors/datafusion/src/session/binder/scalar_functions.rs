//! Binds the scalar functions that DuckDB also has, with another meaning for some arguments.

use std::mem::take;
use std::sync::Arc;

use datafusion::arrow::datatypes::DataType::{self, Float64, Int64, Timestamp};
use datafusion::arrow::datatypes::TimeUnit::{Microsecond, Nanosecond};
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, ScalarValue, plan_err};
use datafusion::error::Result;
use datafusion::functions::unicode::expr_fn::{character_length, left};
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::{Expr, ExprSchemable, cast, lit, when};

use super::Binder;
use super::coercion::{Usage, is_interval, is_utc};
use super::expressions::to_sort_key;
use crate::session::functions::cast::OnFailure;
use crate::session::functions::numeric::{
    CHECK_AT_LEAST, FIRST_NON_NULL, NORMALIZE_NAN, ROUND_FLOAT,
};
use crate::session::functions::temporal::{INTERVAL, get_time_zone};
use crate::session::functions::text::{LOWER, REGEX_PATTERN, REGEX_REPLACEMENT, REVERSE, UPPER};

/// The functions whose result for a `float32` is a `float64`.
const FLOAT64_FUNCTIONS: [&str; 24] = [
    "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cbrt", "cos", "cosh", "cot",
    "degrees", "exp", "ln", "log", "log10", "log2", "power", "radians", "sin", "sinh", "sqrt",
    "tan", "tanh",
];

/// Unicode's space separators, which `trim` removes.
const SPACES: &str = " \u{a0}\u{1680}\u{2000}\u{2001}\u{2002}\u{2003}\u{2004}\u{2005}\u{2006}\
    \u{2007}\u{2008}\u{2009}\u{200a}\u{202f}\u{205f}\u{3000}";

/// In the epoch of an interval, a year is 365.25 days and a month 30.
const YEAR_EXCESS_SECONDS: f64 = 5.25 * 86_400.0;

fn get_text_literal(expr: &Expr) -> Option<&str> {
    expr.as_literal()?.try_as_str()?
}

impl Binder {
    pub(super) fn bind_scalar_function(
        &mut self,
        mut call: ScalarFunction,
        input: &DFSchema,
    ) -> Result<Expr> {
        let function = Arc::clone(&call.func);
        let name = function.name();
        match (name, &mut call.args[..]) {
            ("coalesce", [only]) => return Ok(take(only)),
            ("coalesce" | "nvl", _) => return self.bind_coalesce(call, input),
            ("nullif", [value, other]) => {
                return self.bind_nullif(take(value), take(other), call, input);
            }
            ("nvl2", [_, results @ ..]) => {
                self.unify(results.iter_mut().collect(), input, Usage::Choice)?;
            }
            ("greatest" | "least", arguments) => {
                if self.unify(arguments.iter_mut().collect(), input, Usage::Choice)? == INTERVAL {
                    for argument in arguments {
                        *argument = to_sort_key(take(argument), input)?;
                    }
                }
            }
            ("cast_to_type" | "try_cast_to_type", [value, example]) => {
                let on_failure =
                    if name == "cast_to_type" { OnFailure::Error } else { OnFailure::Null };
                return self.bind_cast(take(value), &example.get_type(input)?, on_failure, input);
            }
            ("round", [value, digits]) if value.get_type(input)?.is_floating() => {
                let float_type = value.get_type(input)?;
                let rounded =
                    ROUND_FLOAT.call([cast(take(value), Float64), cast(take(digits), Int64)]);
                return self.convert(rounded, &Float64, &float_type);
            }
            ("trunc", [value, ..]) if !value.get_type(input)?.is_floating() => {
                return self.bind_exact_trunc(call, input);
            }
            (_, arguments) if FLOAT64_FUNCTIONS.contains(&name) => {
                for argument in arguments {
                    let from = argument.get_type(input)?;
                    if from.is_numeric() {
                        *argument = self.convert(take(argument), &from, &Float64)?;
                    }
                }
                return Ok(NORMALIZE_NAN.call([Expr::ScalarFunction(call)]));
            }
            ("date_part" | "date_trunc" | "timezone" | "now" | "to_timestamp", _) => {
                return self.bind_temporal_function(call, input);
            }
            _ => return self.bind_text_function(call, input),
        }
        Ok(Expr::ScalarFunction(call))
    }

    /// DataFusion would make an integer a float, and keep a decimal's dropped digits as zeros.
    fn bind_exact_trunc(&self, mut call: ScalarFunction, input: &DFSchema) -> Result<Expr> {
        let value_type = call.args[0].get_type(input)?;
        let digits = match call.args.get(1).map(Expr::as_literal) {
            None => 0,
            Some(Some(&ScalarValue::Int64(Some(digits)))) => digits.clamp(0, 38) as i8,
            Some(_) => i8::MAX,
        };
        let result_type = match value_type {
            DataType::Decimal128(precision, scale) => {
                DataType::Decimal128(precision, scale.min(digits))
            }
            integer if integer.is_integer() => {
                call.args[0] = cast(take(&mut call.args[0]), DataType::Decimal128(20, 0));
                integer
            }
            _ => return Ok(Expr::ScalarFunction(call)),
        };
        Ok(cast(Expr::ScalarFunction(call), result_type))
    }

    fn bind_coalesce(&mut self, mut call: ScalarFunction, input: &DFSchema) -> Result<Expr> {
        self.unify(call.args.iter_mut().collect(), input, Usage::Choice)?;
        // The optimizer copies all arguments but the last, which nesting makes exponential.
        let is_copying = |expr: &Expr| {
            Ok(matches!(expr, Expr::ScalarFunction(call)
                if ["coalesce", "nvl", FIRST_NON_NULL.name()].contains(&call.name())))
        };
        for argument in call.args.iter().rev().skip(1) {
            if argument.exists(is_copying)? {
                return Ok(FIRST_NON_NULL.call(call.args));
            }
        }
        Ok(Expr::ScalarFunction(call))
    }

    /// The result has the type of `value`, even where the comparison has another.
    fn bind_nullif(
        &mut self,
        value: Expr,
        other: Expr,
        call: ScalarFunction,
        input: &DFSchema,
    ) -> Result<Expr> {
        let value_type = value.get_type(input)?;
        let (mut compared, mut other) = (value.clone(), other);
        self.unify_compared(vec![&mut compared, &mut other], input)?;
        let is_widened = matches!(&compared, Expr::Cast(_)) && {
            let common = compared.get_type(input)?;
            (common.is_integer() && value_type.is_integer())
                || (common.is_string() && value_type.is_string())
        };
        if !value_type.is_floating() && (compared == value || is_widened) {
            return Ok(call.func.call(vec![compared, other]));
        }
        let is_equal = compared.eq(other);
        when(is_equal, lit(ScalarValue::try_from(value_type)?)).otherwise(self.duplicate(&value)?)
    }

    fn bind_text_function(&mut self, mut call: ScalarFunction, input: &DFSchema) -> Result<Expr> {
        let function = Arc::clone(&call.func);
        let check_at_least = |value: Expr, bound: i64, parameter: &str| {
            CHECK_AT_LEAST.call([cast(value, Int64), lit(bound), lit(parameter)])
        };
        match (function.name(), &mut call.args[..]) {
            ("lower", [text]) => return Ok(LOWER.call([self.to_text(take(text), input)?])),
            ("upper", [text]) => return Ok(UPPER.call([self.to_text(take(text), input)?])),
            ("reverse", [text]) => return Ok(REVERSE.call([self.to_text(take(text), input)?])),
            ("to_hex", [number]) if number.get_type(input)?.is_signed_integer() => {
                return Ok(UPPER.call([function.call(vec![cast(take(number), Int64)])]));
            }
            ("to_hex", _) => return Ok(UPPER.call([Expr::ScalarFunction(call)])),
            ("concat" | "concat_ws", arguments) => {
                for argument in arguments {
                    *argument = self.to_text(take(argument), input)?;
                }
            }
            ("btrim" | "ltrim" | "rtrim", [_]) => call.args.push(lit(SPACES)),
            // A negative start counts from the end.
            ("substr", [text, start, ..])
                if !matches!(start, Expr::Literal(ScalarValue::Int64(Some(0..)), _)) =>
            {
                let start_copy = self.duplicate(start)?;
                let from_end = character_length(self.duplicate(text)?) + start_copy + lit(1_i64);
                let is_negative = self.duplicate(start)?.lt(lit(0_i64));
                *start = when(is_negative, from_end).otherwise(cast(take(start), Int64))?;
            }
            // DataFusion panics on some negative lengths.
            ("lpad" | "rpad", [_, length, ..]) => {
                let is_negative = self.duplicate(length)?.lt(lit(0_i64));
                *length = when(is_negative, lit(0_i64)).otherwise(cast(take(length), Int64))?;
            }
            ("overlay", [_, _, _, length]) => {
                *length = check_at_least(take(length), 0, "the length for overlay");
            }
            ("split_part", [_, delimiter, _])
                if get_text_literal(delimiter).is_none_or(str::is_empty) =>
            {
                let length = character_length(self.duplicate(delimiter)?);
                let length = check_at_least(length, 1, "the length of the delimiter of split_part");
                *delimiter = left(take(delimiter), length);
            }
            ("regexp_replace", [_, pattern, replacement, flags @ ..]) => {
                let are_known = |flags: &str| flags.chars().all(|flag| "gis".contains(flag));
                if !flags.iter().all(|flags| get_text_literal(flags).is_some_and(are_known)) {
                    return plan_err!("the flags of regexp_replace are a constant of g, i and s");
                }
                *pattern = REGEX_PATTERN.call([take(pattern)]);
                *replacement = REGEX_REPLACEMENT.call([take(replacement)]);
            }
            ("to_char", [_, format])
                if get_text_literal(format).is_some_and(|format| !format.contains('%')) =>
            {
                return plan_err!(
                    "the format of to_char has no field: write one such as '%Y-%m-%d'"
                );
            }
            _ => {}
        }
        Ok(Expr::ScalarFunction(call))
    }

    fn bind_temporal_function(
        &mut self,
        mut call: ScalarFunction,
        input: &DFSchema,
    ) -> Result<Expr> {
        let function = Arc::clone(&call.func);
        let value_type = call.args.last().map(|value| value.get_type(input)).transpose()?;
        let value_type = value_type.unwrap_or(DataType::Null);
        let in_session_zone = |unit| Timestamp(unit, Some(Arc::clone(&self.time_zone)));
        match (function.name(), &mut call.args[..], &value_type) {
            // DataFusion gives it in nanoseconds, and in UTC if it has no zone.
            ("now", [], _) => {
                let instant =
                    cast(Expr::ScalarFunction(call), Timestamp(Nanosecond, Some("UTC".into())));
                let instant = cast(instant, in_session_zone(Nanosecond));
                self.convert(instant, &in_session_zone(Nanosecond), &in_session_zone(Microsecond))
            }
            // DataFusion would read an integer as a local time.
            ("to_timestamp", [seconds], number) if number.is_numeric() => {
                let micros = self.convert(take(seconds), number, &Float64)? * lit(1e6);
                Ok(cast(self.convert(micros, &Float64, &Int64)?, in_session_zone(Microsecond)))
            }
            ("timezone", [zone, value], _) => {
                self.bind_at_time_zone(zone, take(value), &value_type)
            }
            ("date_trunc", [part, value], DataType::Date32) => {
                let value = cast(take(value), Timestamp(Microsecond, None));
                Ok(function.call(vec![take(part), value]))
            }
            // A round trip through local time would move an instant in a repeated hour.
            ("date_trunc", [part, value], Timestamp(unit, Some(_)))
                if get_text_literal(part).is_some_and(is_below_hour) =>
            {
                let in_utc = cast(take(value), Timestamp(*unit, Some("UTC".into())));
                Ok(cast(function.call(vec![take(part), in_utc]), value_type.clone()))
            }
            (name @ ("date_part" | "date_trunc"), [part, value], Timestamp(unit, Some(zone)))
                if !is_utc(zone) && !get_text_literal(part).is_some_and(is_zone_independent) =>
            {
                let local_type = Timestamp(*unit, None);
                let local = self.convert(take(value), &value_type, &local_type)?;
                let result = function.call(vec![take(part), local]);
                match name {
                    "date_trunc" => self.convert(result, &local_type, &value_type),
                    _ => Ok(result),
                }
            }
            ("date_part", [part, value], span) if is_interval(span) => {
                let is_epoch = get_text_literal(part).is_some_and(is_zone_independent);
                let interval = self.convert(take(value), span, &INTERVAL)?;
                let years = function.call(vec![lit("year"), self.duplicate(&interval)?]);
                let result = function.call(vec![take(part), interval]);
                Ok(match is_epoch {
                    true => result + cast(years, Float64) * lit(YEAR_EXCESS_SECONDS),
                    false => result,
                })
            }
            _ => Ok(Expr::ScalarFunction(call)),
        }
    }

    /// Turns an instant into the local time in `zone`, or the reverse.
    fn bind_at_time_zone(&self, zone: &Expr, value: Expr, from: &DataType) -> Result<Expr> {
        let Some(name) = get_text_literal(zone) else {
            return plan_err!("AT TIME ZONE takes a constant, such as 'Europe/Paris'");
        };
        let name: Arc<str> = get_time_zone(name)?.get_iana_name().unwrap_or(name).into();
        let unit = if let Timestamp(unit, _) = from { *unit } else { Microsecond };
        let (local_type, zoned_type) = (Timestamp(unit, None), Timestamp(unit, Some(name)));
        match from {
            Timestamp(_, Some(_)) => {
                self.convert(cast(value, zoned_type.clone()), &zoned_type, &local_type)
            }
            _ => {
                let local = self.convert(value, from, &local_type)?;
                let instant = self.convert(local, &local_type, &zoned_type)?;
                self.convert(
                    instant,
                    &zoned_type,
                    &Timestamp(unit, Some(Arc::clone(&self.time_zone))),
                )
            }
        }
    }
}

/// Returns true for the parts of an instant that are not read from its local time.
fn is_zone_independent(part: &str) -> bool {
    let part = part.to_lowercase();
    part == "epoch" || part.starts_with("timezone")
}

fn is_below_hour(part: &str) -> bool {
    let part = part.to_lowercase();
    part == "minute" || part.ends_with("second")
}
