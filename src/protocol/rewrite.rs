//! A header replaced or removed on the way, as by a proxy or a faulty server.

use http::header::{HeaderName, HeaderValue};

use super::{Allowance, Body, ETag, HttpDate, Response, RetryAfter};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Rewrite {
    pub name: HeaderName,
    /// `None` removes the header.
    pub value: Option<HeaderValue>,
    parsed: Parsed,
}

/// The new value as a client would read it. It is parsed once, so that a simulation need not.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Parsed {
    RetryAfter(Option<RetryAfter>),
    RetryAfterMs(Option<RetryAfter>),
    Date(Option<HttpDate>),
    ETag(Option<ETag>),
    Allowance(Option<Allowance>),
    /// The request loses its If-None-Match.
    Unconditional,
    Other,
}

impl Rewrite {
    pub(crate) fn new(name: &str, value: Option<&str>) -> Result<Self, String> {
        let name = HeaderName::try_from(name.trim()).map_err(|_| not_a_header_name(name))?;
        let parsed = match name.as_str() {
            "retry-after" => Parsed::RetryAfter(value.map(RetryAfter::parse)),
            "retry-after-ms" => Parsed::RetryAfterMs(value.and_then(RetryAfter::parse_millis)),
            "date" => Parsed::Date(value.and_then(HttpDate::parse)),
            "etag" => Parsed::ETag(value.map(|_| ETag::FOREIGN)),
            "ratelimit" => Parsed::Allowance(value.and_then(Allowance::parse)),
            "if-none-match" if value.is_none() => Parsed::Unconditional,
            "if-none-match" | "idempotency-key" => {
                return Err("of a request's headers, a fault can only remove If-None-Match".into());
            }
            "content-length" | "content-encoding" | "transfer-encoding" | "connection"
            | "upgrade" | "trailer" | "te" => {
                let why = format!("{name} frames the message, so a fault may not change it");
                return Err(why);
            }
            _ => Parsed::Other,
        };
        let encode = |value: &str| match HeaderValue::try_from(value) {
            Ok(encoded) if !value.contains(char::is_control) => Ok(encoded),
            _ => Err("the value holds a control character"),
        };
        Ok(Self {
            name,
            value: value.map(encode).transpose()?,
            parsed,
        })
    }

    pub(crate) fn strips_condition(&self) -> bool {
        self.parsed == Parsed::Unconditional
    }

    /// Whether it removes a header that the response is known not to have.
    pub(crate) fn removes_nothing(&self, response: &Response) -> bool {
        let is_absent = match self.parsed {
            Parsed::RetryAfter(_) | Parsed::RetryAfterMs(_) => response.retry_after.is_none(),
            Parsed::ETag(_) => response.etag.is_none(),
            Parsed::Allowance(_) => response.allowance.is_none(),
            Parsed::Date(_) | Parsed::Unconditional | Parsed::Other => false,
        };
        // simctl does not read the headers of an upstream or a listed route, which have no document.
        self.value.is_none() && is_absent && !matches!(response.body, Body::Empty)
    }

    pub(crate) fn apply(&self, response: &mut Response) {
        match self.parsed {
            Parsed::RetryAfter(value) => response.retry_after = value,
            Parsed::RetryAfterMs(value) => {
                response.retry_after =
                    value.or(response.retry_after.map(RetryAfter::in_whole_seconds))
            }
            Parsed::Date(value) => response.date = value,
            Parsed::ETag(value) => response.etag = value,
            Parsed::Allowance(value) => response.allowance = value,
            Parsed::Unconditional | Parsed::Other => {}
        }
    }
}

/// The user may have pasted a whole header line, with its secret value, as the name.
pub(crate) fn not_a_header_name(name: &str) -> String {
    let start = name
        .trim()
        .split([' ', ':', '='])
        .next()
        .unwrap_or_default();
    format!("the name that starts {start:?} is not a header name")
}
