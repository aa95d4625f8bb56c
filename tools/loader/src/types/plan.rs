//! Given the evidence, which type holds every value of a column unchanged?
//!
//! Text is the answer whenever no other type is certain. This is the only place where types are
//! chosen, and the choice depends on the evidence alone.

use skipstone_storage::{ColumnType, TimeUnit};

use super::amount::MarkFlags;
use super::evidence::{Evidence, Seen};
use super::time::DateOrders;
use crate::{DateOrder, DecimalMark};

/// Decimals of up to this precision fit an `i64`, and are the fastest to store and to scan.
pub const NARROW_PRECISION: u8 = 18;
pub const WIDE_PRECISION: u8 = 38;

/// How to read a column. Arrays built under equal plans are interchangeable.
#[derive(Clone, PartialEq)]
pub struct Plan {
    pub column_type: ColumnType,
    pub date_orders: DateOrders,
    pub mark: Option<DecimalMark>,
}

/// Why a column is text.
#[derive(Clone, Copy, PartialEq)]
pub enum TextBecause {
    /// No other type can hold its values, whatever follows.
    Settled,
    NoValuesYet,
    AmbiguousDates,
    AmbiguousNumbers,
}

/// A float32 keeps every number of this many digits.
const FLOAT32_DIGITS: u8 = 6;

/// What is known about a column before any of its cells is read.
#[derive(Clone, Default)]
pub struct Constraints {
    /// The type that the caller gave it.
    pub declared: Option<ColumnType>,
    /// Its numeric or temporal type in the table that is being appended to.
    pub stored: Option<ColumnType>,
    /// The formats that earlier loads into that table proved.
    pub earlier_formats: Seen,
    pub date_order: Option<DateOrder>,
    pub is_mark_given: bool,
    /// Whether to look for text with spaces around it, which would keep a key from matching.
    pub reports_spaces: bool,
}

impl Constraints {
    /// The evidence that the stored values give.
    pub fn get_initial_evidence(&self) -> Evidence {
        let mut evidence = Evidence::default();
        evidence.seen = match self.stored {
            None => Seen::empty(),
            Some(ColumnType::Date | ColumnType::Timestamp { zone: None, .. }) => {
                Seen::DATE | Seen::UNZONED
            }
            Some(ColumnType::Timestamp { .. }) => Seen::DATE | Seen::TIME | Seen::ZONED,
            Some(_) => Seen::NUMBER,
        };
        evidence
    }

    /// The flags of cells that no widening of the stored type can hold.
    pub fn get_incompatible_flags(&self) -> Seen {
        let (stored, currency) =
            (self.get_initial_evidence().seen, self.earlier_formats & Seen::CURRENCY);
        let text = Seen::WORD | Seen::CODE | Seen::BOOLEAN;
        match self.stored {
            None => Seen::empty(),
            Some(_) if stored.contains(Seen::DATE) => {
                text | Seen::NUMERIC | ((Seen::ZONED | Seen::UNZONED) - stored)
            }
            Some(_) if currency.is_empty() => text | Seen::DATE,
            Some(_) => text | Seen::DATE | (Seen::CURRENCY - currency),
        }
    }

    /// The input's own evidence decides. Earlier loads decide only what it leaves ambiguous.
    fn resolve_date_orders(&self, seen: Seen) -> DateOrders {
        Seen::DATE_FORMATS.map(|[any_order, day_first, month_first]| {
            let own = seen & (day_first | month_first);
            let proof = if own.is_empty() { self.earlier_formats } else { own };
            let proven = match (proof.contains(day_first), proof.contains(month_first)) {
                (true, false) => Some(DateOrder::DayFirst),
                (false, true) => Some(DateOrder::MonthFirst),
                _ => None,
            };
            self.date_order.or(proven.filter(|_| seen.contains(any_order)))
        })
    }

