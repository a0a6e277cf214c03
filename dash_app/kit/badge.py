"""Small coloured labels."""

from dash import html

from benchlake.dash_app.kit.nodes import Child, Node, Tone, el
from benchlake.dash_app.kit.text import step_text

DIRECTION_TONES: dict[str, Tone] = {"regression": "bad", "progression": "good"}


def badge(text: Child, tone: Tone = "neutral", *, hint: str | None = None) -> Node:
    """A small label in the colour of `tone`. `hint` shows on hover."""
    return el(html.Span, text, cls=f"badge {tone}", title=hint)


def change_badge(percent: float | None, direction: str) -> Node:
    """A badge with the size of a step, coloured by whether it is a regression or a progression."""
    return badge(step_text(percent), DIRECTION_TONES.get(direction, "neutral"), hint=direction)
