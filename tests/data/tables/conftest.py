import shutil

import pytest

from evalreport.common.errors import RefusedError
from evalreport.config import load_config
from evalreport.data.tables import open_table
from tests.data.tables import seaweed


@pytest.fixture(scope="session", autouse=True)
def s3_server(request, tmp_path_factory):
    """A new SeaweedFS stalls for 15 seconds, so it starts with the first test of this folder, if any will need it."""
    if shutil.which("weed") and any("bucket" in item.fixturenames for item in request.session.items):
        with seaweed.started(tmp_path_factory.mktemp("s3")) as server:
            yield server
    else:
        yield None


@pytest.fixture
def table(tmp_path):
    """Opens a dataset whose config is in the test's folder, after writing its file if there is content."""

    def opened(content=None, path="d.csv", wanted=("y", "score"), **keys):
        if content is not None:
            (tmp_path / path).write_bytes(content.encode() if isinstance(content, str) else content)
        (tmp_path / "case.yaml").write_text("datasets:\n  d: {}\nmodels: {m: {score: score}}\n")
        config, _ = load_config(tmp_path / "case.yaml")
        source = {} if "database" in keys else {"path": path}
        described, problems = load_config({"datasets": {"d": source | keys}, "models": {"m": {"score": "s"}}})
        assert problems == []
        spec = described.datasets["d"]
        keys = {key: getattr(spec, key) for key in ("path", "database", "query", "read", "filter")}
        return open_table(config, ("datasets", "d"), wanted=wanted, **keys)

    return opened


@pytest.fixture
def refusal(table):
    """The message that stops a table from being opened, or its first column from being read."""

    def message(*args, **keys):
        with pytest.raises(RefusedError) as refused:
            opened = table(*args, **keys)
            opened.read(opened.columns[:1])
        return str(refused.value)

    return message
