import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.api.transaction.CuratorTransactionResult;
import org.apache.curator.framework.api.transaction.TransactionOp;
import org.apache.curator.framework.recipes.cache.CuratorCache;
import org.apache.curator.framework.recipes.cache.CuratorCacheListener;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.state.ConnectionState;
import org.apache.curator.retry.RetryNTimes;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.Watcher;
import org.apache.zookeeper.data.Stat;

/** Uses Curator as an application does, and prints what it sees. A second address, of a proxy, selects the full tour. */
public class CuratorRecipes {
    private static String address;

    public static void main(String[] args) {
        address = args[0];
        try {
            if (args.length == 1) {
                holdLock();
            } else {
                lock();
                leaderLatch();
                cache();
                transactions();
                reconnect(args[1]);
            }
        } catch (Exception e) {
            e.printStackTrace();
            System.exit(1);
        }
        System.exit(0);
    }

    private static CuratorFramework connect() throws InterruptedException {
        return connect(address);
    }

    private static CuratorFramework connect(String server) throws InterruptedException {
        CuratorFramework client = CuratorFrameworkFactory.builder().connectString(server).ensembleTracker(false)
            .sessionTimeoutMs(40_000).retryPolicy(new RetryNTimes(100, 100)).build();
        client.start();
        client.blockUntilConnected();
        return client;
    }

    private static byte[] bytes(Object value) {
        return value.toString().getBytes(StandardCharsets.UTF_8);
    }

    private static String read(CuratorFramework client, String path) throws Exception {
        return new String(client.getData().forPath(path), StandardCharsets.UTF_8);
    }

    /** Only the lock keeps increments from being lost. */
    private static void lock() throws Exception {
        CuratorFramework owner = connect();
        owner.create().forPath("/counter", bytes(0));
        ExecutorService pool = Executors.newCachedThreadPool();
        List<Future<Void>> workers = new ArrayList<>();
        for (int i = 0; i < 4; i++) {
            workers.add(pool.submit(() -> {
                CuratorFramework client = connect();
                InterProcessMutex mutex = new InterProcessMutex(client, "/locks/counter");
                for (int round = 0; round < 20; round++) {
                    mutex.acquire();
                    client.setData().forPath("/counter", bytes(Integer.parseInt(read(client, "/counter")) + 1));
                    mutex.release();
                }
                return null;
            }));
        }
        for (Future<Void> worker : workers) {
            worker.get();
        }
        System.out.println("counter: " + read(owner, "/counter"));
    }

    private static void leaderLatch() throws Exception {
        CuratorFramework firstClient = connect();
        LeaderLatch first = new LeaderLatch(firstClient, "/latch", "first");
        first.start();
        first.await();
        LeaderLatch second = new LeaderLatch(connect(), "/latch", "second");
        second.start();
        System.out.println("leader: " + second.getLeader().getId() + ", second leads: " + second.hasLeadership());
        firstClient.close();
        second.await();
        System.out.println("leader: " + second.getLeader().getId());
    }

    private static void cache() throws Exception {
        CuratorFramework writer = connect();
        writer.create().forPath("/cached");
        BlockingQueue<String> seen = new LinkedBlockingQueue<>();
        CuratorCache cache = CuratorCache.build(connect(), "/cached");
        cache.listenable().addListener(CuratorCacheListener.builder()
            .forAll((type, old, now) -> seen.add(type + " " + (now == null ? old : now).getPath()))
            .forInitialized(() -> seen.add("initialized")).build());
        cache.start();
        System.out.println(seen.take() + ", " + seen.take());
        writer.create().creatingParentsIfNeeded().forPath("/cached/a/b");
        System.out.println(seen.take() + ", " + seen.take());
        writer.setData().forPath("/cached/a/b", bytes("new"));
        System.out.println(seen.take() + " " + new String(cache.get("/cached/a/b").orElseThrow().getData(), StandardCharsets.UTF_8));
        writer.delete().forPath("/cached/a/b");
        System.out.println(seen.take());
    }

    private static void transactions() throws Exception {
        CuratorFramework client = connect();
        TransactionOp op = client.transactionOp();
        for (CuratorTransactionResult result : client.transaction().forOperations(
                op.create().forPath("/txn"), op.setData().forPath("/txn", bytes("set")), op.check().withVersion(1).forPath("/txn"))) {
            Stat stat = result.getResultStat();
            System.out.println(result.getType() + " " + result.getResultPath() + (stat == null ? "" : " version " + stat.getVersion()));
        }
        try {
            client.transaction().forOperations(op.delete().forPath("/txn"), op.check().forPath("/missing"));
        } catch (KeeperException e) {
            System.out.println(e.code() + ", still " + read(client, "/txn"));
        }
    }

    /** The client restores its watch on a new connection. */
    private static void reconnect(String proxy) throws Exception {
        CuratorFramework client = connect(proxy);
        CompletableFuture<String> fired = new CompletableFuture<>();
        client.checkExists().usingWatcher((Watcher) event -> {
            if (event.getPath() != null) {
                fired.complete(event.getType() + " " + event.getPath());
            }
        }).forPath("/meanwhile");
        CompletableFuture<Void> cut = new CompletableFuture<>();
        client.getConnectionStateListenable().addListener((source, state) -> {
            if (state == ConnectionState.SUSPENDED) {
                cut.complete(null);
            }
        });
        CuratorFramework other = connect();
        other.create().forPath("/cut-now");
        cut.get();
        other.create().forPath("/meanwhile");
        System.out.println("after a reconnect: " + fired.get());
    }

    /** Holds a lock, and keeps writing, until the node /release appears. */
    private static void holdLock() throws Exception {
        CuratorFramework client = connect();
        InterProcessMutex mutex = new InterProcessMutex(client, "/held");
        mutex.acquire();
        List<ConnectionState> states = new CopyOnWriteArrayList<>();
        client.getConnectionStateListenable().addListener((source, state) -> {
            if (state != ConnectionState.CONNECTED) {
                states.add(state);
            }
        });
        client.create().forPath("/holding");
        int writes = 0;
        while (client.checkExists().forPath("/release") == null) {
            client.setData().withVersion(writes++).forPath("/holding");
        }
        boolean rivalGotIt = new InterProcessMutex(connect(), "/held").acquire(0, TimeUnit.SECONDS);
        System.out.println("state changes: " + states + ", a rival got the lock: " + rivalGotIt);
    }
}
