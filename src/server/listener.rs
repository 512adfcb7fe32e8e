//! Accepts connections, gives each its deadlines, and drains them at the end.

use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use futures_util::FutureExt;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use tokio_io_timeout::TimeoutWriter;

use super::connection::Connection;
use super::options::ServeOptions;

const MAX_CONNECTIONS: u64 = 4096;
/// When there are so many, one in this many is closed at once, which saves a search for each new connection.
const CLOSED_ONE_IN: usize = 32;
const WARNING_INTERVAL: Duration = Duration::from_secs(1);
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
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(LISTEN_BACKLOG)
}

/// The connections that were open when they were last counted.
struct OpenConnections {
    all: Vec<Arc<Connection>>,
    most: usize,
    warned: Option<Instant>,
}

impl OpenConnections {
    fn new() -> Self {
        // If the limit on files cannot be raised, the server still runs, with fewer connections.
        let files = rlimit::increase_nofile_limit(MAX_CONNECTIONS + SPARE_FILES).unwrap_or(u64::MAX);
        Self { all: Vec::new(), most: (files - SPARE_FILES.min(files / 2)).min(MAX_CONNECTIONS) as usize, warned: None }
    }

    /// Makes room by closing those that have been idle longest, so that a new caller, or a probe, is always let in.
    fn make_room(&mut self) {
        self.all.retain(|connection| connection.is_open());
        let excess = self.all.len().saturating_sub(self.most - self.most.div_ceil(CLOSED_ONE_IN));
        if excess == 0 {
            return;
        }
        self.all.sort_by_cached_key(|connection| *connection.activity());
        self.all.drain(..excess).for_each(|connection| connection.close());
        if self.warned.is_none_or(|warned| warned.elapsed() >= WARNING_INTERVAL) {
            self.warned = Some(Instant::now());
            tracing::warn!(limit = self.most, "too many connections; closing those that have been idle longest");
        }
    }
}

pub async fn serve(listener: TcpListener, router: Router, options: &ServeOptions, stop: impl Future<Output = ()>) {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(options.header_timeout).max_buf_size(MAX_HEADER_BYTES);
    let (draining, mut open, mut stop) = (watch::Sender::new(()), OpenConnections::new(), pin!(stop));
    loop {
        let accepted = tokio::select! {
            biased;
            () = &mut stop => break,
            accepted = listener.accept() => accepted,
        };
        match accepted {
            Ok((stream, peer)) => {
                let connection = Connection::new(peer.ip());
                let answering = answer(
                    stream,
                    connection.clone(),
                    http.clone(),
                    router.clone(),
                    options.body_timeout,
                    draining.subscribe(),
                );
                connection.set_task(tokio::spawn(answering).abort_handle());
                open.all.push(connection);
            }
            Err(fault) => {
                tracing::warn!(%fault, "cannot accept a connection");
                sleep(ACCEPT_RETRY).await;
            }
        }
        if open.all.len() >= open.most {
            open.make_room();
            // The closed connections give up their files only once their tasks have run.
            tokio::task::yield_now().await;
        }
    }
    drop(listener);
    tracing::info!("draining");
    sleep(NEW_CONNECTION_GRACE).await;
    draining.send_replace(());
    if timeout(options.drain_timeout, draining.closed()).await.is_err() {
        tracing::warn!("requests were still open at the drain deadline");
    }
}

/// Answers one connection's requests. `patience` is the longest that its caller may pause.
async fn answer(
    stream: TcpStream,
    connection: Arc<Connection>,
    http: http1::Builder,
    router: Router,
    patience: Duration,
    mut draining: watch::Receiver<()>,
) {
    drop(stream.set_nodelay(true));
    let (mut stream, router) = (TimeoutWriter::new(stream), TowerToHyperService::new(router));
    stream.set_timeout(Some(patience));
    let service = service_fn(|mut request: hyper::Request<hyper::body::Incoming>| {
        request.extensions_mut().insert(connection.begin_request());
        router.call(request).inspect(|_| connection.end_request())
    });
    let mut stream = pin!(stream);
    let mut serving = Box::pin(http.serve_connection(TokioIo::new(&mut stream), service));
    let outcome = tokio::select! {
        biased;
        outcome = &mut serving => outcome,
        _ = draining.changed() => {
            serving.as_mut().graceful_shutdown();
            return drop(serving.await);
        }
    };
    drop((serving, draining));
    if outcome.is_ok() {
        // A request that was refused may still be arriving. Closing now would reset the connection, and its caller would get
        // a broken pipe in place of the answer.
        drop(timeout(patience, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await);
    }
}
