"""The `github` section of the configuration."""

from typing import Annotated

from msgspec import Meta

from ci.formats.document import FilePath, Section


class GitHub(Section, frozen=True, kw_only=True):
    """Says how the bot behaves. docs/reference/configuration.md describes each key."""

    shadow: bool = False
    template: FilePath = ""
    bot_login: Annotated[str, Meta(min_length=1)] = "github-actions[bot]"
    check_name: Annotated[str, Meta(min_length=1, max_length=100)] = "xpu-ci"
    workflow: Annotated[str, Meta(pattern=r"^[\w.-]+$")] = "xpu-ci.yml"
    max_reruns: Annotated[int, Meta(ge=0, le=10)] = 2
