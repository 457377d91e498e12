//! Estimates latency and peak bandwidth by fitting `time = latency + bytes / bandwidth` to a curve
//! of time against size.

/// The fitted latency and bandwidth, and how well the line matches the points.
#[derive(Clone, Copy, Debug)]
pub struct Fit {
    pub latency_us: f64,
    pub peak_gbps: f64,
    /// The largest relative distance of a point from the line. Caches can make it large.
    pub worst_error: f64,
    pub points: usize,
}

impl Fit {
    /// Fits `(bytes, microseconds)` by relative error, so that small sizes count as much as large
    /// ones. There is no fit with fewer than three points, or if time does not grow with size.
    pub fn of(points: &[(f64, f64)]) -> Option<Self> {
        let sum = |term: fn(f64, f64) -> f64| {
            points.iter().map(|&(x, t)| term(x, t) / (t * t)).sum::<f64>()
        };
        let [one, x, xx, t, xt] =
            [sum(|_, _| 1.0), sum(|x, _| x), sum(|x, _| x * x), sum(|_, t| t), sum(|x, t| x * t)];
        let slope = (one * xt - x * t) / (one * xx - x * x);
        // A curve that bends upwards, as when the data outgrows a cache, can give a negative
        // latency. In that case the line is fitted through the origin instead.
        let (latency_us, slope) = match (t - slope * x) / one {
            latency if latency < 0.0 => (0.0, xt / xx),
            latency => (latency, slope),
        };
        let errors =
            points.iter().map(|&(bytes, time)| ((latency_us + slope * bytes) / time - 1.0).abs());
        let (peak_gbps, worst_error) = (1e-3 / slope, errors.fold(0.0, f64::max));
        let fit = Self { latency_us, peak_gbps, worst_error, points: points.len() };
        (points.len() >= 3 && slope > 0.0 && slope.is_finite()).then_some(fit)
    }
}

#[cfg(test)]
mod tests {
    use super::Fit;

    #[test]
    fn recovers_a_line() {
        let fit = Fit::of(&[8.0, 1e3, 1e5, 1e7].map(|bytes| (bytes, 1.5 + bytes / 12e3))).unwrap();
        assert!((fit.latency_us - 1.5).abs() < 1e-9 && (fit.peak_gbps - 12.0).abs() < 1e-9);
        assert!(Fit::of(&[(1.0, 3.0), (2.0, 2.0), (3.0, 1.0)]).is_none());
    }
}
