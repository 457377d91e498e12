#include "requests.h"

#include <pthread.h>
#include <stdlib.h>

/* A prime, since Open MPI's handles are addresses with a common step. */
enum { BUCKETS = 4093 };

struct entry {
    MPI_Request request;
    struct call call;
    struct entry *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct entry *buckets[BUCKETS];

/* The link that points to the request's entry, or to NULL. */
static struct entry **link_to(MPI_Request request) {
    struct entry **link = &buckets[(uintptr_t)request % BUCKETS];
    while (*link && (*link)->request != request) link = &(*link)->next;
    return link;
}

void remember_request(MPI_Request request, struct call *call) {
    struct entry *entry = malloc(sizeof *entry);
    *entry = (struct entry){request, *call, NULL};
    *call = (struct call){.function = call->function, .ns = call->ns, .ranks = call->ranks};
    pthread_mutex_lock(&lock);
    *link_to(request) = entry;
    pthread_mutex_unlock(&lock);
}

void count_start(MPI_Request request, struct call *call) {
    pthread_mutex_lock(&lock);
    const struct entry *entry = *link_to(request);
    pthread_mutex_unlock(&lock);
    if (!entry) return;
    count_traffic(&entry->call);
    call->bytes += entry->call.bytes;
    call->ranks = entry->call.ranks;
}

void forget_request(MPI_Request request) {
    pthread_mutex_lock(&lock);
    struct entry **link = link_to(request), *entry = *link;
    if (entry) *link = entry->next;
    pthread_mutex_unlock(&lock);
    if (entry) free(entry->call.messages);
    free(entry);
}
