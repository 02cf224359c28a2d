//! Requests that simctl does not read. Each has a fixed answer, or waits for the user's own service.

use rustc_hash::FxHashMap;

use super::Backend;
use crate::protocol::{Body, RequestId, Response};
use crate::provider::Port;
use crate::provider::frontend::Frontend;
use crate::provider::service::Work;

#[derive(Default)]
pub(crate) struct Other {
    forwarded: FxHashMap<RequestId, Work>,
}

impl Backend for Other {
    #[inline(never)]
    fn serve(&mut self, work: Work, frontend: &mut Frontend, port: &mut impl Port) {
        if let Some(status) = work.request.call.other().and_then(|other| other.status) {
            return frontend.complete(work, Response::new(status, Body::Empty), port);
        }
        let id = work.received.request_id;
        frontend.service.held += 1;
        self.forwarded.insert(id, work);
        port.forward(id);
    }
}

impl Other {
    pub(crate) fn handle_forwarded(
        &mut self,
        id: RequestId,
        response: Response,
        frontend: &mut Frontend,
        port: &mut impl Port,
    ) {
        if let Some(work) = self.forwarded.remove(&id) {
            frontend.service.held -= 1;
            frontend.complete(work, response, port);
        }
    }
}
