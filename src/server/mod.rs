//! The HTTP service.

pub mod access;
mod app;
mod body;
mod calculator;
mod connections;
mod error;
mod gate;
mod ledger;
mod metrics;
mod models;
mod options;
mod routes;
mod watch;

use std::net::SocketAddr;
use std::sync::Arc;

use app::App;
pub use models::ModelSource;
pub use options::ServeOptions;
pub use routes::openapi_yaml;
use tokio::net::TcpListener;

/// Why the server could not start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Library(#[from] crate::Error),
    #[error(transparent)]
    Audit(#[from] crate::audit::AuditError),
    #[error("cannot listen on {address}: {cause}")]
    Listen { address: SocketAddr, cause: std::io::Error },
}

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

    /// Serves until `stop` completes, and then drains.
    pub async fn run(self, stop: impl Future<Output = ()>) {
        let reloading = tokio::spawn(self.app.clone().reload_changed_files());
        connections::serve(self.listener, routes::router(&self.app), &self.app, stop).await;
        reloading.abort();
        if let Some(audit) = &self.app.audit {
            audit.close().await;
        }
    }
}
