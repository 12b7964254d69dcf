"""What ten times the rows, slices, classes or models costs. Run `python -m benchmarks.growth`."""

from collections.abc import Callable
from functools import partial

import evalreport
from benchmarks import synthetic
from benchmarks.timing import timed

Work = Callable[[], evalreport.Results]


def of_binary(rows: int, slices: int = 1, models: int = 1) -> Work:
    frame = synthetic.binary(rows, models, slices)
    columns = {f"m{number}": {"score": f"p{number}"} for number in range(models)}
    return partial(synthetic.numbers_only, frame, columns, None, True, target="y", slices=["region"] * (slices > 1))


def of_classes(classes: int) -> Work:
    frame = synthetic.multiclass(20_000, classes)
    return partial(synthetic.numbers_only, frame, {"m": {"scores": "p_{class}"}}, None, True, target="y")


def main() -> None:
    cases: dict[str, tuple[Callable[[int], Work], int]] = {
        "Rows": (of_binary, 1_000_000),
        "Slices of 1M rows": (lambda slices: of_binary(1_000_000, slices), 50),
        "Classes with their scores, 20,000 rows": (of_classes, 100),
        "Models on 100,000 rows": (lambda models: of_binary(100_000, models=models), 10),
    }
    print("| Ten times the | From | To | Cost |\n| --- | ---: | ---: | ---: |")
    for name, (make, size) in cases.items():
        small, large = (timed(make(each), repeats=3)[0] for each in (size, 10 * size))
        print(f"| {name} | {size:,}: {small:.2f} s | {10 * size:,}: {large:.2f} s | {large / small:.1f}× |", flush=True)


if __name__ == "__main__":
    main()
