"""Takes secrets out of text that will be stored or shown."""

import functools
import os
import re

MASK = "***"

_SECRET_NAME = re.compile(
    r"(?i)(?:^|_)(?:TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?|(?:API|ACCESS|PRIVATE)_?KEY)(?:_|$)"
)
# Each pattern starts with a literal, which `re` finds quickly, and no repeat can be tried twice over the same text.
_SHAPES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"gh[pousr]_[A-Za-z0-9_.-]{20,}", MASK),
        (r"github_pat_\w{20,}", MASK),
        (r"hf_[A-Za-z0-9]{30,}", MASK),
        (r"A[KS]IA[A-Z0-9]{16}", MASK),
        (r"xox[abprs]-[A-Za-z0-9-]{10,}", MASK),
        (r"eyJ[\w-]{10,400}\.eyJ[\w.-]{20,}", MASK),
        (r"://[^\s/:@]{0,200}:[^\s/@]{1,400}@", f"://{MASK}@"),
        (r"(uthorization['\"]?: ['\"]?(?i:bearer|basic|token) )[\w.~+/=-]{8,}", rf"\1{MASK}"),
        (r"(\?|&)((?i:sig|signature|token|access_token|api_?key|X-Amz-Signature)=)[^\s&'\"]{8,}", rf"\1\2{MASK}"),
        (r"(_(?:TOKEN|SECRET|PASSWORD|API_KEY|ACCESS_KEY)(?:=|['\"]: ['\"]))[^\s'\"]{8,}", rf"\1{MASK}"),
        (r"PRIVATE KEY-----[\sA-Za-z0-9+/=]{40,}", f"PRIVATE KEY-----{MASK}"),
    )
]


def redact(text: str) -> str:
    """`text` without the values of this process's secret variables, and without anything shaped like a credential."""
    for value in _secret_values():
        text = text.replace(value, MASK)
    for shape, replacement in _SHAPES:
        text = shape.sub(replacement, text)
    return text


@functools.cache
def _secret_values() -> list[str]:
    values = {value for name, value in os.environ.items() if _SECRET_NAME.search(name) and len(value) >= 8}
    return sorted(values, key=len, reverse=True)
