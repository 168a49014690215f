import pytest

from tests.support.reruns import Watched


@pytest.fixture
def story(project, configure):
    return Watched(project, configure)
