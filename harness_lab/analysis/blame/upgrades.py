"""Finds the packages that the command has in another version than the good run had."""

import csv
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import Distribution, distributions
from pathlib import Path

from harness_lab.analysis.blame.culprit import Culprit
from harness_lab.analysis.blame.reach import Python, Reach
from harness_lab.analysis.blame.sources import ChangedFile, Package, Source, Unavailable
from harness_lab.analysis.blame.wheels import old_version_of


@dataclass(frozen=True)
class Upgrade:
    """`installed` is None for a package that is gone. Its old version may need that."""

    package: Package
    python: Python
    site: Path
    installer: str
    installed: Distribution | None

    def source(self) -> Source:
        if self.installed and self.installed.read_text("direct_url.json"):
            # The index may have a stranger's package of that name.
            raise Unavailable("it was installed from a folder or a URL, and not from an index")
        folder = old_version_of(self.package, self.python, self.installer)
        before = {name for each in distributions(path=[str(folder)]) for name in _files_of(each)}
        if not before:
            raise Unavailable(f"{folder} holds no package. Remove that folder")
        now = set(_files_of(self.installed)) if self.installed else set()
        files = []
        for name in sorted(before | now):
            old = _content(folder / name) if name in before else None
            if old != (new := _content(self.site / name)):
                files.append(ChangedFile(self.site / name, name, old, new, self.package))
        return Source(tuple(files), self.package)

    def as_a_suspect(self) -> Culprit:
        """With no old version to go by, it has no lines."""
        files = _files_of(self.installed) if self.installed else ()
        tops = Counter(name.partition("/")[0] for name in files if name.endswith(".py"))
        top = max(tops, key=tops.__getitem__, default=self.package.name)
        return Culprit(top, None, None, self.package, False, "edit", (), self.site / top)


def upgrades_since(versions: Mapping[str, str], reach: Reach) -> list[Upgrade]:
    """Those that the command loaded. With them come any that it no longer has."""
    found: dict[str, Upgrade] = {}
    present = set()
    for python in reach.pythons:
        for installed in distributions(path=list(python.path)):
            name, version = _name_and_version(installed)
            if name in present:
                continue
            present.add(name)
            site = Path(str(installed.locate_file(""))).resolve()
            if versions.get(name, version) == version:
                continue
            files = (site / file for file in _files_of(installed))
            if not reach.is_complete or any(map(reach.may_have_used, files)):
                installer = (installed.read_text("INSTALLER") or "").strip()
                package = Package(name, versions[name], version)
                found[name] = Upgrade(package, python, site, installer, installed)
    upgrades = list(found.values())
    for like in upgrades[:1]:
        gone = (Package(name, versions[name], None) for name in sorted(versions.keys() - present))
        upgrades += [Upgrade(each, like.python, like.site, like.installer, None) for each in gone]
    return upgrades


def _name_and_version(installed: Distribution) -> tuple[str, str]:
    """As a recording spells them."""
    name, _, version = Path(str(getattr(installed, "_path", ""))).stem.partition("-")
    return name.lower().replace("_", "-"), version


def _files_of(installed: Distribution) -> Iterator[str]:
    """Without its scripts, which lie outside site-packages."""
    for name, *_ in filter(None, csv.reader((installed.read_text("RECORD") or "").splitlines())):
        if not (name.startswith(("..", "/", "bin/")) or "__pycache__" in name):
            yield name


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None
