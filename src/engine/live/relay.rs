//! A body whose start is in memory. Its rest may still be arriving on another connection, or be padding.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http::HeaderMap;
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use tokio::time::{Instant, timeout, timeout_at};

pub(crate) type Rest = Option<Box<Tail>>;

#[derive(Debug)]
pub(crate) enum Tail {
    Arriving(Incoming),
    /// No more data, and any trailers. Its length is not known, so hyper leaves the headers that frame it alone.
    End(Option<HeaderMap>),
}

#[derive(Debug, Default)]
pub(crate) struct Relay {
    pub start: Bytes,
    pub rest: Rest,
    /// So many bytes of filler come last.
    pub padding: u64,
}

impl From<Bytes> for Relay {
    fn from(start: Bytes) -> Self {
        Self {
            start,
            ..Self::default()
        }
    }
}

impl Relay {
    pub(crate) fn new(start: impl Into<Bytes>, tail: Tail) -> Self {
        Self {
            start: start.into(),
            rest: Some(Box::new(tail)),
            padding: 0,
        }
    }

    pub(crate) fn streamed(body: Incoming) -> Self {
        Self::new("", Tail::Arriving(body))
    }

    /// Reads until the body ends, `max_bytes` have been passed, or `max_wait` is over.
    pub(crate) async fn read(
        mut body: Incoming,
        max_bytes: usize,
        max_wait: Duration,
    ) -> hyper::Result<Self> {
        let deadline = Instant::now() + max_wait;
        let mut start = Vec::new();
        while !body.is_end_stream() {
            let next = if start.len() <= max_bytes {
                timeout_at(deadline, body.frame()).await.ok()
            } else {
                None
            };
            match next {
                Some(Some(frame)) => match frame?.into_data() {
                    Ok(data) => start.extend_from_slice(&data),
                    Err(last) => return Ok(Self::new(start, Tail::End(last.into_trailers().ok()))),
                },
                Some(None) => break,
                None => return Ok(Self::new(start, Tail::Arriving(body))),
            }
        }
        Ok(Bytes::from(start).into())
    }
}

/// Reads and drops the rest of a refused request. Most clients read no answer until they have sent it all.
pub(crate) async fn discard(rest: Box<Tail>) {
    const MAX_SILENCE: Duration = Duration::from_secs(60);
    if let Tail::Arriving(mut body) = *rest {
        while let Ok(Some(Ok(_))) = timeout(MAX_SILENCE, body.frame()).await {}
    }
}

impl Body for Relay {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        if !self.start.is_empty() {
            return Poll::Ready(Some(Ok(Frame::data(std::mem::take(&mut self.start)))));
        }
        if self.padding > 0 {
            static FILLER: [u8; 16 << 10] = [b'x'; _];
            let length = self.padding.min(FILLER.len() as u64);
            self.padding -= length;
            let filler = Bytes::from_static(&FILLER[..length as usize]);
            return Poll::Ready(Some(Ok(Frame::data(filler))));
        }
        match self.rest.as_deref_mut() {
            Some(Tail::Arriving(body)) => Pin::new(body).poll_frame(context),
            Some(Tail::End(trailers)) => Poll::Ready(trailers.take().map(Frame::trailers).map(Ok)),
            None => Poll::Ready(None),
        }
    }

    fn is_end_stream(&self) -> bool {
        let has_rest = match self.rest.as_deref() {
            Some(Tail::Arriving(body)) => !body.is_end_stream(),
            Some(Tail::End(_)) => true,
            None => false,
        };
        self.start.is_empty() && self.padding == 0 && !has_rest
    }

    fn size_hint(&self) -> SizeHint {
        let rest = match self.rest.as_deref() {
            Some(Tail::Arriving(body)) => body.size_hint().exact(),
            Some(Tail::End(_)) => None,
            None => Some(0),
        };
        rest.map_or_else(SizeHint::new, |rest| {
            SizeHint::with_exact(rest + self.padding + self.start.len() as u64)
        })
    }
}
