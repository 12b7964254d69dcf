"""Job definitions that run a config every night."""

import json
import os
import re
import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass
from datetime import time
from pathlib import Path
from string import Template

from evalreport.config.schema import Config
from evalreport.config.secrets import VARIABLE
from evalreport.errors import RefusedError, did_you_mean


@dataclass(frozen=True)
class Job:
    name: str
    """Fit for a unit, a workflow or a cache key."""
    report: str
    config: Path
    out: Path
    at: time
    variables: tuple[str, ...]
    """The environment variables that the config needs. Their values are never written."""

    @property
    def command(self) -> list[str]:
        """By absolute paths, since a scheduler has neither the user's PATH nor their virtual environment."""
        return [sys.executable, "-m", "evalreport", "run", str(self.config), "--out", str(self.out)]

    @property
    def environment_file(self) -> Path:
        return self.config.with_suffix(".env")


def job_definition(config: Config, target: str, at: str, out: Path) -> str:
    if target not in TARGETS:
        raise RefusedError(f"--for takes one of {', '.join(TARGETS)}.{did_you_mean(target, TARGETS)}")
    if config.file is None:
        raise RefusedError("Only a config that is in a file can be scheduled.")
    if not (clock := re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])", at.strip())):
        raise RefusedError(f"--at takes a time on the 24-hour clock, such as 02:00, not '{at}'.")
    found = VARIABLE.finditer(json.dumps(config.written))
    job = Job(
        name="evalreport-" + (re.sub(r"[^A-Za-z0-9_]+", "-", config.name).strip("-") or "report"),
        report=config.name,
        config=Path(os.path.abspath(config.file)),  # noqa: PTH100, as `resolve` would follow a link that moves
        out=Path(os.path.abspath(out)),  # noqa: PTH100
        at=time(int(clock[1]), int(clock[2])),
        variables=tuple(dict.fromkeys(match["name"] for match in found if match["default"] is None)),
    )
    if any(re.search(r"[\x00-\x1f]", part) for part in (*job.command, str(Path.cwd()))):
        raise RefusedError("A path with a line break or another control character cannot be scheduled.")
    return TARGETS[target](job)


def _fill(template: str, **values: object) -> str:
    class Blanks(Template):
        delimiter = "@"  # the files are full of $ and braces
        idpattern = "(?-i:[A-Z_]+)"

    text = (Path(__file__).with_name("jobs") / template).read_text(encoding="utf-8")
    return Blanks(text).safe_substitute(values)


def _cron(job: Job) -> str:
    steps = [f"cd {shlex.quote(str(Path.cwd()))}"]
    if job.variables:
        steps += ["set -a", f". {shlex.quote(str(job.environment_file))}"]
    steps.append(shlex.join(job.command))
    # Cron ends a command at a bare %, and mails what the command prints.
    line = " && ".join(steps).replace("%", r"'\%'") + " --quiet"
    note = f"# Set {', '.join(job.variables)} in {job.environment_file}, as NAME='value' lines.\n"
    return f"{note * bool(job.variables)}{job.at.minute} {job.at.hour} * * * {line}\n"


def _systemd(job: Job) -> str:
    def plain(text: object) -> str:
        return str(text).replace("%", "%%")

    def quoted(word: str) -> str:
        return json.dumps(plain(word), ensure_ascii=False)

    program, *arguments = job.command
    environment = (
        f"# Set {', '.join(job.variables)} in this file, as NAME='value' lines.\n"
        f"EnvironmentFile={plain(job.environment_file)}\n"
    )
    return _fill(
        "systemd.txt",
        NAME=job.name,
        FOLDER=plain(Path.cwd()),
        ENVIRONMENT=environment * bool(job.variables),
        COMMAND=" ".join([quoted(program), *(quoted(word.replace("$", "$$")) for word in arguments)]),
        AT=f"{job.at:%H:%M}",
    )


def _in_repository(job: Job) -> dict[str, object]:
    """What both CI jobs need. They run from the top of a checkout, so their paths are relative to it."""
    root = next((folder for folder in job.config.parents if (folder / ".git").exists()), Path.cwd())
    for path in (job.config, job.out):
        if root not in path.parents:
            raise RefusedError(f"A CI job sees only the repository, and {path} is not inside {root}.")
    config, out = (path.relative_to(root).as_posix() for path in (job.config, job.out))
    if unsafe := re.search(r"[$*?\[\]!{}]", out + config + job.report):
        raise RefusedError(f"A CI system would take the '{unsafe[0]}' in a path for a pattern. Rename it.")
    return {
        "NAME": job.name,
        "CRON": f"{job.at.minute} {job.at.hour} * * *",
        "PYTHON": f"{sys.version_info.major}.{sys.version_info.minor}",
        "CONFIG": json.dumps(config, ensure_ascii=False),
        "REPORT": json.dumps(job.report, ensure_ascii=False),
        "OUT": json.dumps(out, ensure_ascii=False),
    }


def _github(job: Job) -> str:
    secrets = "".join(f"\n          {name}: ${{{{ secrets.{name} }}}}" for name in job.variables)
    return _fill("github.yml", **_in_repository(job), SECRETS=secrets)


def _gitlab(job: Job) -> str:
    note = f"# Set {', '.join(job.variables)} under Settings > CI/CD > Variables.\n"
    return _fill("gitlab.yml", **_in_repository(job), VARIABLES=note * bool(job.variables))


TARGETS: dict[str, Callable[[Job], str]] = {
    "cron": _cron,
    "systemd": _systemd,
    "github": _github,
    "gitlab": _gitlab,
}
