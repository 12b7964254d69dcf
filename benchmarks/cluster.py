"""Checks that every kind of task gives a local run's values on a cluster of several hosts.

Run `python -m benchmarks.cluster` as root on Linux, with iproute2. The scheduler, two workers and the client each get a
network namespace, and working and temporary folders that no other can see. Only the data's folder is shared.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import polars as pl
from distributed import Client
from polars.testing import assert_frame_equal

import evalreport
from benchmarks.every_kind import JOBS, Job

_HOSTS = {name: f"10.213.0.{n}" for n, name in enumerate(["scheduler", "worker1", "worker2", "client"], 1)}
_ADDRESS = f"tcp://{_HOSTS['scheduler']}:8786"
_ROWS = {"retrieval": 1_000_000, "detection": 200}
_FUNCTION = """
import pathlib

def label(rows):
    with open(pathlib.Path(__file__).with_name("asked"), "a") as asked:
        asked.write("x" * len(rows))
    return (rows["p0"] > 0.5).cast(int)
"""
_FEATURES = {"target": "y", "features": ["p0"]}
_MODELS = {
    "fitting": JOBS["binary"]._replace(dataset=_FEATURES, model={"estimator": "sklearn.naive_bayes.GaussianNB"}),
    "function": JOBS["binary"]._replace(dataset=_FEATURES, model={"function": "own:label", "timeout": 60}),
}


def ip(*words: str) -> None:
    subprocess.run(["ip", *words], check=True)


def network(stack: ExitStack) -> dict[str, str]:
    """The namespace of each host. They meet on a bridge in the scheduler's, and have no other route."""
    spaces = {host: f"evalreport-{os.getpid()}-{host}" for host in _HOSTS}
    hub = spaces["scheduler"]
    for host, space in spaces.items():
        ip("netns", "add", space)
        stack.callback(ip, "netns", "delete", space)
        if space == hub:
            ip("-n", hub, "link", "add", "eth0", "type", "bridge")
        else:
            ip("-n", hub, "link", "add", host, "type", "veth", "peer", "name", "eth0", "netns", space)
            ip("-n", hub, "link", "set", host, "master", "eth0", "up")
        ip("-n", space, "address", "add", f"{_HOSTS[host]}/24", "dev", "eth0")
        for device in ("lo", "eth0"):
            ip("-n", space, "link", "set", device, "up")
    return spaces


def start(stack: ExitStack, space: str, private: Path, *module: str) -> "subprocess.Popen[bytes]":
    """`ip netns exec` also gives the process mounts of its own."""
    script = 'mount -t tmpfs none "$0" && mkdir "$0/tmp" "$0/work" && cd "$0/work" && exec "$@"'
    command = ["ip", "netns", "exec", space, "sh", "-c", script, str(private), sys.executable, "-m", *module]
    own = {"TMPDIR": str(private / "tmp"), "EVALREPORT_CACHE": str(private / "cache")}
    quiet = {"DASK_LOGGING__DISTRIBUTED": "warning", "PYTHONPATH": str(Path(__file__).resolve().parents[1])}
    process = stack.enter_context(subprocess.Popen(command, env=os.environ | own | quiet))
    stack.callback(process.kill)
    return process


def compared(name: str, job: Job, folder: Path, client: Client) -> str:
    rows = _ROWS.get(name, 4000)
    config = job.config(folder, rows, uncertainty={"replicates": 100}, engine={"dask": _ADDRESS})
    (folder / "own.py").write_text(_FUNCTION)
    keys = json.loads(config.read_text()) | ({"plugins": ["own.py"]} if name == "function" else {})
    config.write_text(json.dumps(keys))
    before = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
    remote = evalreport.evaluate(os.path.relpath(config))
    tasks = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) - before
    if name == "function" and (asked := (folder / "asked").stat().st_size) != rows:
        raise AssertionError(f"the function was asked about {asked:,} rows, of {rows:,}")
    config.write_text(json.dumps(keys | {"engine": {}}))
    local = evalreport.evaluate(config)
    if remote.failures or local.failures or not tasks:
        raise AssertionError(f"{name}: {tasks} tasks on workers, {remote.failures}, {local.failures}")
    values = pl.col("model", "metric", "class", "slice", "n", "value")
    assert_frame_equal(remote.metrics.select(values), local.metrics.select(values), rel_tol=1e-9)
    # Sums that differ in their last bits may seed other replicates.
    width = local.metrics["high"] - local.metrics["low"]
    for end in ("low", "high"):
        ours, theirs = remote.metrics[end], local.metrics[end]
        if not ours.is_null().equals(theirs.is_null()) or ((ours - theirs).abs().fill_nan(0) > width / 10 + 1e-9).any():
            raise AssertionError(f"{name}: the intervals differ")
    return f"| {name} | {tasks} | {len(local.metrics):,} |"


def checks(folder: Path, names: list[str]) -> Iterator[str]:
    with Client(_ADDRESS, timeout=120, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=120)
        yield "| Job | Tasks on workers | Equal values |\n| --- | ---: | ---: |"
        for name, job in (JOBS | _MODELS).items():
            if name in (names or [name]):
                yield compared(name, job, folder / name, client)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"any of {', '.join(JOBS | _MODELS)}; by default all")
    parser.add_argument("--client-of", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.jobs) - set(JOBS | _MODELS):
        parser.error(f"there is no job {', '.join(unknown)}")
    if options.client_of:
        for line in checks(options.client_of, options.jobs):
            print(line, flush=True)
        return
    with ExitStack() as stack:
        shared, private = (Path(stack.enter_context(tempfile.TemporaryDirectory())) for _ in range(2))
        spaces = network(stack)
        for host in list(_HOSTS)[:3]:
            role = (
                ["dask_worker", _ADDRESS, "--nthreads", "1", "--no-nanny"] if "worker" in host else ["dask_scheduler"]
            )
            listening = ["--host", _HOSTS[host], "--no-dashboard"]
            start(stack, spaces[host], private, f"distributed.cli.{role[0]}", *role[1:], *listening)
        client = start(
            stack, spaces["client"], private, "benchmarks.cluster", "--client-of", str(shared), *options.jobs
        )
        sys.exit(client.wait())


if __name__ == "__main__":
    main()
