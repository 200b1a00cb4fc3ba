"""The calls to Linux that build the view which `view.py` planned. It runs in the supervisor.

In the store, `front` is a tree that lies before the real folders, and `upper/N` takes what is
written to the Nth overlay.
"""

import ctypes
import fcntl
import os
import socket
import stat
import struct
from contextlib import suppress
from typing import Any

# CLONE_NEWUSER, CLONE_NEWNS, CLONE_NEWNET, CLONE_NEWPID, CLONE_NEWIPC and CLONE_NEWUTS.
_NAMESPACES = 0x10000000 | 0x20000 | 0x40000000 | 0x20000000 | 0x8000000 | 0x4000000
_MS_RDONLY, _MS_BIND, _MS_REC, _MS_PRIVATE = 0x1, 0x1000, 0x4000, 0x40000
_MS_NOSUID_NODEV_NOEXEC = 0xE
_MNT_DETACH = 2
_SYS_MOUNT_SETATTR, _AT_FDCWD, _AT_RECURSIVE = 442, -100, 0x8000
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1

_libc = ctypes.CDLL(None, use_errno=True)


def _call(function: str, *arguments: Any) -> None:
    encoded = [os.fsencode(each) if isinstance(each, str) else each for each in arguments]
    if getattr(_libc, function)(*encoded) < 0:
        number = ctypes.get_errno()
        paths = " ".join(each for each in arguments[:3] if isinstance(each, str))
        raise OSError(number, f"{function}({paths}): {os.strerror(number)}")


def _mount(source: str, target: str, kind: str = "", flags: int = 0, options: str = "") -> None:
    _call("mount", source, target, kind, ctypes.c_ulong(flags), options)


def _bind_read_only(source: str, target: str) -> None:
    _mount(source, target, flags=_MS_BIND | _MS_REC)
    attributes = struct.pack("4Q", _MS_RDONLY, 0, 0, 0)
    try:
        size = ctypes.c_size_t(len(attributes))
        _call("syscall", _SYS_MOUNT_SETATTR, _AT_FDCWD, target, _AT_RECURSIVE, attributes, size)
    except OSError:
        _call("umount2", target, _MNT_DETACH)
        raise


def unshare() -> None:
    _call("unshare", _NAMESPACES)


def raise_loopback() -> None:
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))


def enter_view(plan: dict[str, Any]) -> list[int]:
    """Makes the view this process's root. The descriptors of `upper` and `front` outlive it."""
    _mount("none", "/", flags=_MS_REC | _MS_PRIVATE)
    _open_store(plan["store"])
    for folder in ("upper", "front", "view"):
        os.mkdir(folder)
    # One lower layer may not lie inside another, as it would in a store on disk.
    _mount("tmpfs", "front", "tmpfs")
    descriptors = [os.open(folder, os.O_RDONLY) for folder in ("upper", "front")]
    for path, entry in sorted(plan["front"].items()):
        _make(f"front{path}", path, entry)
    # A folder gets its time last, since each entry changes it.
    for path, entry in plan["front"].items():
        if entry["times"] is not None:
            with suppress(OSError):
                os.utime(f"front{path}", ns=tuple(entry["times"]), follow_symlinks=False)
    for number, folder in enumerate(plan["overlays"]):
        try:
            _overlay(number, folder, plan["front"][folder])
        except OSError:
            if folder in plan["must_overlay"]:
                raise
            _show_read_only(folder, plan["sockets"])
    for path in plan["read_only"]:
        _show_read_only(path, plan["sockets"])
    for device in plan["devices"]:
        _mount(device, f"view{device}", flags=_MS_BIND)
    _mount("devpts", "view/dev/pts", "devpts", options="newinstance,ptmxmode=0666")
    _show_processes()
    _mount(plan["shared"], f"view{plan['shared']}", flags=_MS_BIND)
    os.chdir("view")
    _call("pivot_root", ".", ".")
    _call("umount2", ".", _MNT_DETACH)
    os.chdir("/")
    return descriptors


def _open_store(folder: str) -> None:
    _mount("tmpfs", folder, "tmpfs", options="mode=700")
    try:
        os.setxattr(folder, "user.probe", b"")
    except OSError:
        # An overlay needs these to remove a folder, and tmpfs has them only from Linux 6.6.
        _call("umount2", folder, 0)
        os.setxattr(folder, "user.probe", b"")
    os.chdir(folder)


def _make(place: str, real: str, entry: dict[str, Any]) -> None:
    kind = entry["kind"]
    if kind == "absent":
        os.mknod(place, stat.S_IFCHR, 0)
        return
    if kind == "link":
        os.symlink(entry["content"], place)
        return
    if kind == "folder":
        os.makedirs(place, exist_ok=True)
    else:
        with open(place, "wb") as file:
            if kind == "copy":
                with suppress(FileNotFoundError), open(real, "rb") as original:
                    file.write(original.read())
            else:
                file.write(entry["content"].encode("latin-1"))
    _set_rights(place, entry)


def _set_rights(place: str, entry: dict[str, Any]) -> None:
    if entry["owner"] is not None:
        with suppress(OSError):
            os.chown(place, *entry["owner"])
    os.chmod(place, entry["mode"])


def _overlay(number: int, folder: str, entry: dict[str, Any]) -> None:
    upper, work = f"upper/{number}", f"work/{number}"
    os.makedirs(upper)
    os.makedirs(work)
    _set_rights(upper, entry)
    # By descriptor, a comma or colon in a name cannot be taken for an option.
    layers = [f"front{folder}"] if folder == "/" else [f"front{folder}", folder]
    descriptors = [os.open(layer, os.O_PATH) for layer in layers]
    try:
        lower = ":".join(f"/proc/self/fd/{descriptor}" for descriptor in descriptors)
        flags = _MS_RDONLY if folder != "/" and os.statvfs(folder).f_flag & os.ST_RDONLY else 0
        options = f"lowerdir={lower},upperdir={upper},workdir={work},userxattr"
        _mount("overlay", f"view{folder}", "overlay", flags, options)
    finally:
        for descriptor in descriptors:
            os.close(descriptor)


def _show_read_only(path: str, sockets: list[str]) -> None:
    """What cannot even be shown so stays empty."""
    try:
        _bind_read_only(path, f"view{path}")
    except OSError:
        return
    # Unlike an overlay, a read-only mount lets a connection through.
    for each in sockets:
        if each.startswith(f"{path}/") and os.path.exists(f"view{each}"):
            _mount("/dev/null", f"view{each}", flags=_MS_BIND)


def _show_processes() -> None:
    try:
        _mount("proc", "view/proc", "proc", _MS_NOSUID_NODEV_NOEXEC)
    except OSError:
        # Where a container hides parts of /proc, Linux gives no new one.
        _bind_read_only("/proc", "view/proc")
        return
    for settings in ("sys", "sysrq-trigger", "irq", "bus"):
        if os.path.exists(path := f"view/proc/{settings}"):
            _bind_read_only(path, path)
