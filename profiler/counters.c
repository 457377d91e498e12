#include "counters.h"

#include <inttypes.h>
#include <pthread.h>

enum {
    SLOTS = 4096,
    /* The other slots keep searches short, and take the rows that sum up what did not fit. */
    MAX_ROWS = 3072,
    MAX_PEERS = 256,
    MAX_EXCHANGE_MESSAGES = 64,
    MAX_STORED_MESSAGES = 1 << 15,
    UNKNOWN = -1,
};

struct key {
    const char *name;
    int numbers[3];
};

struct row {
    struct key key;
    uint64_t calls, bytes, ns;
};

struct table {
    int used;
    struct row rows[SLOTS];
};

/* All exchanges that went to the same peers in the same order, with largest messages of one class. */
struct exchange {
    int size_class, message_count;
    /* Each has the sum of its bytes over all those exchanges. */
    struct message *messages;
    uint64_t calls;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct table calls, collectives, peers, omitted;
static int latest_ranks, latest_octave = UNKNOWN;

/* The messages that have been sent since the rank last waited. */
static struct message pending[MAX_EXCHANGE_MESSAGES];
static int pending_count;
/* In the order in which they first occurred. */
static struct exchange exchanges[MAX_ROWS], *exchange_slots[SLOTS];
static int exchange_count;
static struct message stored[MAX_STORED_MESSAGES];
static int stored_count;

/* 0 for no bytes, and otherwise n for 2^(n-1) bytes and up to twice that. */
static int octave(uint64_t bytes) { return bytes ? 64 - __builtin_clzll(bytes) : 0; }

/* There are four classes in an octave. */
static int size_class(uint64_t bytes) {
    int bits = octave(bytes);
    return bits <= 3 ? (int)bytes : 4 * bits + (int)(bytes >> (bits - 3) & 3);
}

static uint64_t mix(uint64_t hash, uint64_t value) { return (hash ^ value) * 0x9e3779b97f4a7c15u; }

static int first_slot(uint64_t hash) { return (int)(hash >> 40) % SLOTS; }

/* Returns false, and adds nothing, if the key is new and the table has `limit` rows. */
static bool add(struct table *table, int limit, struct row row) {
    const int *numbers = row.key.numbers;
    uint64_t hash = mix(mix(mix(mix(0, (uintptr_t)row.key.name), numbers[0]), numbers[1]), numbers[2]);
    for (int slot = first_slot(hash);; slot = (slot + 1) % SLOTS) {
        struct row *own = &table->rows[slot];
        if (!own->calls) {
            if (table->used >= limit) return false;
            table->used++;
            *own = row;
            return true;
        }
        const int *theirs = own->key.numbers;
        if (own->key.name == row.key.name && theirs[0] == numbers[0] && theirs[1] == numbers[1] &&
            theirs[2] == numbers[2]) {
            own->calls += row.calls;
            own->bytes += row.bytes;
            own->ns += row.ns;
            return true;
        }
    }
}

static void omit(const char *why, uint64_t count, uint64_t bytes) {
    add(&omitted, MAX_ROWS, (struct row){{why, {0}}, count, bytes, 0});
}

static bool is_pending(const struct exchange *exchange, int largest) {
    bool is_same = exchange->size_class == largest && exchange->message_count == pending_count;
    for (int i = 0; is_same && i < pending_count; i++) is_same = exchange->messages[i].peer == pending[i].peer;
    return is_same;
}

/* The entry for the pending messages, or NULL if it is new and there is no room. */
static struct exchange *find_exchange(void) {
    uint64_t hash = 1, most = 0;
    for (int i = 0; i < pending_count; i++) {
        hash = mix(hash, pending[i].peer);
        if (pending[i].bytes > most) most = pending[i].bytes;
    }
    int largest = size_class(most), slot = first_slot(mix(hash, largest));
    for (; exchange_slots[slot]; slot = (slot + 1) % SLOTS)
        if (is_pending(exchange_slots[slot], largest)) return exchange_slots[slot];
    if (exchange_count == MAX_ROWS || stored_count + pending_count > MAX_STORED_MESSAGES) return NULL;
    exchanges[exchange_count] = (struct exchange){largest, pending_count, &stored[stored_count], 0};
    stored_count += pending_count;
    return exchange_slots[slot] = &exchanges[exchange_count++];
}

static void end_exchange(void) {
    if (!pending_count) return;
    struct exchange *exchange = find_exchange();
    if (exchange) exchange->calls++;
    for (int i = 0; i < pending_count; i++) {
        if (exchange) {
            exchange->messages[i].peer = pending[i].peer;
            exchange->messages[i].bytes += pending[i].bytes;
        } else {
            omit("too_varied", 1, pending[i].bytes);
        }
    }
    pending_count = 0;
}

static void count_message(struct message message) {
    if (message.peer < 0) {
        omit("between_groups", 1, message.bytes);
        return;
    }
    struct row row = {{NULL, {message.peer}}, 1, message.bytes, 0};
    if (!add(&peers, MAX_PEERS, row)) {
        row.key.numbers[0] = UNKNOWN;
        add(&peers, MAX_ROWS, row);
    }
    pending[pending_count++] = message;
    if (pending_count == MAX_EXCHANGE_MESSAGES) end_exchange();
}

void count_traffic(const struct call *call) {
    if (call->traffic == NO_TRAFFIC) return;
    pthread_mutex_lock(&lock);
    latest_ranks = call->ranks;
    latest_octave = octave(call->bytes);
    if (call->traffic == MESSAGES) {
        for (int i = 0; i < call->message_count; i++) count_message(call->messages ? call->messages[i] : call->only);
    } else if (call->traffic == COLLECTIVE) {
        struct key key = {call->function, {call->ranks, call->stride, size_class(call->bytes)}};
        if (!add(&collectives, MAX_ROWS, (struct row){key, 1, call->bytes, 0})) omit("too_varied", 1, call->bytes);
    } else {
        omit(call->traffic == ONE_SIDED ? "one_sided" : "between_groups", 1, call->bytes);
    }
    pthread_mutex_unlock(&lock);
}

void count_call(const struct call *call) {
    bool has_size = call->traffic != NO_TRAFFIC || call->bytes;
    struct row row = {{call->function, {call->ranks, has_size ? octave(call->bytes) : UNKNOWN}}, 1, call->bytes, call->ns};
    pthread_mutex_lock(&lock);
    if (call->takes_latest_size) {
        row.key.numbers[0] = call->ranks ? call->ranks : latest_ranks;
        row.key.numbers[1] = latest_octave;
    }
    if (!add(&calls, MAX_ROWS, row)) {
        row.key = (struct key){call->function, {0, UNKNOWN}};
        add(&calls, SLOTS - 1, row);
    }
    if (call->has_waited) end_exchange();
    pthread_mutex_unlock(&lock);
}

/* `fields` names the key's name and then its numbers. NULL leaves one out. */
static void write_table(FILE *file, const char *name, const struct table *table, const char *const fields[3]) {
    const char *comma = "";
    fprintf(file, ",\n\"%s\":[", name);
    for (const struct row *row = table->rows; row < table->rows + SLOTS; row++) {
        if (!row->calls) continue;
        fprintf(file, "%s{\"calls\":%" PRIu64 ",\"bytes\":%" PRIu64 ",\"ns\":%" PRIu64, comma, row->calls, row->bytes, row->ns);
        if (fields[0]) fprintf(file, ",\"%s\":\"%s\"", fields[0], row->key.name);
        for (int i = 0; i < 2; i++)
            if (fields[i + 1] && row->key.numbers[i] != UNKNOWN) fprintf(file, ",\"%s\":%d", fields[i + 1], row->key.numbers[i]);
        fputc('}', file);
        comma = ",";
    }
    fputc(']', file);
}

void write_counters(FILE *file, int rank, int ranks, uint64_t elapsed_ns) {
    pthread_mutex_lock(&lock);
    end_exchange();
    fprintf(file, "{\"rank\":%d,\"ranks\":%d,\"elapsed_ns\":%" PRIu64, rank, ranks, elapsed_ns);
    write_table(file, "calls", &calls, (const char *[]){"function", "ranks", "octave"});
    write_table(file, "collectives", &collectives, (const char *[]){"function", "ranks", "stride"});
    write_table(file, "peers", &peers, (const char *[]){NULL, "peer", NULL});
    write_table(file, "omitted", &omitted, (const char *[]){"why", NULL, NULL});
    fputs(",\n\"exchanges\":[", file);
    for (const struct exchange *own = exchanges; own < exchanges + exchange_count; own++) {
        fprintf(file, "%s{\"calls\":%" PRIu64 ",\"messages\":[", own == exchanges ? "" : ",", own->calls);
        for (int i = 0; i < own->message_count; i++)
            fprintf(file, "%s[%d,%" PRIu64 "]", i ? "," : "", own->messages[i].peer, own->messages[i].bytes);
        fputs("]}", file);
    }
    fputs("]}\n", file);
    pthread_mutex_unlock(&lock);
}
