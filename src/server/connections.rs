//! Accepts connections, gives each its deadlines, and drains them at the end.

use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Semaphore;
use tokio_io_timeout::TimeoutWriter;

use super::app::App;

const MAX_CONNECTIONS: usize = 10_000;
/// File descriptors for everything but connections: the models, the audit log and the runtime's own.
const SPARE_FILES: u64 = 256;
/// Connections that the kernel may queue until they are accepted. It is Linux's default ceiling.
const LISTEN_BACKLOG: u32 = 4096;
/// The pause after a failed accept, which keeps the loop from spinning when file descriptors have run out.
const ACCEPT_RETRY: Duration = Duration::from_millis(50);
const MAX_HEADER_BYTES: usize = 64 << 10;
/// After the signal to stop, a connection that has only just been made gets this long to send its request.
const NEW_CONNECTION_GRACE: Duration = Duration::from_millis(100);

pub fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    // If the limit cannot be raised, the server still runs, with fewer connections.
    drop(rlimit::increase_nofile_limit(MAX_CONNECTIONS as u64 + SPARE_FILES));
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(LISTEN_BACKLOG)
}

pub async fn serve(listener: TcpListener, router: Router, app: &App, stop: impl Future<Output = ()>) {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(app.options.header_timeout).max_buf_size(MAX_HEADER_BYTES);
    let (graceful, slots) = (GracefulShutdown::new(), Arc::new(Semaphore::new(MAX_CONNECTIONS)));
    let answer = |stream: TcpStream| {
        let Ok(slot) = slots.clone().try_acquire_owned() else { return };
        drop(stream.set_nodelay(true));
        let mut stream = TimeoutWriter::new(stream);
        stream.set_timeout(Some(app.options.body_timeout));
        let connection =
            http.serve_connection(TokioIo::new(Box::pin(stream)), TowerToHyperService::new(router.clone()));
        let connection = graceful.watch(connection);
        tokio::spawn(async move { drop((connection.await, slot)) });
    };
    let mut stop = pin!(stop);
    loop {
        tokio::select! {
            biased;
            () = &mut stop => break,
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => answer(stream),
                Err(fault) => {
                    tracing::warn!(%fault, "cannot accept a connection");
                    tokio::time::sleep(ACCEPT_RETRY).await;
                }
            },
        }
    }
    drop(listener);
    tracing::info!("draining");
    tokio::time::sleep(NEW_CONNECTION_GRACE).await;
    if tokio::time::timeout(app.options.drain_timeout, graceful.shutdown()).await.is_err() {
        tracing::warn!("requests were still open at the drain deadline");
    }
}
