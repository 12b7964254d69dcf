"""Counts the labels of files, and turns them and those of models and the config into the names of classes."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial

from evalreport.common.errors import RefusedError, did_you_mean
from evalreport.common.phrases import listed, setting
from evalreport.core.kinds import DEFAULT_KIND, IF_AMOUNTS
from evalreport.data.chunks.chunk import Chunk, Column
from evalreport.data.chunks.factors import TooManyValuesError
from evalreport.data.columns.layout import Layout
from evalreport.data.labels.targets import are_codes, refuse_unless_classes, refuse_variants
from evalreport.data.reading.source import RowSource
from evalreport.data.spelling import (
    BOOLEAN_NUMBERS,
    OPPOSITES,
    canonical,
    folded,
    is_fraction,
    is_integer,
    is_number,
    means_no_value,
    missing_labels,
    opposite,
    unified,
    variants,
)

Counts = Counter[str | None]
REST = "rest"
INVALID = ""
"""Stands in for the class of an invalid answer. No class has an empty name."""
OTHER_NUMBER = "(another number)"
"""The one class of all the wrong answers to open questions that are the right answer to none."""
_PADDING = re.compile(r"""[\s_"']|[.,;!]+$|^0+(?=\d)|(?<=[^\W\d])-(?=\w)""")


def count_labels(
    source: RowSource, columns: Sequence[Column], limit: int, refuse: Callable[[Column], None] = lambda column: None
) -> dict[Column, Counts]:
    """The rows of each label. A column with more than `limit` labels is left out, unless `refuse` raises."""
    totals: dict[Column, Counts] = {column: Counter() for column in columns}
    for found in source.map(partial(_count, limit, tuple(totals)), tuple(totals)):
        for column, counts in list(totals.items()):
            counts.update(found.get(column))
            if column not in found or len(counts) - (None in counts) > limit:
                refuse(column)
                del totals[column]
    return totals


def _count(limit: int, columns: Sequence[Column], chunk: Chunk) -> dict[Column, Counts]:
    found = {}
    for column in columns:
        with suppress(TooManyValuesError):
            found[column] = chunk.labels(column, limit).counts
    return found


