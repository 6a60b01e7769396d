"""Plants changes in the example suite, judges each with the real commands, and scores that beside three baselines.

    python scripts/bench_planted.py --work /tmp/planted [--only REGEX] [--again]

It goes on from what `--work` holds, and exits with 1 if a target is missed. Linux only. docs/benchmarks.md gives
the method.
"""

import argparse
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from planted import score
from planted.cases import Case, all_cases
from planted.play import Bench


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--work", type=Path, required=True, help="a folder for repositories, results and outcomes")
    parser.add_argument("--only", default="", metavar="REGEX", help="the cases whose NAME.RECORD it matches")
    parser.add_argument("--again", action="store_true", help="also play the cases that have an outcome")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1, help="cases at once; more than one disturbs the times")
    args = parser.parse_args()
    cases = [case for case in all_cases(args.seed) if re.search(args.only, f"{case.name}.{case.record}")]
    if not cases:
        parser.error("--only matches no case")
    bench = Bench(args.work, args.seed)

    def play(case: Case) -> tuple[Case, dict[str, Any]]:
        outcome = bench.outcome(case, again=args.again)
        times = f"{outcome['test_seconds']:4.0f} s + {outcome['rerun_seconds']:4.0f} s"
        line = f"{f'{case.name}.{case.record}':40}{outcome['status']:12}{times}  {score.remark(case, outcome)}"
        print(line.rstrip(), file=sys.stderr)
        return case, outcome

    with ThreadPoolExecutor(args.jobs) as pool:
        played = list(pool.map(play, cases))
    targets = list(score.targets(played))
    print(*score.table(played), "", *(f"{'met' if met else 'MISSED':8}{text}" for text, met in targets), sep="\n")
    return 0 if all(met for _, met in targets) else 1


if __name__ == "__main__":
    sys.exit(main())
