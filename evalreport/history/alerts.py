"""Tells people how a run went, through Apprise. No message here ever holds a URL of the config."""

import logging
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import quote

from evalreport.common.errors import RefusedError
from evalreport.config.schema import Config
from evalreport.gates.outcome import STANDING_WORDS, count_checks, standing, unjudged_gates
from evalreport.history.folders import Attempt, locked, read_note, write_note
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
_handles_a_url = ContextVar("handles_a_url", default=False)


@dataclass(frozen=True)
class Alert:
    title: str
    lines: Sequence[str]
    failing: bool
    tone: str
    """One of Apprise's types of notification."""
    page: str
    """Its address within the site."""

    @classmethod
    def of_run(cls, results: Results, report: Path, strict: bool) -> Self:
        state, story = standing(results), story_of(results)
        failing = results.status != "passed" or (strict and not unjudged_gates(results).is_empty())
        lines = [*story.lines(_MOST_LINES), story.headline, *([count_checks(results)] if results.gates.height else [])]
        title = f"{results.title}: {'evaluated' if state == 'ungated' else STANDING_WORDS[state]}"
        tone = "failure" if failing else {"passed": "success", "ungated": "info"}.get(state, "warning")
        return cls(title, lines, failing, tone, f"{quote(report.name)}/runs/{results.run}/index.html")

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
    with _unlogged():
        is_parsed = service.add(config.expand(config.notify[place].url).strip())
    if not is_parsed:
        raise RefusedError(
            f"{where}: Apprise cannot parse the URL of alert {place + 1} under `notify`. "
            "Its manual gives the form for each service. For a plain webhook, write jsons in place of https."
        )
    return service


def _link(config: Config, place: int) -> str:
    return config.expand(config.notify[place].link or "").removesuffix("index.html").rstrip("/")


def send(config: Config, alert: Alert, report: Path | None) -> list[str]:
    """Send the alert wherever it is due, and return a warning for each that was not delivered."""
    # `changed` goes by what each place was last told, so an alert that was lost is sent again by the next run.
    told_of_failure = (report and read_note(report, "alerted", set[int])) or set()
    delivered: set[int] = set()
    deliveries, reasons = {}, {}
    for place, spec in enumerate(config.notify):
        if {"always": True, "failed": alert.failing, "changed": alert.failing != (place in told_of_failure)}[spec.when]:
            reasons[place] = "it cannot be sent as it is written"  # `alert_problems` says why
            with suppress(RefusedError):
                arguments = (_service(config, place), alert, _link(config, place), place, delivered)
                deliveries[place] = Thread(target=_deliver, args=arguments, daemon=True)
                deliveries[place].start()
    deadline = time.monotonic() + WAIT_SECONDS
    for place, thread in deliveries.items():
        thread.join(max(deadline - time.monotonic(), 0))
        fate = f"took more than {WAIT_SECONDS} seconds" if thread.is_alive() else "refused it or could not be reached"
        reasons[place] = f"the service {fate}"
    if report and (changed := {place for place in set(delivered) if config.notify[place].when == "changed"}):
        with suppress(OSError), locked(report.parent):
            write_note(report, "alerted", told_of_failure ^ changed)
    return [
        f"{config.where('notify', place)}: the alert under `notify` was not delivered, since {reason}."
        for place, reason in reasons.items()
        if place not in delivered
    ]


def _deliver(service: "Apprise", alert: Alert, link: str, place: int, delivered: set[int]) -> None:
    with suppress(Exception), _unlogged():  # an error's message may hold the URL
        title, body = _fitted(alert, link and f"{link}/{alert.page}", list(service))
        if service.notify(body or title, title, alert.tone, body_format="text"):
            delivered.add(place)


def _fitted(alert: Alert, link: str, servers: Sequence[Any]) -> tuple[str, str]:
    """The title, and as much of the body as the service takes, with the link. Apprise would send any length."""
    room = min(one.body_maxlen for one in servers)
    lines_left = min(one.body_max_line_count or 1000 for one in servers) - bool(link)
    title = inert(alert.title)[: min(one.title_maxlen or room // 3 for one in servers)]
    if any(not one.title_maxlen or one.overflow_amalgamate_title for one in servers):  # the title goes into the body
        room, lines_left = room - len(title) - 2, lines_left - 1
    body = "\n".join(map(inert, alert.lines[: max(lines_left, 0)]))
    # Some services count bytes, and some send two for each end of a line.
    room -= len(link) + 2 * (body.count("\n") + 1)
    if len(body.encode()) > room:
        body = body.encode()[: max(room - 3, 0)].decode(errors="ignore").rpartition(" ")[0]
        body = body and f"{body}…"
    return title, "\n".join(filter(None, [body, link]))


@contextmanager
def _unlogged() -> Iterator[None]:
    """Apprise and the HTTP client log the URL, with its token, whenever a plugin has turned logging on."""
    _censor_logging()
    token = _handles_a_url.set(True)
    try:
        yield
    finally:
        _handles_a_url.reset(token)


@cache
def _censor_logging() -> None:
    make = logging.getLogRecordFactory()

    def censored(*arguments: Any, **options: Any) -> logging.LogRecord:
        record = make(*arguments, **options)
        if _handles_a_url.get():
            record.msg, record.args, record.exc_info = "(withheld, since it may hold an alert's URL)", (), None
        return record

    logging.setLogRecordFactory(censored)
