#include "communicators.h"

#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int keyval;
static MPI_Group world_group;
static struct communicator *world;

static int forget(MPI_Comm comm, int key, void *value, void *state) {
    (void)comm, (void)key, (void)state;
    struct communicator *own = value;
    PMPI_Group_free(&own->peers);
    free(own->neighbors);
    free(own);
    return MPI_SUCCESS;
}

static void list_neighbors(struct communicator *own, MPI_Comm comm) {
    int topology, count, sources, is_weighted;
    PMPI_Topo_test(comm, &topology);
    if (topology == MPI_CART) {
        PMPI_Cartdim_get(comm, &count);
        own->neighbor_count = 2 * count;
        own->neighbors = calloc(2 * count + 1, sizeof(int));
        for (int axis = 0; axis < count; axis++)
            PMPI_Cart_shift(comm, axis, 1, &own->neighbors[2 * axis], &own->neighbors[2 * axis + 1]);
    } else if (topology == MPI_GRAPH) {
        PMPI_Graph_neighbors_count(comm, own->rank, &own->neighbor_count);
        own->neighbors = calloc(own->neighbor_count + 1, sizeof(int));
        PMPI_Graph_neighbors(comm, own->rank, own->neighbor_count, own->neighbors);
    } else if (topology == MPI_DIST_GRAPH) {
        PMPI_Dist_graph_neighbors_count(comm, &sources, &count, &is_weighted);
        own->neighbor_count = count;
        own->neighbors = calloc(count + 1, sizeof(int));
        int *unused = calloc(2 * sources + count + 1, sizeof(int));
        PMPI_Dist_graph_neighbors(comm, sources, unused, unused + sources, count, own->neighbors, unused + 2 * sources);
        free(unused);
    }
}

static struct communicator *describe(MPI_Comm comm) {
    struct communicator *own = calloc(1, sizeof *own);
    int is_inter, likeness;
    PMPI_Comm_rank(comm, &own->rank);
    PMPI_Comm_size(comm, &own->size);
    PMPI_Comm_test_inter(comm, &is_inter);
    own->is_inter = is_inter;
    (is_inter ? PMPI_Comm_remote_group : PMPI_Comm_group)(comm, &own->peers);
    PMPI_Group_compare(own->peers, world_group, &likeness);
    own->has_world_order = likeness == MPI_IDENT;
    own->stride = 1;
    if (!is_inter) {
        if (own->size > 1 && likeness == MPI_UNEQUAL)
            own->stride = abs(world_rank(own, own->size - 1) - world_rank(own, 0)) / (own->size - 1);
        list_neighbors(own, comm);
    }
    return own;
}

void start_communicators(void) {
    PMPI_Comm_group(MPI_COMM_WORLD, &world_group);
    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, forget, &keyval, NULL);
    world = describe(MPI_COMM_WORLD);
}

struct communicator *communicator(MPI_Comm comm) {
    if (comm == MPI_COMM_WORLD) return world;
    struct communicator *own;
    int is_known;
    /* Two threads must not both set the attribute, since the second would free the first's. */
    pthread_mutex_lock(&lock);
    PMPI_Comm_get_attr(comm, keyval, &own, &is_known);
    if (!is_known) PMPI_Comm_set_attr(comm, keyval, own = describe(comm));
    pthread_mutex_unlock(&lock);
    return own;
}

int world_rank(struct communicator *own, int peer) {
    if (own->has_world_order) return peer;
    unsigned long long entry = own->remembered[peer % REMEMBERED_PEERS];
    if (entry >> 32 == peer + 1u) return (int)entry;
    int found;
    PMPI_Group_translate_ranks(own->peers, 1, &peer, world_group, &found);
    own->remembered[peer % REMEMBERED_PEERS] = (peer + 1ull) << 32 | (unsigned)found;
    return found;
}
