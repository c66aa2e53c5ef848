"""Which services go first when more are due than one transaction takes.

A service counts as having been due for its `head_start` longer than it has. So urgent work goes
before bulk work, and yet no stream of it can keep bulk work waiting for ever. The head start lasts
until the service has settled.
"""

import math
import threading

REPAIR = 30  # seconds: it has lost an instance, or its rollout is going back
REQUEST = 60  # someone has asked for a change of a few services, such as a scale or an abort
FEW = 10
TICK = 0.25  # seconds

# Tells the scheduler of this process to commit the steps that it has, and look at the queue again.
requested = threading.Event()


def next_tick(time: float) -> float:
    return math.ceil(time / TICK) * TICK
