"""Holds a lock and a watch, and writes, until "/release" appears."""

import logging
import sys
import threading

from kazoo.client import KazooClient
from kazoo.exceptions import ConnectionLoss

logging.disable(logging.CRITICAL)
client = KazooClient(sys.argv[1], timeout=40, connection_retry={"max_tries": -1, "max_delay": 0.2})
client.start(timeout=80)
session = client.client_id[0]
lock = client.Lock("/kazoo-lock")
lock.acquire()
released = threading.Event()
client.DataWatch("/release", lambda data, stat, event: stat and released.set())
client.create("/kazoo-holds")
while not released.wait(0.02):
    try:
        client.set("/kazoo-holds", b"")
    except ConnectionLoss:
        pass
owns = client.exists(f"/kazoo-lock/{lock.node}").ephemeralOwner == session
print(f"the watch fired, the lock is held: {owns}, the session was lost: {client.client_id[0] != session}")
client.stop()
