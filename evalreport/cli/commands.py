"""One function for each command, which may return an exit status."""

import json
import shlex
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import fields
from functools import partial
from pathlib import Path

from evalreport import runner
from evalreport.cli import printing
from evalreport.cli.console import FAILED, GATE_FAILED, REFUSED, Bars, Lines, complain, guarded, say
from evalreport.common.errors import Problems, RefusedError
from evalreport.common.plugins import broken_plugins
from evalreport.common.progress import Progress
from evalreport.config import Config, json_schema, load_config
from evalreport.config.loading import imported_plugins
from evalreport.gates.outcome import unjudged_gates
from evalreport.history.folders import report_folder
from evalreport.history.references import set_baseline
from evalreport.history.schedule import job_definition
from evalreport.history.site import rebuild
from evalreport.metrics.base import METRICS
from evalreport.plan import templates_folder


def _for_each_config(work: Callable[[Path, Namespace], int | None]) -> Callable[[Namespace], int]:
    """A config that fails does not stop the next, and the highest status wins."""

    def command(arguments: Namespace) -> int:
        _refuse_shared_names(arguments.configs, arguments.set)
        statuses = [guarded(partial(work, config, arguments), arguments.debug) for config in arguments.configs]
        complain(*broken_plugins())
        return max(statuses)

    return command


def _refuse_shared_names(configs: Sequence[Path], overrides: Sequence[str] = ()) -> None:
    first_with: dict[str, Path] = {}
    for path in configs if len(configs) > 1 else ():
        try:
            name = load_config(path, overrides)[0].name
        except RefusedError:  # it is reported when its turn comes
            continue
        if first := first_with.get(name.casefold()):
            raise RefusedError(f"{first} and {path} are both named '{name}'. Give one another `name`.")
        first_with[name.casefold()] = path


@_for_each_config
def run(config: Path, arguments: Namespace) -> int:
    results = runner.run(
        config,
        arguments.out,
        overrides=arguments.set,
        cache=not arguments.no_cache,
        progress=Progress() if arguments.quiet else Bars() if sys.stderr.isatty() else Lines(),
        baseline=arguments.baseline,
        strict=arguments.strict,
        notify=not arguments.no_notify,
    )
    page = report_folder(arguments.out, results.name) / "index.html"
    printing.print_troubles(results)
    if not arguments.quiet:
        printing.print_summary(results, page)
    if arguments.open:
        import webbrowser

        webbrowser.open(page.resolve().as_uri())
    if arguments.strict and results.status == "passed" and not unjudged_gates(results).is_empty():
        complain("gate failed: a gate was not judged, and --strict counts that as a failure.")
        return GATE_FAILED
    return {"passed": FAILED if results.lost_alerts else 0, "failed": GATE_FAILED, "error": FAILED}[results.status]


@_for_each_config
def check(config: Path, arguments: Namespace) -> None:
    runner.check(config, arguments.set)
    say(f"{config} is valid.")


def init(arguments: Namespace) -> int:
    from evalreport.guessing.files import Flags, OpenQuestionError
    from evalreport.starter import write_config

    flags = Flags(**{one.name: getattr(arguments, one.name) for one in fields(Flags)})
    try:
        written, said = write_config(arguments.data, flags, arguments.output)
    except OpenQuestionError as question:
        if (place := _asked(*question.problems)) is None:
            return REFUSED
        return init(Namespace(**{**vars(arguments), **question.answers[place]}))
    say(*said, f"Wrote {written}. Next: evalreport run {shlex.quote(str(written))} --open")
    return 0


def _asked(question: str, *answers: str) -> int | None:
    """The place of the answer that the user picks in a terminal."""
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        complain(f"error: {question}", *answers)
        return None
    places = {str(place + 1): place for place in range(len(answers))}
    complain(question, *(f"{number}.{answers[place]}" for number, place in places.items()))
    while True:
        complain("Type a number, or nothing to stop:")
        if (typed := sys.stdin.readline().strip()) in (*places, ""):
            return places.get(typed)


def metrics(arguments: Namespace) -> None:
    with _with_plugins(arguments.config) if arguments.config else nullcontext():
        if arguments.name:
            for metric in METRICS.named(arguments.name.partition("@")[0]):
                printing.explain_metric(metric)
        else:
            printing.list_metrics(METRICS.classes())
            complain(*broken_plugins())


def schema(arguments: Namespace) -> None:
    say(*json.dumps(json_schema(), indent=2).splitlines())


def render(arguments: Namespace) -> None:
    with _with_plugins(arguments.config) if arguments.config else nullcontext() as config:
        for warning in rebuild(arguments.folder, templates_folder(config) if config else None):
            complain(f"warning: {warning}")
    say(f"Rebuilt the pages in {arguments.folder}.")


def baseline(arguments: Namespace) -> None:
    with _with_plugins(arguments.config, arguments.set) as config:
        chosen = set_baseline(config, arguments.out, arguments.run, templates_folder(config))
    say(f"The baseline of {config.name} is now {chosen}.")


def schedule(arguments: Namespace) -> None:
    _refuse_shared_names(arguments.configs)
    loaded = [load_config(path) for path in arguments.configs]
    Problems(problem for _, problems in loaded for problem in problems).refuse_if_any()
    options = {"pull_requests": arguments.pull_requests, "strict": arguments.strict}
    job = job_definition([config for config, _ in loaded], arguments.target, arguments.at, arguments.out, **options)
    print(job.rstrip("\n"))


@contextmanager
def _with_plugins(path: Path, overrides: Sequence[str] = ()) -> Iterator[Config]:
    config, found = load_config(path, overrides)
    with imported_plugins(config, problems := Problems(found)):
        problems.refuse_if_any()
        yield config
