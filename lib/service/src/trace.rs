//! One id for a request on every server that works on it, passed on as a W3C `traceparent`.

use std::fmt;

use uuid::Uuid;

pub(crate) const HEADER: &str = "traceparent";
const SAMPLED: u8 = 1;

tokio::task_local! {
    static CURRENT: Trace;
}

/// One server's part in a trace. It displays as the header.
#[derive(Clone, Copy)]
pub struct Trace {
    trace_id: u128,
    span_id: u64,
    flags: u8,
}

impl Trace {
    /// The trace of the request that this task is serving. A task that it spawns has none.
    pub fn current() -> Option<Self> {
        CURRENT.try_with(|trace| *trace).ok()
    }

    /// A new span in the caller's trace, or in a new one.
    pub(crate) fn under(parent: Option<Self>) -> Self {
        // The fixed bits of a UUID keep both ids from being zero, which is not allowed.
        let random = Uuid::new_v4().as_u128();
        let span_id = random as u64;
        Self { span_id, ..parent.unwrap_or(Self { trace_id: random, span_id, flags: 0 }) }
    }

    pub(crate) fn parse(header: &str) -> Option<Self> {
        let mut fields = header.split('-');
        let mut hex = |digits| {
            let is_hex =
                |field: &&str| field.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'));
            let field = fields.next().filter(|field| field.len() == digits).filter(is_hex)?;
            u128::from_str_radix(field, 16).ok()
        };
        let (version, trace_id, span_id, flags) = (hex(2)?, hex(32)?, hex(16)?, hex(2)?);
        // A later version may add fields.
        let is_known = version != 0xff && (version > 0 || fields.next().is_none());
        let trace = Self { trace_id, span_id: span_id as u64, flags: flags as u8 & SAMPLED };
        (is_known && trace_id != 0 && span_id != 0).then_some(trace)
    }

    pub(crate) fn scope<F: Future>(self, work: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(self, work)
    }

    pub fn trace_id(self) -> String {
        format!("{:032x}", self.trace_id)
    }

    pub(crate) fn span_id(self) -> String {
        format!("{:016x}", self.span_id)
    }
}

impl fmt::Display for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "00-{:032x}-{:016x}-{:02x}", self.trace_id, self.span_id, self.flags)
    }
}

#[cfg(test)]
mod tests {
    use super::Trace;

    const TRACE: &str = "000102030405060708090a0b0c0d0e0f";
    const SPAN: &str = "00a1a2a3a4a5a6a7";

    #[test]
    fn a_span_keeps_its_callers_trace_and_flags() {
        let header = format!("00-{TRACE}-{SPAN}-01");
        assert_eq!(Trace::parse(&header).unwrap().to_string(), header);
        assert_eq!(Trace::parse(&format!("07-{TRACE}-{SPAN}-f1-x")).unwrap().to_string(), header);
        let own = Trace::under(Trace::parse(&header));
        assert_ne!(own.span_id(), SPAN);
        assert_eq!(own.to_string(), header.replace(SPAN, &own.span_id()));
    }

    #[test]
    fn a_malformed_header_is_ignored() {
        for bad in [
            String::new(),
            format!("00-{TRACE}-{SPAN}"),
            format!("00-{TRACE}-{SPAN}-01-x"),
            format!("ff-{TRACE}-{SPAN}-01"),
            format!("00-{TRACE}-{SPAN}-+1"),
            format!("00-{TRACE}0-{SPAN}-01"),
            format!("00-{}-{SPAN}-01", TRACE.to_uppercase()),
            format!("00-{:032}-{SPAN}-01", 0),
            format!("00-{TRACE}-{:016}-01", 0),
        ] {
            assert!(Trace::parse(&bad).is_none(), "{bad}");
        }
    }
}
