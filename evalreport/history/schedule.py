"""Writes the definition of a job that runs configs every night, or on every pull request."""

import json
import os
import re
import shlex
import sys
import textwrap
from collections.abc import Iterator, Sequence
from datetime import time
from pathlib import Path

from evalreport.common.errors import RefusedError, did_you_mean
from evalreport.config.schema import Config
from evalreport.history.folders import report_folder

_BLANK = re.compile(r"@(?:\{([A-Z_]+)\}|([A-Z_]+))")  # the files are full of $ and braces
_LINE_OF_ITS_OWN = re.compile(r"^( *)@([A-Z_]+)$", re.MULTILINE)
# The runner sets these itself, and a secret of the same name would blank them.
_SET_BY_GITHUB = re.compile(r"(GITHUB|RUNNER)_.*|HOME|PWD|CI")
_CREDENTIALS = {
    "s3a?": "AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AWS_REGION AWS_ENDPOINT_URL AWS_SKIP_SIGNATURE",
    "gs": "GOOGLE_SERVICE_ACCOUNT_KEY",
    "az|azure|abfss?": "AZURE_STORAGE_ACCOUNT_NAME AZURE_STORAGE_ACCOUNT_KEY AZURE_STORAGE_SAS_KEY",
}


class Job:
    def __init__(self, configs: Sequence[Config], out: Path, at: time, strict: bool, with_alerts: bool) -> None:
        own_name = re.sub(r"[^A-Za-z0-9_]+", "-", configs[0].name).strip("-") or "report"
        self.name = "evalreport" if configs[1:] else f"evalreport-{own_name}"
        """Fit for a unit, a workflow or a cache key."""
        self.configs = {report_folder(out, config.name).name: _absolute(config.file) for config in configs}
        """By the name of its report's folder, each config's absolute path."""
        self.first, self.out, self.at, self.strict = _absolute(configs[0].file), _absolute(out), at, strict
        self.cron = f"{at.minute} {at.hour} * * *"
        variables = [pair for config in configs for pair in _variables(config, with_alerts)]
        self.required = list(dict.fromkeys(name for name, is_required in variables if is_required))
        self.optional = [name for name in dict(variables) if name not in self.required]
        """The environment variables that the configs must have, and that they may read. No value is ever written."""
        arguments = [*map(str, self.configs.values()), "--out", str(self.out), *["--strict"] * strict]
        self.command = [sys.executable, "-m", "evalreport", "run", *arguments]
        """By absolute paths, since a scheduler has neither the user's PATH nor their virtual environment."""

    def note_on_variables(self, where: str) -> str:
        """Lines of comment that say which variables to set."""
        wishes = {"Set": self.required, "If you need them, set": self.optional}
        return "".join(f"# {wish} {', '.join(names)} {where}.\n" for wish, names in wishes.items() if names)

    def in_repository(self, path: Path) -> str:
        """A CI job runs from the top of a checkout, so its paths are relative to that."""
        root = next((folder for folder in self.first.parents if (folder / ".git").exists()), Path.cwd())
        if root not in path.parents:
            raise RefusedError(f"A CI job sees only the repository, and {path} is not inside {root}.")
        return _literal(path.relative_to(root).as_posix())

    def argument(self, config: Path) -> str:
        return shlex.quote(f"./{self.in_repository(config)}")


def job_definition(
    configs: Sequence[Config], target: str, at: str, out: Path, *, pull_requests: bool = False, strict: bool = False
) -> str:
    targets = ("github", "gitlab") if pull_requests else ("cron", "systemd", "github", "gitlab")
    if target not in targets:
        option = "With --pull-requests, --for" if pull_requests else "--for"
        raise RefusedError(f"{option} takes one of {', '.join(targets)}.{did_you_mean(target, targets)}")
    if not (clock := re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])", at.strip())):
        raise RefusedError(f"--at takes a time on the 24-hour clock, such as 02:00, not '{at}'.")
    # A pull request sends no alerts, so it is not given their secrets.
    job = Job(configs, out, time(int(clock[1]), int(clock[2])), strict, with_alerts=not pull_requests)
    if any(re.search(r"[\x00-\x1f]", part) for part in (*job.command, str(Path.cwd()))):
        raise RefusedError("A path with a line break or another control character cannot be scheduled.")
    if target in ("cron", "systemd"):
        return _cron(job) if target == "cron" else _systemd(job)
    return _github(job, pull_requests) if target == "github" else _gitlab(job, pull_requests)


def _absolute(path: Path | None) -> Path:
    if path is None:
        raise RefusedError("Only a config that is in a file can be scheduled.")
    return Path(os.path.abspath(path))  # noqa: PTH100, as `resolve` would follow a link that moves


def _variables(config: Config, with_alerts: bool) -> Iterator[tuple[str, bool]]:
    """Each variable that the config or its buckets read, and whether it must be set."""
    named = config.variables(with_alerts)
    yield from named.items()
    addresses = " ".join([json.dumps(config.written), *(os.environ.get(name, "") for name in named)])
    for schemes, names in _CREDENTIALS.items():
        if re.search(rf"\b({schemes})://", addresses, re.IGNORECASE):
            yield from ((name, False) for name in names.split())


