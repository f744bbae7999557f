"""Writes test/fixtures/tables.json.gz: small tables from other tools, with the rows that those tools read back.

    pip install deltalake pandas polars pyarrow
    python scripts/write-table-fixtures.py
"""

import base64
import gzip
import json
import tempfile
from datetime import date, datetime, timezone
from decimal import Decimal
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.feather as feather
import pyarrow.parquet as pq
from deltalake import DeltaTable, write_deltalake

COUNTRIES = ["fr", "a b/é%=:", None]


def clicks(ids, **extra):
    columns = {"n": ids, "click": [n % 2 for n in ids], "country": [COUNTRIES[n % 3] for n in ids]}
    return pa.table({**columns, **extra})


def write_delta(folder):
    """Returns the rows of each version."""
    write_deltalake(folder, clicks(range(0, 30)), partition_by=["country"])  # 0
    write_deltalake(folder, clicks(range(30, 45)), mode="append")  # 1
    DeltaTable(folder).optimize.compact()  # 2
    write_deltalake(folder, clicks(range(45, 60)), mode="append")  # 3
    DeltaTable(folder).optimize.compact()  # 4
    DeltaTable(folder).delete("n < 6")  # 5
    DeltaTable(folder).create_checkpoint()
    ids = range(60, 66)
    wider = clicks(ids, price=[n / 4 for n in ids], user=[{"age": n} for n in ids], tags=[["a", "b"]] * 6)
    write_deltalake(folder, wider, mode="append", schema_mode="merge")  # 6
    merge = DeltaTable(folder).merge(clicks([6, 69]), "s.n = t.n", source_alias="s", target_alias="t")
    values = {name: f"s.{name}" for name in ["n", "click", "country"]}
    merge.when_matched_update(values).when_not_matched_insert(values).execute()  # 7
    write_deltalake(folder, clicks(range(70, 76)), mode="overwrite", schema_mode="overwrite", partition_by=["country"])  # 8
    return [DeltaTable(folder, version=version).to_pyarrow_table().to_pylist() for version in range(9)]


