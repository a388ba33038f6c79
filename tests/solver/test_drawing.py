from itertools import combinations
from math import dist
from xml.etree import ElementTree

import pytest

from gnnx.argumentation import Framework
from gnnx.solver import solve
from gnnx.solver.drawing import draw


def found(picture, path):
    return ElementTree.fromstring(picture).findall(path, {"": "http://www.w3.org/2000/svg"})


def test_names_stay_text():
    names = ["<script>x</script>", 'R&D "2"', "bell\a", "é" * 50]
    framework = Framework.of(names, [(0, 1), (2, 2)])
    picture = draw(framework, solve(framework, mode="grounded"), title="<i>")
    assert not found(picture, ".//script") + found(picture, ".//i")
    assert [title.text for title in found(picture, "g/title")] == [
        "<script>x</script>: accepted",
        'R&D "2": rejected',
        "bell\\x07: predicted rejected",
        f"{'é' * 50}: accepted",
    ]


def test_a_set_is_shown_as_its_labelling():
    picture = draw(Framework.of("abc", [(0, 1)]), ("a",))
    assert [each.text for each in found(picture, "g/title")] == ["a: in", "b: out", "c: undecided"]


@pytest.mark.parametrize("size", [0, 1, 2, 3, 12, 40])
def test_every_attack_is_drawn_and_arguments_neither_touch_nor_leave_the_page(drawn, size):
    framework = drawn(size, size)
    picture = draw(framework, ())
    (page,) = found(picture, ".")
    centres = [(float(e.get("cx")), float(e.get("cy"))) for e in found(picture, "g/ellipse")]
    assert (len(centres), len(found(picture, "path"))) == (size, len(framework.attacks))
    assert all(dist(*pair) > 50 for pair in combinations(centres, 2))
    assert all(
        0 < x < int(page.get("width")) and 0 < y < int(page.get("height")) for x, y in centres
    )
    assert "nan" not in picture
