//! The words that many APIs share, and that therefore give nothing away.

/// Sorted, and in the singular. It holds no name of a person or a company.
#[rustfmt::skip]
const COMMON: &[&str] = &[
    "accept", "accepted", "access", "account", "action", "active", "activity", "add", "address",
    "admin", "agent", "alert", "all", "allow", "analysis", "analytics", "analyze", "answer",
    "api", "app", "application", "approval", "approve", "archive", "article", "artifact",
    "asset", "assistant", "async", "attachment", "attempt", "audio", "audit", "auth",
    "authorize", "backup", "balance", "batch", "begin", "billing", "blob", "booking", "bot",
    "branch", "bucket", "build", "bulk", "busy", "by", "cache", "calendar", "call", "callback",
    "campaign", "cancel", "canceled", "cancellation", "cancelled", "capture", "card", "cart",
    "catalog", "category", "change", "channel", "charge", "chat", "check", "checkout", "claim",
    "client", "close", "cluster", "code", "collection", "comment", "commit", "company",
    "complete", "completed", "completion", "config", "confirm", "connection", "contact",
    "container", "content", "conversation", "conversion", "convert", "copy", "count", "create",
    "created", "creating", "csv", "current", "cursor", "customer", "dashboard", "data",
    "database", "dataset", "default", "delete", "deleted", "delivery", "deploy", "deployment",
    "detail", "device", "doc", "document", "domain", "done", "download", "draft", "edit",
    "email", "embedding", "end", "enqueued", "entry", "error", "errored", "event", "execute",
    "execution", "expired", "export", "extract", "failed", "failure", "feed", "fetch", "file",
    "filter", "find", "finish", "finished", "folder", "for", "form", "format", "forward",
    "generate", "generation", "get", "graphql", "group", "head", "health", "healthz", "history", "hook",
    "html", "http", "id", "image", "import", "in", "inbox", "index", "info", "ingest", "initializing",
    "input", "insert", "instance", "integration", "internal", "inventory", "invite", "invoice",
    "issue", "item", "job", "json", "key", "label", "latest", "limit", "link", "list", "live",
    "load", "location", "log", "login", "logout", "lookup", "mail", "me", "media", "member",
    "message", "meta", "metadata", "method", "metric", "migration", "model", "name", "new",
    "next", "not", "note", "notification", "oauth", "object", "of", "offset", "ok", "open",
    "operation", "order", "org", "organization", "output", "page", "partial", "password",
    "patch", "paused", "payment", "payout", "pdf", "pending", "permission", "ping", "pipeline", "plan",
    "policy", "poll", "post", "preview", "price", "process", "processed", "processing",
    "product", "profile", "progress", "project", "provisioning", "public", "publish", "pull",
    "push", "put", "query", "queue", "queued", "quota", "rate", "ratelimit", "read", "ready",
    "receipt", "record", "ref", "reference", "refresh", "refund", "register", "registration",
    "rejected", "release", "remaining", "remove", "render", "repo", "report", "repository",
    "req", "request", "reset", "resource", "response", "rest", "result", "resume", "retry", "retrying",
    "review", "role", "row", "rule", "run", "running", "scan", "schedule", "scheduled",
    "schema", "search", "secret", "send", "sent", "server", "service", "session", "setting",
    "shipment", "shipping", "shop", "sign", "signup", "site", "snapshot", "source", "start",
    "started", "starting", "stat", "state", "static", "status", "step", "stop", "stopped",
    "storage", "store", "stream", "submission", "submit", "submitted", "subscribe",
    "subscription", "succeeded", "success", "summary", "sync", "system", "table", "tag", "task",
    "team", "template", "tenant", "test", "text", "thread", "ticket", "time", "timed",
    "timeout", "to", "token", "topic", "track", "tracking", "transaction", "transcript",
    "transcription", "transfer", "translate", "translation", "trigger", "type", "unknown",
    "update", "updated", "upload", "url", "usage", "user", "validate", "validating", "verify",
    "version", "video", "view", "wait", "waiting", "watch", "webhook", "worker", "workflow",
    "working", "workspace", "write", "x", "xml",
];

/// A longer chain of common words could be a passphrase.
const MAX_WORDS: usize = 4;

/// Whether the text is a version, or a few common words such as "batch-jobs" or "{id}:cancel".
pub(crate) fn is_common(text: &str) -> bool {
    let mut spaced = String::new();
    let mut follows_lower_case = false;
    for letter in text.chars() {
        if "-_.:{} ".contains(letter) {
            spaced.push(' ');
        } else if letter.is_ascii_uppercase() && follows_lower_case {
            spaced.extend([' ', letter.to_ascii_lowercase()]);
        } else {
            spaced.push(letter.to_ascii_lowercase());
        }
        follows_lower_case = letter.is_ascii_lowercase();
    }
    let words = || spaced.split(' ').filter(|word| !word.is_empty());
    is_version(text) || (words().count() <= MAX_WORDS && words().all(is_listed))
}

fn is_listed(word: &str) -> bool {
    let has_singular = |(plural, singular): (&str, &str)| {
        word.strip_suffix(plural)
            .is_some_and(|stem| COMMON.binary_search(&&*format!("{stem}{singular}")).is_ok())
    };
    let endings = [
        ("", ""),
        ("s", ""),
        ("ches", "ch"),
        ("xes", "x"),
        ("ses", "s"),
        ("ies", "y"),
    ];
    endings.into_iter().any(has_singular)
}

/// Such as "v1" or "v2beta1".
pub(crate) fn is_version(segment: &str) -> bool {
    let rest = segment.strip_prefix('v').unwrap_or("");
    let after_number = rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let stage = after_number.trim_end_matches(|c: char| c.is_ascii_digit());
    (1..=3).contains(&(rest.len() - after_number.len()))
        && matches!(stage, "" | "alpha" | "beta")
        && segment.len() <= 9
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_listed_words_their_plurals_and_versions_are_common() {
        assert!(COMMON.is_sorted());
        for common in [
            "batches",
            "deliveries",
            "createJob",
            "IN_PROGRESS",
            "{id}.json",
            "v2beta1",
        ] {
            assert!(is_common(common), "{common}");
        }
        for other in [
            "james",
            "acmepayrolls",
            "sk_live_abcdefgh",
            "job7",
            "all-new-job-key-list",
        ] {
            assert!(!is_common(other), "{other}");
        }
    }
}