def write_partitioned(folder):
    table = clicks(range(24), day=[n // 12 + 9 for n in range(24)])
    for kind in ["parquet", "csv", "arrow"]:
        ds.write_dataset(table, folder / kind, format=kind, partitioning=["day", "country"], partitioning_flavor="hive")
    return table.to_pylist()


def every_type():
    when = datetime(2024, 5, 31, 23, 59, 1, 250000, timezone.utc)
    words = ["é", None, "a text too long to lie in a view"]
    columns = {
        "click": pa.array([True, False, True]),
        "int8": pa.array([-3, None, 5], pa.int8()),
        "int32": pa.array([-3, None, 5], pa.int32()),
        "uint32": pa.array([2**32 - 1, None, 5], pa.uint32()),
        "int64": pa.array([2**53 + 1, None, -5]),
        "uint64": pa.array([2**64 - 1, None, 5], pa.uint64()),
        "float": pa.array([0.5, None, -2], pa.float32()),
        "double": pa.array([0.1, None, 1e30]),
        "text": pa.array(words),
        "large": pa.array(words, pa.large_string()),
        "bytes": pa.array([b"ab", None, b"c"]),
        "category": pa.array(["x", None, "y"]).dictionary_encode(),
        "decimal": pa.array([Decimal(2**60 + 1), None, Decimal("-0.25")], pa.decimal128(30, 4)),
        "date": pa.array([date(2024, 5, 31), None, date(1969, 12, 31)]),
        "millis": pa.array([when, None, when], pa.timestamp("ms", "UTC")),
        "nanos": pa.array([1717199941250000000, None, -1], pa.timestamp("ns")),
        "list": pa.array([[1, 2], None, []]),
        "words": pa.array([["a", "b"], [], ["c"]], pa.large_list(pa.string())),
        "pair": pa.array([[1, 2], [3, 4], [5, 6]], pa.list_(pa.int32(), 2)),
        "user": pa.array([{"age": 30, "home": {"city": "Oslo"}}, None, {"age": None, "home": None}]),
        "items": pa.array([[{"id": 1, "kind": "a"}, {"id": 2, "kind": "b"}], None, []]),
        "weights": pa.array([[("a", 0.5), ("b", 2.0)], None, []], pa.map_(pa.string(), pa.float64())),
    }
    return pa.concat_tables([pa.table(columns)] * 4).combine_chunks()


def write_arrow(folder):
    table = every_type()
    pq.write_table(table, folder / "same.parquet")
    for codec in ["uncompressed", "lz4", "zstd"]:
        feather.write_feather(table, folder / f"{codec}.feather", compression=codec, chunksize=5)
    with pa.ipc.new_stream(folder / "stream.arrow", table.schema) as writer:
        writer.write_table(table, max_chunksize=5)
    frame = pl.from_arrow(table.drop_columns("weights"))
    frame.write_ipc(folder / "polars.arrow", compression="lz4")
    frame.write_ipc_stream(folder / "polars-stream.arrow", compression="zstd")
    table.select(["click", "text", "category", "double"]).to_pandas().to_feather(folder / "pandas.feather")


def write_long_arrow(folder):
    """Several blocks, with LZ4 frames of several linked parts, and a dictionary that grows or is replaced."""
    options = {"deltas": pa.ipc.IpcWriteOptions(compression="zstd", emit_dictionary_deltas=True), "replaced": None}
    schema = pa.schema({"word": pa.dictionary(pa.int32(), pa.string())})
    for name, option in options.items():
        with pa.ipc.new_stream(folder / f"{name}.arrow", schema, options=option) as writer:
            for batch in range(4):
                words = [f"w{n}" for n in range(0 if name == "deltas" else batch, batch + 1)]
                keys = pa.array([len(words) - 1] * 20_000, pa.int32())
                writer.write_batch(pa.record_batch([pa.DictionaryArray.from_arrays(keys, words)], schema=schema))
    feather.write_feather(pa.table({"n": [n % 100 for n in range(40_000)]}), folder / "long.feather")


def write_parquet(folder):
    columns = {
        "int32": pa.array([Decimal("7010.00"), Decimal("-0.05"), None], pa.decimal128(9, 2)),
        "int64": pa.array([Decimal(123456789012), Decimal("0.000001"), None], pa.decimal128(18, 6)),
        "wide": pa.array([Decimal(2**60 + 1), Decimal("-0.123456789012345678"), None], pa.decimal128(38, 18)),
        "click": pa.array([Decimal(1), Decimal(0), Decimal(1)], pa.decimal128(3, 2)),
    }
    pq.write_table(pa.table(columns), folder / "decimal-bytes.parquet")
    pq.write_table(pa.table(columns), folder / "decimal-integers.parquet", store_decimal_as_integer=True, use_dictionary=False)
    ids = pa.table({"item": pa.array(range(7001, 7021), pa.int32())})
    for name, version, dictionary in [("v1", "1.0", False), ("v2", "2.0", False), ("dictionary", "1.0", True)]:
        settings = {"data_page_version": version, "use_dictionary": dictionary, "compression": "none"}
        pq.write_table(ids, folder / f"crc-{name}.parquet", write_page_checksum=True, **settings)


with tempfile.TemporaryDirectory() as scratch:
    root = Path(scratch)
    for name in ["arrow", "long", "parquet"]:
        (root / name).mkdir()
    rows = {"delta": write_delta(root / "delta"), "hive": write_partitioned(root / "hive")}
    write_arrow(root / "arrow")
    write_long_arrow(root / "long")
    write_parquet(root / "parquet")
    paths = sorted(path for path in root.rglob("*") if path.is_file())
    files = {str(path.relative_to(root)): base64.b64encode(path.read_bytes()).decode() for path in paths}

target = Path(__file__).parent.parent / "test/fixtures/tables.json.gz"
target.write_bytes(gzip.compress(json.dumps({"files": files, "rows": rows}).encode(), mtime=0))
