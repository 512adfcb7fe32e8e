//! The HTTP service.
//!
//! `listener` accepts a request, `router` sends it through the `middleware` to a handler in `routes`, and the
//! handlers share the state in `app`. `capacity` limits their work, and `upkeep` runs beside them.

pub mod access;
mod api_docs;
mod app;
mod body;
mod calculator;
mod caller;
mod capacity;
mod connection;
mod error;
mod facts;
mod fair_share;
mod listener;
mod metrics;
mod middleware;
mod models;
mod options;
mod outbox;
mod pending_audit;
mod route_name;
mod router;
mod routes;
mod upkeep;
mod watch;

use std::net::SocketAddr;
use std::sync::Arc;

pub use api_docs::openapi_yaml;
use app::App;
pub use app::StartError;
pub use models::ModelSource;
pub use options::{JwtIssuer, ServeOptions};
use tokio::net::TcpListener;

/// A server that has loaded its models and holds its port.
pub struct Server {
    app: Arc<App>,
    listener: TcpListener,
    address: SocketAddr,
}

impl Server {
    pub async fn start(models: Vec<ModelSource>, options: ServeOptions) -> Result<Self, StartError> {
        let address = options.listen;
        let app = Arc::new(App::start(models, options).await?);
        let failed = |cause| StartError::Listen { address, cause };
        let listener = listener::listen(address).map_err(failed)?;
        Ok(Self { app, address: listener.local_addr().map_err(failed)?, listener })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until `stop` completes, and then lets the requests in progress finish.
    pub async fn run(self, stop: impl Future<Output = ()>) {
        let upkeep = upkeep::start(&self.app);
        listener::serve(self.listener, router::build(&self.app), &self.app.options, stop).await;
        drop(upkeep);
        if let Some(audit) = &self.app.audit {
            upkeep::archive_served(&self.app).await;
            audit.close().await;
        }
    }
}
