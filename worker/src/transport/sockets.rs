//! Counts the bytes that this process has written to its TCP sockets, whichever library owns them.

use std::ffi::c_int;
use std::fs;
use std::mem::ManuallyDrop;
use std::net::TcpStream;
use std::os::fd::{FromRawFd, RawFd};

/// The position of `tcpi_bytes_acked` in the kernel's `tcp_info`, in words of eight bytes.
const BYTES_ACKED: usize = 15;

fn acknowledged(socket: RawFd) -> Option<u64> {
    let mut info = [0_u64; BYTES_ACKED + 1];
    let mut length = size_of_val(&info) as libc::socklen_t;
    // SAFETY: the kernel writes at most `length` bytes, and fails for anything but a TCP socket.
    let status = unsafe {
        libc::getsockopt(
            socket,
            libc::IPPROTO_TCP,
            libc::TCP_INFO,
            info.as_mut_ptr().cast(),
            &mut length,
        )
    };
    (status == 0).then_some(info[BYTES_ACKED])
}

fn written(socket: RawFd) -> Option<u64> {
    loop {
        let (before, mut queued): (_, c_int) = (acknowledged(socket)?, 0);
        // SAFETY: on a socket this request writes one `int`.
        unsafe { libc::ioctl(socket, libc::TIOCOUTQ, &mut queued) };
        // An acknowledgement in between would make its bytes count twice, or not at all.
        if acknowledged(socket)? == before {
            return Some(before + queued as u64);
        }
    }
}

fn stays_on_host(socket: RawFd) -> Option<bool> {
    // SAFETY: the descriptor is only asked for its addresses, and is not closed.
    let stream = ManuallyDrop::new(unsafe { TcpStream::from_raw_fd(socket) });
    let peer = stream.peer_addr().ok()?.ip();
    Some(peer.is_loopback() || peer == stream.local_addr().ok()?.ip())
}

/// The bytes for this host, and those for other hosts.
pub fn bytes_written() -> [u64; 2] {
    let entries = fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let descriptors = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let mut sums = [0; 2];
    for (bytes, is_local) in
        descriptors.filter_map(|own| Some((written(own)?, stays_on_host(own)?)))
    {
        sums[usize::from(!is_local)] += bytes;
    }
    sums
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn bytes_count_as_soon_as_they_are_written() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut stream = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let [local, remote] = bytes_written();
        stream.write_all(&[7; 5000]).unwrap();
        assert_eq!(bytes_written(), [local + 5000, remote]);
    }
}
