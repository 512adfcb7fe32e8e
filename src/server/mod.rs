//! The HTTP service.
//!
//! `connections` accepts a request, `router` sends it through the `middleware` to a handler in `routes`, and the
//! handlers share the state in `app`.

pub mod access;
mod app;
mod body;
mod calculator;
mod connections;
mod error;
mod facts;
mod metrics;
mod middleware;
mod models;
mod options;
mod pending_audit;
mod route_name;
mod router;
mod routes;
mod watch;

use std::net::SocketAddr;
use std::sync::Arc;

use app::App;
pub use app::StartError;
pub use models::ModelSource;
pub use options::{JwtIssuer, ServeOptions};
pub use router::openapi_yaml;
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
        let listener = connections::listen(address).map_err(failed)?;
        Ok(Self { app, address: listener.local_addr().map_err(failed)?, listener })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until `stop` completes, and then lets the requests in progress finish.
    pub async fn run(self, stop: impl Future<Output = ()>) {
        let reloading = tokio::spawn(self.app.clone().reload_changed_files());
        let refreshing = tokio::spawn(self.app.clone().refresh_issuer_keys());
        connections::serve(self.listener, router::build(&self.app), &self.app, stop).await;
        reloading.abort();
        refreshing.abort();
        if let Some(audit) = &self.app.audit {
            audit.close().await;
        }
    }
}
