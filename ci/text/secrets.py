"""Takes secrets out of text that will be stored or shown."""

import base64
import functools
import json
import os
import re
from collections.abc import Iterator, Mapping
from urllib.parse import quote, quote_plus

MASK = "***"
MIN_LENGTH = 6  # a shorter value would be found in ordinary words

_SECRET_WORD = r"TOKEN(?!IZ|S)|SECRET|PASSW(?:OR)?D|PASSPHRASE|CREDENTIAL|(?:API|ACCESS|PRIVATE)_?KEY"
_SECRET_NAME = re.compile(rf"(?i){_SECRET_WORD}|_(?:PAT|PASS|PWD?|KEY|AUTH|COOKIE|SAS|DSN)(?:_|$)|^PAT$|WEBHOOK")
_HARMLESS_NAME = re.compile(r"(?i)_(?:PATH|FILE|DIR|SOCK|NAME|TYPE)$|(?:CACHE|PUBLIC|DISPATCH|SORT)_KEY$")
_URL_PASSWORD = re.compile(r"://[^\s/:@]{0,200}:([^\s/@]{1,400})@")
_VALUE = r"[^\s'\"]{8,}"
# Each pattern starts with a literal, which `re` finds quickly, and no repeat can be tried twice over the same text.
_SHAPES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"gh[pousr]_[A-Za-z0-9_.-]{20,}", MASK),
        (r"github_pat_\w{20,}", MASK),
        (r"glpat-[\w-]{20,}", MASK),
        (r"hf_[A-Za-z0-9]{30,}", MASK),
        (r"pypi-Ag[\w-]{30,}", MASK),
        (r"sk-(?<![\w-]sk-)(?=[\w-]{0,60}[A-Z])[\w-]{32,}", MASK),
        (r"A[KS]IA[A-Z0-9]{16}", MASK),
        (r"xox[abprs]-[A-Za-z0-9-]{10,}", MASK),
        (r"hooks\.slack\.com/services/[\w/]{20,}", f"hooks.slack.com/services/{MASK}"),
        (r"eyJ[\w-]{10,400}\.eyJ[\w.-]{20,}", MASK),
        (r"://(?:[^\s/:@]{0,200}:[^\s/]{1,400}|[^\s/:@]{12,400})@", f"://{MASK}@"),
        (r"(uthorization['\"]?: ['\"]?(?i:bearer|basic|token) )[\w.~+/=-]{8,}", rf"\1{MASK}"),
        (r"(Bearer )(?=[\w.~+/=-]{0,60}\d)[\w.~+/=-]{16,}", rf"\1{MASK}"),
        (
            r"([?&;](?i:sig|signature|[\w-]{0,30}(?:token|secret|password)|(?:api|account)[_-]?key|X-Amz-Signature)=)"
            r"[^\s&;'\"]{8,}",
            rf"\1{MASK}",
        ),
        (rf"(--(?:[a-z]{{1,20}}-)?(?:token|password|secret|api-key)(?:[= ]|', ')){_VALUE}", rf"\1{MASK}"),
        (rf"(_(?:TOKEN|SECRET|PASSWD|PAT|(?:API|ACCESS|SECRET)_KEY)(?:=['\"]?|['\"]: ['\"])){_VALUE}", rf"\1{MASK}"),
        (rf"(PASSWORD(?:=['\"]?|['\"]: ['\"])){_VALUE}", rf"\1{MASK}"),
        (r"PRIVATE KEY((?: BLOCK)?-----)[\s\\A-Za-z0-9+/=]{40,}", rf"PRIVATE KEY\1{MASK}"),
    )
]
_FIELD_VALUE = re.compile(r"(: ['\"]?)(?=[\w.~+/=-]{0,60}\d)(?![\d.]{12})[\w.~+/=-]{16,}")
# A header's name or a quoted key. In a sentence, as after "unexpected token", the value is what tells faults apart.
_FIELD_NAME = re.compile(r"(?i)(?:-token|-secret|api-?key|(?:token|secret|password|(?:api|access)[-_]?key)['\"])$")
_CUT = re.compile(r"(\.\.\.|…|\[\d{1,9} chars\])")  # where pytest or unittest shortened a value
_watched: set[str] = set()


def redact(text: str) -> str:
    """Masks the values of secret variables, and anything shaped like a credential."""
    for value in _secret_values():
        text = text.replace(value, MASK)
    if _secret_values() and ("..." in text or "…" in text or " chars]" in text):
        text = functools.reduce(_without_ends, _secret_values(), text)
    for shape, replacement in _SHAPES:
        text = shape.sub(replacement, text)
    return _FIELD_VALUE.sub(_masked_field, text)


def _without_ends(text: str, value: str) -> str:
    """Masks what is left of a value on each side of a cut."""
    head, tail = value[:MIN_LENGTH], value[-MIN_LENGTH:]
    if head not in text and tail not in text:
        return text
    parts = _CUT.split(text)
    for cut in range(1, len(parts), 2):
        before, after = parts[cut - 1], parts[cut + 1]
        if (start := before.rfind(head, -len(value))) >= 0 and value.startswith(before[start:]):
            parts[cut - 1] = before[:start] + MASK
        if (end := after.find(tail, 0, len(value))) >= 0 and value.endswith(after[: end + len(tail)]):
            parts[cut + 1] = MASK + after[end + len(tail) :]
    return "".join(parts)


def _masked_field(value: re.Match[str]) -> str:
    named = _FIELD_NAME.search(value.string, max(0, value.start() - 12), value.start())
    return value[1] + MASK if named else value[0]


def watch(variables: Mapping[str, str]) -> None:
    """Has `redact` mask the secret ones of these variables too, beside this process's own."""
    if new := set(_secrets_in(variables)) - _watched:
        _watched.update(new)
        _secret_values.cache_clear()


@functools.cache
def _secret_values() -> list[str]:
    """The longest first, so that no part of a value is masked before the whole."""
    forms = {form for value in (*_watched, *_secrets_in(os.environ)) for form in _forms(value)}
    return sorted((form for form in forms if len(form) >= MIN_LENGTH), key=len, reverse=True)


def _secrets_in(variables: Mapping[str, str]) -> Iterator[str]:
    for name, value in variables.items():
        if _SECRET_NAME.search(name) and not _HARMLESS_NAME.search(name):
            yield value.strip()
        yield from _URL_PASSWORD.findall(value)


def _forms(value: str) -> Iterator[str]:
    """A value as programs print it: whole and line by line, escaped, in an address, and inside base64."""
    if len(value) < MIN_LENGTH:
        return
    data = value.encode(errors="replace")
    yield from (value, repr(value)[1:-1], json.dumps(value)[1:-1], quote(data, safe=""), quote_plus(data))
    yield from (line.strip() for line in re.split(r"\n|\\n", value) if len(line.strip()) >= 16)
    for shift in range(3):  # the characters that do not depend on what stands before and after it
        yield base64.b64encode(data[shift : len(data) - (len(data) - shift) % 3]).decode()
