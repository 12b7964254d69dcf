"""Time and peak memory of whole commands on files larger than `engine.memory`. Run `python -m benchmarks.streaming`."""

import argparse
import gzip
import json
import shutil
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import psutil

import evalreport
from benchmarks import synthetic
from benchmarks.timing import Process, command_from, process, require_agreement

_ROWS_A_FILE = 5_000_000
_REGIONS = 20
_EVERYTHING = "all"
_KEYS = ["metric", "class", "slice"]
_HEADER = (
    "| Source | Time | Peak memory | Older version | Ratio | AUC's error | Stated bound |\n| --- |" + " ---: |" * 6
)


def part(number: int) -> pl.DataFrame:
    """Rare positives in 20 regions."""
    return synthetic.binary(_ROWS_A_FILE, slices=_REGIONS, seed=number, positives=0.01)


def write_parquet(folder: Path, number: int, files: int) -> None:
    part(number).write_parquet(folder / f"rows{number:03}.parquet")


def write_csv(folder: Path, number: int, files: int) -> None:
    part(number).write_csv(folder / f"rows{number:03}.csv")


def write_gzip(folder: Path, number: int, files: int) -> None:
    with gzip.open(folder / "rows.csv.gz", "ab", compresslevel=1) as archive:
        archive.write(part(number).write_csv(include_header=not number).encode())


def write_one_group(folder: Path, number: int, files: int) -> None:
    if not number:
        rows = pl.concat(map(part, range(files)), rechunk=True)
        rows.write_parquet(folder / "rows.parquet", row_group_size=len(rows))


def write_three_tables(folder: Path, number: int, files: int) -> None:
    """The scores and the labels have the same ids as the rows, each in an order of its own and in other files."""
    rows = part(number).with_columns(id=pl.int_range(_ROWS_A_FILE) * files + number)
    rows.select("id", "region").write_parquet(folder / f"rows{number:03}.parquet")
    for seed, (name, column) in enumerate({"scores": "p0", "labels": "y"}.items(), 1):
        shuffled = rows.select("id", column).sample(fraction=1, shuffle=True, seed=seed)
        shuffled.write_parquet(folder / f"{name}{(number + seed) % files:03}.parquet")


@dataclass(frozen=True)
class Job:
    source: str
    millions: int
    """Of distinct rows."""
    write: Callable[[Path, int, int], None] = write_parquet
    copies: int = 1
    """How often each file occurs, as hard links."""
    is_compared: bool = False
    dataset: dict[str, Any] = field(default_factory=dict)
    model: dict[str, Any] = field(default_factory=dict)
    engine: dict[str, Any] = field(default_factory=dict)


JOBS = {
    "parquet": Job("Parquet", 100, is_compared=True),
    "csv": Job("CSV", 20, write_csv, is_compared=True),
    "gzip": Job("CSV in one gzip file", 20, write_gzip),
    "group": Job("Parquet in one row group", 20, write_one_group),
    "join": Job(
        "Parquet, joined to as many labels and scores",
        50,
        write_three_tables,
        dataset={"id": "id", "target": {"path": "labels*", "column": "y"}},
        model={"path": "scores*"},
    ),
    "billion": Job("Parquet", 100, copies=10),
    "dask": Job("Parquet, with `dask: local`", 100, copies=10, engine={"dask": "local"}),
}


def exact_values(files: int) -> dict[str, dict[str, float]]:
    """By slice, worked out apart from evalreport. Repeating every row as often changes none of them."""
    names = [f"region={region}" for region in range(_REGIONS)]
    rows = pl.concat(part(number).cast({"y": pl.UInt8, "region": pl.UInt8}) for number in range(files))
    regions = rows.partition_by("region", as_dict=True)
    found = {}
    for name, own in [(_EVERYTHING, rows), *((name, regions[place,]) for place, name in enumerate(names))]:
        scores, is_positive = own["p0"].to_numpy(), own["y"].to_numpy() == 1
        negatives, positives = np.sort(scores[~is_positive]), np.sort(scores[is_positive])
        beaten = negatives.searchsorted(positives).mean() + negatives.searchsorted(positives, "right").mean()
        found[name] = {"accuracy": ((scores >= 0.5) == is_positive).mean(), "roc_auc": beaten / 2 / len(negatives)}
    return found


def prepared(root: Path, job: Job, files: int) -> Path:
    """The folder with the job's files and their exact values. One that is there from an earlier run is used again."""
    if (folder := root / f"{job.write.__name__.removeprefix('write_')}-{files}x{job.copies}").exists():
        return folder
    shutil.rmtree(draft := root / "draft", ignore_errors=True)
    if job.copies > 1:
        original = prepared(root, Job(job.source, job.millions, job.write), files)
        draft.mkdir()
        for copy, file in ((copy, file) for copy in range(job.copies) for file in original.glob("rows*")):
            (draft / f"rows{copy}-{file.name}").hardlink_to(file)
        shutil.copy(original / "exact.json", draft)
    else:
        draft.mkdir(parents=True)
        for number in range(files):
            job.write(draft, number, files)
        (draft / "exact.json").write_text(json.dumps(exact_values(files)))
    return draft.rename(folder)


