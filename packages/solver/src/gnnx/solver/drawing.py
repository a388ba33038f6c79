"""A small framework and its labels as an SVG picture."""

from collections.abc import Iterator, Sequence
from html import escape
from typing import NamedTuple
from unicodedata import east_asian_width

import numpy as np
from numpy.typing import NDArray

from gnnx.argumentation import IN, OUT, UNDECIDED, Framework, FrameworkError
from gnnx.argumentation.grounded import labelling_of
from gnnx.solver.layout import positions
from gnnx.solver.results import Acceptance, Answer, Names

MOST_ARGUMENTS = 200
LONGEST_LABEL = 20
RADIUS, LETTER, GAP, MARGIN, BAND = 18, 8.4, 30, 44, 36
INK = "#30343a"
Point = NDArray[np.float64]


class Look(NamedTuple):
    meaning: str
    fill: str
    text: str = INK
    dashed: bool = False


# Blue and orange differ in lightness too, so they survive colour blindness and a grey print.
BLUE, ORANGE, GREY = "#1f66a8", "#f7b977", "#e9ebee"
OF_ANSWER = {
    Answer(True, True): Look("accepted", BLUE, "white"),
    Answer(False, True): Look("rejected", ORANGE),
    Answer(True, False): Look("predicted accepted", "#b4d2ee", dashed=True),
    Answer(False, False): Look("predicted rejected", "#fdeedd", dashed=True),
    Answer(None, False): Look("unknown", GREY, dashed=True),
}
OF_LABEL = {
    IN: Look("in", BLUE, "white"),
    OUT: Look("out", ORANGE),
    UNDECIDED: Look("undecided", GREY),
}


def check_drawable(framework: Framework) -> None:
    if framework.size > MOST_ARGUMENTS:
        raise FrameworkError(
            f"A picture holds up to {MOST_ARGUMENTS} arguments; this one has {framework.size:,}."
        )


def draw(
    framework: Framework, shown: Acceptance | Names, title: str = "", ringed: str | None = None
) -> str:
    """The text of an SVG file.

    shown: Each argument's answer, or a set whose members are in and whose targets are out.
    ringed: An argument to point out.
    """
    check_drawable(framework)
    if isinstance(shown, Acceptance):
        looks = [OF_ANSWER[answer] for answer in shown.values()]
    else:
        members = np.array([name in shown for name in framework.names], dtype=np.bool_)
        looks = [OF_LABEL[label] for label in labelling_of(framework, members).tolist()]
    return "\n".join(_elements(framework, looks, title, ringed)) + "\n"


def _elements(
    framework: Framework, looks: Sequence[Look], title: str, ringed: str | None
) -> Iterator[str]:
    labels = [_shortened(_printable(name)) for name in framework.names]
    radii = np.array([(max(RADIUS, _width(each) / 2 + 12), RADIUS) for each in labels], np.float64)
    radii = radii.reshape(-1, 2)
    centres = _spread(positions(framework), radii)
    low, high = (centres - radii).min(0, initial=0), (centres + radii).max(0, initial=0)
    legend = [look for look in (*OF_ANSWER.values(), *OF_LABEL.values()) if look in looks]
    steps = [_width(look.meaning) + 36 for look in legend]
    width = max((high - low)[0] + 2 * MARGIN, sum(steps) + 32, _width(title) + 32)
    height = (high - low)[1] + 2 * (MARGIN + BAND)
    centres += np.array([width, height]) / 2 - (low + high) / 2
    yield (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height:.0f}" '
        f'viewBox="0 0 {width:.0f} {height:.0f}" font-family="sans-serif" font-size="14">'
    )
    yield (
        '<marker id="head" viewBox="0 0 10 8" refX="9" refY="4" markerWidth="8" markerHeight="7" '
        f'orient="auto"><path d="M0 0L10 4L0 8z" fill="{INK}"/></marker>'
    )
    yield '<rect width="100%" height="100%" fill="white"/>'
    yield f'<text x="16" y="26" fill="{INK}">{escape(_printable(title))}</text>'
    for a, b in framework.attacks.tolist():
        course = _loop(centres[a], radii[a]) if a == b else _arc(centres[[a, b]], radii[[a, b]])
        yield (
            f'<path d="{course}" fill="none" stroke="{INK}" stroke-width="1.2" '
            'marker-end="url(#head)"/>'
        )
    for name, label, look, centre, radius in zip(
        framework.names, labels, looks, centres, radii, strict=True
    ):
        yield f"<g><title>{escape(_printable(name))}: {look.meaning}</title>"
        yield _ellipse(centre, radius, look, thickness=4 if name == ringed else 1.2)
        yield (
            f'<text x="{centre[0]:.1f}" y="{centre[1] + 5:.1f}" text-anchor="middle" '
            f'fill="{look.text}">{escape(label)}</text></g>'
        )
    for look, left in zip(legend, np.cumsum([24, *steps]), strict=False):
        yield _ellipse(np.array([left, height - 22]), np.full(2, 8.0), look, thickness=1.2)
        yield f'<text x="{left + 14:.0f}" y="{height - 17:.0f}" fill="{INK}">{look.meaning}</text>'
    yield "</svg>"


def _spread(points: Point, radii: Point) -> Point:
    """Scale the layout just enough to leave room for an arrow between any two arguments."""
    needed = radii[:, None] + radii + GAP
    room = np.linalg.norm((points[:, None] - points) / needed, axis=2)
    np.fill_diagonal(room, np.inf)
    spread: Point = points * max(2 * (RADIUS + GAP), 1 / max(room.min(initial=np.inf), 1e-4))
    return spread


def _arc(centres: Point, radii: Point) -> str:
    """Bent to one side, so that a mutual attack shows as two arrows."""
    along = centres[1] - centres[0]
    control = centres.mean(0) + 0.13 * along[::-1] * (1, -1)
    outward = control - centres
    start, end = centres + outward / np.linalg.norm(outward / (radii + 2), axis=1, keepdims=True)
    return f"M{_written(start)}Q{_written(control)} {_written(end)}"


def _loop(centre: Point, radius: Point) -> str:
    top = centre - (0, radius[1] - 1)
    start, *rest = (_written(top + offset) for offset in ((-9, 0), (-26, -36), (26, -36), (9, -1)))
    return f"M{start}C{' '.join(rest)}"


def _ellipse(centre: Point, radius: Point, look: Look, thickness: float) -> str:
    dashes = ' stroke-dasharray="4 3"' if look.dashed else ""
    return (
        f'<ellipse cx="{centre[0]:.1f}" cy="{centre[1]:.1f}" rx="{radius[0]:.1f}" '
        f'ry="{radius[1]:.1f}" fill="{look.fill}" stroke="{INK}" stroke-width="{thickness}"'
        f"{dashes}/>"
    )


def _written(point: Point) -> str:
    return f"{point[0]:.1f} {point[1]:.1f}"


def _printable(text: str) -> str:
    """XML cannot hold control characters, even escaped."""
    return text if text.isprintable() else repr(text)[1:-1]


def _shortened(name: str) -> str:
    half = LONGEST_LABEL // 2
    return name if len(name) <= LONGEST_LABEL else f"{name[: half - 1]}…{name[-half:]}"


def _width(text: str) -> float:
    return LETTER * sum(1.7 if east_asian_width(letter) in "WF" else 1 for letter in text)
