"""Definitions for the schedulers of one machine."""

import json
import shlex
from pathlib import Path

from evalreport.history.jobs.job import Job, fill


def cron(job: Job) -> str:
    steps = [f"cd {shlex.quote(str(Path.cwd()))}"]
    if job.variables:
        steps += ["set -a", f". {shlex.quote(str(job.environment_file))}"]
    steps.append(shlex.join(job.command))
    # Cron ends a command at a bare %, and mails what the command prints.
    line = " && ".join(steps).replace("%", r"'\%'") + " --quiet"
    note = f"# Set {', '.join(job.variables)} in {job.environment_file}, as NAME='value' lines.\n"
    return f"{note * bool(job.variables)}{job.at.minute} {job.at.hour} * * * {line}\n"


def systemd(job: Job) -> str:
    def plain(text: object) -> str:
        return str(text).replace("%", "%%")

    def quoted(word: str) -> str:
        return json.dumps(plain(word), ensure_ascii=False)

    program, *arguments = job.command
    environment = (
        f"# Set {', '.join(job.variables)} in this file, as NAME='value' lines.\n"
        f"EnvironmentFile={plain(job.environment_file)}\n"
    )
    return fill(
        "systemd.txt",
        NAME=job.name,
        FOLDER=plain(Path.cwd()),
        ENVIRONMENT=environment * bool(job.variables),
        COMMAND=" ".join([quoted(program), *(quoted(word.replace("$", "$$")) for word in arguments)]),
        AT=f"{job.at:%H:%M}",
    )
