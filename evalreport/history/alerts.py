"""Tells people how a run went, through Apprise. No message here ever holds a URL of the config."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, Literal, Self
from urllib.parse import quote

from evalreport.common.errors import RefusedError
from evalreport.config.schema import Config
from evalreport.gates.outcome import STANDING_WORDS, count_checks, standing, unjudged_gates
from evalreport.history import site
from evalreport.history.saved.folders import note_file
from evalreport.history.saved.notes import read_note, write_note
from evalreport.history.saved.timeline import Attempt
from evalreport.report.findings.story import story_of
from evalreport.results.results import Results

if TYPE_CHECKING:
    from apprise import Apprise

WAIT_SECONDS = 15
_MOST_LINES, _LONGEST_LINE = 8, 400
# Chat services read markup and mentions even in plain text, so those signs give way to ones that look like them.
_LOOKALIKES = str.maketrans("<>*`~|", "＜＞∗'∼∣")
_EMPHASIS = re.compile(r"(?<![^\W_])_|_(?![^\W_])")
_ACTIVE = re.compile(r"(?<=[@#&])(?=\S)|(?<=\])(?=\()|(?<=:)(?=//)|(?<=www)(?=\.)")


@dataclass(frozen=True)
class Alert:
    title: str
    lines: Sequence[str]
    failing: bool
    tone: Literal["success", "warning", "failure", "info"]
    page: str
    """Its address within the site."""

    @classmethod
    def of_run(cls, results: Results, report: Path, strict: bool) -> Self:
        state, story = standing(results), story_of(results)
        failing = results.status != "passed" or (strict and not unjudged_gates(results).is_empty())
        lines = [*story.lines(_MOST_LINES), story.headline, *([count_checks(results)] if results.gates.height else [])]
        return cls(
            f"{results.title}: {'evaluated' if state == 'ungated' else STANDING_WORDS[state]}",
            lines,
            failing,
            "failure" if failing else "success" if state == "passed" else "info" if state == "ungated" else "warning",
            f"{quote(report.name)}/runs/{results.run}/index.html",
        )

    @classmethod
    def of_attempt(cls, name: str, attempt: Attempt) -> Self:
        title = f"{name}: the run {'was refused' if attempt.status == 'refused' else 'crashed'}"
        return cls(title, attempt.message.splitlines()[:_MOST_LINES], True, "failure", "index.html")


def inert(words: str) -> str:
    """The words on one line, unable to mention anyone, link anywhere or change how the message looks."""
    line = " ".join(words.split())[:_LONGEST_LINE].translate(_LOOKALIKES)
    return _ACTIVE.sub("\N{ZERO WIDTH SPACE}", _EMPHASIS.sub("＿", line))


def alert_problems(config: Config) -> Iterator[str]:
    """Why alerts could not be sent, as far as that is known without sending one."""
    for place in range(len(config.notify)):
        try:
            _service(config, place), _link(config, place)
        except RefusedError as refusal:
            yield from refusal.problems


def _service(config: Config, place: int) -> "Apprise":
    where = config.where("notify", place, "url")
    try:
        import apprise
    except ImportError:
        raise RefusedError(f"{where}: `notify` needs Apprise. Install it with: pip install 'apprise>=2.4'") from None
    # Apprise's own threads would keep the process alive for as long as a server kept them waiting.
    service = apprise.Apprise(asset=apprise.AppriseAsset(async_mode=False, service_timeout=0))
    if not service.add(config.expand(config.notify[place].url).strip()):
        raise RefusedError(
            f"{where}: Apprise cannot parse the URL of alert {place + 1} under `notify`. "
            "Its manual gives the form for each service. For a plain webhook, write jsons in place of https."
        )
    return service


def _link(config: Config, place: int) -> str:
    return config.expand(config.notify[place].link or "").removesuffix("index.html").rstrip("/")


def send(config: Config, alert: Alert, report: Path) -> list[str]:
    """Send the alert wherever it is due, and return a warning for each delivery that failed."""
    # `changed` goes by what each place was last told, so an alert that was lost is sent again by the next run.
    note = note_file(report, "alerted")
    told_of_failure = read_note(note, set[int]) or set()
    delivered: set[int] = set()
    deliveries = {}
    for place, spec in enumerate(config.notify):
        due = {"always": True, "failed": alert.failing, "changed": alert.failing != (place in told_of_failure)}
        with suppress(RefusedError):  # `alert_problems` reports it
            if due[spec.when]:
                arguments = (_service(config, place), alert, _link(config, place), place, delivered)
                deliveries[place] = Thread(target=_deliver, args=arguments, daemon=True)
                deliveries[place].start()
    deadline = time.monotonic() + WAIT_SECONDS
    for thread in deliveries.values():
        thread.join(max(deadline - time.monotonic(), 0))
    if changed := {place for place in set(delivered) if config.notify[place].when == "changed"}:
        with suppress(OSError, RefusedError), site.locked(report.parent):
            write_note(note, told_of_failure ^ changed)
    return [
        f"{config.where('notify', place)}: the alert under `notify` was not delivered, since the service "
        + (f"took more than {WAIT_SECONDS} seconds." if thread.is_alive() else "refused it or could not be reached.")
        for place, thread in deliveries.items()
        if place not in delivered
    ]


def _deliver(service: "Apprise", alert: Alert, link: str, place: int, delivered: set[int]) -> None:
    body = "\n".join([*map(inert, alert.lines), *([f"{link}/{alert.page}"] if link else [])])
    with suppress(Exception):  # its message may hold the URL
        if service.notify(body or inert(alert.title), inert(alert.title), alert.tone, body_format="text"):
            delivered.add(place)
