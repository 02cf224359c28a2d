//! What an HTTP/1.1 peer must do on a socket, and hyper leaves to its user.

use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::meter::Metered;

/// A client's socket. hyper cannot send an interim answer, so it shares the socket with code that can.
pub(super) struct ClientSocket {
    stream: Mutex<Metered<TcpStream>>,
    /// Whether a message has been written in part.
    is_in_message: AtomicBool,
}

impl ClientSocket {
    pub(super) fn new(stream: Metered<TcpStream>) -> Self {
        Self {
            stream: Mutex::new(stream),
            is_in_message: AtomicBool::new(false),
        }
    }

    fn lock(&self) -> MutexGuard<'_, Metered<TcpStream>> {
        self.stream.lock().expect("only one task uses it")
    }

    /// Sends an interim answer, unless the answer to an earlier request is still going out.
    pub(super) async fn send_interim(mut self: &Self, bytes: &[u8]) -> io::Result<()> {
        if self.is_in_message.load(Relaxed) {
            return Ok(());
        }
        self.write_all(bytes).await?;
        self.flush().await
    }

    /// With zero linger, closing the socket sends a reset instead of an orderly shutdown.
    pub(super) fn reset_on_close(&self) {
        self.lock().stream.set_zero_linger().ok();
    }

    /// Reads and drops what the client still sends. Closing with unread bytes would send a reset,
    /// and a client that is still uploading would lose its answer (RFC 9112 §9.6).
    pub(super) async fn linger(mut self: &Self) {
        const MAX_SILENCE: Duration = Duration::from_secs(2);
        const MAX_TIME: Duration = Duration::from_secs(30);
        let mut buffer = vec![0; 16 << 10];
        let drain =
            async { while let Ok(Ok(1..)) = timeout(MAX_SILENCE, self.read(&mut buffer)).await {} };
        timeout(MAX_TIME, drain).await.ok();
    }
}

impl AsyncRead for &ClientSocket {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.lock()).poll_read(cx, buffer)
    }
}

impl AsyncWrite for &ClientSocket {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.is_in_message.store(true, Relaxed);
        Pin::new(&mut *self.lock()).poll_write(cx, bytes)
    }

    /// hyper flushes once it has written all that it holds, and TCP has nothing to flush.
    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.is_in_message.store(false, Relaxed);
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.lock()).poll_shutdown(cx)
    }
}

/// A socket to a server, which may answer and close before it has read the whole request. hyper
/// would give up at the write that then fails, so that write is dropped and the answer is read.
pub(super) struct ServerSocket<S>(pub S);

fn unless_closed<T>(outcome: io::Result<T>, as_if_done: T) -> Poll<io::Result<T>> {
    use ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset};
    Poll::Ready(match outcome {
        Err(error)
            if matches!(
                error.kind(),
                BrokenPipe | ConnectionReset | ConnectionAborted
            ) =>
        {
            Ok(as_if_done)
        }
        other => other,
    })
}

impl<S: AsyncRead + Unpin> AsyncRead for ServerSocket<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(cx, buffer)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for ServerSocket<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        unless_closed(
            ready!(Pin::new(&mut self.0).poll_write(cx, bytes)),
            bytes.len(),
        )
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        unless_closed(ready!(Pin::new(&mut self.0).poll_flush(cx)), ())
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(cx)
    }
}
