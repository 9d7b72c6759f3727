import pytest

from fdiv.tables.sources import source


@pytest.fixture(autouse=True)
def small_is_large(monkeypatch):
    monkeypatch.setattr(source, "MOST_HELD_CELLS", 100)
    monkeypatch.setattr(source, "MOST_ROWS_ALWAYS_HELD", 10)
    monkeypatch.setattr(source, "BATCH_ROWS", 64)
