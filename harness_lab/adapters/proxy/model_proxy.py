"""`hl.model_proxy`: takes a harness's model calls from the wire."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from importlib.util import find_spec

from harness_lab.adapters.proxy.background import beside_the_run
from harness_lab.adapters.proxy.recording import RecordingWriter, Replay
from harness_lab.adapters.proxy.upstream import read_upstream
from harness_lab.adapters.proxy.watch import Watch, Watching
from harness_lab.errors import UsageError, missing_extra
from harness_lab.files.writing import FilePath
from harness_lab.runtime.scope import current_scope

LOOPBACK = "127.0.0.1"


def model_proxy(
    upstream: str | None = None, *, record: FilePath | None = None, replay: FilePath | None = None
) -> AbstractContextManager[str]:
    """A proxy on loopback for one `with` block, which gets the base URL for the model client.

    Open it inside a bench's entry. Each Chat Completions or Messages request is then a call of
    the steps `model_request` (context) and `model_reply` (model) in that run.

    upstream: the base URL that the client would otherwise use.
    record: a file to add each request and reply to.
    replay: a recording to answer from, in place of an upstream.
    """
    try:
        return beside_the_run(model_server(upstream, record, replay))
    except UsageError as error:
        Watch(current_scope.get()).cannot_judge(error)
        raise


def model_server(
    upstream: str | None,
    record: FilePath | None,
    replay: FilePath | None,
    host: str = LOOPBACK,
    port: int = 0,
) -> Callable[[Watching], AbstractAsyncContextManager[str]]:
    if find_spec("aiohttp") is None:
        raise missing_extra("proxy", "the model proxy")
    from harness_lab.adapters.proxy.model_server import ModelServer

    if replay is not None and (upstream is not None or record is not None):
        raise UsageError("a replay is offline: it takes no upstream and records nothing")
    if replay is None and upstream is None:
        raise UsageError("name an upstream to forward to, or a recording to replay")
    source = read_upstream(str(upstream)) if replay is None else Replay(replay)
    recording = None if record is None else RecordingWriter(record)
    return lambda watching: ModelServer(source, recording, watching).listening(host, port)
