"""The files in which the work tree differs from a commit. It writes nothing, not even the index."""

import io
import os
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from harness_lab.analysis.blame.sources import ChangedFile, Source, Unavailable
from harness_lab.core.files.revisions import commit_of, git

_LARGEST_FILE = 32 << 20
_LARGEST_UNTRACKED_FILE = 1 << 20
_NO_FILE = "000000"
_REGULAR = ("100644", "100755", _NO_FILE)


class UnknownRevision(Unavailable):
    """No fetch would bring it."""


def repository_around(folder: Path) -> Path | None:
    top = os.fsdecode(git(folder, "rev-parse", "--show-toplevel")).removesuffix("\n")
    return Path(top).resolve() if top else None


def commit_named(top: Path, revision: str) -> str:
    if commit := commit_of(top, revision):
        return commit
    if commit_of(top, f"origin/{revision}"):
        raise UnknownRevision(f"git has no revision {revision!r}. Try --base origin/{revision}")
    if _is_shallow(top):
        raise Unavailable(
            f"this clone is shallow, and lacks {revision}. Mend it with `git fetch --unshallow "
            "origin '+refs/heads/*:refs/remotes/origin/*'`, or `fetch-depth: 0` in actions/checkout"
        )
    raise UnknownRevision(f"git has no revision {revision!r}. Name a good one with --base")


def commit_of_the_recording(top: Path, recorded: str | None, files: Sequence[Path]) -> str:
    """A squash or a rebase loses the recorded one. The commit that stored the files stands in."""
    if recorded and (commit := commit_of(top, recorded)):
        return commit
    if not _is_shallow(top):
        for file in files:
            if stored := git(top, "log", "-1", "--format=%H", "--", f":(literal){file}"):
                return stored.decode().strip()
    if recorded is None:
        raise Unavailable("the recording names no commit. Name a good one with --base")
    return commit_named(top, recorded)


def _is_shallow(top: Path) -> bool:
    return git(top, "rev-parse", "--is-shallow-repository").strip() == b"true"


def changes_since(
    top: Path, commit: str, left_out: Collection[Path] = (), good_at: float = 0
) -> Source:
    """Committed or not. An untracked file counts unless it was already there at `good_at`."""
    blobs = _tracked(top, commit)
    olds = dict(zip(blobs, _contents(top, blobs.values()), strict=True))
    files = []
    untracked = (name for name in _untracked(top) if _is_new_and_small(top / name, good_at))
    for name in sorted({*olds, *untracked}):
        path, old = top / name, olds.get(name)
        is_file = path.is_file()
        if path in left_out or path.is_symlink() or path.is_dir():
            continue
        if is_file and (path.stat().st_size > _LARGEST_FILE or not os.access(path, os.R_OK)):
            continue
        new = path.read_bytes() if is_file else None
        if old and new and b"\r" not in old and _is_checked_out_with_crlf(top, name, new):
            old = old.replace(b"\n", b"\r\n")
        if old != new:
            files.append(ChangedFile(path, name, old, new))
    return Source(tuple(files))


def _tracked(top: Path, commit: str) -> dict[str, str | None]:
    """The old blob of each file that may differ. Unlike `git diff`, this refreshes no index."""
    fields = os.fsdecode(git(top, "diff-index", "-z", "--no-renames", commit, "--")).split("\0")
    blobs = {}
    for facts, name in zip(fields[::2], fields[1::2], strict=False):
        old_mode, new_mode, blob, *_ = facts.removeprefix(":").split()
        if old_mode in _REGULAR and new_mode in _REGULAR:
            blobs[name] = None if old_mode == _NO_FILE else blob
    return blobs


def _contents(top: Path, blobs: Collection[str | None]) -> Iterable[bytes | None]:
    asked = "".join(f"{blob}\n" for blob in blobs if blob).encode()
    answer = io.BytesIO(git(top, "cat-file", "--batch", given=asked))
    for blob in blobs:
        if blob is None:
            yield None
        elif len(head := answer.readline().split()) == 3:
            yield answer.read(int(head[2]) + 1)[:-1]
        else:
            raise Unavailable(f"git cannot read the object {blob}. Try `git fetch --refetch`")


def _untracked(top: Path) -> list[str]:
    """Without what is installed or compiled, which some repositories do not ignore."""
    words = "ls-files", "-z", "--others", "--exclude-standard"
    listed = git(top, *words, "--exclude=__pycache__", "--exclude=node_modules")
    names = os.fsdecode(listed).split("\0")[:-1]
    environments = tuple(n.removesuffix("pyvenv.cfg") for n in names if n.endswith("/pyvenv.cfg"))
    return [name for name in names if not name.startswith(environments)]


def _is_new_and_small(path: Path, since: float) -> bool:
    """A move keeps a file's time of modification, and renews this one."""
    status = path.lstat()
    return status.st_ctime > since and status.st_size <= _LARGEST_UNTRACKED_FILE


def _is_checked_out_with_crlf(top: Path, name: str, content: bytes) -> bool:
    if b"\r\n" not in content:
        return False
    return git(top, "ls-files", "--eol", "--", f":(literal){name}").startswith(b"i/lf")
