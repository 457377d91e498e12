//! Seeded noise.

pub struct Noise(pub fastrand::Rng);

impl Noise {
    pub fn normal(&mut self, deviation: f64) -> f64 {
        let radius = (-2.0 * (1.0 - self.0.f64()).ln()).sqrt();
        deviation * radius * (std::f64::consts::TAU * self.0.f64()).cos()
    }

    /// With three degrees of freedom.
    pub fn student(&mut self, scale: f64) -> f64 {
        self.normal(scale) / ((0..3).map(|_| self.normal(1.0).powi(2)).sum::<f64>() / 3.0).sqrt()
    }

    pub fn happens(&mut self, chance: f64) -> bool {
        self.0.f64() < chance
    }
}

pub fn share(trials: usize, mut happens: impl FnMut(&mut Noise) -> bool) -> f64 {
    let mut noise = Noise(fastrand::Rng::with_seed(5));
    let share = (0..trials).filter(|_| happens(&mut noise)).count() as f64 / trials as f64;
    println!("{share}");
    share
}
