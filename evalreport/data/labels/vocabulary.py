"""Turns the labels of files, models and the config into the names of classes."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from evalreport.common.errors import RefusedError, did_you_mean
from evalreport.common.phrases import counted, listed, setting
from evalreport.data.columns.finding import models_on
from evalreport.data.columns.layout import Layout
from evalreport.data.labels.counts import Counts, look_like_amounts, refuse_continuous, refuse_ids, separator_of_tags
from evalreport.data.labels.placeholders import placeholder_warnings
from evalreport.data.spelling import (
    BOOLEAN_NUMBERS,
    canonical,
    is_fraction,
    is_integer,
    is_number,
    means_no_value,
    missing_labels,
    unified,
)
from evalreport.feeds.kind import IF_AMOUNTS

OPPOSITES = {"1": "0", "true": "false", "yes": "no"}
NEGATIVES = {"0": "1", "-1": "1", "false": "true", "no": "yes"}
REST = "rest"
INVALID = ""
"""Stands in for the class of an invalid answer. No class has an empty name."""
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
_PADDING = re.compile(r"""[\s_"']|[.,;!]+$|^0+(?=\d)|(?<=[^\W\d])-(?=\w)""")


def opposite(label: str) -> str | None:
    """The usual other class of a yes-or-no label, in the same letter case."""
    other = (OPPOSITES | NEGATIVES).get(label.lower())
    if other is None or label == label.lower():
        return other
    return other.upper() if label.isupper() else other.title()


