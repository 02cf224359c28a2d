//! Remembers the size of the last status answer, since most are like the one before.

use super::Format;
use crate::protocol::{Body, HttpDate, JobId, JobView, Response, RetryAfter, Rewrites};
use crate::time::Duration;

/// All of a status answer but its id, ETag and dates, whose widths are fixed.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Shape {
    status: u16,
    has_etag: bool,
    retry_after: Option<RetryAfter>,
    job: Option<JobView>,
}

#[derive(Debug)]
pub struct Sizes {
    pub format: Format,
    last: Option<(Shape, u64)>,
}

impl Sizes {
    pub fn new(format: Format) -> Self {
        Self { format, last: None }
    }

    #[inline]
    pub fn of_response(&mut self, response: &Response) -> u64 {
        let job = match &response.body {
            _ if response.rewrites != Rewrites::NONE
                || response.allowance.is_some()
                || response.date.is_none() =>
            {
                return self.format.response_bytes(response);
            }
            Body::Job(job) => Some(JobView {
                id: JobId::default(),
                updated_at: Duration::ZERO,
                ..*job
            }),
            Body::Empty => None,
            _ => return self.format.response_bytes(response),
        };
        let undated = |hint| {
            if let RetryAfter::Date(_) = hint {
                RetryAfter::Date(HttpDate(0))
            } else {
                hint
            }
        };
        let shape = Shape {
            status: response.status,
            has_etag: response.etag.is_some(),
            retry_after: response.retry_after.map(undated),
            job,
        };
        let bytes = match self.last {
            Some((last, bytes)) if last == shape => bytes,
            _ => {
                self.last
                    .insert((shape, self.format.response_bytes(response)))
                    .1
            }
        };
        debug_assert_eq!(bytes, self.format.response_bytes(response));
        bytes
    }
}
