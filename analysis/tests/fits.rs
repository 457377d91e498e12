//! Fitting planted curves, whose ranges are known.

use fastrand::Rng;
use halobench_analysis::statistics::{Fit, Reach};

/// The first size of a range, its latency in µs and its bandwidth in GB/s.
type Range = (f64, f64, f64);

const EAGER_AND_RENDEZVOUS: &[Range] = &[(0.0, 0.4, 3.0), (8192.0, 2.5, 12.0)];

fn truth(ranges: &[Range], bytes: f64) -> f64 {
    let (_, latency, rate) = ranges.iter().rfind(|range| range.0 <= bytes).unwrap();
    latency + bytes / rate / 1e3
}

fn normal(random: &mut Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
}

/// From 8 B to 4 MiB, with 3% noise in each time and `shift` in each launch as a whole.
fn fitted(ranges: &[Range], repeats: usize, shift: f64, seed: u64) -> Fit {
    let (mut random, mut levels) = (Rng::with_seed(seed), vec![0.0; repeats]);
    let shifts = Vec::from_iter((0..repeats).map(|_| shift * normal(&mut random)));
    let point = |power: i32| {
        let bytes = 2_f64.powi(power);
        let times = Vec::from_iter(
            shifts
                .iter()
                .map(|shift| truth(ranges, bytes) * (shift + 0.03 * normal(&mut random)).exp()),
        );
        let median = halobench_model::median(&times);
        levels
            .iter_mut()
            .zip(times)
            .for_each(|(level, time)| *level += (time / median).ln() / 20.0);
        (bytes, median)
    };
    let points = Vec::from_iter((3..=22).map(point));
    Fit::of(&points, &levels).unwrap()
}

#[test]
fn exact_times_give_exact_ranges_and_hockneys_size() {
    let points = Vec::from_iter(
        (3..=22)
            .map(|power| 2_f64.powi(power))
            .map(|bytes| (bytes, truth(EAGER_AND_RENDEZVOUS, bytes))),
    );
    let fit = Fit::of(&points, &[]).unwrap();
    assert_eq!(
        Vec::from_iter(fit.segments.iter().map(|own| own.bytes)),
        [[8.0, 4096.0], [8192.0, 4194304.0]]
    );
    assert!((fit.half_peak_bytes().unwrap() - 2.5 * 12e3).abs() < 1e-3);
    let reaches = [4.0, 100.0, 6000.0, 1e7].map(|bytes| fit.time_us(bytes).1);
    assert_eq!(
        reaches,
        [Reach::Extrapolated, Reach::Within, Reach::BetweenRanges, Reach::Extrapolated]
    );
    let (between, _) = fit.time_us(6000.0);
    assert!((between.low - 2.4).abs() < 1e-3 && (between.high - 3.0).abs() < 1e-3, "{between:?}");

    let quick_eager = Vec::from_iter(
        points
            .iter()
            .map(|&(bytes, _)| (bytes, truth(&[(0.0, 0.3, 30.0), (8192.0, 2.5, 12.0)], bytes))),
    );
    let fit = Fit::of(&quick_eager, &[]).unwrap();
    let half = fit.half_peak_bytes().unwrap();
    assert!(
        (half - 30e3).abs() < 1e-3,
        "eager messages pass 6 GB/s at 2 KiB, but the answer is not {half}"
    );

    let flat = Fit::of(&[(8.0, 1.0), (16.0, 1.01), (32.0, 0.99)], &[]).unwrap();
    assert!(flat.peak_gbps().is_none() && Fit::of(&points[..2], &[]).is_none());
}

#[test]
fn planted_ranges_are_found_within_a_tenth_and_one_size() {
    let planted: [&[Range]; 5] = [
        &[(0.0, 1.5, 10.0)],
        EAGER_AND_RENDEZVOUS,
        // Here the curve only bends.
        &[(0.0, 1.0, 4.0), (16384.0, 3.5, 10.0)],
        &[(0.0, 1.8, 5.0), (32768.0, 9.0, 23.0)],
        &[(0.0, 0.2, 0.8), (1024.0, 1.5, 5.0), (65536.0, 25.0, 11.0)],
    ];
    for (ranges, repeats) in planted.into_iter().flat_map(|ranges| [(ranges, 1), (ranges, 3)]) {
        let is_found = |seed: &u64| {
            let fit = fitted(ranges, repeats, 0.0, *seed);
            let is_near = |own: f64, planted: f64| (own / planted - 1.0).abs() <= 0.1;
            fit.segments.len() == ranges.len()
                && fit.segments.iter().zip(ranges).all(|(own, &(first, latency, rate))| {
                    (own.bytes[0] / first.max(8.0)).log2().abs() <= 1.0
                        && is_near(own.latency_us.value, latency)
                        && is_near(own.bandwidth_gbps.value, rate)
                })
        };
        let found = (0..200).filter(is_found).count();
        println!("{ranges:?}, {repeats} repeats: {found} of 200");
        assert!(found >= if repeats == 1 { 180 } else { 190 }, "{ranges:?}: {found}");
    }
}

#[test]
fn intervals_hold_the_truth_also_where_whole_launches_are_slow() {
    for (repeats, shift) in [(1, 0.0), (3, 0.0), (5, 0.06)] {
        let mut held = [0; 3];
        for seed in 0..400 {
            let fit = fitted(EAGER_AND_RENDEZVOUS, repeats, shift, seed);
            let intervals = [
                fit.segments[0].latency_us,
                fit.segments.last().unwrap().bandwidth_gbps,
                fit.time_us(8e6).0,
            ];
            for ((count, interval), truth) in
                held.iter_mut().zip(intervals).zip([0.4, 12.0, truth(EAGER_AND_RENDEZVOUS, 8e6)])
            {
                *count += usize::from((interval.low..=interval.high).contains(&truth));
            }
        }
        println!("{repeats} repeats, shift {shift}: {held:?} of 400");
        assert!(held.iter().all(|&count| count >= 364), "{held:?}");
    }
}

#[test]
fn a_prediction_covers_a_measured_size_that_the_line_misses() {
    let time = |bytes: f64| 1.0 + bytes / if bytes > 1.5e6 { 2.5e3 } else { 1e4 };
    let points =
        Vec::from_iter((3..=22).map(|power| 2_f64.powi(power)).map(|bytes| (bytes, time(bytes))));
    let fit = Fit::of(&points, &[0.0; 3]).unwrap();
    for (bytes, time) in points {
        let own = fit.time_us(bytes).0;
        assert!(own.low <= time * 1.000_001 && time <= own.high * 1.000_001, "{bytes}: {own:?}");
    }
}
