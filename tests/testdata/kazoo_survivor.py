"""Holds one session and an ephemeral while the servers under it are replaced."""

import logging
import sys
import threading

from kazoo.client import KazooClient

logging.disable(logging.CRITICAL)
client = KazooClient(sys.argv[1], timeout=100, connection_retry={"max_tries": -1, "max_delay": 0.2})
client.start(timeout=80)
session = client.client_id[0]
client.create("/kazoo-ephemeral", ephemeral=True)

for turn in (1, 2):
    cue = threading.Event()
    client.DataWatch(f"/cue-{turn}", lambda data, stat, event, cue=cue: stat and cue.set())
    assert cue.wait(150), "no cue"
    assert client.client_id[0] == session, "the session was lost"
    assert client.exists("/kazoo-ephemeral").ephemeralOwner == session
    print("kept its session and its ephemeral", flush=True)
    client.create(f"/kazoo-saw-{turn}")
client.stop()
