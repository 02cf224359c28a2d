//! Events as JSON, and their deliveries.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::Mac;
use serde_json::Value;

use super::ids::{read_handle, write_serial};
use super::signer::{ID, SIGNATURE, TIMESTAMP};
use super::sink::{Sink, Span};
use super::{Environment, HttpRequest};
use crate::protocol::{Call, ClientId, Event, Notice, ShipmentStatus, json};
use crate::time::{Calendar, Duration, Time};

const SIGNATURE_WIDTH: usize = 44;

const STATUSES: [(ShipmentStatus, &str); 5] = [
    (ShipmentStatus::Registered, "registered"),
    (ShipmentStatus::InTransit, "in_transit"),
    (ShipmentStatus::Exception, "exception"),
    (ShipmentStatus::OutForDelivery, "out_for_delivery"),
    (ShipmentStatus::Delivered, "delivered"),
];

pub(super) fn write_event(sink: &mut impl Sink, event: &Event, calendar: Calendar) {
    sink.text(r#"{"type":"shipment.updated","timestamp":""#);
    let occurred = calendar.date(event.occurred);
    sink.timestamp(occurred, 9);
    sink.text(r#"","data":{"id":""#);
    write_serial(sink, event.id);
    sink.text(r#"","shipment":""#);
    write_serial(sink, event.shipment);
    sink.text(r#"","sequence":"#);
    sink.number(event.sequence);
    sink.text(r#","status":""#);
    sink.text(STATUSES[event.status as usize].1);
    sink.text(r#""}}"#);
}

pub(super) fn read_event(document: &Value, calendar: Calendar) -> Option<Event> {
    let data = &document["data"];
    let occurred = humantime::parse_rfc3339(document["timestamp"].as_str()?).ok()?;
    let occurred = Duration::from(occurred.duration_since(std::time::UNIX_EPOCH).ok()?);
    Some(Event {
        id: data["id"].as_str()?.parse().ok()?,
        shipment: data["shipment"].as_str()?.parse().ok()?,
        sequence: data["sequence"].as_u64()?.try_into().ok()?,
        status: STATUSES.iter().find(|(_, name)| data["status"] == *name)?.0,
        occurred: Time::at(occurred - calendar.start),
    })
}

/// Writes the body and its signature, and returns the byte range of the body.
pub(super) fn write_delivery(sink: &mut impl Sink, notice: &Notice, env: &Environment) -> Span {
    let body = sink.span(|sink| match notice {
        Notice::Shipment(event) => write_event(sink, event, env.calendar),
        Notice::JobFinished { reference } => {
            sink.text(r#"{"type":"job.finished","data":{"reference":""#);
            match env.reference {
                Some(name) => sink.text(json::escape(name)),
                None => env.write_handle(sink, reference.0),
            }
            sink.text(r#""}}"#);
        }
    });
    let id = sink.header(&ID, |sink| match notice {
        Notice::Shipment(event) => {
            sink.text("evt_");
            sink.text(env.run_prefix);
            write_serial(sink, event.id);
        }
        Notice::JobFinished { reference } => {
            sink.text("job_");
            env.write_handle(sink, reference.0);
        }
    });
    let timestamp = sink.header(&TIMESTAMP, |sink| sink.number(env.now.as_secs()));
    sink.header(&SIGNATURE, |sink| {
        sink.text("v1,");
        sink.put(SIGNATURE_WIDTH, |bytes| {
            let signer = env.signer.expect("whoever sends webhooks has a secret");
            let mac = signer.sign(&bytes[id], &bytes[timestamp], &bytes[body.clone()]);
            bytes.extend(STANDARD.encode(mac.finalize().into_bytes()).bytes());
        });
    });
    body
}

/// Reads a delivery that simctl sent.
pub(crate) fn read_delivery(request: &HttpRequest, env: &Environment) -> Option<Call> {
    let document: Value = serde_json::from_slice(request.body()).ok()?;
    let notice = match document["data"]["reference"].as_str() {
        Some(reference) => Notice::JobFinished {
            reference: ClientId(read_handle(reference)?),
        },
        None => Notice::Shipment(read_event(&document, env.calendar)?),
    };
    let authentic = env.signer?.verify(request, env.now) == Some(true);
    let notice = Box::new(notice);
    Some(Call::Webhook { notice, authentic })
}
