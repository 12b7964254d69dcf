"""One run from its start to its end, so that the site and the alerts tell of it however it ends."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from evalreport.common.errors import RefusedError, describe
from evalreport.config.loading import load_alerts
from evalreport.config.schema import Config
from evalreport.history import alerts, site
from evalreport.history.pages.drawing import Pages
from evalreport.history.saved.folders import report_folder
from evalreport.history.saved.notes import note_attempt, report_made_from
from evalreport.history.saved.timeline import Attempt
from evalreport.results.results import Results


@dataclass
class RunLifecycle:
    source: str | Path | Mapping[str, Any]
    overrides: Sequence[str]
    out: Path
    notify: bool
    config: Config | None = None
    """None until the source has loaded."""
    mark: Attempt | None = None
    """Says that the run is under way. One that is killed outright can say nothing later, so its mark stays."""

    @property
    def name(self) -> str:
        if self.config:
            return self.config.name
        if not isinstance(self.source, Mapping):
            return Path(self.source).stem
        name = str(self.source.get("name") or "")
        return name if name.strip(".") and Path(name).name == name else "report"

    @property
    def report(self) -> Path:
        named = report_folder(self.out, self.name)
        if self.config or (named / "runs").is_dir():
            return named
        return report_made_from(self.out, self.name) or named

    def start(self, templates: Path | None) -> None:
        if (self.report / "runs").is_dir():
            mark = Attempt(status="started", at=datetime.now(UTC))
            self._show(mark, Pages(templates))
            self.mark = mark

    def finish(self, results: Results, strict: bool) -> Results:
        """The published results, with a warning for each alert that was not delivered."""
        if not (self.notify and self.config and self.config.notify):
            return results
        lost = alerts.send(self.config, alerts.Alert.of_run(results, self.report, strict), self.report)
        return replace(results, warnings=(*results.warnings, *lost))

    def fail(self, error: BaseException) -> None:
        """A night that ends early must not leave yesterday's green looking current."""
        refused = isinstance(error, RefusedError)
        message = str(error) if refused else describe(error)
        if self.config:
            message = self.config.without_cells(message)
        for private in (Path.cwd(), Path.home()):
            if private.name:
                message = message.replace(f"{private}/", "")
        attempt = Attempt(status="refused" if refused else "crashed", at=datetime.now(UTC), message=message[:2000])
        self._show(attempt, Pages())
        if self.notify and (config := self.config or load_alerts(self.source, self.overrides)) and config.notify:
            lost = alerts.send(config, alerts.Alert.of_attempt(self.name, attempt), self.report)
            for warning in (*alerts.alert_problems(config), *lost):
                error.add_note(f"warning: {warning}")

    def _show(self, attempt: Attempt, pages: Pages) -> None:
        # Whatever stops this, such as a full disk, stops the run too, and the run's own error is the one to show.
        with suppress(OSError):
            if site.is_site(self.out):
                with site.locked(self.out):
                    note_attempt(self.report, attempt, instead_of=self.mark)
                    site.update_site(self.out, pages)
