"""How the benchmarks print their figures."""

import json


def show(**figures):
    print(json.dumps(figures, default=float), flush=True)
