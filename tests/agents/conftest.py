import pytest

from tests.agents.scripted import ScriptedModel


@pytest.fixture
def model(harness):
    """Also the proxy, which refuses: no agent in a test can reach any other host."""
    with ScriptedModel() as server:
        proxies = dict.fromkeys(["HTTPS_PROXY", "HTTP_PROXY"], server.url)
        harness.env |= proxies | {"NO_PROXY": "127.0.0.1,localhost"}
        yield server
