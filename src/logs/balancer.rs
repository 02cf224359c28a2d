//! The access logs of AWS's Application and Classic Load Balancers.

use super::{Entry, Timestamp, Unreadable, split_fields, split_request};

pub(super) fn entry(line: &str) -> Result<Entry<'_>, Unreadable> {
    // An Application Load Balancer starts with the protocol, and gives the time of its answer.
    let is_classic = line.starts_with(|c: char| c.is_ascii_digit());
    let mut fields = split_fields(line).skip(usize::from(!is_classic));
    let fields: [_; 12] = std::array::from_fn(|_| fields.next());
    let Some((request, true)) = fields[11] else {
        return Err("with no request in quotes as the twelfth field");
    };
    let text = |place: usize| fields[place].map_or("", |(text, _)| text);
    // Each of the three times is -1 if the request got no further.
    let mut latency = Some(0.0);
    for place in 4..7 {
        let part = text(place)
            .parse::<f64>()
            .map_err(|_| "with no processing times")?;
        latency = latency.filter(|_| part >= 0.0).map(|sum| sum + part);
    }
    let (method, target) = split_request(request);
    Ok(Entry {
        time: Timestamp::parse(text(0)).ok_or("with no time")?,
        is_timed_at_start: is_classic,
        method,
        target,
        status: text(7).parse().unwrap_or(0),
        latency,
        bytes_up: text(9).parse().ok(),
        bytes_down: text(10).parse().ok(),
        counts_headers: !is_classic,
        retry_after: None,
    })
}