class Vocabulary:
    """The classes that the config and the true labels name. Each label that it respells adds to `warnings`."""

    def __init__(self, layout: Layout, truth: Counts, warnings: list[str], predicted: Mapping[str, Counts]) -> None:
        """`predicted` has the labels of each model that gives them in a column."""
        self.layout, spec = layout, layout.spec
        self.warnings = warnings
        self._renamed = {unified(canonical(old)): canonical(new) for old, new in spec.labels.items()}
        self._new_names = set(self._renamed.values())
        self.typed = {canonical(label) for label in [*spec.labels, *(spec.classes or ()), spec.positive or ""]}
        """The labels that the config names."""
        self.missing = missing_labels(truth, self.typed)
        if spec.missing == "pending":  # R and databases write NA or NULL for a label that has yet to come
            absent = {label for label in truth if label and means_no_value(label) and label.lower() != "none"}
            self.missing |= absent.difference(self.typed, *predicted.values())
        present = {label: truth[label] for label in sorted(filter(None, truth)) if label not in self.missing}
        self._spelling = _boolean_spelling({self._renamed.get(unified(label), label) for label in present})
        self._merged: dict[str, str] = {}
        self._merged = self._variants(present, predicted)
        self.true = {label: self.name(label) for label in present}
        """The class of each label of the target."""
        self.declared = self._declared(spec.classes or ())
        self.undeclared = sorted(set(self.true.values()) - set(self.declared))
        self._known = dict.fromkeys([*self.declared, *self.true.values()])
        self._folded = defaultdict(list)
        for name in self._known:
            self._folded[folded(name)].append(name)
        self.is_blank = not self._known
        """Whether neither the truth nor `classes` names a class, so that the models' labels are all there is."""
        self._rows = sum(present.values())
        if self.undeclared and not self._renamed:
            refuse_unless_classes(layout, present)
        self._check_declared()
        self.positive = None if spec.positive is None else self._positive(spec.positive)
        self._refuse_lookalikes()

    def name(self, label: str) -> str:
        """The class of a canonical label."""
        label = self._merged.get(label, label)
        name = self._renamed.get(unified(label), label)
        return self._spelling.get(name, name)

    def match(self, label: str) -> str:
        """Like `name`, but letter case and thousands separators do not keep a label from its one true class."""
        name = self.name(label)
        alike = self._folded.get(folded(name), [])
        if not alike and name == label:
            alike = list({self.name(old) for old in self._renamed if folded(old) == folded(label)})
        return alike[0] if len(alike) == 1 else name

    def knows(self, name: str) -> bool:
        """Whether the truth or the config has this class, or it is the usual other one of a lone class."""
        if name in self._known or name == self.positive or name in self._new_names:
            return True
        return len(self._known) == 1 and name == opposite(next(iter(self._known)))

    def is_rest(self, name: str) -> bool:
        return name == REST and self.positive is not None

    def merges(self, first: str, second: str) -> bool:
        """Whether two labels of one class are that because `labels` says so, and not by their spelling."""
        pair = {unified(first), unified(second)}
        return len(pair) == 2 and all(label in self._renamed or label in self._new_names for label in pair)

    def missing_in(self, predicted: Counts) -> frozenset[str | None]:
        return missing_labels(predicted, self.typed | set(self.true))

    def match_all(self, labels: Iterable[str], what: str) -> dict[str, str]:
        names = {label: self.match(label) for label in labels}
        self._warn_of_case(what, {label: name for label, name in names.items() if name != self.name(label)})
        return names

    def _warn_of_case(self, what: str, respelled: Mapping[str, str]) -> None:
        if words := {label: name for label, name in respelled.items() if not is_number(folded(name))}:
            self.warnings.append(
                f"the letter case of {what} differs from the true classes: {listed(words)} counted as "
                f"{listed(words.values())}."
            )

    def answer(self, label: str, tolerant: bool) -> str:
        """The class of a label that a model gives, or `INVALID`. A `tolerant` model is known to give invalid ones."""
        name = self.match(label)
        if self.is_blank or self.knows(name) or self.is_rest(name):
            return name
        if self.declared or not (self._numbers and is_number(number := folded(name))):
            return INVALID
        if not tolerant:
            return number
        if self._is_open:
            return OTHER_NUMBER
        return number if is_integer(number) and self._numbers[0] < int(number) < self._numbers[-1] else INVALID

    @cached_property
    def _numbers(self) -> list[float]:
        """The classes' values, rising, if most are numbers."""
        numbers = sorted(map(float, filter(is_number, self._folded)))
        return numbers if 2 * len(numbers) > len(self._folded) else []

    @cached_property
    def _is_open(self) -> bool:
        """Whether numbers answer open questions, as in arithmetic, and are not a fixed choice of codes."""
        return not are_codes(list(filter(is_number, self._folded))) or len(self._known) > max(2, self._rows / 2)

    def predicted(self, rows: Mapping[str, int], model: str, where: str, what: str) -> dict[str, str]:
        """The `answer` for each label of a model, given its rows. Refuses what cannot be labels of this target."""
        tolerant = self.layout.config.models[model].allows_invalid
        names = self.match_all(sorted(rows), f"the labels of model '{model}'")
        strange = {label: name for label, name in names.items() if not self.knows(name) and not self.is_rest(name)}
        if not tolerant:
            self._refuse_numbers(rows, strange, f"{where}: {what}")
        if not tolerant and not self.is_blank and strange and len(strange) == len(names):
            problem = self._nothing_in_common(list(strange.values()), what)
            raise RefusedError(f"{where}: {problem} For a label inside free text, give the model an `extract`.")
        return names | {label: self.answer(label, tolerant) for label in strange}

    def _refuse_numbers(self, rows: Mapping[str, int], strange: Mapping[str, str], start: str) -> None:
        """Numbers that the target lacks may be scores, amounts, or codes that count from another start."""
        numbers = [name for name in strange.values() if is_number(name)]
        fractions = [name for name in numbers if is_fraction(name)]
        total = sum(rows.values())
        share = sum(rows[label] for label, name in strange.items() if is_number(name)) / max(total, 1)
        if self.declared and share < 0.2:
            return
        most = len(numbers) if self.is_blank else max(10, 2 * len(self._known))
        may_be_amounts = len(self._numbers) > 2
        if (fractions and not any(map(is_fraction, self._known))) or len(numbers) > most:
            raise RefusedError(
                f"{start} holds scores, not labels: {listed(fractions or numbers, 3)}, where the "
                f"classes are {listed(self._known)}. Name it under `score` instead of `prediction`. "
                f"If these are answers, set `invalid: wrong` on the model.{f' {IF_AMOUNTS}' * may_be_amounts}"
            )
        if may_be_amounts and len(numbers) >= 4 and share >= 0.5 and not self.layout.spec.task and self._is_open:
            raise RefusedError(
                f"{start} mostly holds numbers that the target lacks, such as {listed(numbers, 3)}. {IF_AMOUNTS} "
                f"If each number is a class, set `task: {DEFAULT_KIND}`."
            )
        if len(numbers) == 1 and total >= 20 and not self.declared and len(rows) == len(self._numbers) > 1:
            given = sorted(float(name) for name in map(self.match, rows) if is_number(name))
            shifts = {one - other for one, other in zip(given, self._numbers, strict=False)}
            is_shifted = len(given) == len(rows) and shifts in ({1}, {-1})
            if is_shifted or sorted([given, self._numbers]) == [[-1, 1], [0, 1]]:
                raise RefusedError(
                    f"{start} seems to number the classes in another way: it has {listed(sorted(rows))}, and the "
                    f"target has {listed(self._known)}. Recode one of them, or list every class under `classes`."
                )

    def _nothing_in_common(self, strange: Sequence[str], what: str) -> str:
        pairs: dict[int | str, str] = {strange[0][:60]: "CLASS"}
        if self.positive and "1" in strange:
            others = [name for name in self._known if name != self.positive]
            pairs = {1: self.positive}
            if others and strange == ["0", "1"]:
                pairs[0] = others[0] if len(others) == 1 else REST
        return (
            f"{what} shares no label with the truth. It has {listed(strange)}, and the target has "
            f"{listed(self._known)}. Say which is which with the dataset's `labels`, as in {setting('labels', pairs)}."
        )

    def spellings(self) -> dict[str, str]:
        """The class of every label that the target or `labels` has."""
        return self.true | {old: self.name(old) for old in self._renamed}

    def codes(self) -> Mapping[str, int]:
        """The whole number that `labels` renames to each class, where there is one."""
        return {self.name(old): int(old) for old in self._renamed if is_integer(old)}

    def _configured(self, text: str) -> str:
        """The config may call a class by its new name or by its old one."""
        label = canonical(text)
        return self._spelling.get(label, label) if label in self._new_names else self.name(label)

    def _variants(self, truth: Mapping[str, int], predicted: Mapping[str, Counts]) -> dict[str, str]:
        """True labels such as `cat` and `Cat` are one class, spelled as the config or most rows spell it."""
        merged, models = dict[str, str](), self.layout.models
        listing = {canonical(label) for label in [*self.layout.spec.labels, *(self.layout.spec.classes or ())]}
        listing |= self._new_names
        # Free text has every spelling, whatever the classes are.
        given = [counts for model, counts in predicted.items() if not models[model].extract]
        for group in variants(dict.fromkeys(self._renamed, 0) | dict(truth)):
            named = [label for label in group if label in listing]
            if not named and group[0].lower() not in ("yes", "no"):
                refuse_variants(self.layout, group, given)
            if len({self.name(label) for label in named}) <= 1:
                merged |= {label: (named or group)[0] for label in group if label not in (named or group[:1])}
        self._warn_of_case("some true labels", merged)
        return merged

    def _declared(self, typed: Sequence[str]) -> tuple[str, ...]:
        names = [self._configured(text) for text in typed]
        unlisted = {name.casefold(): name for name in self.true.values() if name not in names}
        absent = set(names) - set(self.true.values())
        respelled = {name: unlisted[name.casefold()] for name in sorted(absent) if name.casefold() in unlisted}
        self._warn_of_case("`classes`", respelled)
        return tuple(respelled.get(name, name) for name in names)

    def _positive(self, text: str) -> str:
        name = self._configured(text)
        if name in self._known or self.is_blank:
            return name
        if len(alike := self._folded.get(folded(name), [])) == 1:
            self._warn_of_case("`positive`", {name: alike[0]})
            return alike[0]
        hint = did_you_mean(name, self._known)
        if len(self._known) > 1 or (hint and opposite(name) not in self._known):
            hint = hint or " If it is only absent this time, list it under `classes`."
            raise RefusedError(
                f"{self.layout.where('positive')}: the positive class '{text}' is not among the classes, "
                f"{listed(self._known, 10)}.{hint}"
            )
        self.warnings.append(f"no row has the positive class '{name}'.")
        return name

    def _check_declared(self) -> None:
        where = self.layout.where("classes")
        if len(set(self.declared)) < len(self.declared):
            raise RefusedError(f"{where}: `classes` names a class twice: {listed(self.declared, 10)}.")
        if not (self.declared and self.undeclared):
            return
        lacks = f"the target holds {listed(self.undeclared)}, which `classes` lacks"
        # Where each lacks names that the other has, they are probably the same classes.
        if absent := sorted(set(self.declared) - set(self.true.values())):
            raise RefusedError(
                f"{where}: {lacks}, and no row has {listed(absent)}."
                f"{did_you_mean(absent[0], self.undeclared)} List every class, or rename them with `labels`."
            )
        self.warnings.append(f"{lacks}. They come last. To leave their rows out, use `filter`.")

    def _refuse_lookalikes(self) -> None:
        positive = self.positive or ""
        if twins := [name for name in self.undeclared if positive and name != positive and _look_alike(name, positive)]:
            raise RefusedError(
                f"{self.layout.where('positive')}: beside the positive class '{positive}', the target holds "
                f"{listed(twins)}. If they are one class, set {setting('labels', dict.fromkeys(twins, positive))}. "
                "If not, list every class under `classes`."
            )


def _look_alike(first: str, second: str) -> bool:
    """The same but for letter case and padding, or two ways to say yes."""
    pair = {_PADDING.sub("", name.casefold()) for name in (first, second)}
    return len(pair) == 1 or pair <= OPPOSITES.keys() or pair in ({"yes", "y"}, {"true", "t"})


def _boolean_spelling(truth: Collection[str]) -> dict[str, str]:
    """Booleans match 1 and 0, and the classes are spelled as the truth has them."""
    if any(number in truth for number in BOOLEAN_NUMBERS.values()):
        return dict(BOOLEAN_NUMBERS)
    if any(word in truth for word in BOOLEAN_NUMBERS):
        return {number: word for word, number in BOOLEAN_NUMBERS.items()}
    return {}
