//! What happens around a handler, with one concern in each module. `router` puts them in order.

pub mod authenticate;
pub mod deadline;
pub mod headers;
pub mod local_only;
pub mod observe;
pub mod operation_outcome;
pub mod request_id;
