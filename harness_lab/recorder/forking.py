"""Parks a process of a swept command, so that each trial is a fork of it and not a new start.

A fork shares some things with its parent and loses others. What is known to matter is mended here,
and the sweep uses forks only where one with no fault behaves as a new process does.
"""

import gc
import json
import os
import select
import shutil
import signal
import socket
import stat
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from .effects.stack import is_users
from .functions import every_function, frozen

_EPOLL = "anon_inode:[eventpoll]"


def can_be_parked() -> bool:
    """Only the command's own process can, from its main thread, and with no process of its own."""
    if os.getsid(0) != os.getpid() or threading.current_thread() is not threading.main_thread():
        return False
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return hasattr(os, "pidfd_open")
    return False


def park(address: str) -> Callable[[], None]:
    """Returns once for each trial, in a new process, with what that is to call as it exits."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):
            stream.flush()
    repairs = [*_of_threads(), *_of_asyncio(), *_of_random(), *_of_descriptors()]
    at_exit = _sparing_libraries()
    # The collector would copy every page, in each trial.
    frozen.extend(each for each in every_function() if is_users(each.__code__.co_filename))
    gc.freeze()
    with socket.socket(socket.AF_UNIX) as link, link.makefile("rb", buffering=0) as orders:
        link.settimeout(None)
        link.connect(address)
        while line := orders.readline():
            if (order := json.loads(line)) == "stop":
                continue
            _put_back(order)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                trial = os.fork()
            if not trial:
                os.setpgid(0, 0)
                for repair in repairs:
                    repair()
                return at_exit
            link.sendall(b"%d\n" % _status_of(trial, link))
    os._exit(0)


def _status_of(trial: int, link: socket.socket) -> int:
    """Any word from the sweep ends the trial."""
    ending = os.pidfd_open(trial)
    select.select([ending, link.fileno()], [], [])
    os.close(ending)
    for kill in (os.kill, os.killpg):
        with suppress(OSError):
            kill(trial, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(trial, 0)[1])


def _put_back(files: list[tuple[str, str | None]]) -> None:
    """Each path with its copy, or with None where there was nothing. It keeps an open file open."""
    for path, copy in files:
        if copy is not None:
            shutil.copy2(copy, path)
        elif os.path.isdir(path) and not os.path.islink(path):
            shutil.rmtree(path)
        else:
            os.remove(path)


def _sparing_libraries() -> Callable[[], None]:
    """Gives what keeps Python from taking them apart at exit, which would copy all their pages.

    The user's own modules go as always, so a file that one of them holds open is still written.
    """
    files = {n: getattr(m, "__dict__", {}).get("__file__") for n, m in list(sys.modules.items())}
    names = [name for name, file in files.items() if type(file) is str and not is_users(file)]
    # Nothing frees a cycle that is frozen.
    kept: list[Any] = [dict(sys.modules)]
    kept.append(kept)

    def spare() -> None:
        for name in kept[0].keys() & set(names) - {"__main__"}:
            sys.modules.pop(name, None)

    return spare


def _of_threads() -> Iterator[Callable[[], object]]:
    """A pool would wait for its idle threads, which a fork lacks."""
    if (pools := sys.modules.get("concurrent.futures.thread")) is None:
        return

    def restart(pool: Any) -> None:
        pool._threads.clear()
        pool._idle_semaphore, pool._work_queue = threading.Semaphore(0), type(pool._work_queue)()

    for each in gc.get_objects():
        if pools.ThreadPoolExecutor in type(each).__mro__:
            yield partial(restart, each)


def _of_asyncio() -> Iterator[Callable[[], object]]:
    if (asyncio := sys.modules.get("asyncio")) and (loop := asyncio._get_running_loop()):
        yield partial(asyncio.set_event_loop, loop)
        yield partial(asyncio._set_running_loop, loop)


def _of_random() -> Iterator[Callable[[], object]]:
    """Python seeds it anew in a fork, though the program may have chosen the seed."""
    if random := sys.modules.get("random"):
        yield partial(random.setstate, random.getstate())


def _of_descriptors() -> Iterator[Callable[[], object]]:
    """Forks share the position in each open file, and what an event loop waits for."""
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with suppress(OSError):
            if os.readlink(f"/proc/self/fd/{descriptor}") == _EPOLL:
                yield partial(_own_epoll, descriptor, list(_awaited_by(descriptor)))
            elif stat.S_ISREG(os.fstat(descriptor).st_mode):
                position = os.lseek(descriptor, 0, os.SEEK_CUR)
                yield partial(os.lseek, descriptor, position, os.SEEK_SET)


def _awaited_by(epoll: int) -> Iterator[tuple[int, int]]:
    with open(f"/proc/self/fdinfo/{epoll}", encoding="ascii") as description:
        rows = [line.split() for line in description if line.startswith("tfd:")]
    return ((int(row[1]), int(row[3], 16)) for row in rows)


def _own_epoll(descriptor: int, awaited: list[tuple[int, int]]) -> None:
    with select.epoll() as epoll:
        for each, events in awaited:
            epoll.register(each, events)
        os.dup2(epoll.fileno(), descriptor, inheritable=False)
