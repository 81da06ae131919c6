import pytest

from tests.stored.write_results import build_basic_results


@pytest.fixture(scope="session")
def results():
    return build_basic_results()
