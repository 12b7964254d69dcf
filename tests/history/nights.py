"""Synthetic nights for the tests."""

import numpy as np
import polars as pl
import pytest
import yaml

import evalreport

DROP = {"metric": "roc_auc", "max_drop": 0}


def rows(seed=0, size=3000, noise=0.0, broken=None, positives=0.3, regions=("north", "south", "west")):
    """`noise` blurs the score on the same rows, and `broken` names a region whose scores are random."""
    random = np.random.default_rng(seed)
    y = (random.random(size) < positives).astype(int)
    region = np.resize(regions, size)
    margin = 2.0 * y - 1 + random.normal(size=size)
    margin = np.where(region == broken, random.normal(size=size), margin)
    score = 1 / (1 + np.exp(-(margin + noise * random.normal(size=size))))
    weak = 1 / (1 + np.exp(-(margin + random.normal(size=size))))
    return pl.DataFrame({"id": seed * size + np.arange(size), "y": y, "region": region, "p": score, "weak": weak})


class Project:
    """A config and its data in a folder, with the output beside them."""

    def __init__(self, folder, name="night"):
        folder.mkdir(parents=True, exist_ok=True)
        self.file, self.data, self.out = folder / f"{name}.yaml", folder / f"{name}.csv", folder / "out"
        self.report = self.out / name
        self.config = {
            "datasets": {"test": {"path": self.data.name, "target": "y", "id": "id", "slices": ["region"]}},
            "models": {"model": {"score": "p"}},
            "metrics": ["roc_auc", "log_loss", "recall"],
            "report": {"sections": []},
        }

    def prepare(self, frame=None, **config):
        """Keys of the config stay until they are given again."""
        self.config |= config
        (rows() if frame is None else frame).write_csv(self.data)
        self.file.write_text(yaml.safe_dump(self.config, sort_keys=False))
        return self.file

    def night(self, frame=None, **config):
        return evalreport.run(self.prepare(frame, **config), out=self.out)

    def evaluate(self, frame=None, **config):
        return evalreport.evaluate(self.prepare(frame, **config))

    def runs(self):
        return sorted(path.name for path in (self.report / "runs").iterdir())

    def files(self):
        return {path: path.read_bytes() for path in self.report.rglob("*") if path.is_file()}


def failures(results):
    return results.gates.filter(~pl.col("passed")).to_dicts()


def outcomes(results):
    return dict(results.gates.select("slice", "outcome").rows())


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
