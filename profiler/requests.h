/* The persistent requests that exist, each with the traffic that starting it causes. */
#pragma once

#include <mpi.h>

#include "counters.h"

#pragma GCC visibility push(hidden)

/* Takes the traffic away from `call`, which made the request. */
void remember_request(MPI_Request request, struct call *call);
/* Counts the request's traffic, and adds its bytes to `call`, which started it. */
void count_start(MPI_Request request, struct call *call);
void forget_request(MPI_Request request);

#pragma GCC visibility pop
