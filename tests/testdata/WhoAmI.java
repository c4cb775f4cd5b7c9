import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;
import java.util.stream.Collectors;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.ZooKeeper;
import org.apache.zookeeper.client.ZKClientConfig;

/**
 * Connects once for each argument, "address|property=value|...", and prints the
 * identities that the server then knows it by, or "refused".
 */
public class WhoAmI {
    public static void main(String[] attempts) {
        List<CompletableFuture<String>> outcomes = Arrays.stream(attempts)
                .map(a -> CompletableFuture.supplyAsync(() -> attempt(a.split("\\|")), Executors.newSingleThreadExecutor()))
                .collect(Collectors.toList());
        try {
            outcomes.forEach(outcome -> System.out.println(outcome.join()));
        } catch (RuntimeException e) {
            e.printStackTrace();
            System.exit(1);
        }
        System.exit(0);
    }

    static String attempt(String[] fields) {
        ZKClientConfig config = new ZKClientConfig();
        for (String field : Arrays.copyOfRange(fields, 1, fields.length)) {
            String[] pair = field.split("=", 2);
            config.setProperty("zookeeper." + pair[0], pair[1]);
        }
        try {
            ZooKeeper client = new ZooKeeper(fields[0], 40_000, event -> { }, config);
            client.exists("/", false);
            return client.whoAmI().stream()
                    .map(id -> id.getAuthScheme() + ":" + id.getUser())
                    .sorted()
                    .collect(Collectors.joining(" "));
        } catch (KeeperException e) {
            return "refused";
        } catch (Exception e) {
            throw new IllegalStateException(e);
        }
    }
}
