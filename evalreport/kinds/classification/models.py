"""Which of a task's classifiers a section applies to."""

from evalreport.core.task import Model, Task


def labelling_models(task: Task) -> list[Model]:
    return [model for model in task.working_models if model.unlabelled is None]
