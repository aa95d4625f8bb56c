//! Which condition does this SQL text mean?
//!
//! Numbers keep their exact value, and what `Expr` cannot express is refused by name. Columns and
//! types are checked later, when the condition meets a query.

use std::thread;

use sqlparser::ast::{self, BinaryOperator, DataType, InTarget, TimezoneInfo, UnaryOperator};
use sqlparser::dialect::Dialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use super::{CompareOp, Expr, MAX_EXPR_DEPTH, lit};
use crate::{Error, Result, Value};

/// Enough for `MAX_EXPR_DEPTH` levels of the parser, unoptimised. Only what is used is touched.
const BASE_STACK_BYTES: usize = 64 << 20;
const STACK_BYTES_PER_OPERATOR: usize = 512;
const MAX_DIGITS: u32 = 38;

impl Expr {
    /// Reads a condition written as in SQL's `WHERE`.
    ///
    /// It may hold comparisons, `IN`, `BETWEEN`, `LIKE`, `ILIKE`, `IS NULL`, `IS DISTINCT FROM`,
    /// `IS TRUE`, `IS FALSE`, `AND`, `OR` and `NOT`, over columns and literals.
    ///
    /// ```
    /// use skipstone::{Expr, col};
    ///
    /// let parsed = Expr::parse("seats > 300 AND model LIKE 'A3%'")?;
    /// assert_eq!(parsed, col("seats").gt(300).and(col("model").like("A3%")));
    /// # Ok::<(), skipstone::Error>(())
    /// ```
    pub fn parse(text: &str) -> Result<Self> {
        let tokens = Tokenizer::new(&Conditions, text).tokenize_with_location();
        let tokens = tokens.map_err(|error| syntax_error(error.into()))?;
        // sqlparser nests a chain of operators a level for each, and frees it recursively, so it
        // runs on a stack made to measure.
        let operators = tokens.iter().filter(|token| may_be_operator(&token.token)).count();
        let stack = BASE_STACK_BYTES + operators * STACK_BYTES_PER_OPERATOR;
        thread::Builder::new()
            .stack_size(stack)
            .spawn(move || condition(&syntax_tree(tokens).map_err(syntax_error)?, 0))
            .map_err(|cause| invalid(format!("cannot start reading the condition: {cause}")))?
            .join()
            .map_err(|_| Error::internal("the SQL parser panicked"))?
    }
}

/// Standard SQL, with names in any alphabet and as few reserved words as can be.
#[derive(Debug)]
struct Conditions;

impl Dialect for Conditions {
    fn is_identifier_start(&self, c: char) -> bool {
        c.is_alphabetic() || c == '_'
    }

    fn is_identifier_part(&self, c: char) -> bool {
        c.is_alphanumeric() || c == '_'
    }

    fn is_reserved_for_identifier(&self, keyword: Keyword) -> bool {
        keyword == Keyword::NOT
    }

    /// `interval` is a column unless a value follows it.
    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<ast::Expr, ParserError>> {
        let [word, next] = parser.peek_tokens();
        let is_column = matches!(word, Token::Word(word) if word.keyword == Keyword::INTERVAL)
            && !matches!(next, Token::Number(..) | Token::SingleQuotedString(_));
        is_column.then(|| parser.parse_identifier().map(ast::Expr::Identifier))
    }
}

fn may_be_operator(token: &Token) -> bool {
    use Token::{Comma, Number, SingleQuotedString, Whitespace};
    !matches!(token, Whitespace(_) | Comma | Number(..) | SingleQuotedString(_))
}

fn syntax_tree(tokens: Vec<TokenWithSpan>) -> Result<ast::Expr, ParserError> {
    let parser = Parser::new(&Conditions).with_recursion_limit(MAX_EXPR_DEPTH);
    let mut parser = parser.with_tokens_with_locations(tokens);
    let tree = parser.parse_expr()?;
    match parser.peek_token() {
        end if end.token == Token::EOF => Ok(tree),
        extra => parser.expected("AND, OR or the end", extra),
    }
}

