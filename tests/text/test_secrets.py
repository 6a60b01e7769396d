"""Every secret here is made up."""

import base64
import json
import re
import unittest
from urllib.parse import quote

import pytest
from _pytest._io.saferepr import saferepr

from ci.text import secrets
from ci.text.secrets import redact

VALUE = "made up/Zq81'xKv0Lm"
LINES = ["bWFkZSB1cCwgbGluZSBvbmUgb2YgdHdvIGxpbmVz", "c2Vjb25kIGxpbmUgb2YgYSBtYWRlLXVwIGtleQ"]


@pytest.fixture(autouse=True)
def forgetting(monkeypatch):
    monkeypatch.setattr(secrets, "_watched", set())
    yield
    secrets._secret_values.cache_clear()


@pytest.mark.parametrize("name", ["PGPASSWORD", "GH_PAT", "MYSQL_PWD", "DB_PASS", "DEPLOY_KEY", "npm_authToken"])
@pytest.mark.parametrize("form", [str, repr, json.dumps, lambda value: quote(value, safe="")])
def test_the_value_of_a_secret_variable(name, form):
    secrets.watch({name: VALUE})
    assert "Zq81" not in redact(f"refused: {form(VALUE)}")


@pytest.mark.parametrize("user", ["a", "ab", "abc"])
def test_a_value_inside_base64(user):
    secrets.watch({"HUB_TOKEN": VALUE})
    encoded = base64.b64encode(f"{user}:{VALUE}".encode()).decode()
    assert len(redact(encoded).replace("***", "")) <= 12


def test_a_key_of_several_lines_in_any_layout():
    key = "\n".join(LINES)
    secrets.watch({"SIGNING_KEY": key})
    assert not any(line in redact(f"{key!r}\nE   {LINES[0]}\nE   {LINES[1]}") for line in LINES)


def test_a_value_that_pytest_or_unittest_shortened():
    value = "Zq81xKv0LmPa" + "0123456789" * 30 + "Tt55Uu66Vv77"
    secrets.watch({"HUB_TOKEN": value})
    with pytest.raises(AssertionError) as by_unittest:
        unittest.TestCase().assertEqual((value,), ("x",))
    for text in (saferepr(value, 30), saferepr(value), str(by_unittest.value), f"{value[:20]}…"):
        assert "Zq81" in text
        assert not re.search("Zq81|66Vv77|012345", redact(text))
    assert redact("Zq81xK is no key... nor is 66Vv77") == "Zq81xK is no key... nor is 66Vv77"


def test_the_password_in_a_variables_address():
    secrets.watch({"DATABASE_URL": "postgres://me:Zq81xKv0@db/ci"})
    assert redact("wrong password Zq81xKv0") == "wrong password ***"


@pytest.mark.parametrize("name", ["PWD", "LIBRARY_PATH", "TOKENIZER_MODEL", "MAX_TOKENS", "CACHE_KEY", "SSH_AUTH_SOCK"])
def test_other_variables_stay(name):
    secrets.watch({name: VALUE})
    assert redact(VALUE) == VALUE


@pytest.mark.parametrize(
    "template",
    [
        "https://{}@git.example.org/a.git",
        "https://me:p@{}@example.org",
        "https://example.org/a?private_token={}&b=1",
        "PGPASSWORD={} psql",
        "env HUB_TOKEN='{}' python",
        "{{'GH_PAT': '{}'}}",
        "Command '['up', '--token', '{}']' failed",
        "Bearer {}",
        "> X-Api-Key: {}",
        "curl -H 'PRIVATE-TOKEN: {}'",
        '{{"access_token": "{}"}}',
        "'-----BEGIN PRIVATE KEY-----\\n{0}\\n{0}\\n{0}\\n-----END'",
    ],
)
def test_what_is_shaped_like_a_credential(template):
    assert "Zq81" not in redact(template.format("madeupZq81xKv0Lm7"))


@pytest.mark.parametrize(
    "text",
    [
        "ssh://git@example.org/a.git",
        "https://example.org/a/b@v1",
        "token = split(text)",
        "unexpected token: conv2d_backward_input",
        "time per-token: 0.012345678901234567",
    ],
)
def test_what_is_not_stays(text):
    assert redact(text) == text
