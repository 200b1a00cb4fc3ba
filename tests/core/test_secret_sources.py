"""Secrets of the environment, of URLs and cookies, and encoded ones. All are made up."""

import base64
import json
import random
import shutil
import string
import subprocess
import sys
from urllib.parse import quote

import pytest

from harness_lab.core.values.redaction import withhold_secrets_in
from harness_lab.recorder.secrets.redacting import withhold, without_secrets
from harness_lab.recorder.secrets.scrubbing import json_scrubber

_rng = random.Random(3)


def drawn(length, alphabet=string.ascii_letters + string.digits):
    return "".join(_rng.choices(alphabet, k=length))


def hexadecimal(length):
    return drawn(length, "0123456789abcdef")


def in_base64(text):
    return base64.b64encode(text.encode()).decode()


KEY = drawn(32)
KEYS = [
    *(prefix + drawn(36) for prefix in ("npm" + "_", "pnu" + "_", "tvly" + "-", "glrt" + "-")),
    *(prefix + hexadecimal(32) for prefix in ("shpat" + "_", "dapi", "SK")),
    "dop" + "_v1_" + hexadecimal(64),
    "SG." + drawn(22) + "." + drawn(43),
    drawn(3) + "8Q~" + drawn(34),
    "ghp" + "_" + "a" * 36,
    "sk" + "_live_" + drawn(24),
]
ENCODINGS = [
    str,
    in_base64,
    lambda text: in_base64("x " + text),
    lambda text: base64.urlsafe_b64encode(b"\xff\xfe " + text.encode()).decode().rstrip("="),
    lambda text: base64.encodebytes(b"a word " * 7 + text.encode()).decode().strip(),
    lambda text: quote(in_base64(in_base64(text)), safe=""),
    lambda text: "".join(f"%{byte:02X}" for byte in text.encode()),
]


def assert_gone_in_every_encoding(secret):
    for encode in ENCODINGS:
        shown = without_secrets(f"it was {encode(secret)} then")
        assert shown == "it was [redacted] then"


@pytest.mark.parametrize("key", KEYS, ids=range(len(KEYS)))
def test_a_key_is_known_by_its_shape(key):
    assert_gone_in_every_encoding(key)
    assert key[-12:] not in without_secrets(json.dumps(f"first\n{key}"))


@pytest.mark.parametrize("name", ["MAPS_KEY", "API_KEY_STAGING", "DEPLOY_PAT", "PGPASSWORD"])
@pytest.mark.parametrize("value", [KEY, hexadecimal(32), f"{drawn(9)}/{drawn(9)}+{drawn(9)}"])
def test_a_variable_counts_from_when_it_is_set(monkeypatch, name, value):
    assert without_secrets(f"it was {value} then") == f"it was {value} then"
    monkeypatch.setenv(name, value)
    assert_gone_in_every_encoding(value)


def test_a_variable_may_hold_a_password_among_ordinary_things(monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgres://billing:" + "r0se&bud" + "@db.internal/invoices")
    shown = without_secrets("billing at db.internal refused r0se&bud and r0se%26bud")
    assert shown == "billing at db.internal refused [redacted] and [redacted]"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("GIT_COMMIT", hexadecimal(40)),
        ("SORT_KEY", "created_at_2024"),
        ("SSH_KEY_FILE", "keys/deploy2024.pem"),
        ("TOKENIZER", "bert-base-uncased-v2"),
        ("MAX_TOKENS", "4096"),
        ("OPENAI_API_KEY", "ollama"),
    ],
)
def test_an_ordinary_variable_is_kept(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert without_secrets(f"it was {value} then") == f"it was {value} then"


@pytest.mark.parametrize(
    ("form", "kept"),
    [
        ("https://h.test/a?lang=en&apikey=%s&n=2", "&n=2"),
        ("https://h.test/cb?code=%s&state=ok", "&state=ok"),
        ("https://h.test/a?X-Goog-Signature=%s", "h.test/a"),
        ("<a href='/a?b=1&amp;sig=%s'>", "b=1"),
        ("https://%s@git.test/repo", "git.test/repo"),
        ("Cookie: lang=en-GB; a=1; _app=%s; tz=UTC", "tz=UTC"),
        ("set-cookie: id=%s; Path=/; HttpOnly", "Path=/"),
        ("{'cookies': {'lang': 'en', 'connect.sid': '%s'}}", "'lang': 'en'"),
        ("curl -s -b 'a=1; b=%s' h.test", "h.test"),
        ("<Cookie remember=%s for h.test/>", "for h.test"),
    ],
)
def test_credentials_in_urls_and_cookies(form, kept):
    for secret in (KEY, hexadecimal(32)):
        assert kept in without_secrets(form % secret)
        for encode in (str, json.dumps, quote):
            assert secret[-8:] not in without_secrets(encode(form % secret))


def test_cookies_as_data():
    jars = [{"Cookie": f"a=1; b={KEY}"}, {"cookies": {"b": KEY}}, ["cookie", f"a=1; b={KEY}"]]
    jars.append({"cookies": [{"name": "b", "value": KEY, "domain": "app1.example.test"}]})
    shown = json.dumps(json_scrubber()(jars))
    assert KEY not in shown
    assert "app1.example.test" in shown
    withhold_secrets_in(jars[-1])
    assert without_secrets(f"{KEY} of app1.example.test") == "[redacted] of app1.example.test"


@pytest.mark.parametrize(
    "text",
    [
        f"https://h.test/?id={hexadecimal(32)}&key=order-2024-000123&code=SUMMER2024",
        f"https://h.test/?page_token={KEY}&author={KEY}",
        "npm_config_registry_for_our_own_packages_2 hf_hub_download_with_retries_2",
        in_base64("An ordinary sentence, with no key in it."),
        "data:image/png;base64," + drawn(300) + "+/EAAC" + drawn(200),
        "Cookie: theme=dark; lang=en",
    ],
    ids=range(6),
)
def test_what_only_resembles_a_secret_is_kept(text):
    assert without_secrets(text) == text


@pytest.mark.parametrize(
    "secret",
    [
        f"{drawn(20, string.ascii_uppercase + '234567')}/20250301/eu-west-1/s3/aws4_request",
        f"lookup_customer-{KEY}",
        "search_flights_2025!",
        "MyCustomerAccount2025",
        f"customer{drawn(12)}12345678",
    ],
    ids=range(5),
)
def test_no_name_is_changed_for_sharing_a_part_with_a_secret(secret):
    withhold(secret)
    names = "send_request lookup_customer search_flights search_flights_v2 getCustomerAccount"
    names += " customer_id eu-west-1 20250301 12345678"
    assert without_secrets(f"{names} {secret}") == f"{names} [redacted]"


def test_a_phrase_is_known_where_it_was_cut_and_a_short_password_where_it_is_whole():
    withhold_secrets_in([{"password": "purple-walrus-sings-loudly"}, {"password": "tig3r1"}])
    shown = without_secrets("purple-walrus-sings-lou, tig3r1, tig3r10")
    assert shown == "[redacted], [redacted], tig3r10"


def test_the_modules_stand_alone(root, tmp_path):
    shutil.copytree(root / "harness_lab/recorder", tmp_path / "harness_lab/recorder")
    code = "from harness_lab.recorder.secrets.redacting import without_secrets as clean; "
    code += "print(clean('pwd=' + input()))"
    command = [sys.executable, "-E", "-S", "-c", code]
    done = subprocess.run(command, input=KEY, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "pwd=[redacted]\n", done.stderr
