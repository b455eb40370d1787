from xml.etree import ElementTree

from hypothesis import example, given, settings
from hypothesis import strategies as st

from harness.ui.charts import Point, Series, draw

FLOATS = st.floats(allow_nan=False, allow_infinity=False)


@settings(max_examples=60)
@given(st.lists(FLOATS, min_size=1, max_size=4), st.none() | FLOATS)
@example([1.0, 1.0000000000000002], None)
@example([-1.7e308, 1.7e308], 0.0)
@example([-1.0, 0.0], None)
@example([-5e-324], None)
def test_any_scores_are_drawn_inside_the_chart(scores, benchmark):
    points = [Point(x, y, x) for x, y in enumerate(scores)]

    root = ElementTree.fromstring(draw([Series("marks", points)], "attempt", benchmark))

    heights = [float(each.get("cy")) for each in root.findall(".//{*}circle")]
    assert len(heights) == len(scores) and all(0 <= each <= 330 for each in heights)
