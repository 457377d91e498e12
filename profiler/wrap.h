/* Defines a function of MPI anew, so that it is timed and counted.
 *
 * Both `MPI_Send` and `PMPI_Send` are defined, and each calls the next library's function of its own
 * name. The Fortran bindings of Open MPI, and some of MPICH's, call only the second. This way no
 * Fortran compiler's names are needed, and another tool that wraps MPI keeps working. */
#pragma once

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

#include "counters.h"

/* It is true from MPI_Init to MPI_Finalize. */
static bool is_recording;
/* An MPI may call its own functions, and those are not the application's calls. */
static _Thread_local bool is_in_mpi __attribute__((tls_model("initial-exec")));

static uint64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

static void *next_definition(void *_Atomic *known, const char *symbol) {
    void *found = atomic_load_explicit(known, memory_order_relaxed);
    if (!found) *known = found = dlsym(RTLD_NEXT, symbol);
    if (!found) {
        fprintf(stderr, "halobench's profiler: the MPI library has no %s\n", symbol);
        abort();
    }
    return found;
}

#define JOIN_EXPANDED(a, b) a##b
#define JOIN(a, b) JOIN_EXPANDED(a, b)
#define LIST(...) __VA_ARGS__

/* The C name is private, because the libraries' headers disagree on `const`. In `body`, `next` is the real function. */
#define DEFINE_SYMBOL(symbol, parameters, body)                  \
    int wrapped_##symbol parameters __asm__(#symbol);            \
    int wrapped_##symbol parameters {                            \
        static void *_Atomic known;                              \
        int(*next) parameters = next_definition(&known, #symbol); \
        LIST body                                                \
    }
#define DEFINE(name, parameters, body) DEFINE_SYMBOL(name, parameters, body) DEFINE_SYMBOL(P##name, parameters, body)

/* `describe` fills in `call` once the real function has succeeded, and so has checked its arguments. */
#define WRAP_EXPANDED(name, parameters, arguments, describe)                   \
    static const char name_of_##name[] = #name;                                \
    DEFINE(name, parameters, (                                                 \
        if (is_in_mpi || !is_recording) return next arguments;                 \
        is_in_mpi = true;                                                      \
        uint64_t start = now_ns();                                             \
        int error = next arguments;                                            \
        struct call call = {.function = name_of_##name, .ns = now_ns() - start}; \
        if (error == MPI_SUCCESS) {                                            \
            describe;                                                          \
            count_traffic(&call);                                              \
        }                                                                      \
        count_call(&call);                                                     \
        free(call.messages);                                                   \
        is_in_mpi = false;                                                     \
        return error;))
#define WRAP(name, parameters, arguments, describe) WRAP_EXPANDED(name, parameters, arguments, describe)
