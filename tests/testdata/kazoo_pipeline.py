"""Pipelines reads of /slow, says so by a node, and prints how they fared."""

import sys

from kazoo.client import KazooClient

client = KazooClient(sys.argv[1], timeout=6)
client.start(timeout=80)
changes: list[str] = []
client.add_listener(changes.append)
client.create("/ready/kazoo", ephemeral=True)
calls = [client.get_async("/slow") for _ in range(15_000)]
for call in calls:
    call.wait()
print(f"failed: {sum(not call.successful() for call in calls)}, disconnections: {len(changes)}")
client.stop()
