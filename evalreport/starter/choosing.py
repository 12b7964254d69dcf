"""Asks every kind of task what it makes of a table, and picks the strongest reading."""

from evalreport.common.errors import RefusedError, did_you_mean
from evalreport.common.phrases import listed, setting
from evalreport.data.columns.layout import ANY_COLUMN
from evalreport.feeds.kind import TaskKind, all_kinds
from evalreport.guessing.guess import Clues, Guess
from evalreport.starter.roles import Roles, guess_roles
from evalreport.starter.sample import Sample

_CLOSE = 0.25
_IDLE = 0.08  # any column of yes and no is as strong as this


def choose_guess(sample: Sample, target: str | None, *, labelled: bool) -> tuple[TaskKind, Guess, Roles]:
    table = sample.table
    if target and ANY_COLUMN not in target:
        if (found := table.find(target)) is None:
            hint = did_you_mean(target, table.columns) or f" Its columns are {listed(table.columns, 12)}."
            raise RefusedError(f"--target: {table.name} has no column '{target}'.{hint}")
        target = found
    roles = guess_roles(sample.fields, target)
    clues = Clues(roles.rest, sample.packed, sample.lists, target, labelled)
    guesses = [(kind, guess) for kind in all_kinds() for guess in kind.guess(clues)]
    # Of two equal readings, the truth is usually the earlier column.
    places = {field: place for place, field in enumerate([*sample.fields, *sample.lists])}
    guesses.sort(key=lambda pair: (-round(pair[1].strength, 2), [places.get(one, 0) for one in pair[1].truth[:1]]))
    if not guesses and target:
        raise RefusedError(
            f"{table.name}: '{target}' holds neither classes nor amounts, nor labels that another column predicts. "
            "Name the column of true values with --target."
        )
    if not guesses or not (guesses[0][1].models or guesses[0][1].refusal or set(roles.rest) - {*guesses[0][1].truth}):
        raise RefusedError(f"{table.name} has neither predictions nor features, so there is nothing to evaluate.")
    (kind, best), *others = guesses
    if best.refusal:
        raise RefusedError(f"{table.name}: {best.refusal}")
    rivals = (pair for pair in others if best.strength - pair[1].strength < _CLOSE and not pair[1].refusal)
    for rival_kind, rival in rivals:
        is_serious = rival.models or (not best.models and (rival.strength > _IDLE or not best.target))
        if rival.target and is_serious and (rival.target, rival_kind) != (best.target, kind):
            best.doubts.append(_alternative(best, rival, rival_kind))
            break
    return kind, best, roles


def _alternative(best: Guess, rival: Guess, kind: TaskKind) -> str:
    if rival.target == best.target:
        return f"the target may hold {rival.summary} instead. If so, set `task: {kind.name}` and change the metrics."
    if isinstance(rival.target, list):
        return f"rows may have several labels. If so, set {setting('target', rival.target)} and change the models."
    return f"the target may be '{rival.target}' instead. If so, run init again and name it with --target."
