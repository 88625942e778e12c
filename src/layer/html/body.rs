use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use pin_project_lite::pin_project;

use super::settings::{Settings, Sleep};
use crate::engine::page::{Next, Pipeline, strip_digests};

/// How many chunks in a row may yield no output before the task yields to others.
const MAX_SILENT_CHUNKS: usize = 64;
/// An edit that lacks memory asks for it this often, and gives up after 30 seconds in all.
const MEMORY_PAUSE: Duration = Duration::from_millis(20);
const MAX_MEMORY_PAUSES: u32 = 1500;

pub(super) type BoxError = Box<dyn std::error::Error + Send + Sync>;
type Polled = Option<Result<Frame<Bytes>, BoxError>>;

pin_project! {
    /// The body of an [`HtmlService`](crate::HtmlService)'s response.
    ///
    /// Its error is the inner body's, boxed, or says that an edit could not be finished after its
    /// start had gone out: the compressed data was corrupt, or memory ran out. Either way
    /// the response must be aborted, as hyper does.
    ///
    /// ```
    /// fn into_axum(body: canonry::HtmlBody<axum::body::Body>) -> axum::body::Body {
    ///     axum::body::Body::new(body)
    /// }
    /// ```
    pub struct HtmlBody<B> {
        #[pin]
        kind: Kind<B>,
    }
}

pin_project! {
    #[project = KindProjection]
    enum Kind<B> {
        Plain { #[pin] body: B },
        Piped { body: Box<Piped<B>> },
        Empty,
    }
}

impl<B> HtmlBody<B> {
    pub(super) fn plain(body: B) -> Self {
        Self { kind: Kind::Plain { body } }
    }

    pub(super) fn piped(body: Box<Piped<B>>) -> Self {
        Self { kind: Kind::Piped { body } }
    }

    pub(super) fn empty() -> Self {
        Self { kind: Kind::Empty }
    }
}

impl<B> Body for HtmlBody<B>
where
    B: Body<Data = Bytes>,
    B::Error: Into<BoxError>,
{
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Polled> {
        match self.project().kind.project() {
            KindProjection::Plain { body } => body.poll_frame(cx).map_err(Into::into),
            KindProjection::Piped { body } => {
                let polled = body.poll_frame(cx);
                body.deliver_report();
                polled
            }
            KindProjection::Empty => Poll::Ready(None),
        }
    }

    fn is_end_stream(&self) -> bool {
        match &self.kind {
            Kind::Plain { body } => body.is_end_stream(),
            Kind::Piped { body } => {
                body.inner_ended && body.last.is_none() && body.pipeline.is_drained()
            }
            Kind::Empty => true,
        }
    }

    fn size_hint(&self) -> SizeHint {
        match &self.kind {
            Kind::Plain { body } => body.size_hint(),
            Kind::Piped { body } => {
                body.pipeline.remaining().map(SizeHint::with_exact).unwrap_or_default()
            }
            Kind::Empty => SizeHint::with_exact(0),
        }
    }
}

impl<B> fmt::Debug for HtmlBody<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_page = matches!(self.kind, Kind::Piped { .. });
        f.debug_struct("HtmlBody").field("is_page", &is_page).finish_non_exhaustive()
    }
}

/// A page's body, on its way through a pipeline.
pub(super) struct Piped<B> {
    inner: Pin<Box<B>>,
    inner_ended: bool,
    /// The trailers or the error that the inner body ended with, to follow all the data.
    last: Polled,
    pub(super) pipeline: Pipeline,
    settings: Arc<Settings>,
    /// False for a private request.
    is_recorded: bool,
    /// The wait for memory that is under way, and how many there have been.
    pause: Option<Sleep>,
    pauses: u32,
}

impl<B> Piped<B>
where
    B: Body<Data = Bytes>,
    B::Error: Into<BoxError>,
{
    pub(super) fn new(
        inner: B,
        pipeline: Pipeline,
        settings: Arc<Settings>,
        is_recorded: bool,
    ) -> Box<Self> {
        let mut this = Box::new(Self {
            inner: Box::pin(inner),
            inner_ended: false,
            last: None,
            pipeline,
            settings,
            is_recorded,
            pause: None,
            pauses: 0,
        });
        this.notice_end();
        this
    }

    pub(super) fn deliver_report(&mut self) {
        if let Some(report) = self.pipeline.take_report().filter(|_| self.is_recorded) {
            self.settings.sink.record(&report);
        }
    }

    /// Reads on until the pipeline knows whether it edits.
    pub(super) fn poll_release(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        while self.pipeline.is_holding() && !self.inner_ended {
            ready!(self.poll_inner(cx));
        }
        Poll::Ready(())
    }

    /// Checks and edits the start of the body, as far as it has arrived. This is the same work that
    /// the first poll would do, but a busy server can now do it for several responses in a row.
    pub(super) fn work_ahead(&mut self, cx: &mut Context<'_>) {
        if self.pipeline.is_drained() && !self.inner_ended {
            let _ = self.poll_inner(cx);
        } else if let Err(error) = self.pipeline.work() {
            (self.last, self.inner_ended) = (Some(Err(error.into())), true);
        }
    }

    fn poll_frame(&mut self, cx: &mut Context<'_>) -> Poll<Polled> {
        for _ in 0..MAX_SILENT_CHUNKS {
            if let Some(pause) = &mut self.pause {
                ready!(pause.as_mut().poll(cx));
                self.pause = None;
            }
            match self.pipeline.next()? {
                Next::Data(data) => return Poll::Ready(Some(Ok(Frame::data(data)))),
                Next::Busy => break,
                Next::Starved if self.pauses == MAX_MEMORY_PAUSES => {
                    return Poll::Ready(Some(Err(self.pipeline.starve().into())));
                }
                Next::Starved => {
                    self.pause = Some((self.settings.timer)(MEMORY_PAUSE));
                    self.pauses += 1;
                }
                Next::Drained if self.inner_ended => return Poll::Ready(self.last.take()),
                Next::Drained => {
                    if self.poll_inner(cx).is_pending() && !self.pipeline.flush()? {
                        return Poll::Pending;
                    }
                }
            }
        }
        (self.settings.yield_now)(cx);
        Poll::Pending
    }

    /// Gives the pipeline the inner body's next frame.
    fn poll_inner(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        match ready!(self.inner.as_mut().poll_frame(cx)).map(|frame| frame.map(Frame::into_data)) {
            Some(Ok(Ok(data))) => {
                self.pipeline.push(data);
                self.notice_end();
                return Poll::Ready(());
            }
            Some(Ok(Err(mut trailers))) => {
                self.pipeline.end();
                if let Some(fields) = trailers.trailers_mut().filter(|_| self.pipeline.is_edited())
                {
                    strip_digests(fields);
                }
                self.last = Some(Ok(trailers));
            }
            Some(Err(error)) => {
                self.pipeline.abort();
                self.last = Some(Err(error.into()));
            }
            None => self.pipeline.end(),
        }
        self.inner_ended = true;
        Poll::Ready(())
    }

    fn notice_end(&mut self) {
        if self.inner.is_end_stream() {
            self.inner_ended = true;
            self.pipeline.end();
        }
    }
}
