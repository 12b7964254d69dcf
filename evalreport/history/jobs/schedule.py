"""Writes the definition of a job that runs configs every night, or on every pull request."""

import json
import os
import re
import shlex
import sys
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import time
from pathlib import Path

from evalreport.common.errors import RefusedError, did_you_mean
from evalreport.config.schema import Config
from evalreport.history.saved.folders import report_folder

_BLANK = re.compile(r"@(?:\{([A-Z_]+)\}|([A-Z_]+))")  # the files are full of $ and braces
_LINE_OF_ITS_OWN = re.compile(r"^( *)@([A-Z_]+)$", re.MULTILINE)
# The runner sets these itself, and a secret of the same name would blank them.
_SET_BY_GITHUB = re.compile(r"(GITHUB|RUNNER)_.*|HOME|PWD|CI")
_CREDENTIALS = {
    "s3a?": "AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AWS_REGION AWS_ENDPOINT_URL AWS_SKIP_SIGNATURE",
    "gs": "GOOGLE_SERVICE_ACCOUNT_KEY",
    "az|azure|abfss?": "AZURE_STORAGE_ACCOUNT_NAME AZURE_STORAGE_ACCOUNT_KEY AZURE_STORAGE_SAS_KEY",
}


@dataclass(frozen=True)
class Job:
    name: str
    """Fit for a unit, a workflow or a cache key."""
    configs: dict[str, Path]
    """By the name of its report's folder, each config's absolute path."""
    out: Path
    at: time
    strict: bool
    required: Sequence[str]
    optional: Sequence[str]
    """The environment variables that the configs must have, and that they may read. No value is ever written."""

    @property
    def command(self) -> list[str]:
        """By absolute paths, since a scheduler has neither the user's PATH nor their virtual environment."""
        arguments = [*map(str, self.configs.values()), "--out", str(self.out), *["--strict"] * self.strict]
        return [sys.executable, "-m", "evalreport", "run", *arguments]

    @property
    def environment_file(self) -> Path:
        return next(iter(self.configs.values())).with_suffix(".env")

    def note_on_variables(self, where: str) -> str:
        """Lines of comment that say which variables to set."""
        wishes = {"Set": self.required, "If you need them, set": self.optional}
        return "".join(f"# {wish} {', '.join(names)} {where}.\n" for wish, names in wishes.items() if names)

    def in_repository(self, path: Path) -> str:
        """A CI job runs from the top of a checkout, so its paths are relative to that."""
        first = next(iter(self.configs.values()))
        root = next((folder for folder in first.parents if (folder / ".git").exists()), Path.cwd())
        if root not in path.parents:
            raise RefusedError(f"A CI job sees only the repository, and {path} is not inside {root}.")
        return _literal(path.relative_to(root).as_posix())

    def argument(self, config: Path) -> str:
        return shlex.quote(f"./{self.in_repository(config)}")


def job_definition(
    configs: Sequence[Config], target: str, at: str, out: Path, *, pull_requests: bool = False, strict: bool = False
) -> str:
    targets = {"cron": _cron, "systemd": _systemd, "github": _github, "gitlab": _gitlab}
    if pull_requests:
        targets = {"github": _github_pull_requests, "gitlab": _gitlab_pull_requests}
    if target not in targets:
        option = "With --pull-requests, --for" if pull_requests else "--for"
        raise RefusedError(f"{option} takes one of {', '.join(targets)}.{did_you_mean(target, targets)}")
    if not (clock := re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])", at.strip())):
        raise RefusedError(f"--at takes a time on the 24-hour clock, such as 02:00, not '{at}'.")
    own_name = re.sub(r"[^A-Za-z0-9_]+", "-", configs[0].name).strip("-") or "report"
    # A pull request sends no alerts, so it is not given their secrets.
    variables = [pair for config in configs for pair in _variables(config, with_alerts=not pull_requests)]
    required = dict.fromkeys(name for name, is_required in variables if is_required)
    job = Job(
        name="evalreport" if configs[1:] else f"evalreport-{own_name}",
        configs={report_folder(out, config.name).name: _absolute(config.file) for config in configs},
        out=_absolute(out),
        at=time(int(clock[1]), int(clock[2])),
        strict=strict,
        required=list(required),
        optional=[name for name in dict(variables) if name not in required],
    )
    if any(re.search(r"[\x00-\x1f]", part) for part in (*job.command, str(Path.cwd()))):
        raise RefusedError("A path with a line break or another control character cannot be scheduled.")
    return targets[target](job)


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
    steps, file = [f"cd {shlex.quote(str(Path.cwd()))}"], shlex.quote(str(job.environment_file))
    if note := job.note_on_variables(f"in {job.environment_file}, as NAME='value' lines"):
        steps += ["set -a", f"if [ -f {file} ]; then . {file}; fi"]
    # Cron ends a command at a bare %, and mails what the command prints.
    line = " && ".join([*steps, shlex.join(job.command)]).replace("%", r"'\%'")
    return f"{note}{job.at.minute} {job.at.hour} * * * {line} --quiet\n"


