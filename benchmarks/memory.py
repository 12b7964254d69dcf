"""Peak memory of whole commands on data that is far larger than `engine.memory`. Run `python -m benchmarks.memory`."""

import argparse
import re
import sys
import tempfile
from pathlib import Path

import evalreport
from benchmarks.every_kind import JOBS, Job
from benchmarks.timing import command_from, process

_COMMAND = command_from(Path(evalreport.__file__).parent.parent)


def measure(job: Job, rows: int, limit: int) -> tuple[float, str]:
    """The peak in MB, and how the run ended."""
    with tempfile.TemporaryDirectory() as name:
        config = job.config(Path(name, "data"), rows, engine={"memory": f"{limit}MB"})
        ran = process([*_COMMAND, "run", config, "--out", name], repeats=1, may_refuse=True)
        if ran.refusal:
            if "engine.memory" not in ran.refusal:
                raise AssertionError(ran.refusal)
            return ran.megabytes, "Refused: " + re.sub(r".*job.yaml\S* ", "", " ".join(ran.refusal.split()))
        [task] = evalreport.read_results(Path(name, "job")).tasks
        return ran.megabytes, f"{task.rows:,} {task.units} in {ran.seconds:.0f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"any of {', '.join(JOBS)}; by default all")
    parser.add_argument("--limit", type=int, default=300, help="`engine.memory`, in MB")
    parser.add_argument("--times", type=float, default=10, help="the decoded data's size, as a multiple of the limit")
    options, over = parser.parse_args(), []
    if unknown := set(options.jobs) - set(JOBS):
        parser.error(f"there is no job {', '.join(unknown)}")
    measure(JOBS["regression"], 100, options.limit)  # fills the cache of the charts' library
    print(f"| Data | Rows | Peak of {options.limit} MB | Outcome |\n| --- | ---: | ---: | --- |")
    for name in options.jobs or JOBS:
        rows = round(options.times * options.limit * 1e6 / JOBS[name].row_bytes)
        peak, outcome = measure(JOBS[name], rows, options.limit)
        print(f"| {JOBS[name].title} | {rows:,} | {peak:.0f} MB | {outcome} |", flush=True)
        over += [name] * (peak > options.limit)
    if over:
        sys.exit(f"Over the limit: {', '.join(over)}")


if __name__ == "__main__":
    main()
