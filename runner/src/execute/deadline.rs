//! When a run must stop early: on a signal, at `--deadline`, or before the batch job's time limit.

use std::str::FromStr;
use std::time::{Duration, SystemTime};

use halobench_model::{InvalidInput, invalid};
use jiff::civil::{DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

use crate::signals;
use crate::site::Job;
use crate::yaml::duration;

/// The value of `--deadline`: a duration (`90m`), a time of day (`06:30`) or a date and time.
#[derive(Clone, Debug)]
pub struct Deadline {
    at: SystemTime,
}

impl FromStr for Deadline {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        let zone = TimeZone::system();
        let local = |time: DateTime| Some(time.to_zoned_datetime(zone.clone()).ok()?.timestamp());
        let next = |time: Time| {
            let now = zone.to_datetime(Timestamp::now());
            let today = now.date().to_datetime(time);
            local(if today > now { today } else { today.checked_add(1.day()).ok()? })
        };
        let moment = || {
            text.parse()
                .ok()
                .or_else(|| local(text.parse().ok()?))
                .or_else(|| next(format!("{text:0>5}").parse().ok()?))
        };
        let at = duration(text).ok().map(|time| SystemTime::now() + time).or_else(|| {
            moment()
                .filter(|_| text.contains(':'))
                .and_then(|moment: Timestamp| moment.try_into().ok())
        });
        let at = at.ok_or_else(|| {
            invalid!(
                "`{text}` is neither a duration (90m), a time of day (06:30) nor a date and time"
            )
        })?;
        Ok(Self { at })
    }
}

/// The time at which the run must stop, if there is one, and the reason to show the user.
#[derive(Default)]
pub struct StopTime(Option<(SystemTime, &'static str)>);

impl StopTime {
    /// Takes the earlier of `deadline` and the job's time limit, less a margin, because ending the
    /// ranks and writing the report take time too.
    pub fn new(deadline: Option<&Deadline>) -> Self {
        let now = SystemTime::now();
        let early = |left: Duration, least: u64| {
            now + left.saturating_sub(
                (left / 10).clamp(Duration::from_secs(least), Duration::from_secs(60)),
            )
        };
        let own = deadline.map(|deadline| {
            (early(deadline.at.duration_since(now).unwrap_or_default(), 0), "the deadline is near")
        });
        let limit = Job::current().and_then(|Job { scheduler, id }| {
            Some((early(scheduler.time_left(&id)?, 5), scheduler.names().time_limit_is_near))
        });
        Self(own.into_iter().chain(limit).min())
    }

    /// Why the run must stop now, if it must.
    pub fn reason(&self) -> Option<&'static str> {
        let due = || self.0.filter(|&(at, _)| SystemTime::now() >= at).map(|(_, reason)| reason);
        signals::received().map(|_| "interrupted").or_else(due)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deadline_is_a_duration_or_a_moment() {
        let left = |text: &str| {
            text.parse::<Deadline>()
                .unwrap()
                .at
                .duration_since(SystemTime::now())
                .map(|time| time.as_secs_f64().round())
        };
        assert_eq!(left("90m").unwrap(), 5400.0);
        assert!(left("6:30").unwrap() <= 25.0 * 3600.0);
        assert!(left("2020-01-01T00:00:00Z").is_err());
        assert!("soon".parse::<Deadline>().is_err());
    }
}
