import pytest

from knowledge_pipeline.operations.services.control import stop_home
from knowledge_pipeline_tests.homes import SHOP, Home


@pytest.fixture
def own_store(tmp_path):
    """A home with an embedded Postgres that no other test shares."""
    home = Home(tmp_path / "home")
    home.database("shop", SHOP)
    yield home
    home.close()
    for folder in tmp_path.iterdir():
        stop_home(folder)
