"""`replay --blame` on a program that is not Python."""

from pathlib import Path

from blame.conftest import git
from proxy.conftest import model  # noqa: F401
from proxy.test_any_language import SHOP, backend, replay, shop, watch  # noqa: F401


def test_a_line_of_a_new_module_is_named_beside_a_rename(shop, replay):  # noqa: F811
    git("init", "-q", "-b", "main")
    git("add", "shop.mjs")
    git("commit", "-qm", "Count the stock")
    text = Path("shop.mjs").read_text().replace("post(", "send(").replace("INSTRUCTIONS", "ROLE")
    text = text.replace("{ item, counted: count }", "entry(item, count)")
    Path("shop.mjs").write_text('import { entry } from "./audit.mjs";\n' + text)
    Path("audit.mjs").write_text(
        "export const unused = 1;\nexport const entry = (item, n) => ({ item, counted: n + 1 });\n"
    )

    _, (incident, *_) = replay(SHOP, "--blame", "--base", "main")

    named = [(each["file"], each["lines"], each["role"]) for each in incident["culprits"]]
    assert named == [("shop.mjs", [19, 19], "edit"), ("audit.mjs", [2, 2], "helper")]
