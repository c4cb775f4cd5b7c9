import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.concurrent.TimeUnit;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.locks.InterProcessLock;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.recipes.locks.InterProcessReadWriteLock;
import org.apache.curator.framework.recipes.locks.InterProcessSemaphoreV2;
import org.apache.curator.retry.RetryForever;

/** Obeys lines of "kind path milliseconds", to try a lock, and "release". It answers each with true or false. */
public class CuratorRival {
    public static void main(String[] args) throws Exception {
        CuratorFramework client = CuratorFrameworkFactory.builder().connectString(args[0]).ensembleTracker(false)
                .sessionTimeoutMs(40_000).connectionTimeoutMs(40_000).retryPolicy(new RetryForever(50)).build();
        client.start();
        Deque<AutoCloseable> held = new ArrayDeque<>();
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = in.readLine()) != null; ) {
            String[] words = line.split(" ");
            if (words[0].equals("release")) {
                held.pop().close();
                System.out.println(true);
                continue;
            }
            AutoCloseable hold = take(client, words[0], words[1], Long.parseLong(words[2]));
            if (hold != null) {
                held.push(hold);
            }
            System.out.println(hold != null);
        }
        client.close();
    }

    static AutoCloseable take(CuratorFramework client, String kind, String path, long millis) throws Exception {
        if (kind.equals("semaphore")) {
            return new InterProcessSemaphoreV2(client, path, 2).acquire(millis, TimeUnit.MILLISECONDS);
        }
        InterProcessReadWriteLock both = new InterProcessReadWriteLock(client, path);
        InterProcessLock lock = kind.equals("mutex") ? new InterProcessMutex(client, path)
                : kind.equals("read") ? both.readLock() : both.writeLock();
        return lock.acquire(millis, TimeUnit.MILLISECONDS) ? lock::release : null;
    }
}
