"""One guilty line among edits that depend on each other, in programs that really run."""

import pytest
from blame.printing import blamed, edited, encoded, lines_named, printed, source_of

from harness_lab.analysis.blame.sources import Package

DESK = encoded(
    {
        "main.py": """
            import json
            from pathlib import Path

            import fines
            from members import Member, greeting

            SETTINGS = json.loads(Path("settings.json").read_text())
            KEEP = 2


            def recent(turns):
                kept = [turn for turn in turns if turn]
                kept = kept[-KEEP:]
                return " / ".join(kept)


            def prompt(member):
                rules = Path("prompts/rules.md").read_text().split()
                return f"{greeting(member)} card {member.card} {' '.join(rules)}"


            member = Member("Ada", "C1")
            print(prompt(member))
            print(recent(["a", "", "b", "c"]))
            print(fines.owed(member, 9))
            print(SETTINGS["loan_days"])
            """,
        "members.py": """
            class Member:
                def __init__(self, name, card):
                    self.name = name
                    self.card = card


            def greeting(member):
                return f"Hello {member.name}."
            """,
        "fines.py": """
            RATE = 15


            def owed(member, days):
                late = max(0, days - 2)
                cents = late * RATE
                return f"{member.card} owes {cents}"
            """,
        "prompts/rules.md": "# Rules\n\nBe brief.\nNever waive a fine.\nSign off.\n",
        "settings.json": '{\n  "loan_days": 21,\n  "branch": "north"\n}\n',
    }
)
RENAMES = [
    ("members.py", "Member", "Reader"),
    ("main.py", "Member", "Reader"),
    ("members.py", "card", "number"),
    ("main.py", "member.card", "member.number"),
    ("fines.py", "member.card", "member.number"),
    ("fines.py", "late", "overdue"),
]
MOVE = [
    ("fines.py", None, "money.py"),
    ("money.py", "def owed", "def balance"),
    ("main.py", "import fines", "import money"),
    ("main.py", "fines.owed", "money.balance"),
]
INTO_A_PACKAGE = [
    ("fines.py", None, "desk/fines.py"),
    ("desk/__init__.py", "", ""),
    ("main.py", "import fines", "from desk import fines"),
]
RECENT = (
    "def recent(turns):\n    kept = [turn for turn in turns if turn]\n"
    '    kept = kept[-KEEP:]\n    return " / ".join(kept)\n'
)
MOVED_FUNCTION = [
    ("main.py", f"KEEP = 2\n\n\n{RECENT}", ""),
    ("main.py", "from members", "from turns import recent\nfrom members"),
    ("turns.py", "", f"KEEP = 2\n\n\n{RECENT}"),
]
HELPER = [
    ("main.py", "kept = kept[-KEEP:]", "kept = newest(kept, KEEP)"),
    (
        "main.py",
        "def recent",
        "def newest(items, count):\n    return items[-count:]\n\n\ndef recent",
    ),
]
PARAMETER = [
    ("main.py", "def recent(turns)", "def recent(turns, count)"),
    ("main.py", "kept[-KEEP:]", "kept[-count:]"),
    ("main.py", '"c"]))', '"c"], KEEP))'),
]
LOCAL = [
    ("members.py", '    return f"Hello {member.name}."', '    parts = ["Hello"]\n    RETURN'),
    ("members.py", "RETURN", 'parts.append(member.name)\n    return " ".join(parts) + "."'),
]
GUARDED = [
    ("fines.py", "    late = max(0, days - 2)\n", "    try:\n        late = max(0, days - 2)\n"),
    ("fines.py", "    cents =", "    except TypeError:\n        late = 0\n    cents ="),
]
TO_A_TABLE = [
    ("limits.toml", "", "".join(f"other_{at} = {at}\n" for at in range(14)) + "keep = 2\n"),
    ("main.py", "import json\n", "import json\nimport tomllib\n"),
    ("main.py", "KEEP = 2", 'KEEP = tomllib.loads(Path("limits.toml").read_text())["keep"]'),
]
KEY = [
    ("main.py", "member = Member", 'SETTINGS = {"days": SETTINGS["loan_days"]}\nmember = Member'),
    ("main.py", 'print(SETTINGS["loan_days"])', 'print(SETTINGS["days"] + 0)'),
]
TEXTS = [
    ("prompts/rules.md", "Be brief.", "Be\nbrief."),
    ("settings.json", '"north"\n', '"north",\n  "floor": 2\n'),
]

