"""Read a `Scenario` as JSON on standard input, and write its `Outcome`."""

import gc
import logging
import sys

import msgspec

from simulator.scenario import Scenario
from simulator.simulation import simulate

logging.disable()  # the deaths are no news
gc.disable()  # the block map is millions of objects, none of them garbage
try:
    scenario = msgspec.json.decode(sys.stdin.buffer.read(), type=Scenario)
    sys.stdout.buffer.write(msgspec.json.encode(simulate(scenario)))
except ValueError as error:
    sys.exit(str(error))