fn invalid(problem: impl Into<String>) -> Error {
    Error::InvalidQuery(problem.into())
}

fn too_deep() -> Error {
    invalid(format!("the condition nests more than {MAX_EXPR_DEPTH} levels deep"))
}

fn syntax_error(error: ParserError) -> Error {
    match error {
        ParserError::RecursionLimitExceeded => too_deep(),
        ParserError::TokenizerError(problem) | ParserError::ParserError(problem) => {
            invalid(format!(
                "the condition is not valid SQL. {problem}. Text goes in single quotes, and a column \
             name with spaces or symbols in double quotes"
            ))
        }
    }
}

fn unsupported(tree: &ast::Expr) -> Error {
    use ast::Expr as Sql;
    let what = match tree {
        Sql::BinaryOp { op, .. } => format!("the operator {op} in this place"),
        Sql::UnaryOp { op, .. } => format!("the operator {op} in this place"),
        Sql::Function(function) => format!("the function {}", function.name),
        Sql::Cast { .. } | Sql::TypedString(_) => "a cast other than of text to a time".into(),
        Sql::In { target: InTarget::Subquery(_), .. } | Sql::Subquery(_) | Sql::Exists { .. } => {
            "a subquery (a semi or anti join does its work)".into()
        }
        Sql::Value(value) => format!("the value {value}"),
        Sql::Case { .. } => "CASE".into(),
        Sql::Extract { .. } => "EXTRACT".into(),
        Sql::Interval(_) => "INTERVAL".into(),
        Sql::Tuple(_) => "a row of values".into(),
        _ => "this kind of expression".into(),
    };
    invalid(format!(
        "{what} is not supported. A condition tests columns and values with =, <>, <, <=, >, >=, \
         IN, BETWEEN, LIKE, ILIKE and IS, and combines the tests with AND, OR and NOT"
    ))
}

fn condition(tree: &ast::Expr, depth: usize) -> Result<Expr> {
    use ast::Expr as Sql;
    if depth > MAX_EXPR_DEPTH {
        return Err(too_deep());
    }
    let inner = |tree| condition(tree, depth + 1);
    Ok(match tree {
        Sql::Nested(tree) => inner(tree)?,
        Sql::UnaryOp { op: UnaryOperator::Not, expr } => !inner(expr)?,
        Sql::BinaryOp { op: op @ (BinaryOperator::And | BinaryOperator::Or), .. } => {
            let terms = chain(tree, op).into_iter().map(inner).collect::<Result<Vec<_>>>()?;
            let join = if *op == BinaryOperator::And { Expr::and } else { Expr::or };
            terms.into_iter().reduce(join).ok_or_else(|| unsupported(tree))?
        }
        Sql::BinaryOp { left, op, right } => {
            let op = comparison(op).ok_or_else(|| unsupported(tree))?;
            operand(left)?.compare(op, operand(right)?)
        }
        Sql::In { expr, target: InTarget::List(list), negated, .. } => {
            let values = list.iter().map(|item| value(item, "IN")).collect::<Result<Vec<_>>>()?;
            negated_if(*negated, operand(expr)?.is_in(values))
        }
        Sql::Between { expr, negated, low, high } => {
            negated_if(*negated, operand(expr)?.between(operand(low)?, operand(high)?))
        }
        Sql::Like { negated, any: false, expr, pattern, escape_char }
        | Sql::ILike { negated, any: false, expr, pattern, escape_char } => {
            let like = Expr::Like {
                text: Box::new(operand(expr)?),
                pattern: text(pattern, "LIKE")?,
                escape: escape_char.as_deref().map_or(Ok(None), escape)?,
                ignore_case: matches!(tree, Sql::ILike { .. }),
            };
            negated_if(*negated, like)
        }
        Sql::IsNull(tested) => operand(tested)?.is_null(),
        Sql::IsNotNull(tested) => operand(tested)?.is_not_null(),
        Sql::IsTrue(tested) => is(inner(tested)?, true),
        Sql::IsFalse(tested) => is(inner(tested)?, false),
        Sql::IsNotTrue(tested) => !is(inner(tested)?, true),
        Sql::IsNotFalse(tested) => !is(inner(tested)?, false),
        Sql::IsNotDistinctFrom(left, right) => not_distinct(operand(left)?, operand(right)?),
        Sql::IsDistinctFrom(left, right) => !not_distinct(operand(left)?, operand(right)?),
        _ => operand(tree)?,
    })
}

