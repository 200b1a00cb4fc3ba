"""Secrets are redacted wherever they stand, and ordinary text is kept. All are made up."""

import html
import json
from urllib.parse import quote, quote_plus

import pydantic
import pytest

import harness_lab as hl
from harness_lab.core.values.describe import describe_error
from harness_lab.core.values.redaction import withhold_secrets_in
from harness_lab.recorder.secrets.redacting import withhold, without_secrets
from harness_lab.recorder.secrets.scrubbing import json_scrubber

TAIL = "Zq7Lm2Xv9Rt4Bn6Kc8Wd3Hy5Fj1Gs0Pa"
TEXTS = [
    *("sk-" + "proj-" + TAIL, "sk-" + TAIL, "Bearer " + TAIL, "eyJ" + ".".join([TAIL] * 3)),
    *(f"postgresql://app:{TAIL}@db/prod", f"redis://:p/s@s{TAIL}@db", f"curl -u me:{TAIL} x"),
    *(f"AWS_SECRET_ACCESS_KEY={TAIL}", f"export DB_PASSWORD='a b {TAIL}'", f"STRIPE_KEY={TAIL}"),
    *(f"password: {TAIL}", f'{{"clientSecret": "{TAIL}"}}', f"https://x/?a=1&token={TAIL}&b=2"),
    *(f"Server=x;Pwd={TAIL};", f"login --password {TAIL}", f"<password>{TAIL}</password>"),
    *(f"Config(api_key='{TAIL}')", f'env["GITHUB_TOKEN"] = "{TAIL}"', f"Cookie: sid={TAIL}"),
    f"-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4\n{TAIL}\n-----END RSA PRIVATE KEY-----",
]
ENCODINGS = [
    *(str, repr, quote, quote_plus, html.escape, json.dumps),
    lambda text: json.dumps(json.dumps({"out": json.dumps(text)})),
    lambda text: quote(quote(text, safe="")),
    lambda text: "".join(c if c.isalnum() else f"%{ord(c):02X}" for c in text),
]


@pytest.mark.parametrize("text", TEXTS)
def test_a_secret_is_redacted_however_it_is_escaped(text):
    for before in ("", "out:\n", "a\t", "\x1b[31m", "é "):
        for encode in ENCODINGS:
            shown = without_secrets(encode(before + text))
            assert TAIL[-8:] not in shown
            assert TAIL[:8] not in shown
            assert without_secrets(shown) == shown
    assert json.loads(without_secrets(json.dumps({"out": text, "n": 1})))["n"] == 1


@pytest.mark.parametrize(
    "text",
    [
        "max_tokens=4096 next_page_token=CiAKGjBpNDd2Nmp2Zml2 pageToken: CiAKGjBpNDd2Nmp2Zml2",
        '{"token": "Hello", "key": "order-2024-000123", "password": null, "eos_token": "</s>"}',
        "Reset password: https://a.io/1. Your password: ask us. get_password: raised KeyError",
        "http://localhost:8080/users/a@b.c and ssh://git@host:22/x and PWD=/home/me",
        'connect(password=password, api_key=os.environ["KEY"], secret=self.secret, token=None)',
        "task-0123456789abcdef0123456789abcdef postgres://app:${DB_PASSWORD}@db",
    ],
)
def test_ordinary_text_is_kept(text):
    assert without_secrets(text) == text


def test_credential_fields_are_hidden_and_ordinary_ones_kept():
    ordinary = {
        "max_tokens": 5,
        "next_page_token": TAIL,
        "token": "the",
        "password": {"type": "string"},
        "required": ["password", "email"],
        "reset_password": "tool",
    }
    assert json_scrubber()(ordinary) == ordinary
    for name in ("password", "dbPassword", "client_secret", "refresh_token", "token", "Set-Cookie"):
        held = [{name: TAIL}, {name: [TAIL]}, [name, TAIL], {"name": name, "value": TAIL}]
        assert TAIL not in json.dumps(json_scrubber()(held))


def test_no_piece_of_a_withheld_secret_is_shown():
    withhold(TAIL)
    for start in range(len(TAIL) - 7):
        for pad in range(6):
            piece = TAIL[start : start + 8]
            assert without_secrets("." * pad + piece) == "." * pad + "[redacted]"


def test_a_password_that_is_a_word_is_not_cut_out_of_other_text():
    withhold_secrets_in([{"password": "postgres"}, {"password": "test-password"}])
    withhold_secrets_in({"authorization": "approved", "db_password": "swordfish"})
    assert without_secrets("approved swordfish") == "approved [redacted]"
    assert without_secrets("postgres wants a password") == "postgres wants a password"
    assert without_secrets("got test-password") == "got [redacted]"


@pytest.mark.parametrize("contract", [dict[str, int], {"additionalProperties": {"type": "null"}}])
def test_a_check_does_not_quote_a_short_password(contract):
    step = hl.layer("tool", step="login", contract=contract)(lambda _: {"password": "hunter2"})
    diagnosis = hl.run(step, 1).diagnosis
    assert "$.password" in diagnosis.message
    assert "hunter2" not in repr(diagnosis)


def test_the_end_of_a_key_that_pydantic_abridged_is_not_shown():
    with pytest.raises(pydantic.ValidationError) as caught:
        pydantic.TypeAdapter(int).validate_python("sk-" + "proj-" + TAIL * 2)
    assert TAIL[-20:] in str(caught.value)
    assert TAIL[-20:-12] not in describe_error(caught.value)
