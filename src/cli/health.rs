//! `riskforest health`: asks a running server whether it is ready.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use riskforest::server::ServeOptions;

const TIMEOUT: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Args {
    /// The address that the server listens on
    #[arg(long, env = "RISKFOREST_LISTEN", value_name = "ADDR", default_value_t = ServeOptions::DEFAULT_ADDRESS, value_parser = super::serve::flags::address)]
    listen: SocketAddr,
}

/// A container's health check, so that the image needs no curl.
pub fn run(Args { mut listen }: Args) -> Result<()> {
    if listen.ip().is_unspecified() {
        listen.set_ip(if listen.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    let mut stream = TcpStream::connect_timeout(&listen, TIMEOUT).with_context(|| listen.to_string())?;
    stream.set_read_timeout(Some(TIMEOUT))?;
    stream.write_all(b"GET /readyz HTTP/1.0\r\n\r\n")?;
    let mut status_line = [0; "HTTP/1.0 200".len()];
    stream.read_exact(&mut status_line)?;
    ensure!(status_line.ends_with(b" 200"), "the server is not ready");
    Ok(())
}
