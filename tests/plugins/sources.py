"""The source of plugins for the tests."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "examples/plugin_package"
ERROR_COST = (PACKAGE / "churn_kit/cost.py").read_text()


def documented(title):
    return (ROOT / "docs/plugins.md").read_text().partition(f'title="{title}"\n')[2].partition("```")[0]


def metric(name, formula="counts.fp / counts.n", members=""):
    return (
        "from evalreport import ClassMetric\n"
        f"class Own(ClassMetric):\n    name = {name!r}\n    {members}\n"
        f"    def compute(self, counts):\n        return {formula}\n"
    )
