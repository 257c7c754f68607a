import pytest

pytest.register_assert_rewrite("tests.bot.scope.marks")