def _cron(job: Job) -> str:
    steps, file = [f"cd {shlex.quote(str(Path.cwd()))}"], str(job.first.with_suffix(".env"))
    if note := job.note_on_variables(f"in {file}, as NAME='value' lines"):
        steps += ["set -a", f"if [ -f {shlex.quote(file)} ]; then . {shlex.quote(file)}; fi"]
    # Cron ends a command at a bare %, and mails what the command prints.
    line = " && ".join([*steps, shlex.join(job.command)]).replace("%", r"'\%'")
    return f"{note}{job.cron} {line} --quiet\n"


def _systemd(job: Job) -> str:
    program, *arguments = job.command
    words = [program, *(word.replace("$", "$$") for word in arguments)]
    note = job.note_on_variables("in this file, as NAME='value' lines")
    values = {
        "FOLDER": str(Path.cwd()),
        "ENVIRONMENT": note and f"{note}EnvironmentFile=-{job.first.with_suffix('.env')}\n",
        "COMMAND": " ".join(map(_yaml, words)),
    }
    escaped = {name: text.replace("%", "%%") for name, text in values.items()}
    return _fill("systemd.txt", **escaped, NAME=job.name, AT=f"{job.at:%H:%M}")


def _in_ci(job: Job, service: str, pull_requests: bool) -> dict[str, str]:
    """The blanks that the templates of both services have."""
    values = {"NAME": job.name, "STRICT": " --strict" * job.strict, "RESTORE": _fill(f"{service}-restore.sh")}
    if pull_requests:
        lines = [f"compare {job.argument(file)} {shlex.quote(_literal(name))}\n" for name, file in job.configs.items()]
        return values | {"COMPARE": _fill("compare.sh", **values, COMPARISONS="".join(lines))}
    configs = " ".join(map(job.argument, job.configs.values()))
    return values | {"CRON": job.cron, "CONFIGS": configs, "OUT": _yaml(job.in_repository(job.out))}


def _github(job: Job, pull_requests: bool) -> str:
    names = [name for name in (*job.required, *job.optional) if not _SET_BY_GITHUB.fullmatch(name)]
    secrets = "".join(f"\n          {name}: ${{{{ secrets.{name} || vars.{name} || env.{name} }}}}" for name in names)
    values = _in_ci(job, "github", pull_requests)
    values["VARIABLES"] = job.note_on_variables("under Settings > Secrets and variables > Actions")
    # A secret that is not set arrives empty, and a store's client would take that for a value.
    values["UNSET"] = "".join(f'[ -n "${name}" ] || unset {name}\n' for name in names if name in job.optional)
    if pull_requests:
        return _fill("github-pull-requests.yml", **values, ENVIRONMENT=secrets and f"\n        env:{secrets}")
    configs = [job.in_repository(config) for config in job.configs.values()]
    choice = (
        "\n      config:\n        description: The config whose baseline moves\n        type: choice"
        f"\n        options: {_yaml(configs)}"
    )
    chosen = "${{ inputs.config }}" if configs[1:] else _yaml(configs[0])
    return _fill("github.yml", **values, SECRETS=secrets, CHOICE=choice if configs[1:] else "", CHOSEN=chosen)


def _gitlab(job: Job, pull_requests: bool) -> str:
    # The pipeline of a fork runs in the fork, and the history is in the project that it asks to merge into.
    project = "CI_MERGE_REQUEST_PROJECT_ID" if pull_requests else "CI_PROJECT_ID"
    values = _in_ci(job, "gitlab", pull_requests)
    values["VARIABLES"] = job.note_on_variables("under Settings > CI/CD > Variables")
    values["PACKAGE"] = f"$CI_API_V4_URL/projects/${project}/packages/generic/evalreport-history/1.0.0/site.tar.gz"
    if pull_requests:
        return _fill("gitlab-pull-requests.yml", **values)
    values["SAVE"] = _fill("gitlab-save.sh")
    accept = [
        _fill("gitlab-accept.yml", **values, JOB=_yaml(f"evalreport accept {report}"), CONFIG=job.argument(config))
        for report, config in job.configs.items()
    ]
    return _fill("gitlab.yml", **values, ACCEPT="".join(accept))


def _literal(path: str) -> str:
    if unsafe := re.search(r"[$*?\[\]!{}]", path):
        raise RefusedError(f"A CI system would take the '{unsafe[0]}' in a path for a pattern. Rename it.")
    return path


def _yaml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _fill(template: str, **values: str) -> str:
    """A file of `job_templates` with each `@NAME` replaced. A blank alone on its line indents every line it gets."""
    values["PYTHON"] = f"{sys.version_info.major}.{sys.version_info.minor}"

    def filled(line: str) -> str:
        if alone := _LINE_OF_ITS_OWN.match(line):
            return textwrap.indent(values[alone[2]], alone[1])
        return _BLANK.sub(lambda blank: values[blank[1] or blank[2]], line)

    text = (Path(__file__).with_name("job_templates") / template).read_text(encoding="utf-8")
    return "".join(map(filled, text.splitlines(keepends=True)))
