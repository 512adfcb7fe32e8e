//! What happens on Ctrl-C, on the signal to stop, or when the terminal closes.

/// The status that a shell gives a program that Ctrl-C has ended.
const INTERRUPTED: i32 = 130;

/// From now on, such a signal removes the files that are half written before it ends the program.
pub fn discard_outputs_on_signal() {
    // If the signals cannot be watched, such a file stays, and is still for its owner alone to read.
    let Ok(runtime) = tokio::runtime::Builder::new_current_thread().enable_io().build() else { return };
    let (Ok(stop), Ok(hangup)) = ({
        let _inside = runtime.enter();
        (stop_signal(), terminal_closes())
    }) else {
        return;
    };
    std::thread::spawn(move || {
        runtime.block_on(futures_util::future::select(Box::pin(stop), Box::pin(hangup)));
        riskforest::output::discard_unfinished(|| std::process::exit(INTERRUPTED));
    });
}

#[cfg(unix)]
pub fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
pub fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}

#[cfg(unix)]
fn terminal_closes() -> std::io::Result<impl Future<Output = ()>> {
    use std::io::IsTerminal;
    use tokio::signal::unix::{SignalKind, signal};
    // A program under `nohup` has no terminal, and has to go on ignoring the signal.
    let hangup = std::io::stderr().is_terminal().then(|| signal(SignalKind::hangup())).transpose()?;
    Ok(async move {
        match hangup {
            Some(mut hangup) => drop(hangup.recv().await),
            None => std::future::pending().await,
        }
    })
}

#[cfg(not(unix))]
fn terminal_closes() -> std::io::Result<impl Future<Output = ()>> {
    Ok(std::future::pending())
}