SCRIPT = encoded(
    {
        "main.mjs": """
            import { owed } from "./fines.mjs";

            const KEEP = 2;

            function recent(turns) {
              const kept = turns.filter((turn) => /["\\w]/.test(turn));
              return kept.slice(-KEEP).join(" / ");
            }

            const prompt = (member) => `Hello ${member.name}.
            Your card is ${member.card}.`;

            const member = { name: "Ada", card: "C1" };
            console.log(prompt(member).replace("\\n", " "));
            console.log(recent(["a", "", "b", "c"]));
            console.log(owed(member, 9));
            """,
        "fines.mjs": """
            const RATE = 15;

            export function owed(member, days) {
              const late = Math.max(0, days - 2);
              return `${member.card} owes ${late * RATE}`;
            }
            """,
    }
)
SCRIPT_REFACTORED = [
    ("fines.mjs", None, "lib/money.mjs"),
    ("lib/money.mjs", "function owed", "function balance"),
    ("lib/money.mjs", "member.card", "member.number"),
    ("lib/money.mjs", "const RATE", "export const newest = (all, n) => all.slice(-n);\nconst RATE"),
    (
        "main.mjs",
        '{ owed } from "./fines.mjs"',
        '{\n  balance,\n  newest,\n} from "./lib/money.mjs"',
    ),
    ("main.mjs", "owed(", "balance("),
    ("main.mjs", "member.card", "member.number"),
    ("main.mjs", "card:", "number:"),
    ("main.mjs", "kept.slice(-KEEP)", "newest(kept, KEEP)"),
]

SHELL = encoded(
    {
        "main.py": """
            import subprocess
            from pathlib import Path

            print(Path("prompt.txt").read_text().format(shop="Ink").replace("\\n", " "), flush=True)
            subprocess.run(["sh", "report.sh"])
            """,
        "prompt.txt": "You work in a shop.\nIt is called {shop}.\nPraise {shop} once.\n",
        "report.sh": 'n=3\nshow() {\n  echo "$1 of $n"\n}\nshow 1\nshow $((n - 1))\nshow $n\n',
    }
)
SHELL_RENAMES = [
    ("main.py", "shop=", "name="),
    ("prompt.txt", "{shop}", "{name}"),
    ("report.sh", "n=3", "size=3"),
    ("report.sh", "$n", "$size"),
    ("report.sh", "((n", "((size"),
    ("report.sh", "show", "tell"),
]

CASES = {
    "in a template": (SHELL, SHELL_RENAMES, ("prompt.txt", "once", "twice"), 1),
    "in a shell script": (SHELL, SHELL_RENAMES, ("report.sh", "- 1", "+ 1"), 1),
    "beside renames": (DESK, RENAMES + HELPER, ("fines.py", "overdue * RATE", "overdue + RATE"), 1),
    "in a moved file": (DESK, RENAMES + MOVE, ("money.py", "days - 2", "days - 3"), 1),
    "in a new package": (DESK, RENAMES + INTO_A_PACKAGE, ("desk/fines.py", "= 15", "= 51"), 1),
    "in a moved function": (DESK, RENAMES + MOVED_FUNCTION, ("turns.py", "-KEEP:", ":KEEP"), 1),
    "in a new helper": (DESK, HELPER + MOVE, ("main.py", "items[-count:]", "items[:count]"), 3),
    "behind a new parameter": (DESK, PARAMETER + MOVE, ("main.py", "[-count:]", "[:count]"), 3),
    "in a new argument": (DESK, PARAMETER + RENAMES, ("main.py", "], KEEP)", "], KEEP + 1)"), 3),
    "in a new variable": (
        DESK,
        LOCAL + MOVE,
        ("members.py", "d(member.name)", "d(member.card)"),
        3,
    ),
    "among indented lines": (DESK, GUARDED + HELPER, ("fines.py", "max(0,", "min(0,"), 4),
    "in a new table": (DESK, TO_A_TABLE + RENAMES, ("limits.toml", "keep = 2", "keep = 1"), 2),
    "beside a renamed key": (
        edited(DESK, *KEY),
        [("main.py", '"days"', '"term"')],
        ("main.py", "] + 0", "] + 1"),
        1,
    ),
    "in a prompt": (DESK, TEXTS + RENAMES, ("prompts/rules.md", "Never waive", "Waive"), 1),
    "in settings": (DESK, TEXTS + MOVE, ("settings.json", "21", "12"), 1),
    "that crashes": (DESK, RENAMES + MOVE, ("money.py", "max(0, days", "max(None, days"), 1),
    "in a script's helper": (SCRIPT, SCRIPT_REFACTORED, ("lib/money.mjs", "(-n)", "(0, n)"), 2),
    "in a moved script": (SCRIPT, SCRIPT_REFACTORED, ("lib/money.mjs", "* RATE", "+ RATE"), 1),
    "in a script's template": (SCRIPT, SCRIPT_REFACTORED, ("main.mjs", "card is", "bill is"), 1),
}


