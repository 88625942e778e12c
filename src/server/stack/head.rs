//! Removes the body of the answer to a HEAD request. hyper does this by itself only in HTTP/1.

use http::header::CONTENT_LENGTH;
use http::{Method, Response};
use http_body::Body;

pub(super) fn drop_body<B: Body + Default>(response: &mut Response<B>, method: &Method) {
    if method == Method::HEAD
        && let Some(length @ 1..) = std::mem::take(response.body_mut()).size_hint().exact()
    {
        response.headers_mut().entry(CONTENT_LENGTH).or_insert(length.into());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_head_gets_the_length_in_place_of_the_body() {
        let mut response = Response::new("gone".to_owned());
        drop_body(&mut response, &Method::GET);
        assert_eq!(response.body(), "gone");
        drop_body(&mut response, &Method::HEAD);
        assert_eq!((&**response.body(), &response.headers()[CONTENT_LENGTH]), ("", &4.into()));
    }
}
