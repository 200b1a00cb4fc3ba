import pytest

from harness_lab.demos.extraction.grounding import ungrounded


def objections(party, name):
    fields = dict.fromkeys(("number", "amount", "currency", "date"))
    text = f"This contract is made between Acme Ltd and {name}. The seller ships in time."
    return list(ungrounded({**fields, "parties": ["Acme Ltd", party]}, text))


@pytest.mark.parametrize(
    ("cut", "name"),
    [
        ("Dummy", "Dummy\u2019s Dairy LLC"),
        ("O", "O\u2019Brien Foods"),
        ("Brien Foods Ltd", "O\u2019Brien Foods Ltd"),
        ("Smith", "Smith\u2013Jones"),
        ("St", "St. Mary Foods"),
        ("Banco", "Banco de Ejemplo"),
        ("Studio", "Studio 54 Ltd"),
        ("Maison", "Maison \u00c9clair"),
        ("Cafe", "Cafe\u0301 Rouge"),
        ("Widget", "Widget (UK) Ltd"),
        ("Widget", "Widget\u00a0Works"),
        ("Widget", "Widget.com Inc"),
        ("Paper GmbH", "Fictive Paper GmbH"),
        ("Fictive GmbH", "Fictive GmbH & Co KG"),
        ("Fictive Paper", "Fictive Paper\nGmbH"),
    ],
)
def test_a_cut_name_is_refused_and_the_whole_one_passes(cut, name):
    assert "not a whole name" in objections(cut, name)[0]
    assert objections(name, name) == []
