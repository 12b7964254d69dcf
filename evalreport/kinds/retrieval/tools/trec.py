"""TREC's judgments and runs, the same as BEIR and ranx save them, and tables with a row for each query and item."""

from collections.abc import Sequence

from evalreport.guessing.files import DataFile
from evalreport.guessing.tools import Keys, Tool
from evalreport.kinds.retrieval.reading.cells import ITEM_NAMES
from evalreport.kinds.retrieval.reading.formats import recognise
from evalreport.kinds.retrieval.reading.origins import QUERY_NAMES


class Trec(Tool):
    name = "TREC"

    def recognises(self, file: DataFile) -> bool:
        return _holds_judgments(file) or recognise(file.file, file.options) == "run"

    def draft(self, files: Sequence[DataFile]) -> Keys:
        truths = [file for file in files if _holds_judgments(file)]
        runs = [file for file in files if file not in truths]
        config = self.against(truths, runs, "one file of judgments and at least one run, as in `init qrels.txt a.run`")
        for file in (file for file in runs if not recognise(file.file, file.options)):
            config["models"][file.name] |= _order(file)
        return config


class Pairs(Tool):
    name = "tables of queries and items"

    def recognises(self, file: DataFile) -> bool:
        """A table of ranked items, and nothing else."""
        return bool(_pair(file) and _order(file)) and len(file.columns) == 2 + file.has("rank") + file.has("score")

    def draft(self, files: Sequence[DataFile]) -> Keys:
        runs = [file for file in files if self.recognises(file)]
        truths = [file for file in files if file not in runs and _pair(file)]
        config = self.against(
            truths, runs, "one table of the relevant items of each query, and one of ranked items for each model"
        )
        grade = next((name for name in ("relevance", "rating", "grade", "label", "rel") if truths[0].has(name)), None)
        config["datasets"][""] |= {"task": "retrieval", **_pair(truths[0]), "target": self.flags.target or grade}
        for file in runs:
            config["models"][file.name] |= _pair(file) | _order(file)
        self.notes.append("Every grade from 1 up counts as relevant. `relevant_from` raises that.")
        return config


def _holds_judgments(file: DataFile) -> bool:
    """Only its name tells JSON of judgments from a run, or from any table of numbers."""
    format_ = recognise(file.file, file.options)
    is_beir = file.columns == ["query-id", "corpus-id", "score"]
    return is_beir or format_ == "judgments" or (format_ == "nested" and "qrel" in file.file.path.name.lower())


def _pair(file: DataFile) -> Keys:
    names = {"id": (*QUERY_NAMES, "user", "user_id"), "item": (*ITEM_NAMES, "product", "product_id", "movie_id")}
    found = {key: next((name for name in some if file.has(name)), None) for key, some in names.items()}
    return found if all(found.values()) else {}


def _order(file: DataFile) -> Keys:
    return next(({key: key} for key in ("score", "rank") if file.has(key)), {})
