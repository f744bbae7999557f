"""Writes the table of a JSON file into a folder, in every way that pandas and Arrow do. Usage: TABLE FOLDER"""

import json
import sys
from datetime import date, datetime, time
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.feather
import pyarrow.parquet

TYPES = {
    "boolean": (pa.bool_(), bool),
    "whole": (pa.int64(), int),
    "float32": (pa.float32(), float),
    "float64": (pa.float64(), float),
    "decimal": (pa.decimal128(9, 3), lambda value: Decimal(str(value))),
    "string": (pa.string(), str),
    "date": (pa.date32(), lambda text: date.fromisoformat(text[:10])),
    "time": (pa.timestamp("us", "Asia/Kolkata"), datetime.fromisoformat),
    "time of day": (pa.time64("ns"), time.fromisoformat),
    "strings": (pa.list_(pa.string()), list),
    "wholes": (pa.list_(pa.int64()), list),
    "floats": (pa.list_(pa.float32()), list),
    "struct": (pa.struct({"country": pa.string(), "member": pa.bool_()}), dict),
}

described, folder = json.load(open(sys.argv[1], encoding="utf-8")), sys.argv[2]
columns = {}
for name, kind in described["types"].items():
    arrow_type, parse = TYPES[kind]
    columns[name] = pa.array([None if row[name] is None else parse(row[name]) for row in described["rows"]], arrow_type)
table = pa.table(columns)
flat = table.flatten()

pa.parquet.write_table(table, f"{folder}/arrow.parquet")
pa.feather.write_feather(table, f"{folder}/arrow.feather", compression="uncompressed")
# Arrow's CSV has no lists, and gives a time of day nine decimals, which make it another id.
for at, field in enumerate(flat.schema):
    if pa.types.is_time(field.type):
        flat = flat.set_column(at, field.name, flat[at].cast(pa.time32("s")))
    if pa.types.is_list(field.type):
        joined = ["|".join(map(str, items)) for items in flat[at].to_pylist()]
        flat = flat.set_column(at, field.name, pa.array(joined))
pa.csv.write_csv(flat, f"{folder}/arrow.csv")

frame = table.to_pandas(date_as_object=False)
frame.to_parquet(f"{folder}/pandas.parquet")
frame.to_json(f"{folder}/pandas-epoch.jsonl", orient="records", lines=True, date_format="epoch", date_unit="ms")
frame.to_json(f"{folder}/pandas-iso.jsonl", orient="records", lines=True, date_format="iso")
# From Arrow, lists are NumPy's arrays. From objects they are Python's, and a whole number beside a null is a float.
table.flatten().to_pandas().to_csv(f"{folder}/pandas-numpy.csv", index=False)
pd.DataFrame(table.flatten().to_pylist()).to_csv(f"{folder}/pandas-python.csv", index=False, sep="\t")
