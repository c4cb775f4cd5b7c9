"""Fills a server's memory, and shows that the session and its ephemeral node go on."""

import sys

from kazoo.client import KazooClient
from kazoo.exceptions import SystemZookeeperError

client = KazooClient(sys.argv[1], timeout=40)
client.start(timeout=90)
client.create("/lock", ephemeral=True)
try:
    while True:
        last = client.create("/node", bytes(500_000), sequence=True)
except SystemZookeeperError:
    print("refused")
client.delete(last)
if client.exists("/lock").ephemeralOwner == client.client_id[0]:
    print("kept its session")
client.stop()
