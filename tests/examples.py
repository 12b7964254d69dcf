"""The configs in configs/, each run at most once for the whole suite, into one site."""

import io
import json
import os
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from filelock import FileLock

from evalreport.cli import main

CONFIGS = Path(__file__).parent.parent / "configs"
NAMES = sorted(path.stem for path in CONFIGS.glob("*.yaml"))


class Outcome(NamedTuple):
    status: int
    printed: str


def command(arguments, folder):
    printed = io.StringIO()
    with chdir(folder), redirect_stdout(printed), redirect_stderr(printed), patch.dict(os.environ, COLUMNS="100"):
        return Outcome(main(arguments), printed.getvalue())


class Examples:
    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self.folder, self.site = folder, folder / "reports"

    def run(self, name):
        """What `evalreport run configs/NAME.yaml` does, whichever worker got to it first."""
        saved = self.folder / f"{name}.json"
        with FileLock(self.folder / f"{name}.lock"):
            if not saved.exists():
                saved.write_text(json.dumps(command(["run", str(CONFIGS / f"{name}.yaml")], self.folder)))
            return Outcome(*json.loads(saved.read_text()))

    def page(self, name):
        outcome = self.run(name)
        assert outcome.status == 0, outcome.printed
        return self.site / name / "index.html"
