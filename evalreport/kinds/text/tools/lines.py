"""Plain text with a segment on each line, as sacreBLEU reads it: a file of references, and one for each model."""

from collections import Counter
from collections.abc import Sequence

from evalreport import DataFile, RefusedError
from evalreport.data.tables.formats import format_of
from evalreport.guessing.tools import Keys, Tool


class LinesOfText(Tool):
    name = "lines of text"
    takes_target = True

    def recognises(self, file: DataFile) -> bool:
        """In a table, most lines have equally many of some separator."""
        if format_of(file.file.path) and ".txt" not in file.file.path.suffixes:
            return False
        lines = [line for line in file.text(20_000).split("\n")[:-1] if line.strip()]
        counts = [Counter(line.count(mark) for line in lines) for mark in ",;\t|"]
        counts.append(Counter(len(line.split()) - 1 for line in lines))
        is_table = any(number and rows > 0.8 * len(lines) for some in counts for number, rows in some.items())
        return bool(lines) and not is_table and any(" " in line or not line.isascii() for line in lines)

    def draft(self, files: Sequence[DataFile]) -> Keys:
        if not files[1:]:
            raise RefusedError(
                f"{files[0].path} holds lines of text. Give init the references and each model's file, "
                "as in `init ref.txt a.txt`."
            )
        truth, models = self.truth_and_models([file.reading(lines=True) for file in files])
        return self.against([truth], models, "", task="text")
