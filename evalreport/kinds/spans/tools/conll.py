"""CoNLL files: one for the truth and one for each tagger, or one whose last two columns are both."""

from collections.abc import Sequence

from evalreport import DataFile, RefusedError
from evalreport.guessing.tools import Keys, Tool
from evalreport.kinds.spans.reading.conll import is_conll
from evalreport.kinds.spans.reading.tags import are_tags


class ConllFiles(Tool):
    name = "CoNLL"
    takes_target = True

    def recognises(self, file: DataFile) -> bool:
        return is_conll(file.file, file.options)

    def draft(self, files: Sequence[DataFile]) -> Keys:
        self.require(files)
        if files[1:]:
            truth, models = self.truth_and_models(files)
            return self.against([truth], models, "", task="spans")
        # CoNLL 2003 has its chunks, such as B-NP, before its entities. A tagger's classes are the truth's.
        rows = [row for line in files[0].text(100_000).split("\n")[:-1] if len(row := line.split()) > 2]
        true, predicted = ({row[at] for row in rows} for at in (-2, -1))
        if not (are_tags(list(true)) and (true & predicted) - {"O"}):
            raise RefusedError(
                f"{files[0].path} has one column of entities. Give init the truth and each tagger's file, "
                "as in `init gold.conll crf.conll`."
            )
        self.notes.append("The last column is the prediction, and the one before it the truth, as for conlleval.")
        return self.against(files, files, "", task="spans")
