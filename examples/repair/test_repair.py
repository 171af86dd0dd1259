import tempfile
from pathlib import Path

import psycopg
import pytest

from examples.repair.agent import agent
from sayso.local.servers import Postgres
from sayso.testing import Trial, use


@pytest.fixture
def shop(monkeypatch):
    with tempfile.TemporaryDirectory() as folder:
        (server := Postgres(Path(folder))).start()
        monkeypatch.setenv("SHOP_DATABASE_URL", server.url)
        with psycopg.connect(server.url, autocommit=True) as connection:
            yield connection
        server.stop()


def test_the_dry_run_changes_nothing_and_the_repair_takes_two_people(shop):
    shop.execute("CREATE TABLE orders (id, status) AS VALUES (1, 'stuck'), (2, 'paid'), (3, 'stuck')")
    with Trial(agent) as trial:
        run = trial.ask(use("move_orders", old="stuck", new="cancelled"))
        assert run.card().preview == "order 1: stuck -> cancelled\norder 3: stuck -> cancelled"
        run.card().approve()
        assert run.card().quorum == 2
        assert shop.execute("SELECT count(*) FROM orders WHERE status = 'stuck'").fetchone() == (2,)
        run.card().approve()
        assert run.finish() == ["Moved 2 orders."]
