//! Fits `time = latency + bytes / bandwidth` by least squares of the relative error, so that small sizes
//! count as much as large ones.

/// The sums over some points that their line follows from. Each point has the weight 1 / time².
#[derive(Clone, Copy, Debug, Default)]
pub struct Sums {
    count: f64,
    one: f64,
    bytes: f64,
    bytes_squared: f64,
    time: f64,
    bytes_time: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct Line {
    pub latency_us: f64,
    pub us_per_byte: f64,
    /// The sum of the squares of the relative errors.
    pub squares: f64,
}

impl Line {
    pub fn time_us(&self, bytes: f64) -> f64 {
        self.latency_us + self.us_per_byte * bytes
    }
}

impl Sums {
    pub fn with(self, &(bytes, time): &(f64, f64)) -> Self {
        let (one, share) = (time.recip(), bytes / time);
        Self {
            count: self.count + 1.0,
            one: self.one + one * one,
            bytes: self.bytes + one * share,
            bytes_squared: self.bytes_squared + share * share,
            time: self.time + one,
            bytes_time: self.bytes_time + share,
        }
    }

    fn determinant(&self) -> f64 {
        self.one * self.bytes_squared - self.bytes * self.bytes
    }

    /// The best line whose latency and slope are not negative. A curve that bends upwards, as when its
    /// data outgrows a cache, would otherwise get a negative latency.
    pub fn line(&self) -> Line {
        let slope = (self.one * self.bytes_time - self.bytes * self.time) / self.determinant();
        let (latency_us, us_per_byte) = match (self.time - slope * self.bytes) / self.one {
            _ if slope.is_nan() || slope <= 0.0 => (self.time / self.one, 0.0),
            ..=0.0 => (0.0, self.bytes_time / self.bytes_squared),
            latency => (latency, slope),
        };
        let squares = self.count - latency_us * self.time - us_per_byte * self.bytes_time;
        Line { latency_us, us_per_byte, squares: squares.max(0.0) }
    }

    /// The standard error of `a · latency + b · slope`, if each point has a relative noise of 1.
    pub fn error_of(&self, a: f64, b: f64) -> f64 {
        let form = a * a * self.bytes_squared - 2.0 * a * b * self.bytes + b * b * self.one;
        (form / self.determinant()).sqrt()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `numpy.polyfit(bytes, times, 1, w=1/times, cov="unscaled")`
    #[test]
    fn a_line_and_its_errors_are_numpys() {
        let sums = [(8.0, 1.0), (512.0, 1.2), (4096.0, 1.9), (65536.0, 17.0)]
            .iter()
            .fold(Sums::default(), Sums::with);
        let ours = [
            sums.line().us_per_byte,
            sums.line().latency_us,
            sums.error_of(0.0, 1.0),
            sums.error_of(1.0, 0.0),
        ];
        for (own, numpy) in
            ours.into_iter().zip([0.00023828934, 1.0164678, 0.0002345042, 0.7404755])
        {
            assert!((own / numpy - 1.0_f64).abs() < 1e-6, "{own} against {numpy}");
        }
    }
}
