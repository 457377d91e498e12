//! The headings of the metrics' columns in an exported CSV, such as `p99_us` or `gflops (GFLOP/s)`. A heading
//! has the unit unless the name tells it, and the better direction unless the unit tells it.

use std::sync::LazyLock;

use halobench_model::Measurement;
use regex::Regex;

use super::typed_row::{is_column, is_remark};
use crate::AUTO_MARGIN;

const UNITS: [(&str, &str); 5] =
    [("_us", "us"), ("_gbps", "GB/s"), ("_percent", "%"), ("_mib", "MiB"), ("_per_s", "1/s")];
const NO_DIRECTION: &str = "neither";

static WITH_UNIT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(.+?) \((.*)\)(?: (lower|higher|neither))?$").expect("a valid pattern")
});

/// The metric that a column of an export stands for, if it is one. Its value is meaningless.
pub(super) fn metric_of(heading: &str) -> Option<Measurement> {
    let Some(parts) = WITH_UNIT.captures(heading) else {
        let (lower, unit) =
            (heading.to_lowercase(), UNITS.iter().find(|own| heading.ends_with(own.0)));
        let is_metric = !heading.is_empty()
            && !is_column(&lower.replace([' ', '-'], "_"))
            && !is_remark(&lower)
            && lower != AUTO_MARGIN;
        return is_metric.then(|| Measurement::new(heading, 0.0, unit.map_or("", |own| own.1)));
    };
    let usual = Measurement::new(&parts[1], 0.0, &parts[2]);
    Some(Measurement {
        better: parts.get(3).map_or(usual.better, |word| word.as_str().parse().ok()),
        ..usual
    })
}

pub fn metric_heading(Measurement { metric, unit, better, .. }: &Measurement) -> String {
    let direction = better.map_or(NO_DIRECTION.into(), |better| better.to_string());
    let is_read_back = |heading: &String| {
        metric_of(heading)
            .is_some_and(|own| (&own.metric, &own.unit, &own.better) == (metric, unit, better))
    };
    let heading = [metric.clone(), format!("{metric} ({unit})")].into_iter().find(is_read_back);
    // A header is recognised before it is parsed as CSV, so its cells must need no quotes.
    heading.unwrap_or(format!("{metric} ({unit}) {direction}")).replace([',', '"', '\n'], " ")
}

#[cfg(test)]
mod tests {
    use halobench_model::Better;

    use super::*;

    #[test]
    fn a_heading_is_as_short_as_gives_the_metric_back() {
        let new = |name, unit| Measurement::new(name, 0.0, unit);
        for (metric, heading) in [
            (new("p99_us", "us"), "p99_us"),
            (new("l2", ""), "l2"),
            (new("GFlops", "GFLOP/s"), "GFlops (GFLOP/s)"),
            (new("size", ""), "size ()"),
            (Measurement { better: Some(Better::Higher), ..new("score", "") }, "score () higher"),
            (Measurement { better: None, ..new("step_us", "us") }, "step_us (us) neither"),
        ] {
            assert_eq!((&*metric_heading(&metric), metric_of(heading)), (heading, Some(metric)));
        }
    }
}
