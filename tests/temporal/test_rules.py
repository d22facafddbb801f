import random
from itertools import product

import numpy as np
import polars as pl
import pytest

import llmkg
from llmkg.errors import InputError
from llmkg.graph.batch import Batch
from llmkg.graph.history import History
from llmkg.graph.plan import Step
from llmkg.rules import notation
from llmkg.rules.rule import PATHS, TemporalRule, from_json
from llmkg.rules.timed.learning import Learner, Scope
from llmkg.rules.timed.patterns import CASES, HITS, keys_of, rule_of
from tests.temporal import visits
from tests.temporal.visits import DAYS, RULE, day

WIDE = Scope(10**6, 100, 100, 100, 100)


def history_of(events):
    rows = [(*own[:3], str(own[3]), str(own[3])) for own in events]
    frame = pl.DataFrame(rows, ["head", "relation", "tail", "start", "end"], orient="row")
    return History.read([Batch(frame)])


def counted_plainly(events, rule):
    """Count the cases of a rule and its hits, by trying every binding of its variables."""
    edges = [(h, Step(r), t, time) for h, r, t, time in events]
    edges += [(end, step.reversed(), source, time) for source, step, end, time in edges]
    cases = hits = 0
    for source, now in {(own[0], own[3]) for own in edges if own[1] == rule.head}:
        reached = set()
        for nodes in product("abcd", repeat=len(rule.body)):
            bound = {*zip(rule.path, path := (source, *nodes), strict=True)}
            if len(rule.body) > 1 and not len(bound) == len({*path}) == len({*rule.path}):
                continue
            hops = [*zip(path, rule.body, nodes, strict=False)]
            facts = [(b, s.reversed(), a) if s.inverse else (a, s, b) for a, s, b in hops]
            times = [[e[3] for e in edges if e[:3] == hop and e[3] < now] for hop in hops]
            times[0] = sorted(times[0])[-1:]
            ordered = (own for own in product(*times) if [*own] == sorted(own))
            if any(len({*zip(facts, own, strict=True)}) == len(own) for own in ordered):
                reached.add(nodes[-1])
        cases += len(reached)
        hits += sum((source, rule.head, end, now) in edges for end in reached)
    return hits, cases


@pytest.mark.parametrize("seed", range(3))
def test_counts_equal_those_of_every_binding(seed):
    draw = random.Random(seed)
    events = draw.sample([*product("abcd", "rs", "abcd", range(6))], 70)
    history = history_of(events)
    learned = Learner(history, WIDE).learned()
    rules = [rule_of(history, key) for key in learned.keys.tolist()]
    for path in PATHS:
        for row in draw.sample([n for n, rule in enumerate(rules) if rule.path == path], 3):
            way = rules[row].ways[keys_of(history, rules[row]).index(learned.keys[row])]
            assert (*learned.totals[row, [HITS, CASES]],) == counted_plainly(events, way)


@pytest.mark.parametrize("decay", [0, 1])
def test_a_rules_decay_is_learned(decay):
    draw, events = np.random.default_rng(0), []
    for pair in range(3000):
        age = int(draw.choice([1, 2, 4, 8, 16]))
        end = "b" if draw.random() < 0.8 * age**-decay else "other"
        events += [
            (f"a{pair}", "asks", f"b{pair}", 16 - age),
            (f"a{pair}", "gets", f"{end}{pair}", 16),
        ]
    ticks = product(range(100), range(16))  # They set the unit of time.
    history = history_of([*events, *((f"x{n}", "ticks", f"y{n}", time) for n, time in ticks)])
    rule = TemporalRule.of(Step("gets"), (Step("asks"),), "XY")
    own = Learner(history, WIDE).counted(keys_of(history, rule)[:1])
    assert (own.decays[0], own.strengths[0]) == (decay, pytest.approx(0.8, abs=0.1))


def test_every_shape_of_rule_survives_its_text_its_json_and_its_key(trained):
    curator = llmkg.open(trained).curator()
    steps = [Step("calls"), Step("visits", True), Step("invites")]
    for path, inverse in product(PATHS, (False, True)):
        rule = TemporalRule.of(Step("visits", inverse), tuple(steps[: len(path) - 1]), path)
        assert (
            notation.parse(notation.text(rule), curator.lookup) == from_json(rule.to_json()) == rule
        )
        history = curator.temporal.history
        assert {rule_of(history, key) for key in keys_of(history, rule)} == {rule}


@pytest.mark.parametrize(
    "text",
    [
        "calls(A, Y), calls(B, A), calls(X, B), calls(X, Y) ~> visits(X, Y)",
        "calls(X, p1) ~> visits(X, p2)",
        "calls(X, A), calls(B, Y) ~> visits(X, Y)",
        "calls(X, Y) ~> visits(X, X)",
    ],
)
def test_another_shape_is_refused(trained, text):
    with pytest.raises(InputError, match="temporal rule"):
        llmkg.open(trained).show_rule(text)


def test_a_mined_rule_is_reviewed_and_once_rejected_is_no_reason(store, load, run, tmp_path):
    load([("p1", "invites", "p2", day(DAYS))], store)
    graph = llmkg.open(store)

    def rules():
        [best] = graph.forecast("p2", "visits", at=day(DAYS + 1), top=1).candidates
        return {reason.id for reason in best.evidence}

    [item] = [own for own in run("rules", "mine", store) if own["text"] == RULE]
    assert item["best"]["confidence"] > 0.8 > 0.5 > item["confidence"]
    [[invitation], visit] = item["examples"][0]["because"], item["examples"][0]["fact"]
    assert invitation["time"]["start"] < visit["time"]["start"]
    assert item["id"] in rules()
    graph.review.accept(item["id"])
    assert not len(graph.apply_rules())
    graph.review.reject(item["id"])
    assert item["id"] not in rules()
    for name in ("rules.jsonl", "rules.csv"):
        graph.export_rules(tmp_path / name)
        other = llmkg.open(visits.write(tmp_path / f"{name}.tsv", visits.events(9)))
        other.import_rules(tmp_path / name)
        assert [own.text for own in other.review.items("rule", "rejected")] == [RULE]


def test_an_added_rule_counts_untrained_with_its_delay_and_a_fact_that_has_no_time(tmp_path):
    rows = [(f"a{n}", "orders", f"p{n}", day(n // 8)) for n in range(400)]
    rows += [(f"a{n}", "browses", "shop", day(n // 8 + own)) for n in range(400) for own in (1, 2)]
    rows += [(f"a{n}", "pays", f"f{n}", day(n // 8 + 9)) for n in range(400)]
    rows += [(f"p{n}", "made by", f"f{n}", "") for n in range(400)]
    rows += [(f"a{n}", "orders", f"p{n - 1}", day(n // 8 + 8)) for n in range(1, 400)]
    graph = llmkg.open(visits.write(tmp_path / "g.tsv", rows), columns="head,relation,tail,time")
    item = graph.add_rule("orders(X, A), made by(A, Y) ~> pays(X, Y)")
    assert (item.details["best"]["age"], item.details["best"]["support"]) == ("8 days", 400)
    [best] = graph.forecast("a399", "pays", at=day(58), top=1).candidates
    assert (best.id, best.evidence[0].id) == ("f399", item.id)
