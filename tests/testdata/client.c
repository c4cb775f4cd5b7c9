/* Uses ZooKeeper's C client as an application does, and prints what it sees. */
#define THREADED
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <zookeeper/zookeeper.h>

static sem_t connected, fired;
static char event[128];

static void on_session(zhandle_t *zh, int type, int state, const char *path, void *context) {
    if (type == ZOO_SESSION_EVENT && state == ZOO_CONNECTED_STATE) sem_post(&connected);
}

static void on_node(zhandle_t *zh, int type, int state, const char *path, void *context) {
    if (type == ZOO_SESSION_EVENT) return;
    snprintf(event, sizeof event, "event %d %s", type, path);
    sem_post(&fired);
}

static void must(int code, const char *what) {
    if (code == ZOK) return;
    fprintf(stderr, "%s: %s\n", what, zerror(code));
    exit(1);
}
#define MUST(call) must(call, #call)

static zhandle_t *open_session(const char *address) {
    zhandle_t *zh = zookeeper_init(address, on_session, 40000, NULL, NULL, 0);
    if (zh == NULL) must(ZSYSTEMERROR, "zookeeper_init");
    sem_wait(&connected);
    return zh;
}

static void print_event(void) {
    sem_wait(&fired);
    puts(event);
}

static void nodes(zhandle_t *zh) {
    char text[64];
    int length = sizeof text;
    struct Stat stat;
    struct String_vector children;
    MUST(zoo_create(zh, "/c", NULL, -1, &ZOO_OPEN_ACL_UNSAFE, ZOO_PERSISTENT, NULL, 0));
    MUST(zoo_wget(zh, "/c", on_node, NULL, text, &length, &stat));
    printf("null data has length %d\n", length);
    MUST(zoo_set2(zh, "/c", "hello", 5, 0, &stat));
    print_event();
    printf("version %d, length %d, again: %s\n", stat.version, stat.dataLength, zerror(zoo_set(zh, "/c", "", 0, 0)));
    MUST(zoo_create2(zh, "/c/n-", "", 0, &ZOO_OPEN_ACL_UNSAFE, ZOO_EPHEMERAL_SEQUENTIAL, text, sizeof text, &stat));
    MUST(zoo_get_children(zh, "/c", 0, &children));
    printf("%s is %s, ours: %d\n", text, children.data[0], stat.ephemeralOwner == zoo_client_id(zh)->client_id);
}

static void multi(zhandle_t *zh) {
    char path[64];
    struct Stat stat;
    zoo_op_t ops[3];
    zoo_op_result_t results[3];
    zoo_create_op_init(&ops[0], "/m", "", 0, &ZOO_OPEN_ACL_UNSAFE, ZOO_PERSISTENT, path, sizeof path);
    zoo_check_op_init(&ops[1], "/m", 7);
    zoo_set_op_init(&ops[2], "/m", "x", 1, -1, &stat);
    int code = zoo_multi(zh, 3, ops, results);
    printf("multi %d: %d %d %d\n", code, results[0].err, results[1].err, results[2].err);
    zoo_check_op_init(&ops[1], "/m", 0);
    MUST(zoo_multi(zh, 3, ops, results));
    printf("multi made %s, version %d\n", path, stat.version);
}

/* The client restores its identity and its watch on a new connection. */
static void reconnect(zhandle_t *zh, zhandle_t *other) {
    struct String_vector children;
    MUST(zoo_add_auth(zh, "digest", "ann:secret", 10, NULL, NULL));
    MUST(zoo_create(zh, "/private", "", 0, &ZOO_CREATOR_ALL_ACL, ZOO_PERSISTENT, NULL, 0));
    printf("a stranger: %s\n", zerror(zoo_set(other, "/private", "", 0, -1)));
    MUST(zoo_wget_children(zh, "/m", on_node, NULL, &children));
    MUST(zoo_create(other, "/cut-now", "", 0, &ZOO_OPEN_ACL_UNSAFE, ZOO_PERSISTENT, NULL, 0));
    sem_wait(&connected);
    MUST(zoo_create(other, "/m/child", "", 0, &ZOO_OPEN_ACL_UNSAFE, ZOO_PERSISTENT, NULL, 0));
    print_event();
    MUST(zoo_set(zh, "/private", "", 0, -1));
}

/* The first address leads through a proxy, and the second does not. */
int main(int argc, char **argv) {
    zoo_set_debug_level(ZOO_LOG_LEVEL_ERROR);
    sem_init(&connected, 0, 0);
    sem_init(&fired, 0, 0);
    zhandle_t *zh = open_session(argv[1]), *other = open_session(argv[2]);
    nodes(zh);
    multi(zh);
    reconnect(zh, other);
    struct Stat stat;
    MUST(zoo_wexists(other, "/c/n-0000000000", on_node, NULL, &stat));
    zookeeper_close(zh);
    print_event();
    return 0;
}
