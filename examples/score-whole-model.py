"""Scores a CSV file with a whole model, without recloom: python score-whole-model.py EXPORT_DIR/VERSION ROWS.csv [tensorflow]

The export must have been written with --whole-model, and the file must start with a header. All that this script does
is turn cells into arrays, as the export's signature.json says. It needs NumPy, and ONNX Runtime or TensorFlow.
"""
import csv
import json
import re
import runpy
import sys
import unicodedata
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from pathlib import Path

import numpy as np

try:
    from xxhash import xxh64_intdigest as xxh64
except ImportError:
    xxh64 = runpy.run_path(Path(__file__).with_name("score-export.py"))["xxh64"]

MISSING = {"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "null", "NULL", "None", "\\N", "?"}
BOOLEANS = {"auto": {"true": 1, "false": 0}, "boolean": dict(true=1, t=1, yes=1, y=1, false=0, f=0, no=0, n=0)}
LISTS = ("ids", "numbers", "pairs")
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ].*)?")
COMPACT_DATE = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)(?:(\d\d)(\d\d)(\d\d)?)?")


def microseconds(time):
    in_utc = time if time.tzinfo else time.replace(tzinfo=timezone.utc)
    return (in_utc - datetime(1970, 1, 1, tzinfo=timezone.utc)) // timedelta(microseconds=1)


def time_of(cell, may_be_position=False):
    """Of ISO 8601, a date such as 20240531, or a Unix time, whose size tells its unit. A position counts as seconds."""
    if ISO_DATE.fullmatch(cell):
        return microseconds(datetime.fromisoformat(cell))
    compact = not may_be_position and COMPACT_DATE.fullmatch(cell)
    if compact:
        with suppress(ValueError):  # Digits that name no day are a Unix time.
            return microseconds(datetime(*map(int, compact.groups("0"))))
    try:
        number = float(cell)
    except ValueError:
        raise ValueError(f"this script cannot read the time {cell!r}; write it as 2024-05-31T15:04:00Z") from None
    return round(number * next((unit for unit in (1e6, 1e3, 1) if abs(number * unit) < 5e15), 1e-3))


def unsigned_id(text, encoding):
    if encoding == "hex":
        return int(text, 16)
    if encoding == "time" or (encoding != "text" and ISO_DATE.fullmatch(text)):
        return time_of(text) // 1000
    whole = re.fullmatch(r"(0|-?[1-9][0-9]{0,19})(\.0+)?", text)
    if whole and -(2**63) <= int(whole[1]) < 2**64:
        return int(whole[1])
    if text.lower() in BOOLEANS.get(encoding, {}):
        return BOOLEANS[encoding][text.lower()]
    if encoding != "text" and re.fullmatch(r"-?(0|[1-9][0-9]{0,6})\.[0-9]+", text):
        number = np.float32(text)
        return int(number) if number == int(number) else 0x7FF00000 << 32 | int(number.view(np.uint32))
    return xxh64(text.encode())


def signed(number):
    return (number + 2**63) % 2**64 - 2**63


def id_of(text, spec):
    """None for a missing item that its list leaves out."""
    if text and text not in spec["missing_words"]:
        return signed(unsigned_id(text, spec["encoding"]))
    return int(spec["missing"]) if "missing" in spec else None


def word_ids(text, ngrams):
    """Right for scripts that put spaces between words."""
    folded = "".join(one for one in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(one))
    words = re.findall(r"[^\W_]+", folded)[:1024]
    grams = [" ".join(words[at - n : at + 1]) for at in range(len(words)) for n in range(min(ngrams, at + 1))]
    return [signed(xxh64(gram.encode())) for gram in grams]


def number_of(cell):
    return np.nan if cell in MISSING else float(BOOLEANS["boolean"].get(cell.lower(), cell))


def items_of(cell, spec, is_weighted):
    """A list's items, each with its weight."""
    if cell in MISSING:
        return []
    if spec.get("encoding") == "words":
        return [(one, 1) for one in word_ids(cell, spec["ngrams"])]
    flat = cell.replace(spec.get("inner_separator", spec["separator"]), spec["separator"])
    items = [item.strip(" ") for item in flat.split(spec["separator"])]
    if spec["holds"] == "numbers":
        return [(number_of(item), 1) for item in items if "missing" in spec or item not in MISSING]
    if spec["holds"] == "pairs":
        entries = [[id_of(text, spec) for text in item.rsplit(":", 1)] for item in items]
        return [(one, 1) for entry in entries if None not in entry for one in entry]
    pairs = [item.rsplit(":", 1) if is_weighted and ":" in item else (item, 1) for item in items]
    entries = [(id_of(text, spec), number_of(str(weight))) for text, weight in pairs]
    return [(one, weight) for one, weight in entries if one is not None and np.isfinite(weight)]


def value_of(cell, spec):
    if spec["holds"] == "id":
        return id_of(cell, spec)
    if spec["holds"] == "time" and cell in MISSING:
        return microseconds(datetime.now(timezone.utc)) if spec["missing"] == "now" else int(spec["missing"])
    if spec["holds"] == "time":
        return time_of(cell, may_be_position="position" in spec["unit"])
    if spec["holds"] == "vector":
        return [np.nan] * spec["shape"][1] if cell in MISSING else list(map(number_of, re.split(r" *[|,; ] *", cell.strip("[]"))))
    return number_of(cell)


def inputs_of(export, data):
    signature = Path(export) / "signature.json"
    if not signature.exists():
        sys.exit(f"{signature} is missing; name one version's folder, of an export written with --whole-model")
    specs = json.loads(signature.read_bytes())["inputs"]
    with open(data, newline="", encoding="utf-8-sig") as file:
        reader = csv.DictReader(file)
        header, rows = reader.fieldnames or [], list(reader)
    inputs = {}
    for spec in specs:
        if spec["column"] not in header:
            sys.exit(f"{data} has no column {spec['column']!r}; its first line must name the columns, with commas")
        cells = [row[spec["column"]].strip(" ") for row in rows]
        # A list's lengths and weights follow its items.
        if spec["holds"] in LISTS:
            is_weighted = any(other["column"] == spec["column"] and other["holds"] == "weights" for other in specs)
            lists = [items_of(cell, spec, is_weighted) for cell in cells]
            padded = [items + [(0, 0)] * (max(map(len, lists)) - len(items)) for items in lists]
        if spec["holds"] in (*LISTS, "weights"):
            values = [[item[spec["holds"] == "weights"] for item in items] for items in padded]
        else:
            values = list(map(len, lists)) if spec["holds"] == "lengths" else [value_of(cell, spec) for cell in cells]
        inputs[spec["name"]] = np.array(values, spec["type"])
    return inputs


def score(export, inputs, runtime="onnx"):
    """For each row and label: a probability, a value in the label's unit, or a probability for each class."""
    if runtime == "tensorflow":
        import tensorflow as tf

        model = tf.saved_model.load(export, tags="serve")
        outputs = model.signatures["serving_default"](**{name: tf.constant(x) for name, x in inputs.items()})
        return outputs["probabilities" if "probabilities" in outputs else "predictions"].numpy()
    import onnxruntime

    return onnxruntime.InferenceSession(Path(export) / "model.onnx").run(None, inputs)[0]


if __name__ == "__main__":
    export, data, *runtime = sys.argv[1:]
    np.savetxt(sys.stdout, score(export, inputs_of(export, data), *runtime), fmt="%.7g", delimiter=",")
