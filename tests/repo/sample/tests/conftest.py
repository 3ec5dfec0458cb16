import pytest
from depot.stock import Shelf


@pytest.fixture
def shelf():
    shelf = Shelf()
    shelf.counts = {"nail": 12, "glue": 2, "saw": 1}
    return shelf
