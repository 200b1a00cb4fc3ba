"""`hl.model_proxy`: takes a harness's model calls from the wire."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractAsyncContextManager, AbstractContextManager, contextmanager
from dataclasses import dataclass, field

from harness_lab.adapters.proxy.background import beside_the_run
from harness_lab.adapters.proxy.changed_requests import ChangedRequest, report_lines
from harness_lab.adapters.proxy.recorded_replies import RecordedReplies, model_calls_in
from harness_lab.adapters.proxy.taping import Taping
from harness_lab.adapters.proxy.upstream import Upstream, read_upstream, require_proxy_extra
from harness_lab.adapters.proxy.watch import Watching, in_a_trial
from harness_lab.adapters.replay.matching import FindIds
from harness_lab.chat.recording.events import Recording
from harness_lab.core.errors import UsageError
from harness_lab.core.files.writing import FilePath
from harness_lab.recorder.secrets.redacting import without_secrets
from harness_lab.runtime.scope import current_scope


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
    replay: a recording to answer from, in place of an upstream. A changed request gets the reply
        to the nearest recorded one, and is named on standard error when the block ends.
    port: for a harness whose base URL is fixed. Default: any that is free.
    """
    return _beside_the_harness(ModelProxy(upstream, record, replay, port=port))


@dataclass
class ModelProxy:
    """`id_finder` is for a replay. Without it, an id that is new on each run counts as a change."""

    upstream: str | None
    record: FilePath | None
    replay: FilePath | None
    host: str | None = None
    port: int | None = None
    id_finder: Callable[[Recording], FindIds] = lambda _: lambda *_: ()
    changes: list[ChangedRequest] = field(default_factory=list)
    # Why some calls are missing from the recording.
    troubles: list[str] = field(default_factory=list)

    def serving(self, watching: Watching) -> AbstractAsyncContextManager[str]:
        require_proxy_extra()
        from harness_lab.adapters.proxy.model_server import ModelServer

        source = self._source()
        taping = (
            None if self.record is None else Taping.adding_to(self.record, self.troubles.append)
        )
        server = ModelServer(source, taping, watching)
        return server.listening(self.host or "127.0.0.1", self.port or 0)

    def _source(self) -> Upstream | RecordedReplies:
        if self.replay is None:
            if self.upstream is None:
                raise UsageError("name an upstream to forward to, or a recording to replay")
            return read_upstream(str(self.upstream))
        if self.upstream is not None or self.record is not None:
            raise UsageError("a replay is offline: it takes no upstream and records nothing")
        recording = model_calls_in(self.replay)
        replies = RecordedReplies(recording, self.id_finder(recording))
        self.changes = replies.changes
        return replies

    def require_whole_recording(self) -> None:
        if self.troubles:
            raise UsageError(f"{self.record}: {self.troubles[0]}")


@contextmanager
def _beside_the_harness(proxy: ModelProxy) -> Iterator[str]:
    is_a_trial = in_a_trial(current_scope.get())
    try:
        with beside_the_run(proxy.serving) as url:
            yield url
    finally:
        for line in () if is_a_trial else report_lines(proxy.changes):
            sys.stderr.write(f"{without_secrets(line)}\n")
    proxy.require_whole_recording()
