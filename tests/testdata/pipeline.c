/* Pipelines so many reads of /slow, says so by a node, and prints how they fared. */
#define THREADED
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <zookeeper/zookeeper.h>

static sem_t connected, answered;
static _Atomic int failed, disconnections;

static void on_session(zhandle_t *zh, int type, int state, const char *path, void *context) {
    if (state == ZOO_CONNECTED_STATE) sem_post(&connected);
    else disconnections++;
}

static void on_data(int code, const char *data, int length, const struct Stat *stat, const void *context) {
    if (code != ZOK) failed++;
    sem_post(&answered);
}

int main(int count, char **arguments) {
    int depth = atoi(arguments[2]);
    zhandle_t *zh = zookeeper_init(arguments[1], on_session, 6000, NULL, NULL, 0);
    if (zh == NULL) return 1;
    sem_wait(&connected);
    if (zoo_create(zh, "/ready/c", NULL, -1, &ZOO_OPEN_ACL_UNSAFE, ZOO_PERSISTENT_SEQUENTIAL, NULL, 0) != ZOK) return 1;
    for (int i = 0; i < depth; i++) {
        if (zoo_aget(zh, "/slow", 0, on_data, NULL) != ZOK) return 1;
    }
    for (int i = 0; i < depth; i++) sem_wait(&answered);
    printf("failed: %d, disconnections: %d\n", failed, disconnections);
    return 0;
}
