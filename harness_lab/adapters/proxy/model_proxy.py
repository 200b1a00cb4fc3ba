"""`hl.model_proxy`: takes a harness's model calls from the wire."""

from contextlib import AbstractAsyncContextManager, AbstractContextManager
from functools import partial
from importlib.util import find_spec

from harness_lab.adapters.proxy.background import beside_the_run
from harness_lab.adapters.proxy.recording import RecordingWriter, Replay
from harness_lab.adapters.proxy.upstream import read_upstream
from harness_lab.adapters.proxy.watch import Watching
from harness_lab.core.errors import UsageError, missing_extra
from harness_lab.core.files.writing import FilePath


def model_proxy(
    upstream: str | None = None,
    *,
    record: FilePath | None = None,
    replay: FilePath | None = None,
    port: int | None = None,
) -> AbstractContextManager[str]:
    """A proxy on loopback for one `with` block, which gets the base URL for the model client.

    Open it inside a bench's entry. Each request to a model is then a call of steps in that run:
    one for each new tool result and each part of the request, then
    `request:history` (context) and `model:reply` (model).

    upstream: the base URL that the client would otherwise use.
    record: a file to add each request and reply to.
    replay: a recording to answer from, in place of an upstream.
    port: for a harness whose base URL is fixed. Default: any that is free.
    """
    return beside_the_run(
        partial(serving_models, upstream=upstream, record=record, replay=replay, port=port)
    )


def serving_models(
    watching: Watching,
    *,
    upstream: str | None,
    record: FilePath | None,
    replay: FilePath | None,
    host: str | None = None,
    port: int | None = None,
) -> AbstractAsyncContextManager[str]:
    if find_spec("aiohttp") is None:
        raise missing_extra("proxy", "the model proxy")
    from harness_lab.adapters.proxy.model_server import ModelServer

    if replay is not None and (upstream is not None or record is not None):
        raise UsageError("a replay is offline: it takes no upstream and records nothing")
    if replay is None and upstream is None:
        raise UsageError("name an upstream to forward to, or a recording to replay")
    source = read_upstream(str(upstream)) if replay is None else Replay(replay)
    recording = None if record is None else RecordingWriter(record)
    return ModelServer(source, recording, watching).listening(host or "127.0.0.1", port or 0)
