import pytest

from tests.support.changes import Story


@pytest.fixture
def story(project):
    return Story(project)
