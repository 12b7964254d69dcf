"""One function for each command, which returns its exit status."""

import json
import shlex
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import fields
from functools import partial
from pathlib import Path

from evalreport import runner
from evalreport.cli import printing
from evalreport.cli.console import FAILED, GATE_FAILED, REFUSED, complain, guarded, say
from evalreport.cli.progress import choose_progress
from evalreport.common.errors import Problems, RefusedError
from evalreport.common.plugins import broken_plugins
from evalreport.config import Config, json_schema, load_config
from evalreport.config.plugin_files import imported_plugins
from evalreport.gates.outcome import unjudged_gates
from evalreport.history.jobs.schedule import job_definition
from evalreport.history.publishing import set_baseline
from evalreport.history.rebuilding import rebuild
from evalreport.history.saved.folders import report_folder
from evalreport.metrics.base import METRICS
from evalreport.plan import templates_folder


def run(arguments: Namespace) -> int:
    return _for_each_config(_run_one, arguments)


def _for_each_config(work: Callable[[Path, Namespace], int], arguments: Namespace) -> int:
    """A config that fails does not stop the next, and the highest status wins."""
    _refuse_shared_names(arguments.configs, arguments.set)
    statuses = [guarded(partial(work, config, arguments), arguments.debug) for config in arguments.configs]
    _warn_of_broken_plugins()
    return max(statuses)


def _warn_of_broken_plugins() -> None:
    complain(*(f"warning: {failure}" for failure in broken_plugins()))


def _run_one(config: Path, arguments: Namespace) -> int:
    progress = choose_progress(arguments.quiet)
    results = runner.run(
        config,
        arguments.out,
        overrides=arguments.set,
        cache=not arguments.no_cache,
        progress=progress,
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


def _refuse_shared_names(configs: Sequence[Path], overrides: Sequence[str] = ()) -> None:
    first_with: dict[str, Path] = {}
    problems = Problems()
    for path in configs if len(configs) > 1 else ():
        with suppress(RefusedError):  # it is reported when its turn comes
            name = load_config(path, overrides)[0].name
            if name.casefold() in first_with:
                problems.add(
                    f"{first_with[name.casefold()]} and {path} are both named '{name}'. Give one another `name`."
                )
            first_with.setdefault(name.casefold(), path)
    problems.refuse_if_any()


def check(arguments: Namespace) -> int:
    return _for_each_config(_check_one, arguments)


def _check_one(config: Path, arguments: Namespace) -> int:
    runner.check(config, arguments.set)
    say(f"{config} is valid.")
    return 0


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
    typed = None
    while typed not in (*places, ""):
        complain("Type a number, or nothing to stop:")
        typed = sys.stdin.readline().strip()
    return places.get(typed or "")


def metrics(arguments: Namespace) -> int:
    with _plugins_of(arguments.config):
        if arguments.name:
            for place, metric in enumerate(METRICS.named(arguments.name.partition("@")[0])):
                say(*[""] * bool(place))
                printing.print_metric(metric)
        else:
            printing.print_metrics(METRICS.classes())
            _warn_of_broken_plugins()
    return 0


def schema(arguments: Namespace) -> int:
    say(*json.dumps(json_schema(), indent=2).splitlines())
    return 0


def render(arguments: Namespace) -> int:
    with _plugins_of(arguments.config) as config:
        for warning in rebuild(arguments.folder, templates_folder(config) if config else None):
            complain(f"warning: {warning}")
    say(f"Rebuilt the pages in {arguments.folder}.")
    return 0


def baseline(arguments: Namespace) -> int:
    with _plugins_of(arguments.config, arguments.set) as config:
        assert config is not None
        chosen = set_baseline(config, arguments.out, arguments.run, templates_folder(config))
    say(f"The baseline of {config.name} is now {chosen}.")
    return 0


def schedule(arguments: Namespace) -> int:
    _refuse_shared_names(arguments.configs)
    loaded = [load_config(path) for path in arguments.configs]
    Problems(problem for _, problems in loaded for problem in problems).refuse_if_any()
    configs = [config for config, _ in loaded]
    definition = job_definition(
        configs,
        arguments.target,
        arguments.at,
        arguments.out,
        pull_requests=arguments.pull_requests,
        strict=arguments.strict,
    )
    print(definition.rstrip("\n"))
    return 0


@contextmanager
def _plugins_of(path: Path | None, overrides: Sequence[str] = ()) -> Iterator[Config | None]:
    if path is None:
        yield None
        return
    config, found = load_config(path, overrides)
    problems = Problems(found)
    with imported_plugins(config, problems):
        problems.refuse_if_any()
        yield config
