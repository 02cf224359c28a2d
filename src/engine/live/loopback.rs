//! `--live`: both sides are simctl's own, so ids cross the wire as they are.

use std::sync::Arc;

use bytes::Bytes;
use http::StatusCode;

use super::edge::{Admission, Dispatch, Edge};
use super::lane::Failure;
use super::listener::Received;
use super::machine;
use super::origin::Origin;
use super::pool::Sent;
use crate::engine::EngineError;
use crate::engine::world::World;
use crate::protocol::wire::{
    Asked, CLIENT_ID, Context, Format, Rejection, Signer, WEBHOOK_PATH, header_text, read_delivery,
    read_handle, read_head,
};
use crate::protocol::{
    Batch, Body, Call, ClientId, IdSet, IdempotencyKey, Outcome, Problem, Request, Response,
};
use crate::time::Time;

pub(super) struct Loopback {
    format: Format,
    origin: Arc<Origin>,
    signer: Option<Signer>,
    /// Ids index the world's tables, so no other program on the machine may send any.
    own_ports: IdSet,
}

impl Loopback {
    pub fn new(format: Format, origin: Origin) -> Self {
        let signer = Signer::new(&machine::new_webhook_secret());
        Self {
            format,
            origin: Arc::new(origin),
            signer,
            own_ports: IdSet::default(),
        }
    }

    /// The calendar is the simulated one, so that dates round to seconds in the same way.
    fn context(&self, now: Time) -> Context<'_> {
        Context {
            host: &self.origin.authority,
            now: Context::SIMULATED.calendar.date(now),
            signer: self.signer.as_ref(),
            ..Context::SIMULATED
        }
    }

    fn read(&self, now: Time, request: &http::Request<Bytes>) -> Option<Request> {
        let context = self.context(now);
        let Some(client) = header_text(request.headers(), &CLIENT_ID) else {
            let call =
                read_delivery(request, &context).filter(|_| request.uri() == WEBHOOK_PATH)?;
            return Some(Request {
                client: ClientId::default(),
                call,
            });
        };
        let id = |text: &str| read_handle(text).map(ClientId);
        let key = |text: Option<String>| read_handle(text?.get(1..)?).map(IdempotencyKey);
        let batch = |ids: Vec<String>, payload_bytes| {
            let records = ids
                .iter()
                .map(|id| context.read_record(id))
                .collect::<Option<_>>()?;
            Some(Box::new(Batch {
                records,
                payload_bytes,
            }))
        };
        let call = match self.format.read_request(request).ok()? {
            Asked::Create {
                reference,
                announce,
                key: text,
            } => Call::Create {
                reference: id(&reference?)?,
                announce,
                key: key(text),
            },
            Asked::FindJob { reference } => Call::FindJob {
                reference: id(&reference)?,
            },
            Asked::Records {
                ids,
                payload_bytes,
                key: text,
            } => Call::Records {
                batch: batch(ids, payload_bytes)?,
                key: key(text),
            },
            Asked::Lookup { ids, payload_bytes } => Call::Lookup(batch(ids, payload_bytes)?),
            Asked::Typed(call) => call,
        };
        Some(Request {
            client: id(client)?,
            call,
        })
    }
}

impl Edge for Loopback {
    type Note = ();

    fn dispatch(&mut self, sent: &Sent) -> Dispatch {
        (
            self.origin.clone(),
            self.format
                .encode_request(&sent.request, &self.context(sent.at)),
        )
    }

    fn read_outcome(
        &mut self,
        now: Time,
        sent: &Sent,
        ended: Result<http::Response<Bytes>, Failure>,
    ) -> Result<Outcome, EngineError> {
        let answer = match ended {
            Ok(answer) => answer,
            Err(Failure::Connect(error)) => {
                return Err(EngineError::Live(format!(
                    "this machine cannot open another loopback connection: {error}. Lower the load, \
                     or run in simulated time"
                )));
            }
            Err(failure) => return Ok(failure.outcome()),
        };
        let mut response = read_head(&answer);
        self.format.recognise(answer.headers(), &mut response);
        // A `status` fault can give an error document a 2xx status.
        if answer.body().starts_with(br#"{"type":"about:blank""#) || response.status == 204 {
            if response.body == Body::Empty {
                response.body = Body::Problem(Problem::Plain);
            }
        } else if response.is_success() {
            let body = self
                .format
                .read_body(&sent.request.call, &answer, &self.context(now));
            response.body = body.map_err(|why| {
                EngineError::Live(format!("the `[dialect]` cannot read its own answer: {why}"))
            })?;
        }
        Ok(Outcome::Answer(response))
    }

    fn admit(&mut self, _: &mut World, now: Time, received: Received) -> Admission<()> {
        let is_own = self.own_ports.contains(received.peer.port().into());
        match is_own.then(|| self.read(now, &received.request)).flatten() {
            Some(request) => Admission::Admit(request, ()),
            None => {
                let detail = "this port is for a live run's own clients; use `simctl serve`";
                Admission::Answer(Rejection::new(StatusCode::FORBIDDEN, detail).encode())
            }
        }
    }

    fn answer(
        &mut self,
        _: &World,
        now: Time,
        (): (),
        response: &Response,
        _: bool,
    ) -> http::Response<Bytes> {
        self.format.encode_response(response, &self.context(now))
    }

    fn connected(&mut self, port: u16) {
        self.own_ports.insert(port.into());
    }
}