/// The terms of `a op b op c`, in order, found without recursion.
fn chain<'a>(tree: &'a ast::Expr, joiner: &BinaryOperator) -> Vec<&'a ast::Expr> {
    let (mut terms, mut rest) = (Vec::new(), tree);
    while let ast::Expr::BinaryOp { left, op, right } = rest
        && op == joiner
    {
        terms.push(&**right);
        rest = left;
    }
    terms.push(rest);
    terms.reverse();
    terms
}

fn comparison(op: &BinaryOperator) -> Option<CompareOp> {
    Some(match op {
        BinaryOperator::Eq => CompareOp::Eq,
        BinaryOperator::NotEq => CompareOp::NotEq,
        BinaryOperator::Lt => CompareOp::Lt,
        BinaryOperator::LtEq => CompareOp::LtEq,
        BinaryOperator::Gt => CompareOp::Gt,
        BinaryOperator::GtEq => CompareOp::GtEq,
        _ => return None,
    })
}

fn negated_if(negated: bool, condition: Expr) -> Expr {
    if negated { !condition } else { condition }
}

/// `condition IS TRUE` or `IS FALSE`. It is never unknown, so NOT gives its complement.
fn is(condition: Expr, wanted: bool) -> Expr {
    let operands = match condition {
        Expr::Not(inner) => return is(*inner, !wanted),
        Expr::And(terms) if wanted => return Expr::And(each_is(terms, wanted)),
        Expr::Or(terms) if !wanted => return Expr::And(each_is(terms, wanted)),
        Expr::And(terms) | Expr::Or(terms) => return Expr::Or(each_is(terms, wanted)),
        // A NULL in the list makes every miss unknown, and has no other effect.
        Expr::InList(tested, mut values) if values.contains(&Value::Null) => {
            values.retain(|value| *value != Value::Null);
            return is(Expr::InList(tested, values), true).and(lit(wanted));
        }
        Expr::Compare(ref left, _, ref right) => vec![&**left, &**right],
        Expr::InList(ref tested, _) | Expr::Like { text: ref tested, .. } => vec![&**tested],
        Expr::Column(_) | Expr::Literal(_) => vec![&condition],
        Expr::IsNull(_) => vec![],
    };
    let known: Vec<Expr> =
        operands.into_iter().filter(|o| may_be_null(o)).map(|o| o.clone().is_not_null()).collect();
    known.into_iter().fold(negated_if(!wanted, condition), Expr::and)
}

fn each_is(terms: Vec<Expr>, wanted: bool) -> Vec<Expr> {
    terms.into_iter().map(|term| is(term, wanted)).collect()
}

fn may_be_null(operand: &Expr) -> bool {
    matches!(operand, Expr::Column(_) | Expr::Literal(Value::Null))
}

fn not_distinct(left: Expr, right: Expr) -> Expr {
    let equal = is(left.clone().eq(right.clone()), true);
    match may_be_null(&left) && may_be_null(&right) {
        true => equal.or(left.is_null().and(right.is_null())),
        false => equal,
    }
}

