"""Definitions for GitHub Actions and GitLab CI."""

import json
import re
import shlex
import sys
from pathlib import Path

from evalreport.common.errors import RefusedError
from evalreport.history.jobs.job import Job, fill

_PACKAGE = "$CI_API_V4_URL/projects/$CI_PROJECT_ID/packages/generic/evalreport-history/1.0.0/site.tar.gz"
# The runner sets these itself, and a secret of the same name would blank them.
_SET_BY_GITHUB = re.compile(r"(GITHUB|RUNNER)_.*|HOME|PWD|CI")


def github(job: Job) -> str:
    configs = [_in_repository(job, config) for config in job.configs.values()]
    choice = (
        "\n      config:\n        description: The config whose baseline moves\n        type: choice"
        f"\n        options: {_yaml(configs)}"
    )
    return fill(
        "github.yml",
        **_nightly(job),
        CHOICE=choice if configs[1:] else "",
        CHOSEN="${{ inputs.config }}" if configs[1:] else _yaml(configs[0]),
        SECRETS=_secrets(job),
        RESTORE=fill("github-restore.sh"),
    )


def github_pull_requests(job: Job) -> str:
    environment = _secrets(job) and f"\n        env:{_secrets(job)}"
    return fill(
        "github-pull-requests.yml",
        **_common(job),
        COMPARE=_compare(job),
        ENVIRONMENT=environment,
        RESTORE=fill("github-restore.sh"),
    )


def gitlab(job: Job) -> str:
    values = _nightly(job) | _on_gitlab(job) | {"SAVE": fill("gitlab-save.sh")}
    accept = [
        fill("gitlab-accept.yml", **values, JOB=_yaml(f"evalreport accept {report}"), CONFIG=_word(job, config))
        for report, config in job.configs.items()
    ]
    return fill("gitlab.yml", **values, ACCEPT="".join(accept))


def gitlab_pull_requests(job: Job) -> str:
    return fill("gitlab-pull-requests.yml", **_common(job), **_on_gitlab(job), COMPARE=_compare(job))


def _common(job: Job) -> dict[str, str]:
    return {"NAME": job.name, "PYTHON": f"{sys.version_info.major}.{sys.version_info.minor}"}


def _nightly(job: Job) -> dict[str, str]:
    return _common(job) | {
        "CRON": f"{job.at.minute} {job.at.hour} * * *",
        "CONFIGS": " ".join(_word(job, config) for config in job.configs.values()),
        "OUT": _yaml(_in_repository(job, job.out)),
        "STRICT": " --strict" * job.strict,
    }


def _compare(job: Job) -> str:
    lines = [f"compare {_word(job, config)} {shlex.quote(_literal(report))}" for report, config in job.configs.items()]
    return fill("compare.sh", COMPARISONS="\n".join(lines), STRICT=" --strict" * job.strict)


def _secrets(job: Job) -> str:
    names = [name for name in job.variables if not _SET_BY_GITHUB.fullmatch(name)]
    return "".join(f"\n          {name}: ${{{{ secrets.{name} }}}}" for name in names)


def _on_gitlab(job: Job) -> dict[str, str]:
    note = f"# Set {', '.join(job.variables)} under Settings > CI/CD > Variables.\n"
    return {"VARIABLES": note * bool(job.variables), "PACKAGE": _PACKAGE, "RESTORE": fill("gitlab-restore.sh")}


def _in_repository(job: Job, path: Path) -> str:
    """A CI job runs from the top of a checkout, so its paths are relative to that."""
    first = next(iter(job.configs.values()))
    root = next((folder for folder in first.parents if (folder / ".git").exists()), Path.cwd())
    if root not in path.parents:
        raise RefusedError(f"A CI job sees only the repository, and {path} is not inside {root}.")
    return _literal(path.relative_to(root).as_posix())


def _literal(path: str) -> str:
    if unsafe := re.search(r"[$*?\[\]!{}]", path):
        raise RefusedError(f"A CI system would take the '{unsafe[0]}' in a path for a pattern. Rename it.")
    return path


def _word(job: Job, config: Path) -> str:
    return shlex.quote(f"./{_in_repository(job, config)}")


def _yaml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
