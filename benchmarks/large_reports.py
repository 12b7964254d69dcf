"""Reports with many models, periods or columns, beside another checkout of evalreport.

python -m benchmarks.large_reports --beside FOLDER [JOB...]

Each side runs the whole command, and their values must agree.
"""

import argparse
import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

import evalreport
from benchmarks import monitoring
from benchmarks.timing import Process, command_from, process

Config = dict[str, Any]


def models(folder: Path) -> Config:
    """200 models on 2,000 questions, 5 slices"""
    random, letters = np.random.default_rng(0), np.array(list("ABCD"))
    truth, ease = random.integers(4, size=2000), random.normal(size=2000)
    is_right = random.logistic(size=(200, 2000)) < ease + random.normal(size=(200, 1))
    table = {
        "model": np.repeat([f"m{number}" for number in range(200)], 2000),
        "question": np.tile(np.arange(2000), 200),
        "topic": np.tile(random.integers(5, size=2000), 200),
        "correct": np.tile(letters[truth], 200),
        "answer": letters[np.where(is_right, truth, random.integers(4, size=is_right.shape))].ravel(),
    }
    pl.DataFrame(table).write_parquet(folder / "d.parquet")
    dataset = {"path": "d.parquet", "target": "correct", "id": "question", "slices": ["topic"]}
    return {"datasets": {"d": dataset}, "models": {"llm": {"by": "model", "prediction": "answer"}}}


def periods(folder: Path) -> Config:
    """365 days of 1,000 rows, with drift of 20 columns and estimates"""
    random = np.random.default_rng(0)
    for name, rows in (("held", 20_000), ("live", 365_000)):
        table = monitoring.inputs(random, rows).drop("s").hstack(monitoring.scored(random, rows).drop("g"))
        if name == "live":
            table = table.with_columns(day=np.datetime64("2026-01-01") + np.arange(rows) // 1000)
        table.write_parquet(folder / f"{name}.parquet")
    live = {"path": "live.parquet", "target": "y", "time": {"column": "day", "every": "day"}}
    return {
        "datasets": {"held": {"path": "held.parquet", "target": "y"}, "live": live},
        "models": {"m": {"score": "s"}},
        "analyses": [{"drift": {"reference": "held"}}, {"estimate": {"reference": "held"}}],
    }


def drift(folder: Path) -> Config:
    """Drift of 500 columns, 100,000 rows a side"""
    random = np.random.default_rng(0)
    for name in ("held", "live"):
        columns = {f"x{place}": random.normal(size=100_000) for place in range(500)}
        table = pl.DataFrame(columns | {"s": random.random(100_000)})
        table.write_parquet(folder / f"{name}.parquet", row_group_size=10_000)
    datasets = {name: {"path": f"{name}.parquet"} for name in ("held", "live")}
    return {"datasets": datasets, "models": {"m": {"score": "s"}}, "analyses": [{"drift": {"reference": "held"}}]}


def streamed_drift(folder: Path) -> Config:
    """The same, streamed within 500 MB"""
    return drift(folder) | {"engine": {"memory": "500MB"}}


JOBS: dict[str, Callable[[Path], Config]] = {one.__name__: one for one in (models, periods, drift, streamed_drift)}


def run(code: Path, folder: Path, out: Path) -> tuple[Process, float, pl.DataFrame]:
    """Also the megabytes that the run saved, and its values."""
    done = process([*command_from(code), "run", folder / "run.yaml", "--out", out], repeats=1)
    saved = sum(path.stat().st_size for path in (out / "run" / "runs").rglob("*") if path.is_file())
    values = evalreport.read_results(out / "run").metrics.select("key", "value").sort("key")
    return done, saved / 1e6, values


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--beside", type=Path, required=True, help="a folder that holds the other checkout")
    parser.add_argument("jobs", nargs="*", choices=[[], *JOBS])
    arguments = parser.parse_args()
    print("| Work | This checkout | The other | Ratio |\n| --- | ---: | ---: | ---: |")
    for job in (JOBS[name] for name in arguments.jobs or JOBS):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "run.yaml").write_text(json.dumps(job(folder)))
            ours = run(Path(__file__).parents[1], folder, folder / "ours")
            theirs = run(arguments.beside.resolve(), folder, folder / "theirs")
        assert_frame_equal(ours[2].join(theirs[2], "key", "semi", maintain_order="left"), theirs[2], rel_tol=1e-9)
        cells = [
            f"{done.seconds:.1f} s, {done.megabytes:,.0f} MB, {saved:.1f} MB saved" for done, saved, _ in (ours, theirs)
        ]
        print(f"| {job.__doc__} | {' | '.join(cells)} | {theirs[0].seconds / ours[0].seconds:.1f}× |", flush=True)


if __name__ == "__main__":
    main()
