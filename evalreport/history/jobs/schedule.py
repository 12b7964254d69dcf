"""Chooses and prints the definition of a job that runs configs every night, or on every pull request."""

import os
import re
from collections.abc import Sequence
from datetime import time
from pathlib import Path

from evalreport.common.errors import RefusedError, did_you_mean
from evalreport.config.schema import Config
from evalreport.history.jobs import local, services
from evalreport.history.jobs.job import Job
from evalreport.history.saved.folders import report_folder

NIGHTLY = {"cron": local.cron, "systemd": local.systemd, "github": services.github, "gitlab": services.gitlab}
PULL_REQUESTS = {"github": services.github_pull_requests, "gitlab": services.gitlab_pull_requests}


def job_definition(
    configs: Sequence[Config], target: str, at: str, out: Path, *, pull_requests: bool = False, strict: bool = False
) -> str:
    targets = PULL_REQUESTS if pull_requests else NIGHTLY
    if target not in targets:
        option = "With --pull-requests, --for" if pull_requests else "--for"
        raise RefusedError(f"{option} takes one of {', '.join(targets)}.{did_you_mean(target, targets)}")
    if not (clock := re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])", at.strip())):
        raise RefusedError(f"--at takes a time on the 24-hour clock, such as 02:00, not '{at}'.")
    own_name = re.sub(r"[^A-Za-z0-9_]+", "-", configs[0].name).strip("-") or "report"
    # A pull request sends no alerts, so it is not given their secrets.
    variables = (name for config in configs for name in config.variables(with_alerts=not pull_requests))
    job = Job(
        name="evalreport" if configs[1:] else f"evalreport-{own_name}",
        configs={report_folder(out, config.name).name: _absolute(config.file) for config in configs},
        out=_absolute(out),
        at=time(int(clock[1]), int(clock[2])),
        strict=strict,
        variables=tuple(dict.fromkeys(variables)),
    )
    if any(re.search(r"[\x00-\x1f]", part) for part in (*job.command, str(Path.cwd()))):
        raise RefusedError("A path with a line break or another control character cannot be scheduled.")
    return targets[target](job)


def _absolute(path: Path | None) -> Path:
    if path is None:
        raise RefusedError("Only a config that is in a file can be scheduled.")
    return Path(os.path.abspath(path))  # noqa: PTH100, as `resolve` would follow a link that moves
