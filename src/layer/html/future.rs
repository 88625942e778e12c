use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::Response;
use http::response::Parts;
use http_body::Body;
use pin_project_lite::pin_project;

use super::body::{BoxError, HtmlBody, Piped};
use super::settings::{Settings, Sleep};
use crate::engine::page::PageRequest;

pin_project! {
    /// The future of an [`HtmlService`](crate::HtmlService). Where a page may need an edit it also
    /// waits for the page's head, since the headers depend on that.
    ///
    /// ```
    /// fn assert_send<F: Send, B: Send>(future: canonry::HtmlFuture<F, B>) -> impl Send {
    ///     future
    /// }
    /// ```
    pub struct HtmlFuture<F, B> {
        #[pin]
        inner: F,
        page: Option<(PageRequest, Arc<Settings>)>,
        held: Option<Box<Held<B>>>,
    }
}

struct Held<B> {
    head: Parts,
    body: Box<Piped<B>>,
    /// The timer for `html.hold_time`. It starts when the origin's body is first not ready.
    deadline: Option<Sleep>,
}

impl<F, B> HtmlFuture<F, B> {
    pub(super) fn new(inner: F, page: Option<(PageRequest, Arc<Settings>)>) -> Self {
        Self { inner, page, held: None }
    }
}

impl<F, B, E> Future for HtmlFuture<F, B>
where
    F: Future<Output = Result<Response<B>, E>>,
    B: Body<Data = Bytes>,
    B::Error: Into<BoxError>,
{
    type Output = Result<Response<HtmlBody<B>>, E>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let Some((page, settings)) = this.page else {
            return this.inner.poll(cx).map_ok(|response| response.map(HtmlBody::plain));
        };
        let mut held = match this.held.take() {
            Some(held) => *held,
            None => {
                let (mut head, body) = ready!(this.inner.poll(cx))?.into_parts();
                let Some(pipeline) = page.pipeline(
                    &mut head,
                    body.size_hint().exact(),
                    &settings.policy,
                    &settings.budget,
                    &settings.rivals,
                    settings.clock,
                ) else {
                    let is_bodiless = page.finish(&mut head, None, &settings.policy);
                    let body = if is_bodiless { HtmlBody::empty() } else { HtmlBody::plain(body) };
                    return Poll::Ready(Ok(Response::from_parts(head, body)));
                };
                Held {
                    head,
                    body: Piped::new(body, pipeline, Arc::clone(settings), page.is_recorded),
                    deadline: None,
                }
            }
        };
        if held.body.poll_release(cx).is_pending() {
            let deadline = held.deadline.get_or_insert_with(|| (settings.timer)(page.hold_time));
            if deadline.as_mut().poll(cx).is_pending() {
                *this.held = Some(Box::new(held));
                return Poll::Pending;
            }
            held.body.pipeline.time_out();
        }
        let Held { mut head, mut body, .. } = held;
        let is_bodiless = page.finish(&mut head, Some(&body.pipeline), &settings.policy);
        if !is_bodiless {
            body.work_ahead(cx);
        }
        body.deliver_report();
        let body = if is_bodiless { HtmlBody::empty() } else { HtmlBody::piped(body) };
        Poll::Ready(Ok(Response::from_parts(head, body)))
    }
}

impl<F, B> fmt::Debug for HtmlFuture<F, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HtmlFuture")
            .field("is_holding", &self.held.is_some())
            .finish_non_exhaustive()
    }
}
