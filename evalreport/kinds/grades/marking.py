"""Marks the words in which two texts differ, for a page."""

import re
from collections.abc import Iterator

Marked = list[tuple[str, bool]]
"""A text in pieces, each with whether the other text lacks it."""

_PIECE = re.compile(r"[^\W\u0e00-\u109f\u2e80-\u9fff]+|\s+|.", re.DOTALL)
_MOST_READ = 20_000
_MOST_SHOWN = 400
_CONTEXT = 50


def marked(first: str, second: str) -> tuple[Marked, Marked]:
    from rapidfuzz.distance import Indel

    ours, theirs = (_PIECE.findall(text[:_MOST_READ]) for text in (first, second))
    words = [[place for place, piece in enumerate(pieces) if not piece.isspace()] for pieces in (ours, theirs)]
    kept = Indel.editops([ours[at] for at in words[0]], [theirs[at] for at in words[1]]).as_matching_blocks()

    def pieces(text: list[str], places: list[int], side: int) -> Marked:
        same = {place for block in kept for place in places[block[side] : block[side] + block[2]]}
        found: Marked = []
        for place, piece in enumerate(text):
            # A space is marked only between two words that are.
            differs = not (same & {place - 1, place + 1}) if piece.isspace() else place not in same
            if found and found[-1][1] == differs:
                piece = found.pop()[0] + piece
            found.append((piece, differs))
        return list(_shortened(found))

    return pieces(ours, words[0], 0), pieces(theirs, words[1], 1)


def plain(text: str) -> Marked:
    return list(_shortened([(text, False)]))


def _shortened(pieces: Marked) -> Iterator[tuple[str, bool]]:
    """A long text keeps its first differences, with a little of what surrounds them."""
    room, skips = _MOST_SHOWN, len(pieces) > 1 and sum(len(piece) for piece, _ in pieces) > _MOST_SHOWN
    for piece, differs in pieces:
        if skips and not differs and len(piece) > 3 * _CONTEXT:
            piece = f"{piece[:_CONTEXT]} … {piece[-_CONTEXT:]}"
        if len(piece) > room:
            yield f"{piece[:room]}…", differs
            return
        room -= len(piece)
        yield piece, differs
