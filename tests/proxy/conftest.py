import pytest
from proxy.upstreams import ScriptedModel


@pytest.fixture
def model():
    with ScriptedModel() as server:
        yield server
        server.shutdown()
