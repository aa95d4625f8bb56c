"""Generates typed SQL expressions whose value does not depend on the order of rows."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from datasets import DATES, DECIMALS, TEXTS, TIMESTAMPS, UUIDS


@dataclass(frozen=True)
class Operand:
    """A column, or any other SQL that an expression can use as a leaf."""

    sql: str
    kind: str


def quote_all(texts: list[str], prefix: str = "", suffix: str = "") -> list[str]:
    return [f"{prefix}'{text}'{suffix}" for text in texts]


LITERALS = {
    "integer": ["0", "1", "1", "2", "2", "3", "5", "7", "(-1)", "(-2)", "100"],
    "float": ["0e0", "1e0", "2.5e0", "(-1e0)", *quote_all(["nan", "inf", "-0"], suffix="::double")],
    "decimal": [f"({text})" for text in [*DECIMALS, "19.994", "0.125"] if "." in text],
    "text": quote_all(TEXTS),
    "boolean": ["true", "false"],
    "date": quote_all(DATES, "DATE "),
    "timestamp": quote_all(TIMESTAMPS, "TIMESTAMP "),
    "zoned": quote_all([*TIMESTAMPS, "2024-11-03 05:30:00+00"], "TIMESTAMPTZ "),
    "uuid": quote_all(UUIDS, suffix="::uuid"),
}
SQL_TYPES = {"integer": "bigint", "float": "double", "decimal": "decimal(10, 2)", "text": "varchar"}
SQL_TYPES |= {"zoned": "timestamptz"}
NUMBERS = ["integer", "decimal", "float"]
TIMES = ["date", "timestamp", "zoned"]
KINDS = [*NUMBERS, *TIMES, "integer", "integer", "text", "text", "boolean"]

CHOICES = {
    "op": ["=", "=", "<>", "<", "<=", ">", ">="],
    "not": ["", "NOT "],
    "sign": ["+", "-"],
    "interval": quote_all(["1 day", "12 hours", "1 month", "90 minutes", "-1 year"], "INTERVAL "),
    "part": quote_all(["year", "month", "day", "hour", "minute", "second", "dow", "doy", "week"]),
    "unit": quote_all(["year", "quarter", "month", "week", "day", "hour", "second"]),
    "zone": quote_all(["UTC", "Asia/Tokyo", "America/New_York"]),
    "like": quote_all(["a%", "%a%", "_", "%", "a_c", "C:\\%", "%\\a", "%E", "%bytes", ""]),
    "regex": quote_all(["^a", "a.*", ".*", "\\w+", "\\d", "(a)(b)?", "[^a]", "^ab$", "b|é"]),
    "small": ["0", "1", "2", "3", "-1", "-2"],
    "digits": ["0", "1", "2"],
    "time_text": quote_all([*DATES, *TIMESTAMPS, "2024-03-10T07:00:00Z", "2024-11-03 01:30"]),
    "number_text": quote_all(["1", "2", "2.5", " 3 ", "-1"]),
    "uuid_text": quote_all([*UUIDS, UUIDS[1].upper()]),
}

# Either zero may represent a group, and a NaN's sign varies by processor, so no template shows the
# sign of a float zero or NaN. `$same` is the template's own kind, and `$x` one kind per template.
COMMON_TEMPLATES = """
CASE WHEN $boolean THEN $same ELSE $same END | CASE WHEN $boolean THEN $same END
CASE $x WHEN $x THEN $same WHEN $x THEN $same END | coalesce($same, $same)
nullif($same, $same) | greatest($same, $same) | least($same, $same)
"""
TEMPLATES = {
    "integer": """
        ($integer $sign $integer) | ($integer * $integer) | ($integer % 3) | (- $integer)
        abs($integer) | length($text) | strpos($text, $text) | date_part($part, $time)
        try_cast($text AS int) | try_cast($float AS int) | $decimal::bigint | $boolean::int
        ($date - $date) | ($integer & $integer) | ($integer >> $digits) | $integer::smallint
        date_part('hour', $timestamp - $timestamp) | date_part('day', $zoned - $zoned)
    """,
    "decimal": """
        ($decimal $sign $decimal) | ($decimal * $integer) | ($decimal * 1.5) | (- $decimal)
        ($integer $sign $decimal) | round($decimal, $digits) | floor($decimal) | ceil($decimal)
        abs($decimal) | $decimal::decimal(12, 1) | try_cast($float AS decimal(9, 1))
        try_cast($text AS decimal(5, 1)) | $integer::decimal | ($decimal % 0.75)
        coalesce($integer, $decimal) | trunc($decimal, $digits)
    """,
    "float": """
        ($float $sign $number) | ($number * $float) | ($number / nullif($number, 0)) | (- $float)
        ($integer / $integer) | abs($float) | floor($float) | round($float, $digits)
        $number::double | $number::float | try_cast($text AS double) | sqrt(abs($float))
        coalesce($number, $float) | CASE WHEN $boolean THEN $decimal ELSE $float END
        ($float % 2) | date_part('epoch', $time)
    """,
    "text": """
        ($text || $text) | concat($text, $exact) | upper($text) | lower($text) | trim($text)
        substr($text, $small, $digits) | substr($text, $small) | left($text, $small)
        right($text, $small) | replace($text, 'a', 'bb') | reverse($text) | lpad($text, $small, 'x')
        $exact::varchar | $time::varchar | abs($float)::varchar | $boolean::varchar
        ($timestamp - $timestamp)::varchar | ($zoned - $zoned)::varchar | $uuid::uuid::varchar
        regexp_replace($text, $regex, '<\\0$>') | split_part($text, ' ', 2) | ($text || $integer)
    """,
    "boolean": """
        ($x $op $x) | ($x $op $x) | ($x $op $x) | ($integer $op $integer) | ($number $op $number)
        ($time $op $time) | ($boolean AND $boolean) | ($boolean OR $boolean) | (NOT $boolean)
        ($boolean AND $boolean) | ($boolean OR $boolean) | ($x IS $notNULL) | ($x IS $notNULL)
        ($x IS $notDISTINCT FROM $x) | ($x $notBETWEEN $x AND $x) | ($x $notIN ($x, $x))
        ($x $notIN ($literal, $literal, $literal, $literal)) | ($x $notIN ($literal, NULL))
        ($x $op $literal) | ($x $op $literal) | ($number $notIN ($number, $number))
        ($text $notLIKE $like) | ($text $notILIKE $like) | ($text LIKE $text) | ($text ~ $regex)
        ($text LIKE 'a!%' ESCAPE '!') | ($text $notSIMILAR TO $regex) | ($boolean IS $notTRUE)
        ($time $op $time_text) | ($number $op $number_text) | ($uuid = $uuid_text)
        try_cast($text AS boolean) | $number::boolean | isnan($float) | starts_with($text, $text)
        ($timestamp - $timestamp $op $interval) | ($uuid $op $uuid)
    """,
    "date": "$time::date | ($date $sign $small::int) | try_cast($text AS date)",
    "timestamp": """
        $time::timestamp | ($date $sign $interval) | ($timestamp $sign $interval)
        date_trunc($unit, $timestamp) | date_trunc($unit, $date) | try_cast($text AS timestamp)
        ($zoned AT TIME ZONE $zone) | coalesce($date, $timestamp)
        $timestamp::timestamp(0)::timestamp
    """,
    "zoned": """
        $time::timestamptz | ($zoned $sign $interval) | date_trunc($unit, $zoned)
        ($timestamp AT TIME ZONE $zone) | try_cast($text AS timestamptz) | coalesce($time, $zoned)
        to_timestamp($integer)
    """,
}
KIND_GROUPS = {"number": NUMBERS, "time": TIMES, "exact": ["integer", "decimal"]}
PLACEHOLDER_NAMES = [*LITERALS, *CHOICES, *KIND_GROUPS, "same", "x", "literal"]
PLACEHOLDER = re.compile(rf"\$({'|'.join(sorted(PLACEHOLDER_NAMES, key=len, reverse=True))})")


def split_templates(text: str) -> list[str]:
    return re.split(r" \| |\n *", text.strip())


@dataclass(frozen=True)
class ExpressionGenerator:
    random: Random
    operands: list[Operand]
    generate_subquery: Callable[[str], str] | None = None
    """Returns a subquery expression of a kind."""

    def generate_literal(self, kind: str) -> str:
        if self.random.random() < 0.05:
            return f"NULL::{SQL_TYPES.get(kind, kind)}"
        return self.random.choice(LITERALS[kind])

    def generate_leaf(self, kind: str) -> str:
        candidates = [operand.sql for operand in self.operands if operand.kind == kind]
        if candidates and self.random.random() < 0.8:
            return self.random.choice(candidates)
        return self.generate_literal(kind)

    def generate(self, kind: str, depth: int) -> str:
        random = self.random
        if depth <= 0 or kind == "uuid":
            return self.generate_leaf(kind)
        if self.generate_subquery and random.random() < (0.3 if kind == "boolean" else 0.08):
            return self.generate_subquery(kind)
        is_common = random.random() < (0.08 if kind == "boolean" else 0.25)
        template = random.choice(
            split_templates(COMMON_TEMPLATES if is_common else TEMPLATES[kind])
        )
        kinds = {"same": kind, "x": random.choice(KINDS)}

        def fill_placeholder(match: re.Match[str]) -> str:
            name = match[1]
            if name in CHOICES:
                return random.choice(CHOICES[name])
            if name == "literal":
                return self.generate_literal(kinds["x"])
            operand_kind = kinds.get(name) or random.choice(KIND_GROUPS.get(name, [name]))
            sql = self.generate(operand_kind, random.randint(0, depth - 1))
            # A typed literal binds less tightly than `::`.
            return f"({sql})" if template.startswith("::", match.end()) else sql

        return PLACEHOLDER.sub(fill_placeholder, template)
