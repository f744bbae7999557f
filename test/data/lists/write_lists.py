"""Writes the rows of a JSON file into a folder, as Arrow and pandas do. Usage: ROWS FOLDER"""

import json
import sys

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

rows, folder = json.load(open(sys.argv[1], encoding="utf-8")), sys.argv[2]
schema = pa.schema(
    {
        "label": pa.int64(),
        "genres": pa.list_(pa.string()),
        "topics": pa.map_(pa.string(), pa.float32()),
        "taste": pa.list_(pa.float32()),
        "seen": pa.list_(pa.struct({"item": pa.int64(), "shop": pa.string()})),
        "user": pa.struct({"country": pa.string()}),
    }
)
as_pairs = [{**row, "topics": None if row["topics"] is None else list(row["topics"].items())} for row in rows]
table = pa.Table.from_pylist(as_pairs, schema)
pa.parquet.write_table(table, f"{folder}/arrow.parquet", row_group_size=25)
# From Arrow, lists are NumPy's arrays and maps are pairs.
table.to_pandas().to_csv(f"{folder}/numpy.csv", index=False)
# From objects they are Python's, and Parquet gets a dict as a struct with a field for each key.
frame = pd.DataFrame(rows)
frame.to_csv(f"{folder}/python.csv", index=False)
frame.to_parquet(f"{folder}/pandas.parquet")
