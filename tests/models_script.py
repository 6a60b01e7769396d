"""A benchmark script with the arguments and the CSV of PyTorch's, and no PyTorch.

`zoo.MODELS` gives each model a function that returns its status or its two times.
"""

import argparse
import os
import re
import subprocess
import sys
import traceback
from pathlib import Path

from zoo import MODELS

parser = argparse.ArgumentParser()
for option in ("--only", "--output", "-d", "-k"):
    parser.add_argument(option, default="")
for flag in ("--accuracy", "--performance", "--training", "--bfloat16"):
    parser.add_argument(flag, action="store_true")
args = parser.parse_args()
if not args.only:
    for name in filter(re.compile(args.k).search, MODELS):
        subprocess.check_call([sys.executable, *sys.argv, f"--only={name}"])
    sys.exit()

print(f"{args.d:4} train {args.only:34} ")
if calls := os.environ.get("CALLS"):
    with Path(calls).open("a") as file:
        file.write(f"{args.only} {Path.cwd()} {os.environ['TORCHINDUCTOR_CACHE_DIR']}\n")
try:
    found = MODELS[args.only]()
except Exception:
    traceback.print_exc()
    found = "fail_to_run" if args.accuracy else (0, 0)
if found:
    columns = "accuracy" if args.accuracy else "speedup,abs_latency"
    cells = found if args.accuracy else f"{found[1] / (found[0] or 1):.6f},{found[0]:.6f}"
    Path(args.output or "out.csv").write_text(f"dev,name,batch_size,{columns}\n{args.d},{args.only},8,{cells}\n")