    fn resolve_mark(&self, seen: Seen) -> Result<Option<DecimalMark>, TextBecause> {
        let resolve = |seen| resolve_mark(seen, self.is_mark_given);
        // A mark that earlier loads proved outweighs one that is only usual in this dialect.
        let proofs =
            Seen::SURE_POINT | Seen::SURE_COMMA | Seen::GROUPING_POINT | Seen::GROUPING_COMMA;
        if seen.intersects(Seen::AMBIGUOUS_MARK)
            && !seen.intersects(proofs)
            && self.earlier_formats.intersects(proofs)
        {
            return resolve(seen | self.earlier_formats);
        }
        resolve(seen).or_else(|cause| resolve(seen | self.earlier_formats).map_err(|_| cause))
    }
}

impl Plan {
    pub fn new(evidence: &Evidence, constraints: &Constraints) -> Self {
        let inferred = || match (infer(evidence, constraints), &constraints.stored) {
            (Ok(own), Some(stored)) if stored.is_float() => {
                as_float(evidence, &own, stored).unwrap_or(own)
            }
            (Ok(own), _) => own,
            (Err(_), None) => ColumnType::Text,
            // Text cannot be appended. Under the widest type, the first unreadable cell is the cause.
            (Err(_), Some(_)) if evidence.seen.contains(Seen::DATE) => {
                get_temporal_type(evidence.seen)
            }
            (Err(_), Some(_)) => ColumnType::Decimal {
                precision: WIDE_PRECISION,
                scale: evidence.scale.min(WIDE_PRECISION.into()) as u8,
            },
        };
        let column_type = constraints.declared.clone().unwrap_or_else(inferred);
        let (date_orders, mark) = match column_type {
            ColumnType::Text | ColumnType::Binary | ColumnType::Boolean => ([None; 3], None),
            ColumnType::Date | ColumnType::Timestamp { .. } => {
                (constraints.resolve_date_orders(evidence.seen), None)
            }
            _ => ([None; 3], constraints.resolve_mark(evidence.seen).ok().flatten()),
        };
        Self { column_type, date_orders, mark }
    }
}

/// The float type, `stored` if possible, that keeps every digit of values inferred to be `own`.
fn as_float(evidence: &Evidence, own: &ColumnType, stored: &ColumnType) -> Option<ColumnType> {
    use ColumnType::{Decimal, Float64, Int64};
    let is_short = evidence.whole_digits + evidence.scale <= FLOAT32_DIGITS.into();
    match own {
        _ if evidence.seen.contains(Seen::BEYOND_FLOAT) => None,
        Int64 | Decimal { .. } | Float64 if is_short => Some(stored.clone()),
        Decimal { .. } => Some(Float64),
        _ => None,
    }
}

/// The column's decimal mark, `None` if no cell has one, or why its separators cannot be read.
fn resolve_mark(seen: Seen, is_mark_given: bool) -> Result<Option<DecimalMark>, TextBecause> {
    if seen.contains(Seen::SURE_POINT | Seen::SURE_COMMA) {
        return Err(TextBecause::Settled);
    }
    let find_mark = |select: fn(MarkFlags) -> Seen| {
        let marks = [DecimalMark::Point, DecimalMark::Comma];
        marks.into_iter().find(|&mark| seen.contains(select(MarkFlags::new(mark))))
    };
    let Some(mark) = find_mark(|flags| flags.proven).or(find_mark(|flags| flags.usual)) else {
        let is_ambiguous = seen.intersects(Seen::AMBIGUOUS_MARK);
        return if is_ambiguous { Err(TextBecause::AmbiguousNumbers) } else { Ok(None) };
    };
    let (own, other) = (MarkFlags::new(mark), MarkFlags::new(mark.opposite()));
    // Each pair is a kind of cell, and the evidence that settles it. What one dialect's files write
    // proves nothing about another's.
    let requirements = [
        (own.unusual, Seen::CONFIRMED_MARK),
        (other.unusual, own.proven),
        (other.usual, other.grouping),
        (Seen::QUOTED_COMMA, Seen::GROUPED | Seen::CURRENCY),
    ];
    let is_met = |&(cell, proof): &(Seen, Seen)| !seen.contains(cell) || seen.intersects(proof);
    match is_mark_given || requirements.iter().all(is_met) {
        true => Ok(Some(mark)),
        false => Err(TextBecause::AmbiguousNumbers),
    }
}

