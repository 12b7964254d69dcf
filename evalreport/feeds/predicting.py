"""Adds the models' predictions to the encoded rows."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

from evalreport.core.batch import Batch, Feed, Held, Partition, Prediction
from evalreport.data.chunks.chunk import Chunk
from evalreport.data.reading.source import Piece, Whole
from evalreport.data.rows.encoder import Encoder
from evalreport.data.rows.task_rows import TaskRows

Predictor = Callable[[Chunk], Prediction]


@dataclass(frozen=True)
class BatchMaker:
    """Small enough to send to a worker with each piece."""

    encoder: Encoder
    predictors: Mapping[str, Predictor]

    def __call__(self, piece: Piece) -> Batch:
        chunk = self.encoder.needs.select(piece()).chunk
        return replace(
            self.encoder(chunk),
            predictions={
                name: self.encoder.completed(name, one(chunk), chunk) for name, one in self.predictors.items()
            },
        )

    def whole(self, rows: TaskRows) -> Batch:
        """For rows that are in memory."""
        [piece] = rows.pieces()
        return self(piece)

    def feed(self, rows: TaskRows) -> Feed:
        if isinstance(source := rows.dataset.source, Whole):
            return Feed.of(self.whole(rows))

        def partitions() -> Iterator[Partition]:
            pieces = rows.pieces(self.encoder.carried)
            return (Held(self(piece)) if source.stays_here else partial(self, piece) for piece in pieces)

        count = sum(map(bool, rows.scan.sizes))
        return Feed(self.encoder.task, partitions, count, at_once=source.at_once, sends_rows=source.sends_rows)
