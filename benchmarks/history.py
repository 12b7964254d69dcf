"""What a long history costs: a whole run of configs/nightly.yaml with no earlier runs, and with 1,000."""

import shutil
import subprocess
import sys
import time
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

CONFIG = Path(__file__).parent.parent / "configs" / "nightly.yaml"
RUNS, REPEATS = 1000, 5


def seconds_for_a_run(out: Path) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "evalreport", "run", CONFIG, "--out", out, "--quiet"], check=True)
    return time.perf_counter() - started


def main() -> None:
    with TemporaryDirectory() as scratch:
        long = Path(scratch, "long")
        seconds_for_a_run(long)
        (first,) = (long / "nightly" / "runs").iterdir()
        for days in range(1, RUNS):
            copy = first.with_name(f"{date.today() - timedelta(days + 1)}T020000Z")
            shutil.copytree(first, copy, copy_function=lambda source, to: Path(to).hardlink_to(source))
        print(f"Indexing {RUNS:,} runs, once: {seconds_for_a_run(long):.2f} s")
        pairs = [(seconds_for_a_run(Path(scratch, str(n))), seconds_for_a_run(long)) for n in range(REPEATS)]
    none, many = map(min, zip(*pairs, strict=True))
    print(f"Best of {REPEATS}: {none:.2f} s with no history, {many:.2f} s with it ({many / none:.2f}x)")


if __name__ == "__main__":
    main()
