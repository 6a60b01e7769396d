"""The shipped pack, and the rules that users write."""

import hashlib
from typing import get_args

import pytest
import yaml

from ci.config.dtypes import CAPABILITIES
from ci.config.load import load_config
from ci.diagnose.engine import Rules
from ci.diagnose.logscan import LogScan
from ci.diagnose.pack import FILES, FOLDER
from ci.diagnose.rule import Role, Rule, Shipped, shipped
from ci.errors import InputError
from ci.model import Failure

RULES = Rules()
IDS = [rule.id for rule in shipped()]


def configured(write, rules):
    return Rules(load_config(write("ci.yaml", f"rules:\n{rules}")).rules)


def test_the_pack_is_whole():
    assert sorted(FILES) == sorted(path.stem for path in FOLDER.iterdir())
    assert len(set(IDS)) == len(IDS)
    assert {role for rule in shipped() for role in rule.roles} == set(get_args(Role))


def test_the_earlier_pack_is_as_it_was_released():
    """If this fails, a rule was added or changed: list it in earlier.yaml."""
    keys = ("id", "pattern", "unless", "category", "signature", "vague", "machine", "poisons", "explains")
    rules = [[getattr(rule, key) for key in keys] for rule in shipped(earlier=True)]
    assert hashlib.sha256(repr(rules).encode()).hexdigest()[:12] == "b17daa572d8d"


@pytest.mark.parametrize("rule", shipped(), ids=IDS)
def test_shipped_rule(rule):
    Rule(**{key: getattr(rule, key) for key in Rule.__struct_fields__})  # the checks that a user's rule gets
    assert rule.explanation and rule.advice and rule.examples
    assert rule.lacks in ("", *CAPABILITIES)
    vague = {each.id: each for each in shipped() if each.vague}
    for example in rule.examples:
        failure = Failure(vague[rule.explains[0]].examples[0], example) if rule.explains else Failure(example)
        found = RULES.diagnose(failure)
        assert (found.rule, found.category, found.machine) == (rule.id, rule.category, rule.machine), example


def test_the_pack_has_no_misspelt_key():
    keys = {key for name in FILES for rule in yaml.safe_load((FOLDER / f"{name}.yaml").read_bytes()) for key in rule}
    assert keys <= set(Shipped.__struct_encode_fields__)


@pytest.mark.parametrize(
    "template",
    [
        "AssertionError: {!r} not found in 'ok'",
        "AssertionError: assert 'ok' == {!r}",
        "AssertionError: False is not true : wanted {}",
        "KeyError: {!r}",
        "ValueError: cannot parse {}",
        "t.py:1: in test_a\n    log({!r})\nE   assert 1 == 2",
        "AssertionError: Scalars are not equal!\n{}",
        "RuntimeError: size mismatch\n----- Captured stderr call -----\n{}",
    ],
)
def test_a_code_failure_that_quotes_any_example_stays_code(template):
    for example in (example for rule in shipped() for example in rule.examples):
        text = template.format(example)
        assert RULES.diagnose(Failure(text, stderr=example)).category == "code", text


def test_a_user_rule_goes_first_and_names_its_signature(write):
    rules = configured(
        write,
        r"""
        - id: licence
          pattern: |
            licence server (\w+) is down
            No space left on device: '/licences
          unless: rehearsal
          category: infra
          machine: yes
          signature: no licence from $1
          explanation: Ours.
          examples: licence server a is down
        """,
    )
    found = rules.diagnose(Failure("RuntimeError: at 12:00 licence server b is down"))
    assert (found.rule, found.machine, found.signature, found.explanation) == (
        "licence",
        True,
        "no licence from b",
        "Ours.",
    )
    assert rules.diagnose(Failure("OSError: No space left on device: '/licences/a'")).rule == "licence"
    assert rules.diagnose(Failure("AssertionError: licence server b is down")).rule == "licence"
    assert rules.diagnose(Failure("AssertionError: 'licence server b is down' not in log")).category == "code"
    assert rules.diagnose(Failure("RuntimeError: rehearsal: licence server b is down")).category == "code"
    scan = LogScan(rules)
    scan.feed(b"licence server c is down\n##[error]Process completed with exit code 1.\n")
    assert rules.diagnose(scan.failures()[0]).signature == "no licence from c"


