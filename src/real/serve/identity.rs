//! Hashes what makes two requests the same, so that the grader can see a repeat and nothing is kept.

use std::hash::{BuildHasher, Hash, Hasher, RandomState};

use http::{HeaderName, header};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::id_cache::IdCache;
use super::routing::Routed;
use crate::protocol::ClientId;
use crate::protocol::wire::{HttpRequest, ParsedCall, ParsedCreate, header_text};
use crate::real::grading::{Identity, Repetition, Uniqueness};

/// A header with one of these in its name holds a key that makes a write safe to repeat.
const KEY_WORDS: [&str; 3] = ["idempoten", "repeatability-request-id", "paypal-request-id"];
/// Fields of a body that do the same, as at AWS, Google and Square.
const KEY_FIELDS: [&str; 6] = [
    "idempoten",
    "clienttoken",
    "requesttoken",
    "deduplicationid",
    "requestid",
    "request_id",
];
/// A header with one of these in its name says whose request it is.
const CREDENTIAL_WORDS: [&str; 9] = [
    "auth",
    "cookie",
    "key",
    "token",
    "secret",
    "account",
    "tenant",
    "organization",
    "project",
];
/// A header with one of these in its name differs from one attempt to the next.
const VOLATILE_WORDS: [&str; 11] = [
    "attempt",
    "signature",
    "retry",
    "request-id",
    "correlation",
    "trace",
    "baggage",
    "date",
    "timestamp",
    "amz-sdk",
    "telemetry",
];
/// AWS and SOAP name the operation in a header, and send all of them to one path.
const OPERATION_HEADERS: [&str; 2] = ["x-amz-target", "soapaction"];

#[derive(Clone, Copy)]
enum Role {
    Key,
    Volatile,
    Credential,
    Operation,
    Plain,
}

pub(super) struct Identities {
    hasher: RandomState,
    requests: IdCache,
    /// The role of each header name that has been seen, up to a limit.
    roles: FxHashMap<HeaderName, Role>,
}

impl Identities {
    pub(super) fn new(capacity: usize) -> Self {
        Self {
            hasher: RandomState::new(),
            requests: IdCache::new(capacity),
            roles: FxHashMap::default(),
        }
    }

    /// Stands for an id in the journal. It differs from run to run, so the id cannot be worked out.
    pub(super) fn pseudonym(&self, ids: u64) -> u64 {
        self.hasher.hash_one(ids)
    }

    fn role_of(&mut self, name: &HeaderName) -> Role {
        const MAX_NAMES: usize = 500;
        if let Some(role) = self.roles.get(name) {
            return *role;
        }
        let has = |words: &[&str]| words.iter().any(|word| name.as_str().contains(word));
        let role = if has(&KEY_WORDS) {
            Role::Key
        } else if has(&VOLATILE_WORDS) {
            Role::Volatile
        } else if has(&CREDENTIAL_WORDS) {
            Role::Credential
        } else if has(&OPERATION_HEADERS) {
            Role::Operation
        } else {
            Role::Plain
        };
        if self.roles.len() < MAX_NAMES {
            self.roles.insert(name.clone(), role);
        }
        role
    }

    /// `parsed` is there if simctl's own provider serves it, and `is_whole` if all its body has been read.
    pub(super) fn of(
        &mut self,
        client: ClientId,
        request: &HttpRequest,
        is_whole: bool,
        routed: &Routed<'_>,
        parsed: Option<&ParsedCall>,
    ) -> Identity {
        let (method, body) = (request.method(), request.body());
        let mut identity = Identity {
            is_read: method.is_safe(),
            ..Identity::default()
        };
        let mut operation = 0;
        let boundary = multipart_boundary(request);
        for (name, value) in request.headers() {
            let digest = FxBuildHasher.hash_one((name, value));
            match self.role_of(name) {
                Role::Key => identity.idempotency_key = Some(self.hasher.hash_one(value)),
                Role::Volatile => {}
                // AWS puts the key first, and then a signature that is new at each attempt.
                Role::Credential => {
                    let key = value.as_bytes().split(|byte| *byte == b',').next();
                    identity.credentials ^= FxBuildHasher.hash_one((name, key));
                }
                Role::Operation => operation = digest,
                Role::Plain if boundary.is_some() && name == header::CONTENT_TYPE => {}
                Role::Plain => identity.headers ^= digest,
            }
        }
        let target = request.uri().path_and_query().map(|target| target.as_str());
        let compared = if is_whole { &body[..] } else { &[] };
        let mut hasher = self.hasher.build_hasher();
        (client, method, target, operation).hash(&mut hasher);
        match boundary {
            None => hasher.write(compared),
            // Most clients draw a new boundary for each attempt.
            Some(boundary) => {
                for line in compared.split(|byte| *byte == b'\n') {
                    if !line
                        .strip_prefix(b"--")
                        .is_some_and(|rest| rest.starts_with(boundary))
                    {
                        line.hash(&mut hasher);
                    }
                }
            }
        }
        let digest = hasher.finish();
        identity.handle = self
            .requests
            .touch(digest)
            .unwrap_or_else(|| self.requests.insert(Some(digest)));

        let is_bare = matches!(&body[..], b"" | b"{}") && routed.ids.is_none();
        let is_nameless_creation = matches!(
            parsed,
            Some(ParsedCall::Create(ParsedCreate {
                reference: None,
                ..
            }))
        );
        let names_its_work = match parsed {
            Some(ParsedCall::Typed(call)) => call.job().is_some(),
            Some(_) => !is_nameless_creation,
            None => false,
        };
        identity.uniqueness = if names_its_work {
            Uniqueness::Certain
        } else if !is_whole {
            Uniqueness::Unknown
        } else if is_bare {
            Uniqueness::Bare
        } else {
            Uniqueness::Likely
        };
        // The provider's other writes are judged by the duplicates that they make.
        let is_judged = is_nameless_creation || routed.other.is_some();
        let is_safe =
            method.is_idempotent() || routed.listed.is_some_and(|listed| listed.safe_to_repeat);
        if is_judged && !is_safe && !has_precondition(request) {
            let may_hold_key = routed.other.is_some()
                && (mentions(body, &KEY_FIELDS)
                    || mentions(target.unwrap_or_default().as_bytes(), &KEY_FIELDS));
            identity.repetition = if may_hold_key {
                Repetition::Unclear
            } else {
                Repetition::Harmful
            };
        }
        identity
    }
}

fn multipart_boundary(request: &HttpRequest) -> Option<&[u8]> {
    let media_type = header_text(request.headers(), header::CONTENT_TYPE)?;
    let (_, boundary) = media_type
        .strip_prefix("multipart/")?
        .split_once("boundary=")?;
    Some(
        boundary
            .split(';')
            .next()?
            .trim()
            .trim_matches('"')
            .as_bytes(),
    )
}

/// Whether a second copy of the write would be refused once the first has taken effect (RFC 9110 §13.1).
fn has_precondition(request: &HttpRequest) -> bool {
    let value = |name| header_text(request.headers(), name);
    value(header::IF_MATCH).is_some_and(|tag| tag != "*")
        || value(header::IF_NONE_MATCH) == Some("*")
}

/// Whether the start of a text has one of these words, which are in lower case.
pub(super) fn mentions(text: &[u8], words: &[&str]) -> bool {
    const MAX_BYTES: usize = 16 << 10;
    let start = String::from_utf8_lossy(&text[..text.len().min(MAX_BYTES)]).to_ascii_lowercase();
    words.iter().any(|word| start.contains(word))
}
