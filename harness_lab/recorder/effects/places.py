"""The places where a command's files are no effects, and names that hold on any machine."""

import os
import re
from collections.abc import Mapping

_CACHE = re.compile(
    r"/(__pycache__|\.(pytest|mypy|ruff)_cache|pytest-cache-files-[^/]+|\.hypothesis)(/|$)"
    r"|/node_modules/\.cache(/|$)|/\.coverage(\.[^/]+|-journal)?$|\.pyc$"
)
# pytest numbers its temporary folders, and removes those of earlier runs.
_PYTEST_FOLDER = re.compile(r".*?/pytest-of-[^/]+(/[^/]+|$)")


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


class Places:
    """The folders of one command, as real paths."""

    def __init__(self, cwd: str, home: str, cache: str, temporary: list[str]) -> None:
        self.cwd = cwd
        self.home = home
        self.cache = cache
        self.temporary = temporary

    @classmethod
    def of(cls, cwd: str, env: Mapping[str, str]) -> "Places":
        home = env.get("HOME") or os.path.expanduser("~")
        cache = env.get("XDG_CACHE_HOME") or os.path.join(home, ".cache")
        named = [env[name] for name in ("TMPDIR", "TEMP", "TMP") if env.get(name)]
        temporary = [os.path.realpath(each) for each in (*named, "/tmp", "/var/tmp", "/dev/shm")]
        return cls(
            os.path.realpath(cwd), os.path.realpath(home), os.path.realpath(cache), temporary
        )

    def is_cache(self, path: str) -> bool:
        if is_within(path, self.cwd) and not is_within(self.cache, self.cwd):
            return _CACHE.search(path[len(self.cwd.rstrip(os.sep)) :]) is not None
        if is_within(path, self.cache) or _CACHE.search(path):
            return True
        numbered = _PYTEST_FOLDER.match(path)
        return numbered is not None and not is_within(self.cwd, numbered[0])

    def is_temporary(self, path: str) -> bool:
        """The nearest folder decides, since a work tree or a home may lie in the temporary one."""
        around = [each for each in (self.cwd, self.home, *self.temporary) if is_within(path, each)]
        nearest = max(around, key=len, default=None)
        return nearest in self.temporary and nearest != self.cwd

    def name_of(self, path: str) -> str:
        if is_within(path, self.cwd):
            return os.path.relpath(path, self.cwd)
        if is_within(path, self.home) and self.home != os.sep:
            return os.path.join("~", os.path.relpath(path, self.home))
        return path
