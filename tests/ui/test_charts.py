from xml.etree import ElementTree

from hypothesis import example, given, settings
from hypothesis import strategies as st

from harness.ui.charts import Point, Series, comparison_svg, draw
from tests.ui.conftest import HOSTILE

FLOATS = st.floats(allow_nan=False, allow_infinity=False)


@settings(max_examples=60)
@given(st.lists(FLOATS, min_size=1, max_size=4), st.none() | FLOATS)
@example([1.0, 1.0000000000000002], None)
@example([-1.7e308, 1.7e308], 0.0)
@example([-1.0, 0.0], None)
@example([-5e-324], None)
def test_any_scores_are_drawn_inside_the_chart(scores, benchmark):
    points = [Point(x, y, x) for x, y in enumerate(scores)]

    root = ElementTree.fromstring(draw([Series("marks", points)], "attempt", None, benchmark))

    heights = [float(each.get("cy")) for each in root.findall(".//{*}circle")]
    assert len(heights) == len(scores) and all(0 <= each <= 330 for each in heights)


def test_a_comparison_is_one_file_with_no_script():
    curves = {HOSTILE: [(0, 1, 0, 2), (5, 3, 2, 4)], "greedy": [(0, 1, 1, 1)]}

    root = ElementTree.fromstring(comparison_svg(curves, "attempts", HOSTILE, benchmark=5))

    assert not root.findall(".//{*}script")
    assert {"greedy", "benchmark"} <= {each.text for each in root.findall(".//{*}text")}
    assert len(root.findall(".//{*}g[@class='band arm-0']/{*}path")) == 1
