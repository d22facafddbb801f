"""A model that remembers its scores, since the question sets repeat their wordings."""

import sqlite3

from llmkg.folders import digest


class ChooseOnly:
    """It has `choose` alone. Several processes may share one file of scores."""

    def __init__(self, model, path):
        self.name, self.context, self.count_tokens = model.name, model.context, model.count_tokens
        self._model = model
        self._scores = sqlite3.connect(path, 60, isolation_level=None, check_same_thread=False)
        self._scores.execute("PRAGMA journal_mode = WAL")
        self._scores.execute("CREATE TABLE IF NOT EXISTS scores (key PRIMARY KEY, score)")

    @property
    def usage(self):
        return self._model.usage

    def choose(self, prompt, choices):
        keys = []
        for choice in choices:
            offered = sorted({*choice.options, *choice.rivals})
            whole = digest(self.name, prompt, choice.lead, offered)
            keys.append([digest(whole, option) for option in choice.options])
        new = [place for place, own in enumerate(keys) if None in map(self._score, own)]
        fresh = self._model.choose(prompt, [choices[place] for place in new]) if new else []
        for place, scores in zip(new, fresh, strict=True):
            rows = zip(keys[place], scores, strict=True)
            self._scores.executemany("REPLACE INTO scores VALUES (?, ?)", rows)
        return [[self._score(key) for key in own] for own in keys]

    def _score(self, key):
        row = self._scores.execute("SELECT score FROM scores WHERE key = ?", [key]).fetchone()
        return row and row[0]
