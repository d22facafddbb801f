import pytest

import llmkg
from tests.temporal import visits
from tests.temporal.visits import DAYS, day

pytestmark = pytest.mark.live


def test_a_database_is_trained_on_and_followed_as_a_store_is(database, tmp_path):
    path, news = visits.write(tmp_path / "visits.tsv", visits.events()), tmp_path / "news.tsv"
    visits.write(news, [("Ida", "invites", "p2", day(DAYS))])
    found = []
    for number, place in enumerate((database.url, tmp_path / "store")):
        llmkg.load(path, place)
        with llmkg.open(place, workspace=tmp_path / f"workspace{number}") as graph:
            assert graph.train().task == "forecast"
            before = graph.forecast("p2", "visits", at=day(DAYS + 1))
            llmkg.load(news, place)
            graph.refresh()
            after = graph.forecast("p2", "visits", at=day(DAYS + 1))
        assert after.candidates[0].id == "Ida"
        found.append((before.candidates, after.candidates))
    assert found[0] == found[1]
