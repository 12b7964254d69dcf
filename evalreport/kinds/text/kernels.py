"""What a block's replies have in common with their references."""

from functools import reduce
from typing import Any

import numpy as np

from evalreport import Ints, UndefinedError
from evalreport.kinds.text.tokens import Block, bounds_of

_KEY_BITS = 63
_LONGEST = 500_000


def shared_ngrams(block: Block, orders: int) -> Ints:
    """Replies by orders: the n-grams that match, each at most as often as some one reference has it.

    A place's reply, its next few tokens and its text's side are packed into one number. After one sort, the equal
    n-grams of a reply and its references lie side by side for all those orders.
    """
    replies, references, counts = block.replies, block.references, block.counts
    lengths, own = np.concatenate([replies.lengths, references.lengths]), np.arange(len(counts))
    nth_reference = np.arange(len(references.lengths)) - bounds_of(counts)[:-1].repeat(counts)
    sides = np.concatenate([np.zeros_like(own), 1 + nth_reference])
    # Replies end in 0 and references in 1, so no n-gram that runs past the end of its text can match.
    tokens = np.insert(np.concatenate([replies.codes, references.codes]) + 2, lengths.cumsum(), sides > 0)
    side, keys = sides.repeat(lengths + 1), np.concatenate([own, own.repeat(counts)]).repeat(lengths + 1)
    firsts = bounds_of(np.bincount(keys))[:-1]
    width, side_bits = int(tokens.max()).bit_length(), int(sides.max()).bit_length()
    tokens = np.pad(tokens, (0, orders))
    matches: list[Ints] = []
    while len(matches) < orders:
        if matches:  # the keys are full, so ranks stand in for them
            keys = np.unique(keys, return_inverse=True)[1]
        fitting = min((_KEY_BITS - side_bits - int(keys.max()).bit_length()) // width, orders - len(matches))
        for ahead in range(len(matches), len(matches) + fitting):
            keys <<= width
            keys |= tokens[ahead : ahead + len(keys)]
        ordered = np.sort(keys << side_bits | side)
        ordered_sides = ordered & ((1 << side_bits) - 1)
        seen = [bounds_of(ordered_sides == one) for one in range(sides.max())]
        changes = np.concatenate([[np.iinfo(np.int64).max], ordered[1:] ^ ordered[:-1], [np.iinfo(np.int64).max]])
        for later in reversed(range(fitting)):
            edges = np.flatnonzero(changes >= 1 << (later * width + side_bits))
            ours, *theirs = counted = [np.diff(one.take(edges)) for one in seen]
            most = reduce(
                np.maximum, theirs, reduce(np.subtract, counted, np.diff(edges))
            )  # the rest is the last side's
            matches.append(np.add.reduceat(np.minimum(ours, most, out=most), edges.searchsorted(firsts)))
    return np.column_stack(matches).astype(np.int32)


def ngram_counts(lengths: Ints, orders: int) -> Ints:
    """Texts by orders."""
    return np.asarray(np.maximum(lengths[:, None] - np.arange(orders), 0), np.int32)


def are_equal(block: Block) -> Ints:
    """For each pair, 1 or 0."""
    pairs = block.in_pairs()
    return np.fromiter(map(str.__eq__, pairs.replies.strings(), pairs.references.strings()), np.int64)


def edit_distances(block: Block) -> Ints:
    """For each pair."""
    from rapidfuzz.distance import Levenshtein

    return _scored(block, Levenshtein.distance)


def common_subsequences(block: Block) -> Ints:
    """For each pair, the length of the longest."""
    from rapidfuzz.distance import LCSseq

    return _scored(block, LCSseq.similarity)


def _scored(block: Block, scorer: Any) -> Ints:
    from rapidfuzz.process import cpdist

    pairs = block.in_pairs()
    if (pairs.references.lengths * pairs.replies.lengths).max() > _LONGEST**2:
        raise UndefinedError(f"undefined: two texts of over {_LONGEST:,} tokens take too long to align, so divide them")
    return np.asarray(cpdist(pairs.references.strings(), pairs.replies.strings(), scorer=scorer, dtype=np.int64))