/// A column or a literal.
fn operand(tree: &ast::Expr) -> Result<Expr> {
    use ast::Expr as Sql;
    let literal = match tree {
        Sql::Nested(tree) => return operand(tree),
        Sql::Identifier(name) => return Ok(Expr::Column(name.value.clone())),
        Sql::CompoundIdentifier(parts) => {
            let parts: Vec<&str> = parts.iter().map(|part| part.value.as_str()).collect();
            return Ok(Expr::Column(parts.join(".")));
        }
        Sql::Value(value) => literal(&value.value)?,
        Sql::UnaryOp { op: op @ (UnaryOperator::Minus | UnaryOperator::Plus), expr } => {
            let sign: i8 = if *op == UnaryOperator::Minus { -1 } else { 1 };
            match operand(expr)? {
                Expr::Literal(Value::Number { digits, scale }) => {
                    Some(Value::Number { digits: digits * i128::from(sign), scale })
                }
                Expr::Literal(Value::Float(float)) => Some(Value::Float(float * f64::from(sign))),
                _ => None,
            }
        }
        Sql::TypedString(typed) => time(&typed.value.value, &typed.data_type)?,
        Sql::Cast { expr, data_type, format: None, .. } => match &**expr {
            Sql::Value(value) => time(&value.value, data_type)?,
            _ => None,
        },
        _ => None,
    };
    literal.map(Expr::Literal).ok_or_else(|| unsupported(tree))
}

fn value(tree: &ast::Expr, keyword: &str) -> Result<Value> {
    match operand(tree)? {
        Expr::Literal(value) => Ok(value),
        column => Err(invalid(format!(
            "{keyword} takes values, and {column} names a column. Text goes in single quotes"
        ))),
    }
}

fn text(tree: &ast::Expr, keyword: &str) -> Result<String> {
    match value(tree, keyword)? {
        Value::Text(text) => Ok(text),
        other => Err(invalid(format!("{keyword} takes text in single quotes, not {other}"))),
    }
}

fn escape(tree: &ast::Expr) -> Result<Option<char>> {
    let escape = Some(text(tree, "ESCAPE")?).filter(|escape| !escape.is_empty());
    escape
        .map(|escape| escape.parse())
        .transpose()
        .map_err(|_| invalid("ESCAPE takes one character"))
}

fn literal(value: &ast::Value) -> Result<Option<Value>> {
    Ok(match value {
        ast::Value::Null => Some(Value::Null),
        ast::Value::Boolean(value) => Some(Value::Boolean(*value)),
        ast::Value::SingleQuotedString(text) => Some(text.into()),
        ast::Value::Number(text, _) => Some(number(text)?),
        ast::Value::HexStringLiteral(hex) => {
            let byte = |at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok();
            (0..hex.len()).step_by(2).map(byte).collect::<Option<_>>().map(Value::Binary)
        }
        _ => None,
    })
}

/// Exact wherever 38 digits can hold it. Past that, only a number with an exponent is rounded.
fn number(text: &str) -> Result<Value> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let exact = || {
        let scale = i64::try_from(fraction.len()).ok()? - i64::from(exponent.parse::<i32>().ok()?);
        let zeros = 10i128.checked_pow((-scale).max(0).try_into().ok()?)?;
        let digits = format!("{whole}{fraction}").parse::<i128>().ok()?.checked_mul(zeros)?;
        let scale = u8::try_from(scale.max(0)).ok().filter(|&s| u32::from(s) <= MAX_DIGITS)?;
        (digits < 10i128.pow(MAX_DIGITS)).then_some(Value::Number { digits, scale })
    };
    let rounded = || {
        let float = text.parse::<f64>().ok().filter(|float| float.is_finite() && *float != 0.0);
        float.filter(|_| mantissa != text).map(Value::Float)
    };
    exact().or_else(rounded).ok_or_else(|| {
        invalid(format!("{text} is out of range: an exact number has at most {MAX_DIGITS} digits"))
    })
}

