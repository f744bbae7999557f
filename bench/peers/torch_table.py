"""Times look-up plus update of the PyTorch peer's Table on a file of ids, as once/table-speed.js does."""

import json
import sys
import time

import numpy as np
import torch
from torch_peer import Table, keep_heap

settings = json.loads(sys.argv[1])
keep_heap()
torch.set_num_threads(settings["threads"])
ids = torch.from_numpy(np.fromfile(settings["path"], "int64")).view(-1, settings["batchRows"], settings["fields"])
table = Table(settings["fields"] * settings["fieldRows"], settings["width"], {"name": "adagrad", "lr": 0.05})
gradient = 0.01 * torch.randn(*ids.shape[1:], settings["width"])
for number, batch in enumerate(ids):
    if number == settings["warmUp"]:
        start = time.perf_counter()
    table.gather(batch)
    table.update(batch, gradient)
print(json.dumps({"idsPerSecond": ids[settings["warmUp"] :].numel() / (time.perf_counter() - start)}))
