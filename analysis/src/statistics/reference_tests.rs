//! Each statistic against SciPy 1.17, with the call that gave the value. There `a` and `b` are the two
//! samples below, and `la` and `lb` their logarithms.

use super::criteria::t_quantile;
use super::estimate::Mean;
use super::gate::drift::fit;
use super::summaries::deviation_from_distances;
use super::*;

const A: [f64; 10] = [10.2, 9.8, 10.5, 10.1, 9.9, 10.4, 10.0, 10.3, 9.7, 10.6];
const B: [f64; 10] = [11.1, 10.4, 11.9, 10.7, 11.3, 11.0, 11.6, 10.9, 10.8, 11.2];

#[track_caller]
fn agree<const N: usize>(ours: [f64; N], theirs: [f64; N]) {
    assert!(ours.iter().zip(theirs).all(|(a, b)| (a / b - 1.0).abs() < 1e-6), "{ours:?}");
}

fn sample(run: i64, times: &[f64]) -> Sample {
    let observed = |time: &f64| Observation { log: time.ln(), ..Observation::default() };
    (1..).zip(times).map(|(repeat, time)| ((run, repeat), observed(time))).collect()
}

fn interval(estimate: &Estimate) -> [f64; 2] {
    let judgement = estimate.judge(Criteria::fixed(0.05, 1));
    [judgement.low.unwrap(), judgement.high.unwrap()]
}

fn paired(baseline: &[f64], candidate: &[f64]) -> Estimate {
    Estimate::between(&sample(1, baseline), &sample(1, candidate), false).unwrap()
}

#[test]
fn quantiles_of_t() {
    // t.isf(tail, freedom)
    let ours =
        [(0.05, 2.0), (0.05 / 24.0, 9.0), (1e-4, 30.0)].map(|(tail, own)| t_quantile(tail, own));
    agree(ours, [2.919985580, 3.807878445, 4.233985957]);
}

#[test]
fn the_paired_test() {
    // exp(ttest_rel(lb, la).confidence_interval(0.9)), and gmean(b / a)
    agree(interval(&paired(&A, &B)), [1.0692191, 1.11585079]);
    agree([paired(&A, &B).log_ratio().exp()], [1.092286126]);
}

#[test]
fn points_together_count_each_launch_once() {
    let reversed = Vec::from_iter(A.into_iter().rev());
    let overall = Estimate::overall(&[&paired(&A, &B), &paired(&A, &reversed)]);
    // exp(ttest_1samp((lb - la + la[::-1] - la) / 2, 0).confidence_interval(0.9))
    agree(interval(&overall), [1.02747062, 1.06308259]);
}

#[test]
fn welchs_test() {
    let estimate = Estimate::between(&sample(1, &A), &sample(2, &B[..6]), false).unwrap();
    // ttest_ind(lb[:6], la, equal_var=False): df, and the difference over the statistic
    let error = estimate.error().unwrap();
    agree([error.freedom, error.size], [7.537816751, 0.021146189]);
}

#[test]
fn yuens_test() {
    let differences =
        Vec::from_iter((0..10).map(|index| ((1, index as i64), (B[index] / A[index]).ln())));
    let estimate =
        Estimate { differences: Some(Mean::trimmed(&differences, 1.0)), ..Estimate::default() };
    // exp(ttest_ind(lb - la, zeros(10), equal_var=False, trim=0.3).confidence_interval(0.9))
    agree(interval(&estimate), [1.02755566, 1.1358393]);
}

#[test]
fn robust_summaries() {
    // trim_mean(b, 0.2), and median_abs_deviation(b, scale="normal")
    let distances = B.map(|time| (time - halobench_model::median(&B)).abs());
    agree([trimmed_mean(&B), deviation_from_distances(&distances)], [11.05, 0.370650555]);
}

#[test]
fn the_noise_of_nights_is_that_of_their_distribution() {
    use statrs::distribution::{ContinuousCDF, Normal};
    // The steps are the quantiles of norm(scale=sqrt(2)), as between nights with a deviation of 1.
    let step =
        |index| Normal::new(0.0, 2_f64.sqrt()).unwrap().inverse_cdf((f64::from(index) + 0.5) / 1e4);
    let nights =
        (0..10_000).scan(0.0, |night, index| Some(std::mem::replace(night, *night + step(index))));
    assert!((nightly_noise(&Vec::from_iter(nights)) - 1.0).abs() < 2e-3);
}

#[test]
fn fitted_lines() {
    // polyfit(bytes, times, 1, w=1 / times)
    let line =
        Fit::of(&[(8.0, 1.1), (1024.0, 1.3), (65536.0, 9.0), (1048576.0, 101.0)], &[]).unwrap();
    agree(
        [line.segments[0].latency_us.value, line.segments[0].bandwidth_gbps.value],
        [1.147445927, 9.660935464],
    );
    // linregress(arange(10) / 9, lb): the slope and its error
    let (rise, squares) = fit(&B.map(f64::ln), 0, 9);
    agree([rise, (squares / 8.0 / (82.5 / 81.0)).sqrt()], [0.006621757545, 0.041253483]);
}
