import pytest

from knowlvcs.objects.db.database import Database


@pytest.fixture
def database(tmp_path):
    made = Database(tmp_path / "store")
    made.create(lambda txn: None)
    yield made
    made.close()
