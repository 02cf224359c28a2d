//! The common and combined log formats of nginx and Apache, with the fields that people add.

use super::{Entry, Tally, Timestamp, Unreadable, split_fields, split_request};

pub(super) fn entry<'a>(line: &'a str, tally: &mut Tally) -> Result<Entry<'a>, Unreadable> {
    let (before, rest) = line.split_once(']').ok_or("with no time in brackets")?;
    let time = before
        .rsplit_once('[')
        .and_then(|(_, time)| Timestamp::parse(time));
    let mut fields = split_fields(rest).skip_while(|(_, is_quoted)| !is_quoted);
    let (request, _) = fields.next().ok_or("with no request in quotes")?;
    let (method, target) = split_request(request);
    let status = fields.next().and_then(|(status, _)| status.parse().ok());
    let (bytes, _) = fields.next().ok_or("that end before the size")?;
    let mut entry = Entry {
        time: time.ok_or("with no time in brackets")?,
        method,
        target,
        status: status
            .filter(|status| *status < 600)
            .ok_or("with no status")?,
        bytes_down: if bytes == "-" {
            Some(0)
        } else {
            bytes.parse().ok()
        },
        ..Entry::default()
    };
    if line.starts_with('[') && bytes.parse::<u64>().is_err() {
        read_envoy(&mut entry, fields);
    } else {
        read_extras(&mut entry, fields, tally);
    }
    Ok(entry)
}

/// Envoy's default format starts with the time. After the status and some flags come the bytes
/// received, the bytes sent and the milliseconds taken.
fn read_envoy<'a>(entry: &mut Entry<'_>, fields: impl Iterator<Item = (&'a str, bool)>) {
    let mut numbers =
        fields.filter_map(|(field, is_quoted)| field.parse::<u64>().ok().filter(|_| !is_quoted));
    if let [Some(received), Some(sent), Some(millis)] =
        [numbers.next(), numbers.next(), numbers.next()]
    {
        entry.bytes_up = Some(received);
        entry.bytes_down = Some(sent);
        entry.latency = Some(millis as f64 / 1e3);
        entry.is_timed_at_start = true;
    }
}

/// Neither server has a standard place for these, so each is known by its name or its form.
fn read_extras<'a>(
    entry: &mut Entry<'_>,
    fields: impl Iterator<Item = (&'a str, bool)>,
    tally: &mut Tally,
) {
    let (mut whole_numbers, mut first_whole) = (0, None);
    for (field, _) in fields {
        // Traefik ends a line with this, and its bare number counts requests.
        if let Some(Ok(millis)) = field.strip_suffix("ms").map(str::parse::<u32>) {
            entry.latency = Some(f64::from(millis) / 1e3);
            entry.is_timed_at_start = true;
        }
        let (name, value) = field.split_once('=').unwrap_or(("", field));
        let Some(number) = value
            .trim_matches('"')
            .parse::<f64>()
            .ok()
            .filter(|number| (0.0..1e10).contains(number))
        else {
            continue;
        };
        match name {
            "rt" | "request_time" => entry.latency = Some(number),
            "request_length" => entry.bytes_up = Some(number as u64),
            "retry_after" => entry.retry_after = Some(number),
            "" | "msec" if value.contains('.') && number > 6e8 => {
                entry.time = Timestamp::of_number(number).unwrap_or(entry.time)
            }
            // A $gzip_ratio has two decimals.
            "" if let Some((_, decimals)) = value.split_once('.') => {
                let is_request_time = decimals.len() >= 3 && entry.latency.is_none();
                if is_request_time {
                    tally.note("The first bare number with three decimals is taken as nginx's $request_time.");
                    entry.latency = Some(number);
                }
            }
            "" => {
                whole_numbers += 1;
                first_whole.get_or_insert(number);
            }
            _ => {}
        }
    }
    if let (None, 1, Some(micros)) = (entry.latency, whole_numbers, first_whole) {
        tally.note(
            "The whole number at the end of a line is taken as Apache's %D, in microseconds.",
        );
        entry.latency = Some(micros / 1e6);
        entry.is_timed_at_start = true;
    }
}
