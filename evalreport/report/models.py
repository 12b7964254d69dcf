"""Which of a task's models a section applies to."""

from evalreport.task import Model, Task


def scored_models(task: Task) -> list[Model]:
    classifiers = task.working_models if task.kind == "classification" else []
    return [model for model in classifiers if model.scores != "none"]


def labelling_models(task: Task) -> list[Model]:
    classifiers = task.working_models if task.kind == "classification" else []
    return [model for model in classifiers if model.unlabelled is None]


def clusterers(task: Task) -> list[Model]:
    return task.working_models if task.kind == "clustering" else []