def run(config: Path, code: Path, is_spread: bool = False) -> tuple[Process, float, evalreport.Results]:
    """With the package in the folder `code`. If it `is_spread` over processes, also their peak together, in MB."""
    with tempfile.TemporaryDirectory() as out, ThreadPoolExecutor(1) as beside:
        command = command_from(code)
        process([*command, "run", config.with_name("warm.yaml"), "--out", out], repeats=1)  # fills the caches
        running, together = beside.submit(process, [*command, "run", config, "--out", out], repeats=1), 0
        while is_spread and not wait([running], timeout=1).done:
            with suppress(psutil.Error):  # a process may end meanwhile
                [measuring] = psutil.Process().children() or [psutil.Process()]
                together = max(together, sum(map(_own_share, measuring.children(recursive=True))))
        return running.result(), together / 1e6, evalreport.read_results(Path(out) / config.stem)


def _own_share(one: psutil.Process) -> int:
    """Its resident bytes. On Linux, a library that several processes share counts once."""
    memory = one.memory_full_info()
    return int(getattr(memory, "pss", memory.rss))


def check(results: evalreport.Results, exact: dict[str, dict[str, float]]) -> tuple[float, float]:
    """The largest error of an AUC, and the largest stated bound. Each error must be within its own bound."""
    bound = pl.col("note").str.extract(r"at most (\S+\d)").cast(pl.Float64).fill_null(0)
    rows = results.metrics.filter(pl.col("class").is_null()).with_columns(pl.col("slice").fill_null(_EVERYTHING))
    found = {(row["slice"], row["metric"]): row for row in rows.with_columns(bound=bound).to_dicts()}
    for name, values in exact.items():
        for metric, value in values.items():
            row = found[name, metric]
            require_agreement({metric: row["value"]}, {metric: value}, within=row["bound"] + 1e-12)
            if not row["low"] < row["value"] < row["high"]:
                raise AssertionError(f"{metric} has no interval on {name}")
    errors = [abs(found[name, "roc_auc"]["value"] - values["roc_auc"]) for name, values in exact.items()]
    return max(errors), max(found[name, "roc_auc"]["bound"] for name in exact)


def values(results: evalreport.Results) -> dict[str, float]:
    return {str(key): value for *key, value in results.metrics.select(*_KEYS, "value").drop_nans().rows()}


def measure(job: Job, folder: Path, rows: int, older: Path | None) -> str:
    dataset = {"path": "rows*", "target": "y", "slices": ["region"]} | job.dataset
    config = {"datasets": {"d": dataset}, "models": {"m": {"score": "p0"} | job.model}}
    (path := folder / "big.yaml").write_text(json.dumps(config | {"engine": {"memory": "1GB"} | job.engine}))
    synthetic.binary(1000).write_csv(folder / "warm.csv")
    warm = {"datasets": {"d": {"path": "warm.csv", "target": "y"}}, "models": {"m": {"score": "p0"}}}
    (folder / "warm.yaml").write_text(json.dumps(warm))
    ours, together, results = run(path, Path(evalreport.__file__).parent.parent, "dask" in job.engine)
    if (counted := results.tasks[0].rows) != rows:
        raise AssertionError(f"evalreport counted {counted:,} of {rows:,} rows")
    error, bound = check(results, json.loads((folder / "exact.json").read_text()))
    memory = f"{ours.megabytes:.0f} MB" + (f", {together:.0f} MB in all" if "dask" in job.engine else "")
    beside = ["", ""]
    if older and job.is_compared:
        theirs, _, before = run(path, older)
        require_agreement(values(results), values(before))
        beside = [f"{theirs.seconds:.1f} s, {theirs.megabytes:.0f} MB", f"{theirs.seconds / ours.seconds:.1f}×"]
    cells = [f"{rows // 10**6:,}M rows of {job.source}", f"{ours.seconds:.1f} s", memory, *beside]
    return f"| {' | '.join(cells)} | {error:.0e} | {bound:.1e} |"


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"any of {', '.join(JOBS)}; by default all but the last two")
    parser.add_argument("--beside", type=Path, help="a checkout of an older version, to time as well")
    parser.add_argument("--keep", type=Path, help="a folder in which the files stay for the next run")
    parser.add_argument("--scale", type=float, default=1, help="a factor on the number of rows")
    parser.add_argument("--only-write", action="store_true", help="write the files into --keep, and time nothing")
    options = parser.parse_args(arguments)
    if unknown := set(options.jobs) - set(JOBS):
        parser.error(f"there is no job {', '.join(unknown)}")
    if options.beside and not (options.beside / "evalreport").is_dir():
        parser.error(f"{options.beside} has no folder evalreport")
    print(_HEADER)
    with tempfile.TemporaryDirectory() as temporary:
        for job in (JOBS[name] for name in options.jobs or list(JOBS)[:-2]):
            files = max(1, round(job.millions * 10**6 * options.scale / _ROWS_A_FILE))
            folder = prepared((options.keep or Path(temporary)).resolve(), job, files)
            if not options.only_write:
                older = options.beside and options.beside.resolve()
                print(measure(job, folder, files * _ROWS_A_FILE * job.copies, older), flush=True)


if __name__ == "__main__":
    main()
