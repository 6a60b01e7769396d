"""The options that the views of history share."""

import click

from ci.cli._options import PATH

only_platform = click.option("--platform", default="", help="Only this platform.")
only_suite = click.option("--suite", default="", help="Only this suite.")
results_platform = click.option(
    "--platform", default="", help="Only this platform; or that of RESULTS which do not name theirs."
)
results_suite = click.option(
    "--suite", default="", help="Only this suite; or that of RESULTS which do not name theirs."
)
limit_option = click.option(
    "--limit", type=click.IntRange(min=1), default=20, show_default=True, metavar="N", help="Of each list in the text."
)
blame_option = click.option(
    "--blame", "blame_files", type=PATH, multiple=True, metavar="FILE", help="What `ci blame --out` wrote; may repeat."
)
