//! One measured number, with what is needed to interpret it.

use serde::{Deserialize, Serialize};

/// This metric and the next two each have their own column in the database. Any other metric is
/// stored as a name and a value.
pub const TIME_US: &str = "time_us";
pub const UNI_GBPS: &str = "uni_gbps";
pub const DUPLEX_GBPS: &str = "duplex_gbps";

/// The column, and the provenance entry, that say what carried the bytes.
pub const TRANSPORT: &str = "transport";

/// What the column `chosen` begins with where it names NCCL's own transports.
pub const NCCL_CHOICE: &str = "nccl=";

/// The mean of a case's samples, their 99th percentile, and the time of its very first call.
pub const MEAN_US: &str = "mean_us";
pub const P99_US: &str = "p99_us";
pub const FIRST_US: &str = "first_us";

/// A collective's bus bandwidth, as nccl-tests defines it.
pub const BUSBW_GBPS: &str = "busbw_gbps";

/// The memory that a rank has gained since before `MPI_Init`.
pub const MEMORY_MIB: &str = "memory_mib";

/// The time of a pair of ranks that `links` measured again while all others were idle.
pub const ALONE_US: &str = "alone_us";

/// The direction in which a metric improves.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::EnumString, strum::Display,
)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Better {
    Lower,
    Higher,
}

/// Which ranks a measurement applies to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Scope {
    /// All ranks of the launch together.
    World,
    Rank(u32),
    Pair(u32, u32),
}

/// The value of one metric, with its unit and the ranks that it applies to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Measurement {
    /// The name of what was measured, such as `pack_us`.
    pub metric: String,
    pub value: f64,
    pub unit: String,
    /// `None` for a number that does not rate performance, such as a norm.
    pub better: Option<Better>,
    pub scope: Scope,
}

impl Measurement {
    pub const COLUMNS: [&str; 3] = [TIME_US, UNI_GBPS, DUPLEX_GBPS];

    pub fn has_column(metric: &str) -> bool {
        Self::COLUMNS.iter().any(|column| column.eq_ignore_ascii_case(metric))
    }

    /// A measurement of all ranks together. The unit decides which direction is better: lower for a
    /// time, higher for `%` and for rates such as `GB/s`, and neither for any other unit.
    pub fn new(metric: impl Into<String>, value: f64, unit: &str) -> Self {
        let is_rate = unit.ends_with("/s") || unit == "%";
        let better =
            microseconds_in(unit).map(|_| Better::Lower).or(is_rate.then_some(Better::Higher));
        Self { metric: metric.into(), value, unit: unit.into(), better, scope: Scope::World }
    }

    /// The time of one rank, or of one pair.
    pub fn time_of(scope: Scope, time_us: f64) -> Self {
        Self { scope, ..Self::new(TIME_US, time_us, "us") }
    }
}

/// The units of time, each with its number of microseconds.
pub const TIME_UNITS: [(&str, f64); 7] =
    [("ns", 1e-3), ("us", 1.0), ("µs", 1.0), ("ms", 1e3), ("s", 1e6), ("min", 6e7), ("h", 3.6e9)];

pub fn microseconds_in(unit: &str) -> Option<f64> {
    TIME_UNITS.iter().find(|known| known.0 == unit).map(|known| known.1)
}

/// The middle value, or the mean of the two middle values. An empty slice gives NaN.
pub fn median(values: &[f64]) -> f64 {
    let mut all = match *values {
        [] => return f64::NAN,
        [only] => return only,
        _ => values.to_vec(),
    };
    let (lower, &mut upper, _) = all.select_nth_unstable_by(values.len() / 2, f64::total_cmp);
    let other =
        lower.iter().copied().max_by(f64::total_cmp).filter(|_| values.len().is_multiple_of(2));
    (other.unwrap_or(upper) + upper) / 2.0
}

/// Whether two core-to-core latencies indicate the same machine state, that is, the same placement of virtual
/// cores by the hypervisor. States are three or more times apart, while the latency within one varies by
/// a third.
pub fn is_same_state(one_ns: f64, other_ns: f64) -> bool {
    one_ns.max(other_ns) <= 1.8 * one_ns.min(other_ns)
}
