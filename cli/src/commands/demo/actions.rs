//! What a visitor does, and what follows it. Each action depends only on the one before.

use std::ops::Range;

use self::Action::*;

const HOUR_SECONDS: f64 = 3_600.0;
const DAY_SECONDS: f64 = 24.0 * HOUR_SECONDS;

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    LogIn,
    Search,
    View,
    Scroll,
    Share,
    AddToCart,
    Checkout,
    Purchase,
    Review,
    Refund,
}

/// How visits start, and the share of each.
pub const FIRST_ACTIONS: [(Action, f64); 3] = [(View, 0.62), (Search, 0.26), (LogIn, 0.12)];

impl Action {
    pub fn name(self) -> &'static str {
        match self {
            LogIn => "log_in",
            Search => "search",
            View => "view",
            Scroll => "scroll",
            Share => "share",
            AddToCart => "add_to_cart",
            Checkout => "checkout",
            Purchase => "purchase",
            Review => "review",
            Refund => "refund",
        }
    }

    pub fn has_amount(self) -> bool {
        matches!(self, Checkout | Purchase | Refund)
    }

    /// What may come next, and the chance of each. Otherwise the visitor leaves.
    pub fn followers(self, platform: &str) -> &'static [(Action, f64)] {
        match self {
            LogIn => &[(View, 0.6), (Search, 0.3)],
            Search => &[(View, 0.65), (Search, 0.12)],
            View => &[(View, 0.22), (Scroll, 0.2), (AddToCart, 0.13), (Search, 0.1), (Share, 0.02)],
            Scroll => &[(View, 0.35), (AddToCart, 0.15), (Search, 0.1)],
            Share => &[(View, 0.4)],
            AddToCart => &[(Checkout, 0.5), (View, 0.25)],
            // Platforms differ here, so that a funnel's breakdown has something to find.
            Checkout => match platform {
                "ios" => &[(Purchase, 0.8)],
                "android" | "web" => &[(Purchase, 0.6)],
                _ => &[(Purchase, 0.3)],
            },
            Purchase => &[(Review, 0.2), (Refund, 0.08)],
            Review | Refund => &[],
        }
    }

    /// How long after the action before it this one comes. `draw` is even and below 1.
    pub fn pause_seconds(self, draw: f64) -> Range<f64> {
        match self {
            Review | Refund => DAY_SECONDS..6.0 * DAY_SECONDS,
            // Some carts wait for a later visit.
            Checkout if draw < 0.2 => HOUR_SECONDS..2.0 * DAY_SECONDS,
            _ => 3.0..120.0,
        }
    }
}
