"""Reads a TFRecord file into batches with tf.data, by batched and parallel parsing, and prints the rows a second."""
import json, sys, time
import tensorflow as tf

settings = json.loads(sys.argv[1])
layout, rows_each = settings["layout"], settings["rows_each"]
fixed = tf.io.FixedLenFeature
if layout is None:
    features = {"label": fixed([], tf.int64)}
    features |= {f"I{at}": fixed([], tf.int64, 0) for at in range(1, 14)}
    features |= {f"C{at}": fixed([], tf.as_dtype(settings["id_type"]), "" if settings["id_type"] == "string" else 0) for at in range(1, 27)}
else:
    features = {
        "label": fixed([rows_each], tf.int64),
        "dense_feature": fixed([13 * rows_each], tf.int64 if layout == "widedeep" else tf.float32),
        "sparse_feature": fixed([26 * rows_each], tf.int64),
    }
batches = (
    tf.data.TFRecordDataset(settings["path"], buffer_size=2**23)
    .batch(4096 // rows_each)
    .map(lambda records: tf.io.parse_example(records, features), num_parallel_calls=tf.data.AUTOTUNE)
    .prefetch(tf.data.AUTOTUNE)
)


@tf.function
def count_rows():
    return batches.reduce(0, lambda rows, batch: rows + tf.size(batch["label"]))


count_rows()
began, cpu = time.perf_counter(), time.process_time()
rows = int(count_rows())
print(json.dumps({"rows": rows, "rate": rows / (time.perf_counter() - began), "cpu_rate": rows / (time.process_time() - cpu)}))