def test_the_same_id_replaces_or_disables(write):
    rules = configured(
        write, "- {id: disk-full, enabled: false}\n- {id: ninja-missing, pattern: Ninja is required, category: code}"
    )
    assert rules.diagnose(Failure("OSError: [Errno 28] No space left on device")).rule == ""
    assert rules.diagnose(Failure("RuntimeError: Ninja is required to load C++ extensions")).category == "code"


@pytest.mark.parametrize("rule", [rule for rule in shipped() if {"wrapper", "status"} & rule.roles], ids=lambda r: r.id)
@pytest.mark.parametrize("how", ["off", "replaced", "overridden"])
def test_no_rule_of_a_user_makes_a_wrapper_the_cause(rule, how):
    own = Rule(id="own" if how == "overridden" else rule.id, pattern=rule.pattern, category="code")
    rules = Rules([Rule(id=rule.id, enabled=False) if how == "off" else own])
    for example in rule.examples:
        assert rules.matcher.match(example).roles == rule.roles
        assert rules.diagnose(Failure(example, stderr="KeyError: 'real'")).cause == "KeyError: 'real'"


def test_a_compilers_error_stays_the_cause_with_its_rule_off():
    rules = Rules([Rule(id="compile-error", enabled=False)])
    scan = LogScan(rules)
    scan.feed(
        b"a.cpp:1:2: error: no 'x'\ncurl: (6) Could not resolve host: a\n##[error]Process completed with exit code 1."
    )
    found = rules.diagnose(scan.failures()[0])
    assert (found.category, found.rule, found.cause) == ("code", "", "a.cpp:1:2: error: no 'x'")


@pytest.mark.parametrize(
    ("rule", "says"),
    [
        ("{id: a, pattern: 'x(', category: code}", "not a valid regular expression: missing )"),
        ("{id: a, pattern: 'x)|(y', category: code}", "not a valid regular expression"),
        ("{id: a, pattern: 'x(?!y)', category: code}", "no look-around"),
        (r"{id: a, pattern: '(x)\1', category: code}", "no look-around or backreference"),
        ("{id: a, pattern: x, unless: '[', category: code}", "`unless` is not a valid"),
        ("{id: a, pattern: 'x*', category: code}", "matches an empty line"),
        ("{id: a, pattern: '(\\pL{100}){10}', category: code}", "too large"),
        ("{id: a, pattern: " + "x" * 5000 + ", category: code}", "limit of 4000"),
        ("{id: a, pattern: x, category: code, examples: [x, y]}", "does not match its example `y`"),
        ("{id: a, pattern: x, category: code, signature: $1}", "names a group"),
        ("{id: a, category: code}", "`pattern` is missing"),
        ("{id: a, pattern: x}", "`category` is missing"),
        ("{id: a, pattern: x, category: flaky}", "not one of"),
        ("{id: a, pattern: x, category: code, machine: true}", "`machine` goes with"),
        ("{id: a, pattern: x, category: infra, machine: true, poisons: true}", "cannot set both"),
        ("{id: a, pattern: x, category: infra, lacks: fp64}", "`lacks` goes with"),
        ("{id: a b, pattern: x, category: code}", "an `id` is"),
        ("{id: disk-ful, enabled: false}", "did you mean `disk-full`"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_rule_is_one_line_with_its_place(write, rule, says, capfd):
    with pytest.raises(InputError) as error:
        configured(write, f"- {{id: good, pattern: x, category: code}}\n- {rule}")
    assert "ci.yaml:3: rules[1]" in str(error.value) and says in str(error.value)
    assert capfd.readouterr().err == ""


def test_a_pattern_that_would_backtrack_for_ever_finishes():
    rules = Rules([Rule(id="slow", pattern="(a+)+$", category="infra")])
    assert rules.diagnose(Failure("RuntimeError: " + "a" * 3000 + "!")).category == "code"
