"""Write the benchmark's core CSV files: TPC-H, a click stream, and key lists to join them with.

Scale 5 gives 30 million lineitem rows and 20 million events, about 7.5 GB of CSV. The same scale
and seed give the same files; TPC-H's do not depend on the seed.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

START = np.datetime64("2026-01-01T00:00:00")
KEY_LIST_SIZES = {"10": 10, "1k": 1_000, "100k": 100_000}
COUNTRIES = ["US", "IN", "BR", "DE", "GB", "JP", "FR", "MX", "ID", "CA", "PL", "KE", "NZ", "IS"]
EVENT_TYPES = ["view", "scroll", "click", "search", "cart", "purchase", "refund"]


def write(path: Path, **columns: object) -> None:
    options = pyarrow.csv.WriteOptions(quoting_style="none", quoting_header="none")
    pyarrow.csv.write_csv(pa.table(columns), path, options)


def skewed(rng: np.random.Generator, size: int, domain: int, power: float) -> np.ndarray:
    """Indices below `domain`, the low ones more often as `power` grows past 1."""
    return (rng.random(size) ** power * domain).astype(np.int64)


def pick(rng: np.random.Generator, words: list[str], size: int) -> pa.Array:
    return pa.array(words).take(skewed(rng, size, len(words), 3))


def uuids(rng: np.random.Generator, size: int) -> pa.Array:
    text = np.frombuffer(b"0123456789abcdef", np.uint8)[rng.integers(0, 16, (size, 36), np.uint8)]
    text[:, [8, 13, 18, 23]] = ord("-")
    return pa.array(text.view("S36").ravel()).cast(pa.string())


def write_click_stream(out: Path, rng: np.random.Generator, scale: float) -> dict[str, pa.Array]:
    """Events in time order; a session's events come in a burst, among those of other sessions."""
    n_events, n_users, n_products = (int(n * scale) for n in (4e6, 4e5, 1e5))
    n_sessions = n_events // 8
    user_ids = rng.integers(10**17, 9 * 10**18, n_users)
    session_ids = uuids(rng, n_sessions)
    session_user = skewed(rng, n_sessions, n_users, 1.5)
    skus = pa.array([f"SKU-{n:08d}" for n in rng.choice(10**8, n_products, replace=False)])

    session = rng.integers(0, n_sessions, n_events)
    seconds = (session * (90 * 86_400 / n_sessions) + rng.exponential(120, n_events)).astype(
        np.int64
    )
    order = np.argsort(seconds, kind="stable")
    session, seconds = session[order], seconds[order]
    write(
        out / "events.csv",
        e_time=pa.array(START + seconds),
        e_user=pa.array(user_ids[session_user[session]], mask=session % 20 == 0),
        e_session=session_ids.take(session),
        e_sku=skus.take(skewed(rng, n_events, n_products, 3)),
        e_type=pick(rng, EVENT_TYPES, n_events),
        e_millis=rng.lognormal(5, 1, n_events).astype(np.int64),
    )
    write(
        out / "users.csv",
        u_id=user_ids,
        u_country=pick(rng, COUNTRIES, n_users),
        u_plan=pick(rng, ["free", "plus", "team", "enterprise"], n_users),
        u_signup=pa.array(np.datetime64("2020-01-01") + rng.integers(0, 2190, n_users)),
    )
    write(
        out / "products.csv",
        pr_sku=skus,
        pr_brand=pa.array([f"brand{n}" for n in rng.integers(0, 5000, n_products)]),
        pr_cents=rng.integers(99, 99_999, n_products),
    )
    hours = rng.choice(90 * 24, 3, replace=False)
    outage_seconds = (hours[:, None] * 3600 + np.arange(3600)).ravel()
    write(out / "outages.csv", ou_second=pa.array(START + outage_seconds))
    return {"user": pa.array(user_ids), "session": session_ids, "sku": skus}


def first_column(path: Path, name: str) -> pa.Array:
    options = pyarrow.csv.ConvertOptions(include_columns=[name])
    return pyarrow.csv.read_csv(path, convert_options=options)[name].combine_chunks()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--scale", type=float, default=5)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    rng = np.random.default_rng(args.seed)

    tpchgen = Path(sys.executable).with_name("tpchgen-cli")
    subprocess.run([tpchgen, "csv", "-s", str(args.scale), "-o", args.out], check=True)
    domains = write_click_stream(args.out, rng, args.scale)
    domains["order"] = first_column(args.out / "orders.csv", "o_orderkey")
    domains["part"] = first_column(args.out / "part.csv", "p_partkey")
    for name, keys in domains.items():
        for label, size in KEY_LIST_SIZES.items():
            chosen = rng.choice(len(keys), min(size, len(keys)), replace=False)
            write(args.out / f"{name}_keys_{label}.csv", k=keys.take(chosen))


if __name__ == "__main__":
    main()
