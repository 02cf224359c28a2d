//! A body whose start is in memory. Its rest may still be arriving on another connection, or be padding.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use tokio::time::{Instant, timeout, timeout_at};

pub(super) type Rest = Option<Box<Incoming>>;

#[derive(Debug, Default)]
pub(super) struct Relay {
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
    pub(super) fn streamed(body: Incoming) -> Self {
        Self {
            rest: Some(Box::new(body)),
            ..Self::default()
        }
    }

    /// Reads until the body ends, `max_bytes` have been passed, or `max_wait` is over.
    pub(super) async fn read(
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
                Some(Some(frame)) => {
                    start.extend_from_slice(frame?.data_ref().map_or(&[], |data| data))
                }
                Some(None) => break,
                None => {
                    return Ok(Self {
                        start: start.into(),
                        ..Self::streamed(body)
                    });
                }
            }
        }
        Ok(Bytes::from(start).into())
    }
}

/// Reads and drops the rest of a refused request. Most clients read no answer until they have sent it all.
pub(super) async fn discard(mut rest: Box<Incoming>) {
    const MAX_SILENCE: Duration = Duration::from_secs(60);
    while let Ok(Some(Ok(_))) = timeout(MAX_SILENCE, rest.frame()).await {}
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
        match &mut self.rest {
            Some(rest) => Pin::new(rest.as_mut()).poll_frame(context),
            None => Poll::Ready(None),
        }
    }

    fn is_end_stream(&self) -> bool {
        self.start.is_empty()
            && self.padding == 0
            && self.rest.as_ref().is_none_or(|rest| rest.is_end_stream())
    }

    fn size_hint(&self) -> SizeHint {
        let rest = self
            .rest
            .as_ref()
            .map_or(Some(0), |rest| rest.size_hint().exact());
        rest.map_or_else(SizeHint::new, |rest| {
            SizeHint::with_exact(rest + self.padding + self.start.len() as u64)
        })
    }
}
