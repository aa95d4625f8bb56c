"""Generates queries that have exactly one correct result."""

from dataclasses import dataclass, field, replace
from random import Random

from datasets import COLUMN_KINDS, TABLE_NAMES
from expressions import CHOICES, KINDS, NUMBERS, TIMES, ExpressionGenerator, Operand

JOIN_KINDS = ["", "", "", "LEFT ", "LEFT ", "RIGHT ", "FULL ", "SEMI ", "ANTI "]
DIRECTIONS = ["", "", " DESC", " NULLS FIRST", " DESC NULLS FIRST"]
ROW_FRAMES = [
    "ROWS BETWEEN 2 PRECEDING AND CURRENT ROW",
    "ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING",
    "ROWS BETWEEN 3 PRECEDING AND 1 PRECEDING",
    "ROWS UNBOUNDED PRECEDING",
]


@dataclass(frozen=True)
class Relation:
    """A FROM clause, or a part of one."""

    sql: str
    columns: list[Operand]
    keys: list[str] = field(default_factory=list)
    """Columns with many distinct values, on which a large join stays small."""
    row_id: str | None = None
    """A column that is unique in the relation."""


@dataclass(frozen=True)
class Query:
    sql: str
    is_ordered: bool


def narrow_decimal(sql: str, kind: str) -> str:
    """A sum has 38 digits in DuckDB, which then rounds any decimal of a greater scale beside it."""
    return f"CAST({sql} AS decimal(18, 4))" if kind == "decimal" else sql


