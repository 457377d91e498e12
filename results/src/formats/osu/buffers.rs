//! Where the buffers of an OSU test are.

use halobench_model::{Key, Parameters, Workload};

use super::title::Title;
use crate::formats::table::set_variant;

/// The send and the receive buffer, each by OSU's letters: `H` for the host, `D` for the device, and
/// `M`, `MD` or `MH` for managed memory.
#[derive(Clone, Copy, PartialEq)]
pub struct Buffers([&'static str; 2]);

impl Buffers {
    fn of(letters: [&str; 2]) -> Option<Self> {
        let known = |own: &str| {
            ["H", "D", "M", "MD", "MH"]
                .into_iter()
                .find(|&known| known == own.trim_matches(['(', ')']))
        };
        Some(Self([known(letters[0])?, known(letters[1])?]))
    }

    pub fn in_header(words: &[&str]) -> Option<Self> {
        match *words {
            ["Send", "Buffer", "on", _, send, "and", .., receive]
            | ["Rank", "0", "Memory", "on", _, send, "and", .., receive] => {
                Self::of([send, receive])
            }
            _ => None,
        }
    }

    /// Reads a command line that was echoed, such as `osu_bw D D` or `osu_allreduce -d managed`.
    /// Recent releases print no header line for their buffers.
    pub fn in_command(words: &[&str]) -> Option<Self> {
        let at_end = words.windows(2).rev().find_map(|pair| Self::of([pair[0], pair[1]]));
        at_end.or(words.windows(2).any(|pair| pair == ["-d", "managed"]).then_some(Self(["M"; 2])))
    }
}

pub fn set_buffers(case: &mut Parameters, title: &Title, buffers: Option<Buffers>) {
    let accelerator = title.accelerator.as_deref();
    // A point-to-point test of MPI names the GPU that it was built for, wherever its buffers are.
    let uses_it = title.workload == Workload::Collective || title.method.is_some();
    let implied = match accelerator {
        None => Some(["H"; 2]),
        Some(name) if name.contains("managed") => Some(["M"; 2]),
        Some(_) => uses_it.then_some(["D"; 2]),
    };
    let buffers = buffers.map(|buffers| buffers.0).or(implied);
    let route = match buffers {
        Some(["H", "H"]) => return,
        Some(["H", _]) => Some("host-to-device"),
        Some([_, "H"]) => Some("device-to-host"),
        Some(_) => title.method.is_none().then_some("aware"),
        None => None,
    };
    case.set(Key::Route, route);
    // Where the title names no vendor, the backend stays unknown.
    let backend = match accelerator {
        Some("cuda" | "cuda managed") => Some("cuda"),
        Some("rocm" | "hip") => Some("hip"),
        Some(other @ ("openacc" | "sycl")) => {
            set_variant(case, "accelerator", other);
            None
        }
        _ => None,
    };
    case.set(Key::Backend, backend.filter(|_| buffers.is_some()));
    if let Some(letters) = buffers.filter(|both| both.iter().any(|own| own.starts_with('M'))) {
        set_variant(case, "managed", letters.join("-"));
    }
}
