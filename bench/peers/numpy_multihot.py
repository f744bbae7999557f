"""The baseline of sections/multihot.js: NumPy's tables, look-up and savez. `make` writes its input instead."""
import json
import os
import sys
import time

import numpy as np

job = json.loads(sys.argv[1])
sparse_path = os.path.join(job["input"], "day_0_sparse.npy")
if "make" in job:
    # Hashed ids that follow a power law, as Criteo's do.
    ranks = (2.0**24) ** np.random.default_rng(0).random((job["make"], len(job["rows"])), dtype=np.float32)
    np.save(sparse_path, (ranks.astype(np.uint32) * np.uint32(2654435761)).view(np.int32))
    sys.exit(print("{}"))

began, cpu_began = time.perf_counter(), time.process_time()
np.random.seed(0)
sparse, bags = np.load(sparse_path), {}
for feature, (rows, size) in enumerate(zip(job["rows"], job["sizes"])):
    table = np.empty((rows, size), np.int32)
    table[:, 0] = np.arange(rows, dtype=np.int32)
    if job["distribution"] == "uniform":
        table[:, 1:] = np.random.randint(0, rows, (rows, size - 1), np.int32)
    else:
        with np.errstate(invalid="ignore"):
            table[:, 1:] = np.random.pareto(0.25, (rows, size - 1)).astype(np.int32) % rows
    bags[str(feature)] = np.take(table, sparse[:, feature] % rows, axis=0)
with open(job["output"], "wb") as file:
    np.savez(file, **bags)
    file.flush()
    # recloom makes a day durable before it counts as finished.
    os.fsync(file.fileno())
print(json.dumps({"seconds": time.perf_counter() - began, "cpu_seconds": time.process_time() - cpu_began}))
