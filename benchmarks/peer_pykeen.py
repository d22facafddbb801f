"""Train beside PyKEEN, in one process and in turn. See docs/benchmarks.md."""

import argparse
import time
from pathlib import Path

import numpy as np
import torch
from pykeen.evaluation import RankBasedEvaluator
from pykeen.models import ComplEx
from pykeen.training import LCWATrainingLoop
from pykeen.triples import CoreTriplesFactory
from reporting import show
from torch.utils.data import DataLoader

from llmkg.completion import embeddings
from llmkg.completion.descent import Descent
from llmkg.completion.presets import Recipe
from llmkg.graph.numbered import both_ways
from llmkg.trials import trial

DIMENSION, BATCH = 256, 1024  # Complex numbers, and rows.


class Peer:
    """ComplEx with inverse relations, N3 and cross-entropy over all entities."""

    def __init__(self, graph, rate, penalty, dropout, loop=LCWATrainingLoop):
        self.triples = CoreTriplesFactory.create(
            torch.from_numpy(graph.facts).long(), len(graph), len(graph.relations), True
        )
        regulariser = {"weight": penalty, "p": 3.0, "normalize": False}
        self.model = ComplEx(
            triples_factory=self.triples,
            embedding_dim=DIMENSION,
            loss="crossentropy",
            entity_initializer=lambda table: torch.nn.init.normal_(table, std=1e-2),
            relation_initializer=lambda table: torch.nn.init.normal_(table, std=1e-2),
            regularizer="powersum" if penalty else None,
            regularizer_kwargs=regulariser if penalty else None,
            random_seed=0,
        )
        self.model.entity_representations[0].dropout = torch.nn.Dropout(dropout)
        self.model.relation_representations[0].dropout = torch.nn.Dropout(dropout)
        self.loop = loop(
            model=self.model,
            triples_factory=self.triples,
            optimizer="adam",
            optimizer_kwargs={"lr": rate},
            automatic_memory_optimization=False,
        )
        self.epochs, self.seconds = 0, 0.0

    def train(self, epochs):
        began, going_on = time.perf_counter(), bool(self.epochs)
        self.epochs += epochs
        self.loop.train(
            self.triples, self.epochs, BATCH, continue_training=going_on, use_tqdm=False
        )
        self.seconds += (taken := time.perf_counter() - began)
        return taken

    def mrr(self, facts, true):
        asked, known = (torch.from_numpy(each).long() for each in (facts, true))
        found = RankBasedEvaluator().evaluate(
            self.model, asked, batch_size=512, additional_filter_triples=[known], use_tqdm=False
        )
        return found.get_metric("both.realistic.mrr")


class OneVsAll(LCWATrainingLoop):
    """A row for each fact, as in our loss. PyKEEN's own rows are distinct queries."""

    def _create_training_data_loader(self, triples_factory, sampler, **options):
        rows = triples_factory._add_inverse_triples_if_necessary(triples_factory.mapped_triples)

        def batch(places):
            targets = torch.zeros(len(places), triples_factory.num_entities)
            targets[range(len(places)), rows[places, 2]] = 1
            return {"pairs": rows[places, :2], "target": targets}

        return DataLoader(range(len(rows)), collate_fn=batch, **options)


def epochs(graph):
    model = embeddings.ComplEx.untrained(len(graph), 2 * len(graph.relations), 2 * DIMENSION)
    ours = Descent(model, Recipe(0, 0, BATCH, len(graph), 0.07, 0.015))
    peers = [Peer(graph, 0.01, 1e-6, 0, loop) for loop in (OneVsAll, LCWATrainingLoop)]
    rows, seconds = both_ways(graph.facts), []
    for epoch in range(4):
        began = time.perf_counter()
        [*ours.epoch(rows, epoch)]
        seconds.append([time.perf_counter() - began, *(peer.train(1) for peer in peers)])
    names = "our_seconds", "peer_seconds", "peer_seconds_by_distinct_query"
    show(**dict(zip(names, np.median(seconds[1:], 0), strict=True)))


def race(run, graph, test, true, minutes):
    """Give the peer some settings to try. It is credited with its best test figure on the way."""
    settings, best = [(0.01, 0, 0.3), (0.003, 0, 0.5), (0.01, 1e-6, 0)], 0
    for setting in settings:
        peer = Peer(graph, *setting)
        while peer.seconds < 60 * minutes / len(settings):
            peer.train(10)
            best = max(best, mrr := peer.mrr(test.facts, true.facts))
            show(setting=setting, epochs=peer.epochs, seconds=peer.seconds, mrr=mrr)
    show(peer_best=best, ours=run.report(None, 0, False).all.mrr)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--minutes", type=float, default=10, help="of training for the peer")
    options = parser.parse_args()
    with trial(options.dataset, quoting="none", no_llm=True) as run:
        epochs(run.predictor.numbered)
        if options.minutes:
            began, _ = time.perf_counter(), run.fitted
            show(our_training_seconds=time.perf_counter() - began)
            race(run, *run.splits, options.minutes)


if __name__ == "__main__":
    main()
