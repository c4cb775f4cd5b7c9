"""Uses kazoo as an application does, and prints what it sees."""

import queue
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from kazoo.client import KazooClient
from kazoo.exceptions import NoAuthError
from kazoo.security import CREATOR_ALL_ACL


def connect() -> KazooClient:
    client = KazooClient(sys.argv[1], timeout=40)
    client.start(timeout=60)
    return client


def lock() -> None:
    """Only the lock keeps increments from being lost."""

    def work(_: int) -> None:
        client = connect()
        for _ in range(20):
            with client.Lock("/locks/counter"):
                client.set("/counter", b"%d" % (int(client.get("/counter")[0]) + 1))

    owner = connect()
    owner.create("/counter", b"0")
    list(ThreadPoolExecutor(4).map(work, range(4)))
    print("counter:", int(owner.get("/counter")[0]))


def election() -> None:
    leaders: queue.Queue[str] = queue.Queue()

    def lead(name: str) -> None:
        leaders.put(name)
        threading.Event().wait()

    def stand(name: str) -> KazooClient:
        client = connect()
        threading.Thread(target=client.Election("/election", name).run, args=(lead, name), daemon=True).start()
        return client

    first = stand("first")
    print("leader:", leaders.get())
    second = stand("second")
    candidates: queue.Queue[list[str]] = queue.Queue()
    second.ChildrenWatch("/election", candidates.put)
    while len(candidates.get()) < 2:
        pass
    print("contenders:", second.Election("/election").contenders(), "elected meanwhile:", leaders.qsize())
    first.stop()
    print("leader:", leaders.get())


def watchers() -> None:
    watcher, writer = connect(), connect()
    seen: queue.Queue[object] = queue.Queue()
    watcher.DataWatch("/watched", lambda data, stat: seen.put((data, stat and stat.version)))
    print("data:", seen.get())
    writer.create("/watched", b"one")
    print("data:", seen.get())
    writer.set("/watched", b"two")
    print("data:", seen.get())
    watcher.ChildrenWatch("/watched", seen.put)
    print("children:", seen.get())
    writer.create("/watched/member-", ephemeral=True, sequence=True)
    print("children:", seen.get())
    writer.stop()
    print("children:", seen.get())


def transaction() -> None:
    batch = connect().transaction()
    batch.create("/txn")
    batch.check("/txn", 7)
    batch.delete("/txn")
    print("transaction:", [type(result).__name__ for result in batch.commit()])


def acls() -> None:
    owner = connect()
    owner.add_auth("digest", "ann:secret")
    owner.create("/private", b"mine", acl=CREATOR_ALL_ACL)
    try:
        connect().get("/private")
    except NoAuthError:
        print("only the owner reads:", owner.get("/private")[0])


for recipe in (lock, election, watchers, transaction, acls):
    recipe()
print("major version:", connect().server_version()[0])