class Vocabulary:
    """Built from the config and the true labels. Whatever it had to bend goes into `warnings`."""

    def __init__(self, layout: Layout, truth: Counts, warnings: list[str], predicted: Collection[str] = ()) -> None:
        self.layout, spec = layout, layout.spec
        self.warnings = warnings
        self._renamed = {unified(canonical(old)): canonical(new) for old, new in spec.labels.items()}
        self._new_names = set(self._renamed.values())
        self._typed = {canonical(label) for label in [*spec.labels, *(spec.classes or ()), spec.positive or ""]}
        self.missing = missing_labels(truth, self._typed)
        if spec.missing == "pending":  # R and databases write NA or NULL for a label that has yet to come
            absent = {label for label in truth if label and means_no_value(label) and label.lower() != "none"}
            self.missing |= absent - self._typed - set(predicted)
        present = {label: truth[label] for label in sorted(filter(None, truth)) if label not in self.missing}
        self._spelling = _boolean_spelling({self._renamed.get(unified(label), label) for label in present})
        self.true = {label: self.name(label) for label in present}
        """The class of each label of the target."""
        self.declared = self._declared(spec.classes or ())
        self.undeclared = sorted(set(self.true.values()) - set(self.declared))
        self._known = dict.fromkeys([*self.declared, *self.true.values()])
        self._folded = defaultdict(list)
        for name in self._known:
            self._folded[name.casefold()].append(name)
        self.is_blank = not self._known
        """Whether neither the truth nor `classes` names a class, so that the models' labels are all there is."""
        self._check_truth(present)
        self.positive = None if spec.positive is None else self._positive(spec.positive)
        self._warn_of_lookalikes()
        placeholders = list(placeholder_warnings(str(spec.target), present, self._typed, predicted))
        warnings.extend(placeholders)
        if self.positive is None and not self.declared and not placeholders:
            self._warn_of_strays(present)

    def name(self, label: str) -> str:
        """The class of a canonical label."""
        name = self._renamed.get(unified(label), label)
        return self._spelling.get(name, name)

    def match(self, label: str) -> str:
        """Like `name`, but letter case and thousands separators do not keep a label from its one true class."""
        name = self.name(label)
        alike = self._folded.get(name.casefold(), [])
        if not alike and name == label:
            alike = list({self.name(old) for old in self._renamed if old.casefold() == label.casefold()})
        if not alike and _THOUSANDS.fullmatch(name):
            alike = self._folded.get(name.replace(",", ""), [])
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
        return missing_labels(predicted, self._typed | set(self.true))

    def match_all(self, labels: Iterable[str], what: str) -> dict[str, str]:
        names = {label: self.match(label) for label in labels}
        if bent := {label: name for label, name in names.items() if name != self.name(label) and not is_number(name)}:
            self.warnings.append(
                f"{what} differ from the true classes in letter case: {listed(bent)} counted as "
                f"{listed(bent.values())}."
            )
        return names

    def predicted(self, labels: Collection[str], model: str, where: str, what: str) -> dict[str, str]:
        """The class of each label that a model gives, or `INVALID`. Refuses what cannot be labels of this target.

        `labels` may be a mapping that gives the rows of each.
        """
        tolerant = self.layout.config.models[model].allows_invalid
        names = {label: self.match(label) for label in sorted(labels)}
        strange = {label: name for label, name in names.items() if not self.knows(name) and not self.is_rest(name)}
        self.match_all(names, f"the labels of model '{model}'")
        if not tolerant:
            self._refuse_scores(labels, strange, f"{where}: {what}")
        if self.is_blank or not strange:
            return names
        if len(strange) == len(names):
            problem = self._nothing_in_common(list(strange.values()), what)
            if not tolerant:
                raise RefusedError(f"{where}: {problem} For a label inside free text, give the model an `extract`.")
            self.warnings.append(f"every answer of model '{model}' is invalid, since {problem}")
        if tolerant or self.declared:
            return names | dict.fromkeys(strange, INVALID)
        self.warnings.append(
            f"model '{model}' predicts {listed(strange.values())}, which the target never holds, so each counts as a "
            "class of its own and lowers the averages over classes. To count them as wrong answers instead, set "
            "`invalid: wrong` on the model. If they are other names for true classes, map them with `labels`."
        )
        return names

    def _refuse_scores(self, labels: Collection[str], strange: Mapping[str, str], start: str) -> None:
        numbers = [name for name in strange.values() if is_number(name)]
        fractions = [name for name in numbers if is_fraction(name)]
        rows = Counter(labels)
        if self.declared and sum(rows[label] for label, name in strange.items() if is_number(name)) < rows.total() / 5:
            return
        most = len(numbers) if self.is_blank else max(10, 2 * len(self._known))
        if (fractions and not any(map(is_fraction, self._known))) or len(numbers) > most:
            raise RefusedError(
                f"{start} holds scores, not labels: {listed(fractions or numbers, 3)}, where the "
                f"classes are {listed(self._known)}. Name it under `score` instead of `prediction`. "
                "If these are answers, set `invalid: wrong` on the model."
                + (f" {IF_AMOUNTS}" if len(self._known) > 2 and all(map(is_number, self._known)) else "")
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

    def _declared(self, typed: Sequence[str]) -> tuple[str, ...]:
        names = [self._configured(text) for text in typed]
        unlisted = {name.casefold(): name for name in self.true.values() if name not in names}
        absent = set(names) - set(self.true.values())
        if bent := {name: unlisted[name.casefold()] for name in sorted(absent) if name.casefold() in unlisted}:
            self.warnings.append(
                f"`classes` differs from the target in letter case: {listed(bent)} counted as {listed(bent.values())}."
            )
        return tuple(bent.get(name, name) for name in names)

    def _positive(self, text: str) -> str:
        name = self._configured(text)
        if name in self._known or self.is_blank:
            return name
        if len(alike := self._folded.get(name.casefold(), [])) == 1:
            self.warnings.append(f"{setting('positive', text)} is taken to be the class '{alike[0]}'.")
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

    def _check_truth(self, counts: Mapping[str, int]) -> None:
        layout = self.layout
        target = f"the target '{layout.spec.target}' in {layout.table.name}"
        if len(set(self.declared)) < len(self.declared):
            raise RefusedError(
                f"{layout.where('classes')}: `classes` names a class twice: {listed(self.declared, 10)}."
            )
        if self.undeclared and not self._renamed:
            fix = "Name the column of true labels or, if these really are classes, list them under `classes`."
            fix += f" {IF_AMOUNTS}" if all(map(is_number, counts)) else ""
            if layout.spec.task is None and (mark := separator_of_tags(counts)):
                tags = f"If each cell lists several labels, set {setting('label_separator', mark)} on the dataset."
                fix += f" {tags}"
                self.warnings.append(
                    f"each cell of the target '{layout.spec.target}' counts as one class, even "
                    f"{listed([label for label in counts if mark in label], 2)}. {tags} If not, set `task`."
                )
            refuse_continuous(counts, f"{layout.where('target')}: {target}", fix)
            # Open questions, as in arithmetic, have about as many answers as rows.
            if not any(layout.config.models[name].allows_invalid for name in models_on(layout.config, layout.name)):
                refuse_ids(counts, f"{layout.where('target')}: {target}", fix)
            if layout.spec.task is None and look_like_amounts(counts):
                self.warnings.append(
                    f"the target '{layout.spec.target}' holds {len(counts):,} different numbers, and each counts as "
                    f"a class, which is wrong if the column is a quantity. {IF_AMOUNTS}"
                )
        if not (self.declared and self.undeclared):
            return
        lacks = f"{target} holds {listed(self.undeclared)}, which `classes` lacks"
        # Where each lacks names that the other has, they are probably the same classes.
        if absent := sorted(set(self.declared) - set(self.true.values())):
            raise RefusedError(
                f"{layout.where('classes')}: {lacks}, and no row has {listed(absent)}."
                f"{did_you_mean(absent[0], self.undeclared)} List every class, or rename them with `labels`."
            )
        self.warnings.append(f"{lacks}. They come last. To leave their rows out, use `filter`.")

    def _warn_of_strays(self, counts: Mapping[str, int]) -> None:
        """One '?' or a row of totals turns a yes-or-no task into an average over three classes."""
        strays = [label for label, name in self.true.items() if name.lower() not in OPPOSITES | NEGATIVES]
        rows, total = sum(counts[label] for label in strays), sum(counts.values())
        is_rare = 0 < rows <= max(total // 100, total >= 10)
        if is_rare and len(counts) == len(strays) + 2 and "2" not in strays:
            self.warnings.append(
                f"the target is yes or no but for {listed(strays)} in {counted(rows)}, so metrics are averaged "
                "over all these classes. Leave such rows out with `filter` or `read.null_values`, or set `positive`."
            )

    def _warn_of_lookalikes(self) -> None:
        positive, true = self.positive, dict.fromkeys(self.true.values())
        twins = [name for name in true if positive and name != positive and _look_alike(name, positive)]
        if twins:
            self.warnings.append(
                f"the target also holds {listed(twins)}, which does not count as the positive class "
                f"'{positive}'. Merge them with `labels` if they are one."
            )
        if alike := [name for names in self._folded.values() if len(names) > 1 for name in sorted(names)]:
            self.warnings.append(
                f"the true classes {listed(alike, 6)} differ only in letter case, and count as "
                "different classes. Merge them with `labels` if they are one."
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
