//! The libraries that move data between ranks.

pub mod mpi;
