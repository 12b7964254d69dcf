"""Texts as runs of numbers, cut into blocks that fit the processor's cache."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol

import numpy as np
import polars as pl

from evalreport import Units
from evalreport.common.arrays import Hashes, Ints
from evalreport.common.threads import in_threads
from evalreport.kinds.text.tokenizers import Tokenizer

_TOKENS_IN_A_BLOCK = 1 << 16
_BYTES_SPLIT_AT_ONCE = 1 << 20


def bounds_of(lengths: Ints) -> Ints:
    """Where each of some consecutive runs starts, and where the last ends."""
    bounds = np.zeros(len(lengths) + 1, np.int64)
    bounds[1:] = lengths
    return np.cumsum(bounds, out=bounds)


def _cuts(sizes: Ints, size: int) -> list[tuple[int, int]]:
    """Ranges of places that each hold about `size`."""
    starts = np.flatnonzero(np.diff(bounds_of(sizes)[:-1] // size, prepend=-1))
    return list(pairwise([*starts.tolist(), len(sizes)]))


class Tokens(Protocol):
    @property
    def lengths(self) -> Ints: ...

    def between(self, start: int, stop: int) -> Ints:
        """The tokens of some consecutive texts, one after another."""


class _Characters:
    def __init__(self, texts: pl.Series, tokenizer: Tokenizer) -> None:
        self._texts = tokenizer.prepared(texts)
        self.lengths = self._texts.str.len_chars().to_numpy().astype(np.int64)

    def between(self, start: int, stop: int) -> Ints:
        return np.frombuffer("".join(self._texts[start:stop].to_list()).encode("utf-32-le"), np.uint32)


class _Words:
    """A word is its 64-bit hash, so replies and references need no common vocabulary."""

    def __init__(self, texts: pl.Series, tokenizer: Tokenizer) -> None:
        def split(cut: tuple[int, int]) -> tuple[Hashes, Ints]:
            pieces = tokenizer.prepared(texts[cut[0] : cut[1]]).str.split(" ")
            words = pieces.explode()
            is_word = (words != "").to_numpy()
            starts = bounds_of(pieces.list.len().to_numpy())[:-1]
            return words.hash().to_numpy()[is_word], np.add.reduceat(is_word, starts, dtype=np.int64)

        sizes = texts.str.len_bytes().fill_null(0).to_numpy()
        hashes, lengths = zip(*in_threads(split, _cuts(sizes, _BYTES_SPLIT_AT_ONCE), int(sizes.sum())), strict=True)
        self._hashes, self.lengths = np.concatenate(hashes), np.concatenate(lengths)
        self._bounds = bounds_of(self.lengths)

    def between(self, start: int, stop: int) -> Ints:
        return self._hashes[self._bounds[start] : self._bounds[stop]]


@dataclass(frozen=True)
class Runs:
    """Texts one after another, whose tokens are numbered from 0 without gaps."""

    codes: Ints
    lengths: Ints

    def repeated(self, times: Ints) -> "Runs":
        lengths, starts = self.lengths.repeat(times), bounds_of(self.lengths)[:-1].repeat(times)
        shifts = (starts - bounds_of(lengths)[:-1]).repeat(lengths)
        return Runs(self.codes[np.arange(len(shifts)) + shifts], lengths)

    def strings(self) -> list[str]:
        """With a character for each token, which is what rapidfuzz reads fastest."""
        whole = self.codes.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")
        return [whole[start:stop] for start, stop in pairwise(bounds_of(self.lengths).tolist())]


@dataclass(frozen=True)
class Block:
    replies: Runs
    references: Runs
    counts: Ints
    """How many of the references each reply has."""

    def in_pairs(self) -> "Block":
        """With each reply repeated for each of its references."""
        pairs = len(self.references.lengths)
        if pairs == len(self.counts):
            return self
        return Block(self.replies.repeated(self.counts), self.references, np.ones(pairs, np.int64))


@dataclass(frozen=True)
class Corpus:
    """One model's replies and their references, split in the same way. A pair is a reference with its reply."""

    replies: Tokens
    references: Tokens
    counts: Ints
    """How many references each reply has: at least one."""

    @staticmethod
    def of(units: Units, tokenizer: Tokenizer) -> "Corpus":
        split = _Characters if tokenizer.by_character else _Words
        references = units.once_for_all_models(tokenizer, lambda: split(units.truth.explode(), tokenizer))
        replies = units.once(tokenizer, lambda: split(units.prediction, tokenizer))
        return Corpus(replies, references, units.truth.list.len().to_numpy().astype(np.int64))

    @property
    def firsts(self) -> Ints:
        """Each reply's first pair."""
        return bounds_of(self.counts)[:-1]

    @property
    def pair_lengths(self) -> tuple[Ints, Ints]:
        """Of each pair's reply, and of its reference."""
        return self.replies.lengths.repeat(self.counts), self.references.lengths

    def best(self, *keys: np.typing.NDArray[np.number]) -> Ints:
        """For each reply, its first pair with the lowest key. A later key settles the ties of an earlier one."""
        if len(keys[0]) == len(self.counts):
            return self.firsts
        return np.lexsort([*reversed(keys), np.arange(len(self.counts)).repeat(self.counts)])[self.firsts]

    def map(self, work: Callable[[Block], Ints]) -> Ints:
        """The results of all the blocks, one after another."""
        bounds = bounds_of(self.counts)

        def block(start: int, stop: int) -> Block:
            first, last = int(bounds[start]), int(bounds[stop])
            ours, theirs = self.replies.between(start, stop), self.references.between(first, last)
            codes = _numbered(np.concatenate([ours, theirs]))
            replies = Runs(codes[: len(ours)], self.replies.lengths[start:stop])
            return Block(replies, Runs(codes[len(ours) :], self.references.lengths[first:last]), counts[start:stop])

        counts, sizes = self.counts, np.add.reduceat(np.add(*self.pair_lengths) + 2, self.firsts)
        cuts = _cuts(sizes, _TOKENS_IN_A_BLOCK)
        return np.concatenate(list(in_threads(lambda cut: work(block(*cut)), cuts, int(sizes.sum()))))


def _numbered(tokens: Ints) -> Ints:
    if tokens.dtype == np.uint64:
        return np.unique(tokens, return_inverse=True)[1]
    characters = tokens.astype(np.intp)
    return np.asarray((np.cumsum(np.bincount(characters) > 0) - 1)[characters])