/// `DATE '...'` and the like; `None` for any other type.
fn time(value: &ast::Value, data_type: &DataType) -> Result<Option<Value>> {
    use TimezoneInfo::{Tz, WithTimeZone};
    let (ast::Value::SingleQuotedString(text), DataType::Date | DataType::Timestamp(None, _)) =
        (value, data_type)
    else {
        return Ok(None);
    };
    match (Value::parse_time(text), data_type) {
        (None, _) | (Some(Value::Timestamp { .. }), DataType::Date) => Err(invalid(format!(
            "{text:?} is not a {data_type}: write DATE '2024-02-29' or TIMESTAMP '2024-02-29 13:45:00'"
        ))),
        // With no offset it stays a local time, which is read in the query's time zone.
        (time, DataType::Timestamp(_, Tz | WithTimeZone)) => Ok(time),
        (Some(Value::Timestamp { zoned: true, .. }), _) => Err(invalid(format!(
            "{text:?} has an offset, which a TIMESTAMP cannot hold: write TIMESTAMPTZ '{text}'"
        ))),
        (time, _) => Ok(time),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::col;

    fn parse(text: &str) -> Expr {
        Expr::parse(text).unwrap()
    }

    #[test]
    fn literals_are_exact() {
        let number = |digits, scale| Value::Number { digits, scale };
        for (text, value) in [
            ("-0.10", number(-10, 2)),
            ("9007199254740993", number(9_007_199_254_740_993, 0)),
            ("-9223372036854775808", i64::MIN.into()),
            ("1.5e3", number(1500, 0)),
            (".5E-2", number(5, 3)),
            ("-1e300", Value::Float(-1e300)),
            ("'it''s \\'", "it's \\".into()),
            ("x'00ff'", vec![0, 255].into()),
            ("DATE '1970-01-02'", Value::Date(1)),
            ("'1970-01-02'::date", Value::Date(1)),
            ("TIMESTAMP '1970-01-01 00:00'", Value::Timestamp { nanos: 0, zoned: false }),
            ("TIMESTAMPTZ '1970-01-01 01:00+01'", Value::Timestamp { nanos: 0, zoned: true }),
        ] {
            assert_eq!(parse(&format!("a={text}")), col("a").eq(value), "{text}");
        }
    }

    #[test]
    fn names_may_be_quoted_qualified_or_keywords() {
        assert_eq!(parse(r#"t."a ""b""" < größe"#), col("t.a \"b\"").lt(col("größe")));
        for name in ["user", "date", "year", "interval", "floor", "text", "end", "order", "case"] {
            assert_eq!(parse(&format!("{name} = 1")), col(name).eq(1));
            assert_eq!(parse(&format!("{name} IS NULL")), col(name).is_null());
            assert_eq!(parse(&format!("{name} IN (1, 2)")), col(name).is_in([1, 2]));
            assert_eq!(parse(&format!("{name} NOT LIKE 'a'")), !col(name).like("a"));
            assert_eq!(parse(&format!("{name} BETWEEN 1 AND 2")), col(name).between(1, 2));
        }
    }

    #[test]
    fn refusals_name_their_cause() {
        for (text, cause) in [
            ("a + 1 > 2", "the operator +"),
            ("lower(a) = 'x'", "the function lower"),
            ("a IN (SELECT 1)", "a subquery"),
            ("a IN (b)", "b names a column"),
            ("a = 1 b", "found: b"),
            ("a = 'x", "Unterminated"),
            ("", "not valid SQL"),
            ("a = DATE '2023-02-29'", "is not a DATE"),
            ("a = TIMESTAMP '2024-01-01 00:00+09'", "write TIMESTAMPTZ"),
            ("a LIKE 'x' ESCAPE 'ab'", "one character"),
            ("a = 1000000000000000000000000000000000000001", "38 digits"),
        ] {
            let message = Expr::parse(text).unwrap_err().to_string();
            assert!(message.contains(cause), "{text}: {message}");
        }
    }

    #[test]
    fn long_and_deep_conditions_do_not_overflow_the_stack() {
        const TERMS: usize = 300_000;
        let chain = vec!["a"; TERMS].join(" OR ");
        assert!(matches!(parse(&chain), Expr::Or(terms) if terms.len() == TERMS));
        let sum = vec!["1"; TERMS].join("+");
        let prefixes = ["(", "NOT ", "- ", "f(", "(SELECT "].map(|start| start.repeat(1000) + "a");
        for text in prefixes.into_iter().chain([sum, format!("a{}", " IS TRUE".repeat(1000))]) {
            assert!(Expr::parse(&text).is_err(), "{}", &text[..20]);
        }
    }
}
