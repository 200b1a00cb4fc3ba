"""import-linter holds the floors. This holds the files within each."""

import ast
import re
from graphlib import TopologicalSorter
from importlib.util import resolve_name

MODULE_IN_TEXT = re.compile(r"\bharness_lab(?:\.\w+)+")


def named_in(tree, package):
    """Also inside functions, under TYPE_CHECKING, and in strings other than docstrings."""
    docstrings = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            # The recorder is lent to programs under another name.
            assert bool(node.level) <= package.startswith("harness_lab.recorder")
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Constant) and id(node) not in docstrings:
            yield from MODULE_IN_TEXT.findall(str(node.value))


def test_no_files_import_each_other_in_a_circle(root):
    files = {
        ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__"): file
        for file in (root / "harness_lab").rglob("*.py")
    }
    # The package's own file is a table of lazy exports, and holds the version that others read.
    del files["harness_lab"]
    imports = {}
    for module, file in files.items():
        package = ".".join(file.parent.relative_to(root).parts)
        names = named_in(ast.parse(file.read_text(encoding="utf-8")), package)
        homes = (name if name in files else name.rpartition(".")[0] for name in names)
        imports[module] = {home for home in homes if home in files} - {module}
    assert len(list(TopologicalSorter(imports).static_order())) == len(files)