@pytest.mark.parametrize("case", CASES)
def test_the_guilty_line_is_named(case):
    old, harmless, bug, most_lines = CASES[case]
    assert printed(edited(old, *harmless)) == printed(old)
    new = edited(old, *harmless, bug)

    (first, *_), runs = blamed(old, new)

    named = lines_named(first, new)
    assert any(bug[2] in line for line in named), named
    assert len(named) <= most_lines, named
    assert first.culprits[0].confirmed
    assert runs <= 12


@pytest.mark.parametrize("workers", [1, 3])
def test_two_bugs_in_one_change_are_told_apart(workers):
    bugs = ("fines.py", "= 15", "= 51"), ("members.py", "Hello", "Bye")
    new = edited(DESK, *RENAMES, *HELPER, *bugs)

    answers, _ = blamed(DESK, new, workers=workers)

    named = [lines_named(answer, new) for answer in answers]
    assert named == [['return f"Bye {member.name}."'], ["RATE = 51"]]


def test_a_bug_that_needs_two_edits_names_both():
    one = ("fines.py", "RATE = 15", "RATE = 15.0")
    other = ("fines.py", "{int(cents)}", "{cents}")
    old = edited(DESK, ("fines.py", "{cents}", "{int(cents)}"))
    assert printed(edited(old, one)) == printed(edited(old, other)) == printed(old)
    new = edited(old, *HELPER, *TEXTS, one, other)

    (answer,), _ = blamed(old, new)

    assert sorted(lines_named(answer, new)) == [
        "RATE = 15.0",
        'return f"{member.card} owes {cents}"',
    ]
    assert [each.role for each in answer.culprits] == ["edit", "partner"]


def test_a_rename_that_is_the_bug_is_not_taken_for_harmless():
    old = edited(DESK, ("main.py", 'SETTINGS["loan_days"]', "fines.owed.__name__"))
    new = edited(old, *HELPER, ("fines.py", "def owed", "def due"), ("main.py", ".owed", ".due"))

    (answer,), _ = blamed(old, new)

    assert "def due(member, days):" in lines_named(answer, new)


def test_a_new_order_of_definitions_can_be_the_bug():
    old = encoded({"main.py": "A = 1\nB = 2\nC = A\nA = 5\nprint(C)\n"})
    new = encoded({"main.py": "A = 1\nB = 3\nA = 5\nC = A\nprint(C)\n"})

    (answer,), _ = blamed(old, new)

    assert answer.culprits[0].confirmed
    assert "B = 3" not in lines_named(answer, new)


def test_of_several_packages_only_the_guilty_one_is_named():
    new = edited(DESK, *LOCAL, *HELPER, ("fines.py", "days - 2", "days"))
    sources = [
        source_of({name: DESK[name]}, {name: new[name]}, Package(name, "1.0", "2.0"))
        for name in ("main.py", "members.py", "fines.py")
    ]

    (answer,), _ = blamed(DESK, new, sources)

    (culprit,) = answer.culprits
    assert (culprit.package.name, culprit.function, culprit.lines) == ("fines.py", "owed", (5, 5))
    assert culprit.diff == ("-    late = max(0, days - 2)", "+    late = max(0, days)")


def test_with_too_few_runs_nothing_is_confirmed():
    new = edited(DESK, *LOCAL, *HELPER, *TEXTS, ("fines.py", "days - 2", "days"))

    (answer,), runs = blamed(DESK, new, runs=2)

    assert runs == 2
    assert answer.culprits
    assert not any(each.confirmed for each in answer.culprits)


def test_no_line_is_named_for_an_incident_that_the_change_did_not_cause():
    elsewhere = edited(DESK, ("settings.json", "21", "12"))
    new = edited(elsewhere, *HELPER)

    (answer,), _ = blamed(DESK, new, [source_of(elsewhere, new)])

    assert not answer.culprits
    assert "still there with the whole change undone" in answer.caveat


def test_many_callers_of_one_new_helper_are_shown_as_one():
    functions = "".join(f"def {name}(x):\n    return x.strip()\n" for name in "abc")
    old = encoded({"main.py": functions + "print(a(' 1') == b(' 1') == c(' 1') == '1')\n"})
    helper = ("main.py", "def a(", "def tidy(x):\n    return x.rstrip()\ndef a(")
    new = edited(old, ("main.py", "x.strip()", "tidy(x)"), helper)

    (answer,), _ = blamed(old, new)

    assert lines_named(answer, new) == ["return tidy(x)", "def tidy(x):", "return x.rstrip()"]
