"""The commands' arguments. This imports nothing heavy, so `--help` answers at once."""

from argparse import SUPPRESS, ArgumentParser
from pathlib import Path

from evalreport import __version__

_STATUSES = "exit status: 0 done, 1 a gate failed, 2 the config or data was refused, 3 something else failed"


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(prog="evalreport", description="Evaluate machine-learning models.", epilog=_STATUSES)
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    parser.add_argument("--debug", action="store_true", help="show tracebacks")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> ArgumentParser:
        added = commands.add_parser(name, help=summary, description=f"{name}: {summary}.", epilog=_STATUSES)
        added.add_argument("--debug", action="store_true", default=SUPPRESS, help="show tracebacks")
        return added

    init = command("init", "write a config for some data files, or ask what it needs to know")
    init.add_argument("data", metavar="DATA", nargs="+")
    labels = init.add_mutually_exclusive_group()
    labels.add_argument("--target", metavar="COLUMN", help="the column or the file that holds the truth")
    labels.add_argument("--no-target", action="store_true", help="there is no truth: monitor the model, or cluster")
    models = init.add_mutually_exclusive_group()
    models.add_argument(
        "--prediction", metavar="COLUMN", nargs="+", action="extend", default=[], help="the models' columns"
    )
    models.add_argument("--fit", action="store_true", help="fit a few estimators to the other columns")
    init.add_argument("--task", metavar="KIND", help="the kind of task, such as regression")
    init.add_argument("--sheet", metavar="NAME", help="the worksheet to read")
    init.add_argument("--rows", metavar="PATH", help="the dotted path of the rows in a JSON file")
    init.add_argument("--encoding", metavar="NAME", help="the text's encoding, such as cp1252 (default: utf-8)")
    init.add_argument("-o", "--output", metavar="CONFIG", type=Path, help="the config to write")

    run = command("run", "evaluate configs and write their reports")
    check = command("check", "validate configs against the files' headers, without evaluating")
    run.add_argument("--open", action="store_true", help="open each report in the browser")
    run.add_argument("-q", "--quiet", action="store_true", help="print only warnings, failed gates and errors")
    run.add_argument("--no-cache", action="store_true", help="fit models and embeddings afresh, and keep nothing")
    run.add_argument(
        "--baseline", metavar="PATH", type=Path, help="compare with the run saved there, as for a pull request"
    )
    run.add_argument("--no-notify", action="store_true", help="send no alerts")

    metrics = command("metrics", "list the metrics, or explain one")
    metrics.add_argument("name", metavar="NAME", nargs="?")
    metrics.add_argument("--config", type=Path, help="include this config's plugins")

    command("schema", "print the config's JSON Schema, for editors")

    render = command("render", "rebuild pages from saved results, without the data")
    render.add_argument("folder", metavar="DIR", type=Path, help="the site, one report or one run")
    render.add_argument("--config", type=Path, help="draw with this config's templates and section plugins")

    baseline = command("baseline", "make the latest run, or the one named, the baseline")
    baseline.add_argument("--run", metavar="ID", help="a folder's name under runs/")
    baseline.add_argument("config", metavar="CONFIG", type=Path)

    schedule = command("schedule", "print a job that runs configs every night, or on every pull request")
    schedule.add_argument("--for", dest="target", required=True, choices=["cron", "systemd", "github", "gitlab"])
    schedule.add_argument("--at", default="02:00", metavar="HH:MM", help="the time of day (default: %(default)s)")
    schedule.add_argument(
        "--pull-requests", action="store_true", help="gate pull requests against the nightly job's latest run"
    )

    for one in (run, check, schedule):
        one.add_argument("configs", metavar="CONFIG", nargs="+", type=Path)
    for one in (run, check, baseline):
        one.add_argument("--set", metavar="KEY=VALUE", action="append", default=[], help="override a key, as in a.b=1")
    for one in (run, schedule):
        one.add_argument("--strict", action="store_true", help="exit with 1 when a gate could not be judged")
    for one in (run, baseline, schedule):
        one.add_argument("--out", metavar="DIR", type=Path, default="reports", help="for reports (default: reports)")
    return parser
