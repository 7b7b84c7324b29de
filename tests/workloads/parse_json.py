"""Parses a made-up JSON document of 6 MB a few times."""

import json

RECORDS = [
    {"id": n, "name": f"item {n}", "tags": ["new", "sale"], "size": {"width": n / 7, "depth": n}}
    for n in range(60_000)
]
TEXT = json.dumps(RECORDS)
del RECORDS

for _ in range(5):
    json.loads(TEXT)
