"""A double of `nvidia-smi --query-gpu=name`. DOUBLE_GPUS lists the names, and the UUID of the second GPU is GPU-1."""

import os
import sys

names = [name for name in os.environ.get("DOUBLE_GPUS", "T4").split(",") if name]
if not names:
    print("No devices were found")
    sys.exit(6)
for argument in sys.argv:
    if argument.startswith("--id="):
        names = [names[int(argument[-1])]]
print("\n".join(names))
