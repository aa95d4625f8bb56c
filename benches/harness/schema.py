"""Which tables are there, what types do the peers give them, and which columns do they index?

The peers are told the narrowest types, the files' sort order and the join keys, so none is slowed
by a poor guess. Skipstone is told nothing: its loader works these out.
"""

from dataclasses import dataclass
from enum import Enum, auto


class Type(Enum):
    INT = auto()
    BIGINT = auto()
    DOUBLE = auto()
    MONEY = auto()
    DATE = auto()
    TIMESTAMP = auto()
    TEXT = auto()
    LABEL = auto()  # Text with few distinct values.


@dataclass(frozen=True)
class Table:
    columns: dict[str, Type]
    sorted_by: str | None = None
    scattered_keys: tuple[str, ...] = ()  # Join keys that the sort order does not serve.
    nullable: tuple[str, ...] = ()


def _columns(text: str) -> dict[str, Type]:
    pairs = (column.split() for column in text.split(","))
    return {name: Type[kind] for name, kind in pairs}


_CORE_TABLES = {
    "lineitem": Table(
        _columns("""l_orderkey INT, l_partkey INT, l_suppkey INT, l_linenumber INT, l_quantity INT,
            l_extendedprice MONEY, l_discount MONEY, l_tax MONEY, l_returnflag LABEL,
            l_linestatus LABEL, l_shipdate DATE, l_commitdate DATE, l_receiptdate DATE,
            l_shipinstruct LABEL, l_shipmode LABEL, l_comment TEXT"""),
        sorted_by="l_orderkey",
        scattered_keys=("l_partkey", "l_suppkey"),
    ),
    "orders": Table(
        _columns("""o_orderkey INT, o_custkey INT, o_orderstatus LABEL, o_totalprice MONEY,
            o_orderdate DATE, o_orderpriority LABEL, o_clerk LABEL, o_shippriority INT,
            o_comment TEXT"""),
        sorted_by="o_orderkey",
        scattered_keys=("o_custkey",),
    ),
    "customer": Table(
        _columns("""c_custkey INT, c_name TEXT, c_address TEXT, c_nationkey INT, c_phone TEXT,
            c_acctbal MONEY, c_mktsegment LABEL, c_comment TEXT"""),
        sorted_by="c_custkey",
    ),
    "part": Table(
        _columns("""p_partkey INT, p_name TEXT, p_mfgr LABEL, p_brand LABEL, p_type LABEL,
            p_size INT, p_container LABEL, p_retailprice MONEY, p_comment TEXT"""),
        sorted_by="p_partkey",
    ),
    "partsupp": Table(
        _columns("""ps_partkey INT, ps_suppkey INT, ps_availqty INT, ps_supplycost MONEY,
            ps_comment TEXT"""),
        sorted_by="ps_partkey",
        scattered_keys=("ps_suppkey",),
    ),
    "supplier": Table(
        _columns("""s_suppkey INT, s_name TEXT, s_address TEXT, s_nationkey INT, s_phone TEXT,
            s_acctbal MONEY, s_comment TEXT"""),
        sorted_by="s_suppkey",
    ),
    "nation": Table(_columns("n_nationkey INT, n_name LABEL, n_regionkey INT, n_comment TEXT")),
    "region": Table(_columns("r_regionkey INT, r_name LABEL, r_comment TEXT")),
    "events": Table(
        _columns("""e_time TIMESTAMP, e_user BIGINT, e_session TEXT, e_sku TEXT, e_type LABEL,
            e_millis INT"""),
        sorted_by="e_time",
        scattered_keys=("e_user", "e_session", "e_sku"),
        nullable=("e_user",),
    ),
    "users": Table(
        _columns("u_id BIGINT, u_country LABEL, u_plan LABEL, u_signup DATE"),
        scattered_keys=("u_id",),
    ),
    "products": Table(
        _columns("pr_sku TEXT, pr_brand LABEL, pr_cents INT"), scattered_keys=("pr_sku",)
    ),
    "outages": Table(_columns("ou_second TIMESTAMP")),
}

_EXTRA_TABLES = {
    "documents": Table(_columns("d_id BIGINT, d_views INT, d_body TEXT"), scattered_keys=("d_id",)),
    "flights": Table(
        _columns("""f_year INT, f_month INT, f_day INT, f_dep_time INT, f_sched_dep_time INT,
            f_dep_delay INT, f_arr_time INT, f_sched_arr_time INT, f_arr_delay INT, f_carrier LABEL,
            f_flight INT, f_tailnum TEXT, f_origin LABEL, f_dest LABEL, f_air_time INT,
            f_distance INT, f_hour INT, f_minute INT, f_time_hour TIMESTAMP"""),
        scattered_keys=("f_tailnum", "f_dest"),
        nullable=(
            "f_dep_time",
            "f_dep_delay",
            "f_arr_time",
            "f_arr_delay",
            "f_tailnum",
            "f_air_time",
        ),
    ),
    "planes": Table(
        _columns("""pl_tailnum TEXT, pl_year INT, pl_type LABEL, pl_manufacturer LABEL,
            pl_model LABEL, pl_engines INT, pl_seats INT, pl_speed INT, pl_engine LABEL"""),
        nullable=("pl_year", "pl_speed"),
    ),
    "airports": Table(
        _columns("""ap_faa TEXT, ap_name TEXT, ap_lat DOUBLE, ap_lon DOUBLE, ap_alt INT, ap_tz INT,
            ap_dst LABEL, ap_tzone TEXT"""),
        nullable=("ap_tzone",),
    ),
    "airlines": Table(_columns("al_carrier LABEL, al_name TEXT")),
    "weather": Table(
        _columns("""w_origin LABEL, w_year INT, w_month INT, w_day INT, w_hour INT, w_temp DOUBLE,
            w_dewp DOUBLE, w_humid DOUBLE, w_wind_dir INT, w_wind_speed DOUBLE, w_wind_gust DOUBLE,
            w_precip DOUBLE, w_pressure DOUBLE, w_visib DOUBLE, w_time_hour TIMESTAMP"""),
        nullable=(
            "w_temp",
            "w_dewp",
            "w_humid",
            "w_wind_dir",
            "w_wind_speed",
            "w_wind_gust",
            "w_pressure",
        ),
    ),
}


def _key_lists(domain: str, kind: Type, labels: str) -> dict[str, Table]:
    return {f"{domain}_keys_{label}": Table({"k": kind}) for label in labels.split()}


# What `make_data.py` writes. The figures for size and loading are of these.
CORE = (
    _CORE_TABLES
    | _key_lists("order", Type.INT, "10 1k 100k")
    | _key_lists("part", Type.INT, "10 1k 100k")
    | _key_lists("user", Type.BIGINT, "10 1k 100k")
    | _key_lists("session", Type.TEXT, "10 1k 100k")
    | _key_lists("sku", Type.TEXT, "10 1k 100k")
)

# What `make_extras.py` writes.
EXTRA = (
    _EXTRA_TABLES
    | _key_lists("order", Type.INT, "1m absent")
    | _key_lists("part", Type.INT, "1 repeated")
    | _key_lists("user", Type.BIGINT, "absent hot")
    | _key_lists("session", Type.TEXT, "1 1m absent")
    | _key_lists("sku", Type.TEXT, "hot")
    | _key_lists("document", Type.BIGINT, "10 1k")
)

TABLES = CORE | EXTRA
