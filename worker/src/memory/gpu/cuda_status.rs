//! Turns the statuses of CUDA's driver into errors.

/// Calls the driver, and turns its status into an error that names the call.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {
        match sys::$function($($argument),*) {
            sys::CUresult::CUDA_SUCCESS => Ok(()),
            error => Err(halobench_model::unavailable!("{}: {error:?}", stringify!($function))),
        }
    };
}
pub(super) use call;