pub fn infer(evidence: &Evidence, constraints: &Constraints) -> Result<ColumnType, TextBecause> {
    let seen = evidence.seen;
    match (seen.intersects(Seen::NUMERIC), seen.contains(Seen::DATE), seen.contains(Seen::BOOLEAN))
    {
        _ if seen.intersects(Seen::WORD | Seen::CODE | Seen::DISTINCT_SPELLINGS) => {
            Err(TextBecause::Settled)
        }
        (_, false, false) if !seen.contains(Seen::NUMBER) => Err(TextBecause::NoValuesYet),
        (true, false, false) => infer_number(evidence, constraints),
        (false, true, false) => infer_moment(seen, constraints),
        (false, false, true) => Ok(ColumnType::Boolean),
        _ => Err(TextBecause::Settled),
    }
}

fn infer_number(
    &Evidence { seen, mut whole_digits, mut scale, .. }: &Evidence,
    constraints: &Constraints,
) -> Result<ColumnType, TextBecause> {
    if (seen & Seen::CURRENCY).bits().count_ones() > 1 {
        return Err(TextBecause::Settled);
    }
    let mark = constraints.resolve_mark(seen)?;
    let is_amount = mark.is_some()
        || seen.intersects(Seen::GROUPED | Seen::CURRENCY)
        || constraints.is_mark_given
        || constraints.stored.is_some();
    if seen.contains(Seen::AMBIGUOUS_FORMAT) && !is_amount {
        return Err(TextBecause::AmbiguousNumbers);
    }
    if let Some(mark) = mark {
        let has_ambiguous_cell = |flags: MarkFlags| seen.intersects(flags.usual | flags.unusual);
        if has_ambiguous_cell(MarkFlags::new(mark)) {
            scale = scale.max(3);
        }
        if has_ambiguous_cell(MarkFlags::new(mark.opposite())) {
            whole_digits = whole_digits.max(6);
        }
    }
    let precision = [NARROW_PRECISION, WIDE_PRECISION]
        .into_iter()
        .find(|&precision| whole_digits + scale <= precision.into())
        .filter(|_| !seen.contains(Seen::NON_FINITE));
    if !seen.contains(Seen::BEYOND_FLOAT)
        && (precision.is_none() || seen.contains(Seen::PRINTED_FLOAT))
    {
        return Ok(ColumnType::Float64);
    }
    match (precision.ok_or(TextBecause::Settled)?, scale) {
        (_, 0) if !seen.contains(Seen::BEYOND_INT64) => Ok(ColumnType::Int64),
        (_, 0) if !seen.contains(Seen::BEYOND_UINT64) => Ok(ColumnType::UInt64),
        (precision, _) => Ok(ColumnType::Decimal { precision, scale: scale as u8 }),
    }
}

fn infer_moment(seen: Seen, constraints: &Constraints) -> Result<ColumnType, TextBecause> {
    let both_orders = Seen::DATE_FORMATS.map(|[_, day_first, month_first]| day_first | month_first);
    let contradictions = [Seen::ZONED | Seen::UNZONED, Seen::NANOS | Seen::BEYOND_NANOS];
    let mut formats = Seen::DATE_FORMATS.into_iter().zip(constraints.resolve_date_orders(seen));
    if contradictions.into_iter().chain(both_orders).any(|both| seen.contains(both)) {
        Err(TextBecause::Settled)
    } else if formats.any(|([any_order, ..], order)| seen.contains(any_order) && order.is_none()) {
        Err(TextBecause::AmbiguousDates)
    } else {
        Ok(get_temporal_type(seen))
    }
}

fn get_temporal_type(seen: Seen) -> ColumnType {
    if !seen.contains(Seen::TIME) {
        return ColumnType::Date;
    }
    let unit = if seen.contains(Seen::NANOS) { TimeUnit::Nano } else { TimeUnit::Micro };
    ColumnType::Timestamp { unit, zone: seen.contains(Seen::ZONED).then(|| "+00:00".into()) }
}
