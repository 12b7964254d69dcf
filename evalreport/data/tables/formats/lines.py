"""Plain text with one segment on each line, as translations and transcripts are kept."""

from collections.abc import Iterator, Sequence

import polars as pl

from evalreport.common.errors import RefusedError
from evalreport.data.tables.reader import FileFormat, placed
from evalreport.data.tables.text_files import estimate_lines, is_empty, open_text


class Lines(FileFormat):
    """An empty line is a row whose text is empty, so that two files stay in step."""

    options = ("lines", "encoding")
    unit = "line"

    def _open(self) -> list[str]:
        if is_empty(self.file):
            raise RefusedError(f"{self.name} is empty: it has no lines.")
        return ["text"]

    def estimated_rows(self) -> int:
        return estimate_lines(self.file)

    def blocks(self, positions: Sequence[int]) -> Iterator[pl.DataFrame]:
        with open_text(self.file, self.read) as text:
            segments = (block.removesuffix("\n").split("\n") for block in iter(text.block, ""))
            yield from placed(pl.Series("0", some, pl.String).str.strip_chars().to_frame() for some in segments)
