import pytest
from proxy.upstreams import ScriptedModel


@pytest.fixture
def model():
    server = ScriptedModel()
    yield server
    server.shutdown()
    server.server_close()
