import pytest

pytest.register_assert_rewrite("tests.github.world")

from tests.github.world import repository, world  # noqa: E402, F401