def _systemd(job: Job) -> str:
    def plain(text: object) -> str:
        return str(text).replace("%", "%%")

    program, *arguments = job.command
    words = [program, *(word.replace("$", "$$") for word in arguments)]
    note = job.note_on_variables("in this file, as NAME='value' lines")
    return _fill(
        "systemd.txt",
        NAME=job.name,
        FOLDER=plain(Path.cwd()),
        ENVIRONMENT=note and f"{note}EnvironmentFile=-{plain(job.environment_file)}\n",
        COMMAND=" ".join(_yaml(plain(word)) for word in words),
        AT=f"{job.at:%H:%M}",
    )


def _github(job: Job) -> str:
    configs = [job.in_repository(config) for config in job.configs.values()]
    choice = (
        "\n      config:\n        description: The config whose baseline moves\n        type: choice"
        f"\n        options: {_yaml(configs)}"
    )
    chosen = "${{ inputs.config }}" if configs[1:] else _yaml(configs[0])
    return _fill("github.yml", **_nightly(job), **_on_github(job), CHOICE=choice if configs[1:] else "", CHOSEN=chosen)


def _github_pull_requests(job: Job) -> str:
    values = _on_github(job)
    environment = values["SECRETS"] and f"\n        env:{values['SECRETS']}"
    return _fill("github-pull-requests.yml", **values, COMPARE=_compare(job), ENVIRONMENT=environment)


def _gitlab(job: Job) -> str:
    values = _nightly(job) | _on_gitlab(job, "CI_PROJECT_ID") | {"SAVE": _fill("gitlab-save.sh")}
    accept = [
        _fill("gitlab-accept.yml", **values, JOB=_yaml(f"evalreport accept {report}"), CONFIG=job.argument(config))
        for report, config in job.configs.items()
    ]
    return _fill("gitlab.yml", **values, ACCEPT="".join(accept))


def _gitlab_pull_requests(job: Job) -> str:
    """The pipeline of a fork runs in the fork, and the history is in the project that it asks to merge into."""
    return _fill("gitlab-pull-requests.yml", **_on_gitlab(job, "CI_MERGE_REQUEST_PROJECT_ID"), COMPARE=_compare(job))


def _nightly(job: Job) -> dict[str, str]:
    return {
        "CRON": f"{job.at.minute} {job.at.hour} * * *",
        "CONFIGS": " ".join(map(job.argument, job.configs.values())),
        "OUT": _yaml(job.in_repository(job.out)),
        "STRICT": " --strict" * job.strict,
    }


def _compare(job: Job) -> str:
    lines = [f"compare {job.argument(config)} {shlex.quote(_literal(name))}\n" for name, config in job.configs.items()]
    return _fill("compare.sh", COMPARISONS="".join(lines), STRICT=" --strict" * job.strict)


def _on_github(job: Job) -> dict[str, str]:
    """A secret that is not set arrives empty, and a store's client would take that for a value."""
    names = [name for name in (*job.required, *job.optional) if not _SET_BY_GITHUB.fullmatch(name)]
    given = (f"\n          {name}: ${{{{ secrets.{name} || vars.{name} || env.{name} }}}}" for name in names)
    unset = "".join(f'[ -n "${name}" ] || unset {name}\n' for name in names if name in job.optional)
    return {
        "NAME": job.name,
        "VARIABLES": job.note_on_variables("under Settings > Secrets and variables > Actions"),
        "SECRETS": "".join(given),
        "UNSET": unset,
        "RESTORE": _fill("github-restore.sh"),
    }


def _on_gitlab(job: Job, project: str) -> dict[str, str]:
    return {
        "NAME": job.name,
        "VARIABLES": job.note_on_variables("under Settings > CI/CD > Variables"),
        "PACKAGE": f"$CI_API_V4_URL/projects/${project}/packages/generic/evalreport-history/1.0.0/site.tar.gz",
        "RESTORE": _fill("gitlab-restore.sh"),
    }


def _literal(path: str) -> str:
    if unsafe := re.search(r"[$*?\[\]!{}]", path):
        raise RefusedError(f"A CI system would take the '{unsafe[0]}' in a path for a pattern. Rename it.")
    return path


def _yaml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _fill(template: str, **values: str) -> str:
    """A file of `templates` with each `@NAME` replaced. A blank on a line of its own indents every line it gets."""
    values["PYTHON"] = f"{sys.version_info.major}.{sys.version_info.minor}"

    def filled(line: str) -> str:
        if alone := _LINE_OF_ITS_OWN.match(line):
            return textwrap.indent(values[alone[2]], alone[1])
        return _BLANK.sub(lambda blank: values[blank[1] or blank[2]], line)

    text = (Path(__file__).with_name("templates") / template).read_text(encoding="utf-8")
    return "".join(map(filled, text.splitlines(keepends=True)))
