import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.state.ConnectionState;
import org.apache.curator.retry.RetryForever;
import org.apache.zookeeper.Watcher;

/** Holds a lock and one watch, and writes, until "/release" appears. */
public class LockHolder {
    public static void main(String[] args) throws Exception {
        CuratorFramework client = CuratorFrameworkFactory.builder().connectString(args[0]).ensembleTracker(false)
                .sessionTimeoutMs(40_000).connectionTimeoutMs(40_000).retryPolicy(new RetryForever(50)).build();
        AtomicBoolean lost = new AtomicBoolean();
        client.getConnectionStateListenable().addListener((c, state) -> lost.compareAndSet(false, state == ConnectionState.LOST));
        client.start();
        new InterProcessMutex(client, "/curator-lock").acquire();
        long session = client.getZookeeperClient().getZooKeeper().getSessionId();
        CountDownLatch released = new CountDownLatch(1);
        client.checkExists().usingWatcher((Watcher) event -> {
            if (event.getType() == Watcher.Event.EventType.NodeCreated) {
                released.countDown();
            }
        }).forPath("/release");
        client.create().forPath("/curator-holds");
        while (released.getCount() > 0) {
            client.setData().forPath("/curator-holds");
            Thread.sleep(20);
        }
        String lock = "/curator-lock/" + client.getChildren().forPath("/curator-lock").get(0);
        boolean owns = client.checkExists().forPath(lock).getEphemeralOwner() == session;
        System.out.println("the watch fired, the lock is held: " + owns + ", the session was lost: " + lost.get());
        client.close();
    }
}
