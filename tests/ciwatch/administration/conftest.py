import pytest

from tests.support.administering import Browser


@pytest.fixture
def browser(db, home, client):
    return Browser(client)
