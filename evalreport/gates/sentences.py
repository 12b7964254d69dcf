"""Gates and their outcomes in plain words."""

from evalreport.gates.checks import Check
from evalreport.gates.drops import ROUNDING, Drop, DropTest
from evalreport.gates.selection import EVERY_CLASS, Gate, reference_dataset, rival_of
from evalreport.results.digits import format_pair, format_value


def reference_of(gate: Gate) -> str:
    if rival := rival_of(gate.spec) or reference_dataset(gate.spec):
        return rival
    return "the baseline" if gate.spec.against == "baseline" else "the last passing run"


def rule(gate: Gate) -> str:
    spec = gate.spec
    subject = gate.definition.name
    if gate.label is not None:
        subject += " of each class" if gate.label == EVERY_CLASS else f" of class {gate.label}"
    if spec.max_drop is None:
        limits = (("at least", spec.min), ("at most", spec.max))
        demand = " and ".join(f"{words} {limit:.12g}" for words, limit in limits if limit is not None)
    else:
        demand = f"at most {spec.max_drop:.12g} worse" if spec.max_drop else "no worse"
        demand += f" than {reference_of(gate)}"
    scope = [f" for {spec.model}" if spec.model else "", f" on {spec.dataset}" if spec.dataset else ""]
    if spec.period:
        scope.append(" in the latest period")
    if spec.slices:
        scope.append(f", overall and by {'slice' if spec.slices is True else ' and '.join(spec.slices)}")
    return f"{subject} {demand}{''.join(scope)}"


def _subject(check: Check) -> str:
    place, slice_ = check.row.place, check.row.slice
    parts = [f"class {check.row.class_}"] * (place.class_key is not None) + [slice_] * (slice_ is not None)
    where = f" ({', '.join(map(str, parts))})" if parts and not check.is_whole else ""
    return f"{check.row.metric} of {place.model} on {place.dataset}{where}"


def obstacle(check: Check) -> str:
    reference = reference_of(check.gate)
    match check.obstacle:
        case "first":
            words = "has no earlier passing run to be compared with."
        case "small" if check.reference is not None:
            words = f"was too small to judge in {reference} ({check.reference.n:,} {check.row.noun})."
        case "small" if check.gate.spec.period:
            words = f"is too small to judge ({check.row.n:,} {check.row.noun}), and so is every earlier period."
        case "small":
            words = f"is too small to judge ({check.row.n:,} {check.row.noun})."
        case "new":
            words = f"is new: {reference} has no value for it, so it is not judged."
        case "vanished" if check.overall:
            words = f"is in {reference} and has vanished since, so the gate cannot tell whether it got worse."
        case "vanished":
            words = f"has vanished: {reference} had {check.row.n:,} {check.row.noun} of it."
        case "incomparable":
            words = f"cannot be compared with {reference}: {check.detail}."
        case _:
            # The reason is the row's note, which a plugin or an earlier release may have written.
            note = check.detail.rstrip(".") or "undefined"
            words = f"is {note}." if note.startswith("undefined") else f"is undefined: {note}."
    return f"{_subject(check)} {words}"


def limit(check: Check, value: float) -> str:
    spec = check.gate.spec
    if spec.min is not None and value < spec.min:
        words, bound = "below the floor", spec.min
    elif spec.max is not None and value > spec.max:
        words, bound = "above the ceiling", spec.max
    else:
        bounds = [bound for bound in (spec.min, spec.max) if bound is not None]
        bound = min(bounds, key=lambda bound: abs(bound - value))
        words = "which meets the floor" if bound == spec.min else "which meets the ceiling"
    return f"{_subject(check)} is {format_pair(value, bound)[0]}{check.detail}, {words} of {bound:.12g}."


def comparison(check: Check, drop: Drop, test: DropTest, values: tuple[float, float]) -> str:
    now, then = format_pair(*values)
    reference = reference_of(check.gate)
    if abs(drop.size) <= ROUNDING * abs(values[0]):
        return f"{_subject(check)} is {now}, the same as {reference}."
    direction = "worse" if drop.size > 0 else "better"
    words = f"{_subject(check)} is {now}, {format_value(abs(drop.size))} {direction} than {reference} ({then})"
    if drop.size < 0:
        return f"{words}."
    if drop.size <= drop.allowed or (test.p is None and not test.failed):
        return f"{words}, within the allowed {drop.allowed:.12g}."
    if test.p is None:
        return f"{words}, more than the allowed {drop.allowed:.12g}. It has no interval, so this may be noise."
    if test.too_few:
        few = f"Too few {check.row.noun} or groups"
        return f"{words}. {few} make up that drop to tell it from chance, so it is not judged."
    if not test.failed:
        return f"{words}, which noise can explain."
    beyond = f"past the allowed {drop.allowed:.12g} by " if drop.allowed else ""
    return f"{words}, {beyond}more than noise can explain."


def sensitivity(drop: Drop, test: DropTest) -> str:
    """A sentence on how small a drop the check could detect."""
    if drop.noise is None or test.detectable is None:
        return ""
    rows = "On new rows, this" if drop.noise.method == "fresh" else "This"
    return f"{rows} much data can detect a drop of about {format_value(test.detectable)}."
