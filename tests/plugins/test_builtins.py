import ast
from pathlib import Path

import pytest

import evalreport
from evalreport.metrics.base import METRICS
from evalreport.testing import check_metric

PACKAGE = Path(evalreport.__file__).parent
METRIC_FILES = sorted([*PACKAGE.glob("metrics/builtin/*.py"), *PACKAGE.glob("kinds/*/metrics/*.py")])
BUILT_IN = {name: metric for name, metric in METRICS.all().items() if metric.__module__.startswith("evalreport.")}


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("f1", {"average": "micro"}),
        ("precision", {"average": "weighted"}),
        ("cohen_kappa", {"weights": "linear"}),
        ("cohen_kappa", {"weights": "quadratic"}),
        ("roc_auc", {"multiclass": "ovo", "average": "weighted"}),
        ("average_precision", {"average": "micro"}),
    ],
)
def test_their_options_pass_too(name, options):
    metric = BUILT_IN[name].configured(options)
    assert options.items() <= vars(metric).items() and not options.items() <= metric.defaults().items()
    check_metric(metric)


@pytest.mark.parametrize("file", METRIC_FILES, ids=lambda file: file.name)
def test_built_ins_import_only_the_public_api_and_their_own_kind(file):
    kind = file.parents[1].name
    own_kind = (f"evalreport.kinds.{kind}.", *["evalreport.kinds.matching."] * (kind in ("spans", "detection")))
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            assert not any(alias.name.startswith("evalreport.") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level and (not node.module.startswith("evalreport.") or node.module.startswith(own_kind))
            assert node.module != "evalreport" or {alias.name for alias in node.names} <= set(dir(evalreport))


def test_every_public_name_loads():
    assert all(getattr(evalreport, name) is not None for name in dir(evalreport))
    assert (Path(evalreport.__file__).parent / "py.typed").exists()
