//! The origin of a URL, and how to open a connection to it.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{fmt, io};

use http::Uri;
use rustls::crypto::ring;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{CertificateError, ClientConfig, RootCertStore};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

/// A write does not go on a connection that has been idle for longer, since the server might close it
/// just then, and leave the write in doubt. Common servers wait for 2 s or more.
pub(crate) const MAX_IDLE_BEFORE_WRITE: Duration = Duration::from_secs(1);

/// RFC 6454: a scheme, a host and a port.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Origin {
    is_secure: bool,
    /// The value of the Host header: in lower case, and without a default port.
    pub authority: String,
    host: String,
    port: u16,
}

impl Origin {
    /// The error never quotes the URL, which may hold a credential.
    pub(crate) fn of(url: &Uri) -> Result<Self, &'static str> {
        let (is_secure, default_port) = match url.scheme_str() {
            Some("http") => (false, 80),
            Some("https") => (true, 443),
            _ => return Err("it must start with http:// or https://"),
        };
        let written = url.authority().ok_or("it has no host")?;
        if written.as_str().contains('@') {
            return Err("it may not hold a user name or password");
        }
        let port_text = written.as_str()[written.host().len()..].trim_start_matches(':');
        let port = match port_text.parse() {
            Ok(port) => port,
            Err(_) if port_text.is_empty() => default_port,
            Err(_) => return Err("its port is not a number up to 65535"),
        };
        let host = written.host().to_ascii_lowercase();
        let mut authority = host.clone();
        if port != default_port {
            authority += &format!(":{port}");
        }
        Ok(Self {
            is_secure,
            authority,
            host: host.trim_matches(['[', ']']).into(),
            port,
        })
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = if self.is_secure { "https" } else { "http" };
        write!(f, "{scheme}://{}", self.authority)
    }
}

pub(crate) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {
    fn tcp(&self) -> &TcpStream;
}

impl Stream for TcpStream {
    fn tcp(&self) -> &TcpStream {
        self
    }
}

impl Stream for TlsStream<TcpStream> {
    fn tcp(&self) -> &TcpStream {
        self.get_ref().0
    }
}

pub(crate) struct Connector {
    ca_file: Option<PathBuf>,
    /// This is loaded on first use, because a system that only uses HTTP may have no certificates.
    tls: OnceLock<Result<TlsConnector, String>>,
}

impl Connector {
    /// It trusts the certificates in `ca_file`, or else those of the system.
    pub(crate) fn new(ca_file: Option<PathBuf>) -> Self {
        let tls = OnceLock::new();
        Self { ca_file, tls }
    }

    /// Returns the stream and its local port.
    pub(crate) async fn connect(&self, origin: &Origin) -> io::Result<(Box<dyn Stream>, u16)> {
        let stream = TcpStream::connect((origin.host.as_str(), origin.port)).await?;
        stream.set_nodelay(true)?;
        let port = stream.local_addr()?.port();
        if !origin.is_secure {
            return Ok((Box::new(stream), port));
        }
        let tls = self.tls.get_or_init(|| load_tls(self.ca_file.as_deref()));
        let name = ServerName::try_from(origin.host.clone()).map_err(io::Error::other)?;
        let tls = tls.clone().map_err(io::Error::other)?;
        let stream = tls
            .connect(name, stream)
            .await
            .map_err(|error| explain_tls_error(error, &origin.host))?;
        Ok((Box::new(stream), port))
    }
}

fn explain_tls_error(error: io::Error, host: &str) -> io::Error {
    let kind = if host.parse::<IpAddr>().is_ok() {
        "IP"
    } else {
        "DNS"
    };
    let names_host = format!("-addext subjectAltName={kind}:{host}");
    let advice = match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(fault)) => match fault {
            // rustls passes this one on only as the text of its verifier's error.
            CertificateError::Other(other) if other.to_string().contains("CaUsedAsEndEntity") => {
                format!(
                    "the server's own certificate is marked as an authority, as `openssl req -x509` does by default. \
                 Make it again with -addext basicConstraints=CA:FALSE {names_host}"
                )
            }
            CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. } => {
                format!("a Common Name is not enough, so make the certificate with {names_host}")
            }
            CertificateError::Expired | CertificateError::ExpiredContext { .. } => {
                "renew the certificate".into()
            }
            _ => "to trust a private authority, name its certificate in `target.ca_file`".into(),
        },
        _ => "does it speak plain http://?".into(),
    };
    io::Error::other(format!("TLS failed: {error}; {advice}"))
}

#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, but is far lighter to build"
)]
fn load_tls(ca_file: Option<&Path>) -> Result<TlsConnector, String> {
    let builder = ClientConfig::builder_with_provider(Arc::new(ring::default_provider()))
        .with_safe_default_protocol_versions()
        .map_err(|error| error.to_string())?;
    let roots = match ca_file {
        Some(path) => {
            read_roots(path).map_err(|why| format!("`target.ca_file` {}: {why}", path.display()))?
        }
        None => system_roots()?,
    };
    let config = builder.with_root_certificates(roots).with_no_client_auth();
    Ok(Arc::new(config).into())
}

/// A system's store often holds a few certificates that cannot be parsed, so those are skipped.
fn system_roots() -> Result<RootCertStore, String> {
    let found = rustls_native_certs::load_native_certs();
    let mut roots = RootCertStore::empty();
    let errors = found.errors;
    let why = match roots.add_parsable_certificates(found.certs) {
        (0, 0) => format!("no native root CA certificates found (errors: {errors:?})"),
        (0, invalid) => format!("no valid native root CA certificates found ({invalid} invalid)"),
        _ => return Ok(roots),
    };
    Err(why)
}

fn read_roots(path: &Path) -> Result<RootCertStore, Box<dyn std::error::Error>> {
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_file_iter(path)? {
        roots.add(certificate?)?;
    }
    if roots.is_empty() {
        return Err("it holds no PEM certificate".into());
    }
    Ok(roots)
}
