import pytest

from stores import MadeUpStore


@pytest.fixture
def made_up(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return MadeUpStore(tmp_path)
