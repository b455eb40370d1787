import re
import shlex

import pytest

from tests.conftest import ROOT

PAGE = (ROOT / "docs/evaluators.md").read_text()
FILES = re.findall(r'^```\w+ title="(.+?)"\n(.*?)^```', PAGE, re.M | re.S)
EXAMPLES = re.findall(r"^```console\n\$ harness (.+?)\n(.*?)^```", PAGE, re.M | re.S)


@pytest.mark.parametrize(("command", "output"), EXAMPLES, ids=[each for each, _ in EXAMPLES])
def test_an_example_prints_what_the_page_shows(harness, command, output):
    for name, text in FILES:
        (path := harness.cwd / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        (harness.cwd / name.partition("/")[0] / "problem.md").write_text("Score well.")

    done = harness(*shlex.split(command))

    assert done.returncode == 0 and output in done.stdout, done.stdout + done.stderr
