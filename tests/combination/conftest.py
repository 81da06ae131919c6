import pytest

pytest.register_assert_rewrite("tests.combination.checks", "tests.combination.execution")
