"""A scattered group's number stands among its own members."""

import numpy as np
import pytest

import triplet_pald as tp
from tests.report.conftest import clumps
from triplet_pald.report.scene import Scene


@pytest.fixture(scope="module")
def scattered():
    """Two groups, and a layout with the second on both sides of the first and one stray member within it."""
    result = tp.analyze_points(clumps(700, count=2)).with_groups(2)
    points = np.random.default_rng(0).normal(size=(700, 2))
    second = np.flatnonzero(result.main_groups == 2)
    points[second, 0] += np.resize([-12, 12], len(second))
    points[second[0]] = 0
    points[second[1]] = 0
    return result, points


def test_in_the_picture(scattered):
    result, points = scattered
    across = {text.get_text(): text.xy[0] for text in result.plot(coordinates=points).texts}
    assert abs(across["1"]) < 2 and abs(across["2"]) > 8


def test_in_the_report(scattered, opened, monkeypatch):
    result, points = scattered
    monkeypatch.setattr(Scene, "_layout_from", lambda *_: points)
    across = opened(result.to_html()).evaluate(
        """() => {
          const [pen, found] = [document.createElement("canvas").getContext("2d"), {}];
          pen.fillText = (text, x) => (found[text] = x);
          new Drawing(Drawing.viewOf(data.deepestFirst, 800, 600), 800, 600, 1).drawLabels(pen, null);
          return found;
        }"""
    )
    assert abs(across["1"] - 400) < 60 and abs(across["2"] - 400) > 150