class QueryGenerator:
    def __init__(self, random: Random, is_large: bool) -> None:
        self.random = random
        self.is_large = is_large
        self.alias_count = 0
        self.cte_relations: list[tuple[str, list[str]]] = []
        # How many more joins and subqueries the statement may have.
        self.budget = random.choice([1, 2, 3] if is_large else [0, 1, 2, 3, 4, 5])

    def is_chosen(self, probability: float) -> bool:
        return self.random.random() < probability

    def spend_budget(self, probability: float) -> bool:
        is_spent = self.budget > 0 and self.is_chosen(probability)
        self.budget -= is_spent
        return is_spent

    def generate_alias(self) -> str:
        self.alias_count += 1
        return f"a{self.alias_count}"

    def generate_kinds(self) -> list[str]:
        return ["integer", *self.random.choices(KINDS, k=self.random.randint(0, 3))]

    def generate_expression(self, kind: str, columns: list[Operand], max_depth: int = 2) -> str:
        depth = self.random.randint(kind == "boolean", max_depth)
        return ExpressionGenerator(self.random, columns).generate(kind, depth)

    def generate_with_subqueries(self, kind: str, relation: Relation, outer: list[Operand]) -> str:
        def generate_subquery(kind: str) -> str:
            if self.spend_budget(1):
                return self.generate_subquery(kind, relation)
            return self.generate_expression(kind, relation.columns, 1)

        generator = ExpressionGenerator(self.random, relation.columns + outer, generate_subquery)
        return generator.generate(kind, self.random.randint(kind == "boolean", 3))

    def generate_table(self) -> Relation:
        alias = self.generate_alias()
        if self.cte_relations and self.is_chosen(0.5):
            source, kinds = self.random.choice(self.cte_relations)
        elif self.spend_budget(0.2):
            kinds = self.generate_kinds()
            source = f"({self.generate_query(kinds, is_nested=True).sql})"
        elif not self.is_large and self.is_chosen(0.05):
            kinds = self.generate_kinds()
            rows = [
                ", ".join(self.generate_expression(kind, [], 1) for kind in kinds) for _ in range(3)
            ]
            names = ", ".join(f"c{index}" for index in range(len(kinds)))
            source = f"(FROM (VALUES ({'), ('.join(rows)})) v({names}))"
        else:
            columns = [Operand(f"{alias}.{name}", kind) for name, kind in COLUMN_KINDS.items()]
            sql = f"{self.random.choice(TABLE_NAMES)} {alias}"
            return Relation(sql, columns, [f"{alias}.id", f"{alias}.n"], f"{alias}.n")
        columns = [Operand(f"{alias}.c{index}", kind) for index, kind in enumerate(kinds)]
        return Relation(f"{source} {alias}", columns, [f"{alias}.c0"])

    def generate_match(self, left: Relation, right: Relation) -> str:
        """Returns a condition between two relations, most often an equality."""
        random = self.random
        terms = []
        if self.is_large or self.is_chosen(0.5):
            offset = random.choice(["", "", "", " + 1"])
            terms.append(f"{random.choice(left.keys)}{offset} = {random.choice(right.keys)}")
        while not terms or self.is_chosen(0.3):
            first = random.choice(left.columns)
            group = next((kinds for kinds in (NUMBERS, TIMES) if first.kind in kinds), [])
            kinds = group if group and self.is_chosen(0.3) else [first.kind]
            others = [column.sql for column in right.columns if column.kind in kinds]
            if others and self.is_chosen(0.75):
                op = random.choice(["=", "=", "=", "IS NOT DISTINCT FROM", *CHOICES["op"]])
                terms.append(f"({first.sql} {op} {random.choice(others)})")
            else:
                columns = random.choice([left.columns, right.columns, left.columns + right.columns])
                terms.append(self.generate_expression("boolean", columns))
        return (" AND " if self.is_large or self.is_chosen(0.9) else " OR ").join(terms)

    def generate_lateral(self, outer: Relation, inner: Relation) -> Relation:
        alias, kinds = self.generate_alias(), self.generate_kinds()
        generate_item = self.random.choice([self.generate_aggregate, self.generate_expression])
        items = [f"{generate_item(kind, inner.columns)} AS c{n}" for n, kind in enumerate(kinds)]
        select = f"SELECT {self.random.choice(['', '', 'DISTINCT '])}{', '.join(items)}"
        rest = f"FROM {inner.sql} WHERE {self.generate_match(outer, inner)}"
        columns = [Operand(f"{alias}.c{index}", kind) for index, kind in enumerate(kinds)]
        return Relation(f"LATERAL ({select} {rest}) {alias}", columns, [f"{alias}.c0"])

    def generate_from(self) -> Relation:
        relation = self.generate_table()
        while self.spend_budget(0.5):
            right = self.generate_from() if self.is_chosen(0.2) else self.generate_table()
            right_sql = right.sql if right.sql.count(" JOIN ") == 0 else f"({right.sql})"
            right_sql = right.sql if right.row_id or len(right.keys) == 1 else right_sql
            kind = self.random.choice(JOIN_KINDS)
            if not self.is_large and self.is_chosen(0.05):
                kind, sql = "CROSS ", f"{relation.sql} CROSS JOIN {right_sql}"
            elif kind in ("", "LEFT ") and not self.is_large and self.is_chosen(0.1):
                right = self.generate_lateral(relation, right)
                sql = f"{relation.sql} {kind}JOIN {right.sql} ON true"
            else:
                condition = self.generate_match(relation, right)
                sql = f"{relation.sql} {kind}JOIN {right_sql} ON {condition}"
            if kind in ("SEMI ", "ANTI "):
                relation = Relation(sql, relation.columns, relation.keys * 2)
            else:
                relation = Relation(
                    sql, relation.columns + right.columns, relation.keys + right.keys
                )
        return relation

    def generate_aggregate(self, kind: str, columns: list[Operand], is_window: bool = False) -> str:
        random = self.random
        value = self.generate_expression(kind, columns, 1)
        calls = [f"min({value})", f"max({value})"]
        distinct = "DISTINCT " if not is_window and self.is_chosen(0.25) else ""
        if kind == "integer":
            counted = self.generate_expression(random.choice(KINDS), columns, 1)
            calls += ["count(*)", f"count({distinct}{counted})", f"sum({distinct}{value})"] * 2
        elif kind == "decimal":
            calls += [f"sum({distinct}{value})"] * 2
        elif kind == "float":
            # Only stored values are added, since their sums are exact in any order.
            stored = [each.sql for each in columns if each.kind in NUMBERS and ".c" not in each.sql]
            floats = [sql for sql in stored if sql.endswith((".f", ".r"))]
            if floats:
                calls += [f"sum({distinct}{random.choice(floats)})"]
                calls += [f"avg({distinct}{random.choice(stored)})"] * 2
                calls += [] if is_window else [f"median({random.choice(stored)}::double)"]
        elif kind == "boolean":
            calls += [f"bool_and({value})", f"bool_or({value})"]
        elif kind == "text" and not is_window and not self.is_large:
            calls += [f"string_agg({distinct}{value}, ',' ORDER BY {value})"]
        call = random.choice(calls)
        if self.is_chosen(0.15):
            call += f" FILTER (WHERE {self.generate_expression('boolean', columns, 1)})"
        return call if is_window else narrow_decimal(call, kind)

    def generate_window(self, kind: str, relation: Relation) -> str:
        random, columns = self.random, relation.columns
        partition = ""
        if self.is_large or self.is_chosen(0.6):
            key = random.choice(relation.keys) if self.is_large else random.choice(columns).sql
            partition = f"PARTITION BY {key} "
        order_key = random.choice(columns)
        order = f"ORDER BY {order_key.sql}{random.choice(DIRECTIONS)}"
        aggregate = self.generate_aggregate(kind, columns, is_window=True)
        windows = [f"{aggregate} OVER ({partition})", f"{aggregate} OVER ({partition}{order})"]
        if order_key.kind in NUMBERS:
            frame = "RANGE BETWEEN 1 PRECEDING AND 2 FOLLOWING"
            windows += [f"{aggregate} OVER ({partition}{order} {frame})"]
        calls = {"integer": ["rank()", "dense_rank()"], "float": ["percent_rank()", "cume_dist()"]}
        windows += [f"{call} OVER ({partition}{order})" for call in calls.get(kind, [])]
        if relation.row_id:
            total = f"{partition}{order}, {relation.row_id}"
            value, frame = self.generate_expression(kind, columns, 1), random.choice(ROW_FRAMES)
            nulls = random.choice(["", "", " IGNORE NULLS"])
            windows += [
                f"{aggregate} OVER ({total} {frame})",
                f"{aggregate} OVER ({total} {frame})",
                f"{random.choice(['lag', 'lead'])}({value}, {random.randint(0, 2)}) OVER ({total})",
                f"{random.choice(['first', 'last'])}_value({value}{nulls}) OVER ({total} {frame})",
                f"nth_value({value}, 2) OVER ({total} {frame})",
            ]
            if kind == "integer":
                windows += [f"row_number() OVER ({total})", f"ntile(3) OVER ({total})"]
        return narrow_decimal(random.choice(windows), kind)

    def generate_subquery(self, kind: str, outer: Relation) -> str:
        random = self.random
        inner = self.generate_from()
        terms = [self.generate_match(outer, inner)] if self.is_chosen(0.65) else []
        if self.is_chosen(0.4):
            terms.append(self.generate_with_subqueries("boolean", inner, []))
        rest = f"FROM {inner.sql}" + (f" WHERE ({') AND ('.join(terms)})" if terms else "")
        shape = random.choice(["exists", "exists", "in", "in", "quantified", "scalar"])
        having = f" HAVING count(*) {random.choice(CHOICES['op'])} {random.randint(0, 2)}"
        if kind != "boolean" or shape == "scalar":
            aggregate = self.generate_aggregate(kind, inner.columns)
            aggregate = random.choice([aggregate] * 3 + [f"coalesce({aggregate}, NULL)"])
            return f"(SELECT {aggregate} {rest}{having if self.is_chosen(0.1) else ''})"
        negation = random.choice(CHOICES["not"])
        if shape == "exists":
            group = f" GROUP BY {random.choice(inner.columns).sql}"
            tails = [having, group, group + having, " LIMIT 1", " OFFSET 1", " LIMIT 0"]
            tail = random.choice(tails) if self.is_chosen(0.3) else ""
            item = "count(*)" if "HAVING" in tail or self.is_chosen(0.05) else "1"
            return f"({negation}EXISTS (SELECT {item} {rest}{tail}))"
        value_kind = random.choice(KINDS)
        value = self.generate_expression(value_kind, outer.columns, 1)
        if self.is_chosen(0.15):
            item = self.generate_aggregate(value_kind, inner.columns)
            rest += random.choice(["", f" GROUP BY {random.choice(inner.columns).sql}"])
        else:
            item_kind = random.choice(NUMBERS) if value_kind in NUMBERS else value_kind
            item = random.choice(["", "", "DISTINCT "])
            item += self.generate_expression(item_kind, inner.columns, 1)
        if shape == "in":
            return f"({value} {negation}IN (SELECT {item} {rest}))"
        quantifier = f"{random.choice(CHOICES['op'])} {random.choice(['ANY', 'ALL'])}"
        return f"({value} {quantifier} (SELECT {item} {rest}))"

    def generate_select(self, kinds: list[str], is_nested: bool) -> str:
        random = self.random
        relation = self.generate_from()
        rest = f"FROM {relation.sql}"
        if self.is_chosen(0.6):
            rest += f" WHERE {self.generate_with_subqueries('boolean', relation, [])}"
        # A large derived table starts with a key, on which it is joined.
        first_items = [random.choice(relation.keys)] if self.is_large and is_nested else []
        shape = random.choice(["plain", "plain", "aggregate", "aggregate", "window"])
        if shape == "aggregate":
            keys = [Operand(sql, "integer") for sql in first_items]
            keys += random.sample(
                relation.columns, min(random.randint(0, 2), len(relation.columns))
            )
            if self.is_chosen(0.2):
                key_kind = random.choice(KINDS)
                key = self.generate_expression(key_kind, relation.columns)
                keys += [Operand(key, key_kind)] if "a" in key and "." in key else []

            def generate_item(kind: str) -> str:
                aggregate = Operand(self.generate_aggregate(kind, relation.columns), kind)
                if self.is_chosen(0.5):
                    return aggregate.sql
                return self.generate_expression(kind, [*keys, aggregate], 1)

            items = [generate_item(kind) for kind in kinds]
            if keys:
                listed = ", ".join(dict.fromkeys(key.sql for key in keys))
                sets = [f"ROLLUP ({listed})", f"CUBE ({listed})", f"GROUPING SETS (({listed}), ())"]
                rest += f" GROUP BY {random.choice(sets) if self.is_chosen(0.15) else listed}"
            if keys and self.is_chosen(0.3):
                rest += f" HAVING {generate_item('boolean')}"
        elif shape == "window":
            items = [self.generate_window(kind, relation) for kind in kinds]
            if self.is_chosen(0.2):
                rest += f" QUALIFY {self.generate_window('integer', relation)} <= 2"
        else:
            items = [self.generate_with_subqueries(kind, relation, []) for kind in kinds]
        items[: len(first_items)] = first_items
        named = ", ".join(f"{item} AS c{index}" for index, item in enumerate(items))
        return f"SELECT {'DISTINCT ' if self.is_chosen(0.15) else ''}{named} {rest}"

    def generate_query(self, kinds: list[str], is_nested: bool = False) -> Query:
        random = self.random
        sql = self.generate_select(kinds, is_nested)
        if self.spend_budget(0.15):
            op = random.choice(["UNION ALL", "UNION ALL", "UNION", "INTERSECT", "EXCEPT"])
            sql = f"{sql} {op} {self.generate_select(kinds, is_nested)}"
        is_ordered = self.is_chosen(0.3)
        if is_ordered:
            indexes = random.sample(range(len(kinds)), len(kinds))
            keys = [f"c{index}{random.choice(DIRECTIONS)}" for index in indexes]
            sql += f" ORDER BY {', '.join(keys)}"
            sql += random.choice(["", " LIMIT 1", " LIMIT 5", " LIMIT 3 OFFSET 2"])
        return Query(sql, is_ordered)

    def generate_using_join(self) -> Query:
        random = self.random
        left, right = random.sample(TABLE_NAMES, 2)
        keys = ", ".join(dict.fromkeys(["id", *random.sample(list(COLUMN_KINDS), 1)]))
        items = random.choice(["*", "*", f"id, {right}.id, {left}.s", f"{right}.*"])
        join = f"{left} {random.choice(['', 'LEFT '])}JOIN {right} USING ({keys})"
        condition = random.choice(["true", "id > 1", f"{right}.id IS NULL"])
        return Query(f"SELECT {items} FROM {join} WHERE {condition}", is_ordered=False)

    def generate_statement(self) -> Query:
        if not self.is_large and self.is_chosen(0.01):
            return self.generate_using_join()
        if not self.spend_budget(0.15):
            return self.generate_query(self.generate_kinds())
        kinds = self.generate_kinds()
        definition = self.generate_query(kinds, is_nested=True).sql
        self.cte_relations.append(("cte", kinds))
        query = self.generate_query(self.generate_kinds())
        return replace(query, sql=f"WITH cte AS ({definition}) {query.sql}")
