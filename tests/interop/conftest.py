import pytest

pytest.register_assert_rewrite("programs", "traffic", "rendered")

from programs import Programs  # noqa: E402


@pytest.fixture
def programs(tmp_path):
    with Programs(tmp_path) as started:
        yield started
