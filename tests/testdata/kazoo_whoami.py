"""Connects once for each argument, a JSON object of KazooClient's options.

It prints the ids that the server puts in the ACL of a new node, or "refused".
"""

import json
import logging
import sys
from typing import Any

from kazoo.client import KazooClient
from kazoo.exceptions import KazooException
from kazoo.handlers.threading import KazooTimeoutError
from kazoo.security import CREATOR_ALL_ACL


def attempt(options: dict[str, Any]) -> str:
    client = KazooClient(timeout=40, **options)
    try:
        client.start(timeout=60)
        path = client.create("/kazoo", acl=CREATOR_ALL_ACL, ephemeral=True, sequence=True)
        return " ".join(f"{acl.id.scheme}:{acl.id.id}" for acl in client.get_acls(path)[0])
    # start() calls it a time-out if the refusal comes before start() has woken.
    except (KazooException, KazooTimeoutError):
        return "refused"
    finally:
        client.stop()


logging.disable(logging.CRITICAL)
for argument in sys.argv[1:]:
    print(attempt(json.loads(argument)))
