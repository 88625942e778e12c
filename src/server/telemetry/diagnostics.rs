//! Sends `tracing` events to stderr, one line each.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use prometheus_client::metrics::counter::Counter;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use super::writer::LogWriter;
use crate::config::{LogFormat, LogTarget};

/// Returns the writer, to be flushed before the program ends.
pub(crate) fn start_diagnostics(format: LogFormat, dropped: Counter) -> io::Result<LogWriter> {
    let log = LogWriter::start(LogTarget::Stderr, dropped)?;
    let for_events = log.clone();
    let builder =
        tracing_subscriber::fmt().with_writer(move || Event(for_events.clone())).with_target(false);
    let own_events = Targets::new().with_target(env!("CARGO_CRATE_NAME"), Level::INFO);
    match format {
        LogFormat::Text => builder.finish().with(own_events).try_init(),
        LogFormat::Json => builder.json().flatten_event(true).finish().with(own_events).try_init(),
    }
    .map_err(io::Error::other)?;
    Ok(log)
}

/// Passes events on to the log. `tracing` writes each event in one call.
struct Event(LogWriter);

impl Write for Event {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        // Quoted text must not start a line of its own, or steer a terminal.
        let text = String::from_utf8_lossy(event).trim_end().replace(char::is_control, " ");
        self.0.line(|out| {
            out.extend_from_slice(text.as_bytes());
            out.push(b'\n');
        });
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A warning that is logged at most once in ten seconds, however often its cause comes up.
#[derive(Default)]
pub(crate) struct Occasional(Mutex<Option<Instant>>);

impl Occasional {
    pub(crate) fn warn(&self, message: impl Display) {
        let mut last = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if last.is_none_or(|last| last.elapsed() >= Duration::from_secs(10)) {
            *last = Some(Instant::now());
            tracing::warn!("{message}");
        }
    }
}
