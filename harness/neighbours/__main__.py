"""Says which programs the folder holds, and fails if it holds none."""

import sys

from harness.neighbours.folder import NEIGHBOURS

for neighbour in NEIGHBOURS:
    lack = neighbour.lack()
    print(f"Skipping {neighbour.title}: {lack}" if lack else f"Found {neighbour.title}")
if all(neighbour.lack() for neighbour in NEIGHBOURS):
    sys.exit("Nothing to test. Run make test-neighbours NEIGHBOURS=/folder; see docs/testing.md.")
