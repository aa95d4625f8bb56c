"""DataFusion, on Parquet with page statistics and bloom filters on the join keys."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

import pyarrow as pa
from datafusion import ParquetColumnOptions, ParquetWriterOptions, SessionConfig, SessionContext
from datafusion.object_store import AmazonS3

from harness.peers import Peer
from harness.schema import Table, Type

TYPES = {
    Type.INT: pa.int32(),
    Type.BIGINT: pa.int64(),
    Type.DOUBLE: pa.float64(),
    Type.MONEY: pa.decimal128(15, 2),
    Type.DATE: pa.date32(),
    Type.TIMESTAMP: pa.timestamp("us"),
    Type.TEXT: pa.string(),
    Type.LABEL: pa.string(),
}

PUSHDOWN = "datafusion.execution.parquet.pushdown_filters"
SETTINGS = {PUSHDOWN: "true", "datafusion.execution.parquet.reorder_filters": "true"}

ROW_GROUP_ROWS = 128 * 1024


class DataFusion(Peer):
    def __init__(self, directory: Path, threads: int, settings: dict[str, str] = SETTINGS) -> None:
        self.directory, self.threads = directory, threads
        self.context = SessionContext(SessionConfig(settings).with_target_partitions(threads))

    @classmethod
    def in_s3(cls, url: str, tables: list[str], threads: int, pushdown: str) -> Self:
        """On the `tables` under `url`, in the S3 that the environment names."""
        peer, bucket = cls(Path(), threads, SETTINGS | {PUSHDOWN: pushdown}), url.split("/")[2]
        peer.context.register_object_store("s3://", AmazonS3(bucket, allow_http=True))
        for table in tables:
            peer.context.register_parquet(table, f"{url}/{table}.parquet")
        return peer

    def open(self, tables: list[str]) -> None:
        for table in tables:
            self.context.register_parquet(table, self.directory / f"{table}.parquet")

    def load(self, csv: Path, table: Table) -> None:
        bloom = ParquetColumnOptions(
            bloom_filter_enabled=True, bloom_filter_fpp=0.001, bloom_filter_ndv=ROW_GROUP_ROWS
        )
        options = ParquetWriterOptions(
            compression="lz4_raw",
            max_row_group_size=ROW_GROUP_ROWS,
            column_specific_options=dict.fromkeys(table.scattered_keys, bloom),
        )
        schema = pa.schema((name, TYPES[kind]) for name, kind in table.columns.items())
        # Several partitions would interleave the file's rows, and so blunt the statistics.
        in_order = SessionContext(SessionConfig().with_target_partitions(1))
        in_order.read_csv(csv, schema=schema).write_parquet_with_options(
            self.directory / f"{csv.stem}.parquet", options
        )

    def each_setting(self) -> Iterator[None]:
        for pushdown in ("true", "false"):
            # A table keeps the options that it was registered under.
            tables = sorted(self.context.catalog().schema().names())
            config = SessionConfig(SETTINGS | {PUSHDOWN: pushdown})
            self.context = SessionContext(config.with_target_partitions(self.threads))
            self.open(tables)
            yield

    def rows(self, sql: str) -> Sequence[Sequence[object]]:
        return [
            row
            for batch in self.context.sql(sql).collect()
            for row in zip(*(column.to_pylist() for column in batch.columns), strict=True)
        ]
