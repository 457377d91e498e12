//! Dates in ISO 8601, and as spreadsheets write them. One with no offset is taken to be in UTC.

use halobench_model::{InvalidInput, invalid};
use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::TimeZone;

/// The order of a date such as `3/4/2024`, as its format.
pub type Order = &'static str;

const ORDERS: [Order; 2] = ["%m/%d/%Y", "%d/%m/%Y"];

fn in_form(text: &str, form: &str) -> Option<DateTime> {
    let (day, clock) = text.split_once(' ').unwrap_or((text, "00:00"));
    let mut clocks = ["%H:%M", "%H:%M:%S%.f", "%I:%M %p", "%I:%M:%S %p"].into_iter();
    let day = Date::strptime(form, day).ok().filter(|day| day.year() > 1900)?;
    Some(day.to_datetime(clocks.find_map(|form| Time::strptime(form, clock).ok())?))
}

/// The order of day and month, if `text` is a date in only one of the two.
pub fn evident_order(text: &str) -> Option<Order> {
    match ORDERS.map(|order| in_form(text, order)) {
        [Some(_), None] => Some(ORDERS[0]),
        [None, Some(_)] => Some(ORDERS[1]),
        _ => None,
    }
}

/// `order` is that of the file's dates, if any of them tells it.
pub fn parse(text: &str, order: Option<Order>) -> Result<Timestamp, InvalidInput> {
    let with_slashes = match (order, ORDERS.map(|order| in_form(text, order))) {
        (_, [None, None]) => None,
        (Some(order), _) => Some(in_form(text, order).ok_or_else(|| {
            invalid!("`{text}` has its day and month in another order than the file's other dates")
        })?),
        (None, [one, other]) if one == other => one,
        (None, _) => {
            return Err(invalid!(
                "`{text}` may have its day or its month first; write it as 2024-03-31"
            ));
        }
    };
    let local = || with_slashes.or(in_form(text, "%d.%m.%Y")).or(in_form(text, "%Y/%m/%d"));
    let in_utc = |time: DateTime| Some(time.to_zoned_datetime(TimeZone::UTC).ok()?.timestamp());
    let date = text.parse().ok().or_else(|| in_utc(text.parse().ok().or_else(local)?));
    date.ok_or_else(|| {
        invalid!("`{text}` is not a date such as 2024-03-31 or 2024-03-31T02:00:00Z")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn day_and_month_are_never_guessed() {
        let read =
            |text, other| parse(text, evident_order(other)).map(|date| date.to_string()).ok();
        assert_eq!(read("4/2/2024 2:05 PM", "3/31/2024").unwrap(), "2024-04-02T14:05:00Z");
        assert_eq!(read("4/2/2024 14:05:09", "31/03/2024").unwrap(), "2024-02-04T14:05:09Z");
        assert_eq!(read("4/4/2024", "").unwrap(), "2024-04-04T00:00:00Z");
        assert_eq!(
            [read("4/2/2024", "1/2/2024"), read("13/2/2024", "3/31/2024"), read("3/31/24", "")],
            [None, None, None]
        );
    }
}
