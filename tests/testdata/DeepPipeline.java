import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.Watcher.Event.KeeperState;
import org.apache.zookeeper.ZooDefs;
import org.apache.zookeeper.ZooKeeper;

/** Pipelines reads of /slow, says so by a node, and prints how they fared. */
public class DeepPipeline {
    public static void main(String[] arguments) throws Exception {
        AtomicInteger failed = new AtomicInteger();
        AtomicInteger disconnections = new AtomicInteger();
        ZooKeeper client = new ZooKeeper(arguments[0], 6000, event -> {
            if (event.getState() == KeeperState.Disconnected) {
                disconnections.incrementAndGet();
            }
        });
        client.create("/ready/java", null, ZooDefs.Ids.OPEN_ACL_UNSAFE, CreateMode.EPHEMERAL);
        int depth = 20_000;
        CountDownLatch answered = new CountDownLatch(depth);
        for (int i = 0; i < depth; i++) {
            client.getData("/slow", false, (code, path, context, data, stat) -> {
                if (code != 0) {
                    failed.incrementAndGet();
                }
                answered.countDown();
            }, null);
        }
        answered.await();
        System.out.println("failed: " + failed + ", disconnections: " + disconnections);
        System.exit(0);
    }
}
