import pytest

pytest.register_assert_rewrite(*(f"{__name__}.{name}" for name in ("actions", "channel_files", "questions", "skills")))
