import sys

import pytest

from evalreport.metrics.base import METRICS
from evalreport.report.section import SECTIONS


@pytest.fixture(autouse=True)
def own_registries(monkeypatch, tmp_path):
    """What a test defines, imports or installs is gone afterwards."""
    for registry in (METRICS, SECTIONS):
        registry.all()
        for part in ("_classes", "_contested", "broken"):
            monkeypatch.setattr(registry, part, dict(getattr(registry, part)))
    yield
    for name, module in list(sys.modules.items()):
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture
def install(monkeypatch, tmp_path):
    """Lays out a module with an entry point as pip would, and has the registries look again."""
    site = tmp_path / "site"
    site.mkdir()

    def install(module, source, entry_point=None, group="metrics"):
        (site / f"{module}.py").write_text(source)
        if entry_point:
            (info := site / f"{module}-1.0.dist-info").mkdir()
            (info / "METADATA").write_text(f"Name: {module}\nVersion: 1.0\n")
            (info / "entry_points.txt").write_text(f"[evalreport.{group}]\n{entry_point} = {module}\n")
        monkeypatch.syspath_prepend(site)
        for registry in (METRICS, SECTIONS):
            monkeypatch.setattr(registry, "_state", "new")

    return install
