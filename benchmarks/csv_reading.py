"""Times the one pass in which a streamed CSV is parsed, checked and put on disk, beside polars reading it."""

import tempfile
from pathlib import Path

import polars as pl

from benchmarks import synthetic
from benchmarks.timing import require_agreement, timed
from evalreport.common.resources import Resources
from evalreport.config import load_config
from evalreport.data.columns.sources import ExtraReads
from evalreport.data.reading.budget import Work
from evalreport.data.reading.source import open_source
from evalreport.data.reading.stream import Stream
from evalreport.feeds.checks import check

_ROWS = 10_000_000


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        synthetic.binary(_ROWS, slices=20).write_csv(path := Path(folder, "rows.csv"))
        dataset = {"path": str(path), "target": "y", "slices": ["region"]}
        config, _ = load_config({"datasets": {"d": dataset}, "models": {"m": {"score": "p0"}}})
        [layout] = check(config, ExtraReads(), {}).layouts
        [score] = layout.outputs["m"].values()

        def read() -> Stream:
            _, stream = open_source(layout, Work([*layout.described(), score], models=1), Resources(10**9))
            assert isinstance(stream, Stream)
            return stream

        (ours, stream), (theirs, frame) = timed(read), timed(lambda: pl.read_csv(path))
        total = sum(stream.map(lambda chunk: float(chunk.numbers(score).sum()), [score]))
        require_agreement({"sum": total}, {"sum": float(frame["p0"].sum())})
    print(
        f"| Reading a streamed CSV of 10M rows | {ours:.3g} s | polars {theirs:.3g} s | {theirs / ours:.2f}× | 0.5× |"
    )


if __name__ == "__main__":
    main()
