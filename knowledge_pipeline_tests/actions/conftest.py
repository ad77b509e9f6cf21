import pytest

from knowledge_pipeline_tests.teams import Team


@pytest.fixture
def team(home):
    return Team(home)
