//! Idle connections, kept by the thread that used them.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

use super::conn::{Conn, PoolKey};

/// The most idle connections that one thread keeps to one server.
const MAX_IDLE: usize = 256;
const SWEEP_EVERY: Duration = Duration::from_millis(500);

struct Idle {
    conn: Box<Conn>,
    expires: Instant,
}

#[derive(Default)]
struct Pool {
    /// Each list has its oldest connection first. Requests take the newest, so that spare ones
    /// expire.
    by_server: BTreeMap<PoolKey, Vec<Idle>>,
    is_swept: bool,
}

thread_local! {
    static POOL: RefCell<Pool> = RefCell::default();
}

pub(super) fn take(key: PoolKey, now: Instant) -> Option<Box<Conn>> {
    loop {
        let Idle { mut conn, expires } =
            POOL.with_borrow_mut(|pool| pool.by_server.get_mut(&key)?.pop())?;
        if now < expires && conn.is_idle() {
            return Some(conn);
        }
    }
}

/// Keeps a connection whose request and response are both complete.
pub(super) fn put(conn: Box<Conn>) {
    if conn.idle_timeout.is_zero() {
        return;
    }
    let expires = Instant::now() + conn.idle_timeout;
    // The pool is already gone when a body is dropped by a thread that is ending.
    let _ = POOL.try_with(|pool| {
        let mut pool = pool.borrow_mut();
        let idle = pool.by_server.entry(conn.pool).or_default();
        if idle.len() < MAX_IDLE {
            idle.push(Idle { conn, expires });
        }
        if !pool.is_swept
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            pool.is_swept = true;
            runtime.spawn(sweep());
        }
    });
}

/// Closes this thread's idle connections, and returns whether there were any.
pub(super) fn clear() -> bool {
    POOL.with_borrow_mut(|pool| std::mem::take(&mut pool.by_server))
        .values()
        .any(|it| !it.is_empty())
}

/// Closes what has expired, until the pool is empty.
async fn sweep() {
    let mut has_idle = true;
    while has_idle {
        tokio::time::sleep(SWEEP_EVERY).await;
        let now = Instant::now();
        has_idle = POOL.with_borrow_mut(|pool| {
            pool.by_server.retain(|_, idle| {
                idle.retain_mut(|it| now < it.expires && it.conn.is_idle());
                !idle.is_empty()
            });
            pool.is_swept = !pool.by_server.is_empty();
            pool.is_swept
        });
    }
}
