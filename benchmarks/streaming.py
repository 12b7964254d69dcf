"""Time and peak memory for files larger than `engine.memory`. Run `python -m benchmarks.streaming`."""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import evalreport
from benchmarks import synthetic
from benchmarks.timing import COMMAND, process, require_agreement

_ROWS_A_FILE = 5_000_000


def write_files(folder: Path, rows: int, suffix: str) -> dict[str, float]:
    """Rare positives in 20 regions. Returns the exact values, worked out apart from evalreport."""
    sides: tuple[list[np.ndarray], ...] = ([], [])
    right = 0
    for number in range(rows // _ROWS_A_FILE):
        frame = synthetic.binary(_ROWS_A_FILE, slices=20, seed=number, positives=0.01)
        getattr(frame, f"write_{suffix}")(folder / f"part{number:03}.{suffix}")
        right += ((frame["p0"] >= 0.5) == frame["y"]).sum()
        for label, side in enumerate(sides):
            side.append(frame.filter(y=label)["p0"].to_numpy())
    negatives, positives = (np.sort(np.concatenate(side)) for side in sides)
    beaten = negatives.searchsorted(positives).mean() + negatives.searchsorted(positives, "right").mean()
    return {"accuracy": right / rows, "roc_auc": beaten / 2 / len(negatives)}


def measure(rows: int, suffix: str, engine: dict[str, str]) -> str:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        exact = write_files(folder, rows, suffix)
        dataset = {"path": f"*.{suffix}", "target": "y", "slices": ["region"]}
        config = {"datasets": {"d": dataset}, "models": {"m": {"score": "p0"}}, "engine": engine}
        (folder / "big.yaml").write_text(json.dumps(config))
        run = process([COMMAND, "run", folder / "big.yaml", "--out", folder / "out"], repeats=1)
        results = evalreport.read_results(folder / "out" / "big")
    values = synthetic.overall(results)
    require_agreement(values, {"accuracy": exact["accuracy"]}, within=1e-12)
    notes = results.metrics.filter(metric="roc_auc")["note"]
    bound = notes.str.extract(r"at most (\S+\d)").cast(pl.Float64).fill_null(0).to_numpy().max()
    require_agreement(values, {"roc_auc": exact["roc_auc"]}, within=bound + 1e-12)
    source = f"{rows // 10**6}M rows of {suffix}" + (", on local Dask workers" if "dask" in engine else "")
    error = abs(values["roc_auc"] - exact["roc_auc"])
    return f"| {source} | {run.seconds:.0f} s | {run.megabytes:.0f} MB | {error:.0e} | {bound:.1e} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=int, default=100, help="rows of Parquet; the others get a fifth")
    rows = parser.parse_args().millions * 10**6
    print(
        "| Source | Time | Largest process | AUC's error | Largest stated bound |\n| --- | ---: | ---: | ---: | ---: |"
    )
    print(measure(rows, "parquet", {"memory": "1GB"}), flush=True)
    print(measure(rows // 5, "csv", {"memory": "1GB"}), flush=True)
    print(measure(rows // 5, "parquet", {"memory": "1GB", "dask": "local"}))


if __name__ == "__main__":
    main()
