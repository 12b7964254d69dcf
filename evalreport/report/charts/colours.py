"""Which colour a model or a class has. The colours themselves are variables in `styles/theme.css`."""

from dataclasses import dataclass

from evalreport.results.results import Results

MODEL_COLOURS = 8
CLASS_COLOURS = 10
DASHES = [[1, 0], [7, 3], [2, 3], [9, 3, 2, 3]]


@dataclass(frozen=True)
class Look:
    """How one model is drawn everywhere. Once the colours run out, dashes and shapes tell models apart."""

    colour: str
    variant: int
    """Which of the `DASHES` its lines have, and which shape its swatch."""


def model_looks(results: Results) -> dict[str, Look]:
    """By the config's order and not by rank, so that a model keeps its colour from night to night."""
    names = dict.fromkeys(model.name for task in results.tasks for model in task.models)
    return {
        name: Look(f"var(--model-{place % MODEL_COLOURS + 1})", place // MODEL_COLOURS % len(DASHES))
        for place, name in enumerate(names)
    }


def class_colour(index: int) -> str:
    return f"var(--class-{index % CLASS_COLOURS + 1})"
