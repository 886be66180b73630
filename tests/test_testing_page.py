"""The example in docs/testing.md is a test that passes."""

import re
from pathlib import Path


def test_the_example_passes(penstock, kafka, receiver):
    page, names = (Path(__file__).parent.parent / "docs/testing.md").read_text(), {}
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], names)
    names["test_a_filter_drops_small_orders"](penstock, kafka, receiver)
