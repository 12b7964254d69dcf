from types import SimpleNamespace

import pytest

from evalreport.config.schema import EngineOptions


@pytest.mark.parametrize(
    ("file", "content", "limit"),
    [
        ("memory.max", "2000000000\n", 10**9),
        ("memory.max", "max\n", 4 * 10**9),
        ("memory/memory.limit_in_bytes", "2000000000\n", 10**9),
        ("memory/memory.limit_in_bytes", "9223372036854771712\n", 4 * 10**9),
    ],
)
def test_the_default_memory_keeps_within_a_containers_limit(tmp_path, monkeypatch, file, content, limit):
    (tmp_path / "memory").mkdir()
    (tmp_path / file).write_text(content)
    monkeypatch.setattr("evalreport.common.resources._CGROUP", tmp_path)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=8 * 10**9))
    assert (EngineOptions().limit, EngineOptions(memory="3GB").limit) == (limit, 3 * 10**9)
