import gc
import os
import socket

import pytest
from hypothesis import HealthCheck, settings

from tests.examples import Examples

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=40,
    deadline=None,
    database=None,
    suppress_health_check=HealthCheck,
)
settings.load_profile("seeded")


def pytest_configure(config):
    # Most objects are libraries' that live to the end, so sweeping them is in vain.
    gc.set_threshold(200_000)
    if config.getoption("numprocesses"):  # each worker has one core, which more threads or processes would only share
        for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "LOKY_MAX_CPU_COUNT"):
            os.environ.setdefault(name, "1")


def pytest_collection_modifyitems(items):
    """The longest tests go first, so that no worker is left alone with one at the end."""
    items.sort(key=lambda item: item.path.name not in ("test_contract.py", "test_cluster.py"))


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(scope="session")
def folder_of_all_workers(tmp_path_factory):
    own = tmp_path_factory.getbasetemp()
    return own.parent if "PYTEST_XDIST_WORKER" in os.environ else own


@pytest.fixture(scope="session", autouse=True)
def private_cache(folder_of_all_workers):
    """Tests neither read nor fill the user's cache."""
    os.environ["EVALREPORT_CACHE"] = str(folder_of_all_workers / "cache")


@pytest.fixture(scope="session", autouse=True)
def small_limits():
    """With nothing set aside for the libraries, a limit of a few megabytes makes small tables stream."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("evalreport.common.resources.LIBRARIES", 0)
        yield


@pytest.fixture(scope="session", autouse=True)
def no_real_store():
    """An s3:// path meets a closed port on loopback, never Amazon, a metadata service or the user's credentials."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{closed.getsockname()[1]}"
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            del os.environ[name]
        os.environ.update(
            dict.fromkeys(["AWS_ENDPOINT_URL", "AWS_METADATA_ENDPOINT"], address),
            AWS_ACCESS_KEY_ID="no-key",
            AWS_SECRET_ACCESS_KEY="no-secret",
            AWS_REGION="us-east-1",
            AWS_EC2_METADATA_DISABLED="true",
        )
        yield


@pytest.fixture(scope="session")
def examples(folder_of_all_workers):
    return Examples(folder_of_all_workers / "examples")
