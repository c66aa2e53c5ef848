"""make bench [ARGS='NAME...']. docs/performance.md has the method, and how to add the peers."""

import argparse
import json
import os
from pathlib import Path

from tests.benchmarks import (
    agent,
    containers,
    engine,
    features,
    fleet,
    operating,
    patching,
    placing,
    rolling,
    wide,
)

CEPHADM = os.environ.get("CEPHADM_ROOT")
BENCHMARKS = {
    "engine": lambda: engine.measure(Path(CEPHADM) if CEPHADM else None),
    "agent": agent.measure,
    "placing": placing.against_kube_scheduler,
    "rolling": rolling.against_nomad,
    "operating": operating.against_nomad,
    "containers": containers.rollouts,
    "import": wide.importing,
    "patching": patching.measure,
    "million": placing.a_million,
    "fleet": fleet.large_fleet,
    "wide": wide.everything,
    "features": features.everything,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(BENCHMARKS)}")
for name in parser.parse_args().names or BENCHMARKS:
    print(name, flush=True)
    for row, figures in BENCHMARKS[name]().items():
        print(f"  {row:52} {json.dumps(figures)}", flush=True)
