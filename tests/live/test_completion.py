"""Completion on a database, as it is."""

import pytest

import llmkg
from tests.completion import towns

pytestmark = pytest.mark.live


def test_a_database_is_trained_on_and_completed_as_it_changes(database, tmp_path):
    (preset := tmp_path / "small.toml").write_text(towns.PRESET)
    llmkg.load(path := towns.write(tmp_path / "towns.tsv", towns.facts()), database.url)
    stored = llmkg.open(path, preset=preset)
    with llmkg.open(database.url, workspace=tmp_path / "workspace", preset=preset) as served:
        assert served.train().mrr == stored.train().mrr
        assert (
            served.complete("Ada", "speaks").candidates
            == stored.complete("Ada", "speaks").candidates
        )
        llmkg.load(towns.write(tmp_path / "new.tsv", [("Bo", "lives in", "town2")]), database.url)
        found = served.complete("Bo", "speaks")
    assert (found.candidates[0].id, found.stale) == ("tongue2", True)


def test_a_property_of_a_databases_own_nodes_is_predicted(database, tmp_path):
    database.script(
        "UNWIND range(0, 1) AS n CREATE (t:Team {name: 'Team' + n}) "
        "WITH t, n UNWIND range(0, 5) AS m "
        "CREATE (t)<-[:IN]-(:Person {name: 'P' + n + m, floor: CASE WHEN n + m > 0 THEN 7 + n END})"
    )
    with llmkg.open(database.url, workspace=tmp_path) as graph:
        assert graph.complete("P00", "floor").candidates[0].label == "7"
