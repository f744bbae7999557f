"""Runs the command in its argument, a JSON list, and prints the whole process's seconds and peak memory."""

import json
import os
import subprocess
import sys
import time

began = time.perf_counter()
child = subprocess.Popen(json.loads(sys.argv[1]), stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(json.dumps({"seconds": time.perf_counter() - began, "peak_bytes": 1024 * usage.ru_maxrss}))
sys.exit(os.waitstatus_to_exitcode(status))
