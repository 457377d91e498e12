//! Wrappers around the libraries that move data between ranks. MPI is the only one.

pub mod mpi;
