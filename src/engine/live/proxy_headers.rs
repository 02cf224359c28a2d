//! What a proxy changes in the headers of the messages that it passes on (RFC 9110 §7.6).

use http::{HeaderMap, HeaderName, HeaderValue, Request, Version, header};
use percent_encoding::percent_decode_str;

/// Prepares a message that came in with this version of HTTP for the next connection.
pub(super) fn pass_on(headers: &mut HeaderMap, version: Version) {
    // Transfer-Encoding stays, since hyper then chunks the body again and leaves any other coding as it is.
    let of_any_connection = [
        "connection",
        "keep-alive",
        "proxy-connection",
        "te",
        "upgrade",
    ];
    let listed = list_in(headers, header::CONNECTION);
    for name in listed.iter().map(String::as_str).chain(of_any_connection) {
        headers.remove(name);
    }
    let via = if version == Version::HTTP_10 {
        "1.0 simctl"
    } else {
        "1.1 simctl"
    };
    headers.append(header::VIA, HeaderValue::from_static(via));
}

/// The same for a request, which is to go to `host`.
pub(super) fn pass_on_request<B>(request: &mut Request<B>, host: HeaderValue) {
    let keeps_host = signs_host(request) && request.headers().contains_key(header::HOST);
    let version = std::mem::replace(request.version_mut(), Version::HTTP_11);
    let headers = request.headers_mut();
    let takes_trailers = list_in(headers, header::TE)
        .iter()
        .any(|item| item == "trailers");
    pass_on(headers, version);
    if takes_trailers {
        headers.insert(header::TE, HeaderValue::from_static("trailers"));
        headers.insert(header::CONNECTION, HeaderValue::from_static("te"));
    }
    // The client has been told to go on already. But a signature may cover Expect too.
    if !keeps_host {
        headers.remove(header::EXPECT);
        headers.insert(header::HOST, host);
    }
}

/// The items of a header that is a list, in lower case.
fn list_in(headers: &HeaderMap, name: HeaderName) -> Vec<String> {
    let lines = headers
        .get_all(name)
        .into_iter()
        .filter_map(|line| line.to_str().ok());
    let items = lines.flat_map(|line| line.split(','));
    items.map(|item| item.trim().to_ascii_lowercase()).collect()
}

/// Whether the request has a signature that a new Host would break.
fn signs_host<B>(request: &Request<B>) -> bool {
    let query = percent_decode_str(request.uri().query().unwrap_or_default()).decode_utf8_lossy();
    let names = ["authorization", "signature", "signature-input"];
    let lines = names
        .into_iter()
        .flat_map(|name| request.headers().get_all(name));
    let mut texts = lines.filter_map(|line| line.to_str().ok()).chain([&*query]);
    texts.any(|text| has_signed_host(&text.to_ascii_lowercase()))
}

fn has_signed_host(text: &str) -> bool {
    let lists_host = |opening: &str, ends: &[char], separator: char| {
        let mut lists = text
            .split(opening)
            .skip(1)
            .filter_map(|rest| rest.split(ends).next());
        lists.any(|list| list.split(separator).any(|name| name == "host"))
    };
    // AWS, Azure and Google list the signed headers in this way.
    lists_host("signedheaders=", &[',', '&', ' '], ';')
        // RFC 9421, and the drafts before it.
        || ["\"@authority\"", "\"@target-uri\"", "\"host\""].iter().any(|name| text.contains(name))
        || lists_host("headers=\"", &['"'], ' ')
        // OAuth 1.0 always signs the whole URL.
        || text.contains("oauth_signature=")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_keeps_its_host_only_if_it_signs_it() {
        let aws = "AWS4-HMAC-SHA256 Credential=k/s3, SignedHeaders=content-type;host;x-amz-date, Signature=0";
        for (target, name, value, host) in [
            ("/", "authorization", aws, "own"),
            (
                "/",
                "authorization",
                "HMAC-SHA256 SignedHeaders=x-ms-date;host&Signature=0",
                "own",
            ),
            (
                "/?X-Amz-SignedHeaders=content-type%3Bhost&a=b",
                "accept",
                "*/*",
                "own",
            ),
            (
                "/",
                "signature-input",
                r#"sig1=("@method" "@authority")"#,
                "own",
            ),
            ("/", "signature", r#"keyId="k",headers="date host""#, "own"),
            ("/", "authorization", r#"OAuth oauth_signature="0""#, "own"),
            (
                "/",
                "authorization",
                "HMAC SignedHeaders=x-host;date, Note=host",
                "upstream",
            ),
            ("/?host=a", "authorization", "Bearer host", "upstream"),
        ] {
            let request = Request::get(target)
                .header("host", "own")
                .header(name, value);
            let mut request = request.body(()).unwrap();
            pass_on_request(&mut request, HeaderValue::from_static("upstream"));
            assert_eq!(request.headers()["host"], host, "{target} {value}");
        }
    }
}
