"""Feeds from a few lines of CSV or from a frame, with their codes turned back into names."""

import pickle
from dataclasses import dataclass

import pytest
import yaml

from evalreport.common.errors import RefusedError
from evalreport.common.resources import Resources
from evalreport.config import load_config
from evalreport.core.batch import Batch
from evalreport.data.columns.sources import ExtraReads
from evalreport.feeds.building import feeds
from evalreport.feeds.checks import check

ROOMY = Resources(1 << 32)
CRAMPED = Resources(20_000)  # so little that a few hundred rows stream


class Elsewhere:
    """Workers that get each job, and give each outcome, as a copy through pickle."""

    share_temporary_files = True

    def __init__(self):
        self.jobs = 0

    def map(self, work, jobs):
        for job in jobs:
            self.jobs += 1
            sent_work, sent_job = pickle.loads(pickle.dumps((work, job)))
            yield pickle.loads(pickle.dumps(sent_work(sent_job)))


@dataclass
class Fed:
    batch: Batch
    warnings: str
    count: int

    @property
    def task(self):
        return self.batch.task

    @property
    def truth(self):
        return [self.task.classes[code] for code in self.batch.truth]

    @property
    def positive(self):
        return None if self.task.positive is None else self.task.classes[self.task.positive]

    def model(self, name="m"):
        return next(model for model in self.task.models if model.name == name)

    def labels(self, name="m"):
        names = [*self.model(name).clusters, None] if self.task.kind == "clustering" else self.task.classes
        return [names[code] for code in self.batch.predictions[name].labels]

    def scores(self, name="m"):
        return self.batch.predictions[name].scores

    def slices(self, place=0):
        return [self.task.slicings[place].labels[code] for code in self.batch.slices[place]]


def config_in(folder, rows, dataset, models, **top):
    """`rows` is CSV text, a file's name, a frame or None. The keys are YAML, or dicts."""
    keys, models = (yaml.safe_load(part) if isinstance(part, str) else part for part in (dataset, models))
    if isinstance(rows, str) and "\n" in rows:
        (folder / "d.csv").write_text(rows, encoding="utf-8")
        rows = "d.csv"
    source = {"path": rows} if isinstance(rows, str) else {}
    document = {"datasets": {"d": source | keys}, "models": models, **top}
    (folder / "c.yaml").write_text(yaml.safe_dump(document, sort_keys=False), encoding="utf-8")
    config, problems = load_config(folder / "c.yaml")
    assert not problems
    return config, {} if rows is None or source else {"d": rows}


def all_fed(config, frames, extra=None, resources=ROOMY):
    found = []
    layouts = check(config, extra or ExtraReads(), frames).layouts
    for feed in (feed for layout in layouts for feed in feeds(layout, resources)):
        batches = [pickle.loads(pickle.dumps(partition))() for partition in feed.partitions()]
        assert len(batches) == feed.count
        assert all(map(len, batches))
        batch = Batch.concatenate(batches)
        assert len(batch) == feed.task.rows * feed.task.repeats
        found.append(Fed(batch, " ".join(feed.warnings), feed.count))
    return found


def fed(folder, rows, dataset="{target: y}", models="{m: {prediction: p}}", extra=None, resources=ROOMY, **top):
    [only] = all_fed(*config_in(folder, rows, dataset, models, **top), extra, resources)
    return only


def refusal(folder, *arguments, **options):
    with pytest.raises(RefusedError) as refused:
        fed(folder, *arguments, **options)
    return str(refused.value)


def csv(**columns):
    rows = zip(*columns.values(), strict=True)
    return "".join(",".join(map(str, row)) + "\n" for row in [columns, *rows])


def holds(text, *words):
    return [word for word in words if word not in text] == []
