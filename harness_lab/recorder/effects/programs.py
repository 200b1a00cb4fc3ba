"""Tells whether a command is a Python program that will load the guard."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence

WAY_ON = (
    "Without Linux's user namespaces a command cannot be given a throwaway file system. On Ubuntu, "
    "allow them: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0. Or, if the tools are "
    "safe to call, pass --allow-effects"
)
_PYTHON = re.compile(r"(python|pypy)[\d.]*[dtw]?(\.exe)?", re.IGNORECASE)
# These change nothing themselves, and run the program that follows.
_LAUNCHERS = ("env", "nice", "nohup", "timeout")
# For a long path, pip's scripts start Python by way of a shell. pyenv's do so always.
_BY_A_SHELL = re.compile(r"""\A#!/bin/sh\n'''exec' .*python|^exec ".*/pyenv" exec """, re.MULTILINE)


def why_unguarded(words: Sequence[str], env: Mapping[str, str], cwd: str) -> str | None:
    program, name = _find(words[0], env, cwd), os.path.basename(words[0])
    if program is None:
        # It will not start at all.
        return None
    if _PYTHON.fullmatch(name):
        option = _isolating_option(words[1:])
        return option and f"python -{option} does not load the guard"
    if name in _LAUNCHERS or (name == "uv" and "run" in words[1:2]):
        for index, word in enumerate(words[1:], 1):
            if name == "env" and re.match(r"-(?!S$)|PYTHONPATH=", word):
                return f"env {word} may drop the variables that load the guard"
            if _find(word, env, cwd):
                return why_unguarded(words[index:], env, cwd)
            if name == "uv" and word.endswith((".py", "pytest")):
                return None
    try:
        with open(program, "rb") as file:
            head = os.fsdecode(file.read(1024))
    except OSError:
        head = ""
    if _BY_A_SHELL.search(head):
        return None
    interpreter = head[2:].partition("\n")[0].split() if head.startswith("#!") else []
    if interpreter and os.path.basename(interpreter[0]) != name:
        return why_unguarded(interpreter, env, cwd)
    return f"{name} is no Python program, and the guard sees only Python's effects"


def _find(word: str, env: Mapping[str, str], cwd: str) -> str | None:
    if os.sep in word:
        return shutil.which(os.path.join(cwd, word))
    folders = (os.path.join(cwd, folder) for folder in os.get_exec_path(env))
    return shutil.which(word, path=os.pathsep.join(folders))


def _isolating_option(arguments: Sequence[str]) -> str | None:
    words = iter(arguments)
    for word in words:
        if not word.startswith("-") or word == "-":
            break
        if word.startswith("--"):
            continue
        for index, letter in enumerate(word[1:], 2):
            if letter in "IES":
                return letter
            if letter in "cm":
                return None
            if letter in "WX":
                if index == len(word):
                    next(words, None)
                break
    return None
