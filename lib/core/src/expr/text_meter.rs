//! Lets whoever runs a thread count the text that expressions make on it, which may be far more than
//! they read.

use std::cell::RefCell;

use crate::{Error, Result};

/// Less than this is too little to count.
const SLIGHT_BYTES: usize = 1 << 20;
/// A buffer that grows may hold twice its length, and the next step copies it.
const COPIES: usize = 3;

/// Is told the most that is needed at once, and may refuse it.
pub type TextMeter = Box<dyn FnMut(usize) -> Result<()>>;

thread_local! {
    /// With its first refusal.
    static METER: RefCell<Option<(TextMeter, Option<Error>)>> = const { RefCell::new(None) };
}

/// Runs `work`, which fails with the meter's error if that has refused anything.
pub fn metering_text<T>(meter: TextMeter, work: impl FnOnce() -> Result<T>) -> Result<T> {
    struct Removal;
    impl Drop for Removal {
        fn drop(&mut self) {
            METER.take();
        }
    }
    let _also_after_a_panic = Removal;
    METER.set(Some((meter, None)));
    let outcome = work();
    METER.take().and_then(|(_, refusal)| refusal).map_or(outcome, Err)
}

#[inline]
pub(super) fn has_room_for(bytes: usize) -> bool {
    bytes <= SLIGHT_BYTES
        || METER.with_borrow_mut(|meter| {
            let Some((meter, refusal)) = meter else { return true };
            *refusal = refusal.take().or_else(|| meter(COPIES * bytes).err());
            refusal.is_none()
        })
}
