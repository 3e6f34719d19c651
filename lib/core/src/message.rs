//! Errors and notes that name an option of a load.
//!
//! The command line, HTTP and gRPC each have their own words for an option. So a [`Message`] keeps
//! options apart from its text, and whoever shows it to a user spells them.

use std::fmt::Display;

/// An option of a load that a message can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LoadOption {
    Actor,
    Time,
    /// Its value is `COLUMN=TYPE`.
    Type,
    Null,
    TimeFormat,
    Encoding,
    DecimalMark,
    Separator,
    Quotes,
    FolderColumns,
    Rejects,
    Follow,
}

impl LoadOption {
    pub fn name(self) -> &'static str {
        match self {
            Self::Actor => "actor",
            Self::Time => "time",
            Self::Type => "type",
            Self::Null => "null",
            Self::TimeFormat => "time-format",
            Self::Encoding => "encoding",
            Self::DecimalMark => "decimal-mark",
            Self::Separator => "separator",
            Self::Quotes => "quotes",
            Self::FolderColumns => "folder-columns",
            Self::Rejects => "rejects",
            Self::Follow => "follow",
        }
    }

    /// Names the option together with a value for it.
    pub fn with(self, value: impl Display) -> Message {
        Message(vec![Word::Option(self, Some(value.to_string()))])
    }
}

/// Text with options in it. [`message!`](crate::message) builds one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Message(Vec<Word>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Word {
    Text(String),
    Option(LoadOption, Option<String>),
}

impl Message {
    /// The text, with what `spell` gives for each option and its value. A value may be a user's
    /// text, so `spell` must quote or escape it.
    pub fn spelled(&self, mut spell: impl FnMut(LoadOption, Option<&str>) -> String) -> String {
        let words = self.0.iter().map(|word| match word {
            Word::Text(text) => text.clone(),
            Word::Option(option, value) => spell(*option, value.as_deref()),
        });
        words.collect()
    }

    /// The text for a reader who has no way to give options, such as a log or a gRPC client.
    pub fn without_options(&self) -> String {
        let mut way_out = "";
        let text = self.spelled(|option, value| {
            way_out = ". Only `quadrat load` and HTTP take such options; over gRPC, fix the \
                       values, or send them as Arrow in the types that they should have";
            let value = value.map(|value| format!(" {}", value.escape_debug()));
            format!("`{}{}`", option.name(), value.unwrap_or_default())
        });
        text + way_out
    }

    #[doc(hidden)]
    pub fn fill(template: &'static str, phrases: &[&dyn Phrase]) -> Self {
        let (mut message, mut phrases) = (Self::default(), phrases.iter());
        for text in template.split("{}") {
            text.append_to(&mut message);
            phrases.next().inspect(|phrase| phrase.append_to(&mut message));
        }
        message
    }
}

/// What can go into a message: an option, another message, or anything else as plain text.
pub trait Phrase {
    fn append_to(&self, message: &mut Message);
}

impl<T: Display> Phrase for T {
    fn append_to(&self, message: &mut Message) {
        message.0.push(Word::Text(self.to_string()));
    }
}

impl Phrase for LoadOption {
    fn append_to(&self, message: &mut Message) {
        message.0.push(Word::Option(*self, None));
    }
}

impl Phrase for Message {
    fn append_to(&self, message: &mut Message) {
        message.0.extend_from_slice(&self.0);
    }
}

/// Like `format!` with only `{}` in its template, but gives a [`Message`].
#[macro_export]
macro_rules! message {
    ($template:literal $(, $phrase:expr)* $(,)?) => {{
        // This makes the compiler check that each `{}` has one phrase.
        _ = format_args!(concat!($template) $(, stringify!($phrase))*);
        $crate::Message::fill($template, &[$(&$phrase),*])
    }};
}

/// An [`Error::Misread`](crate::Error::Misread) with a [`message!`].
#[macro_export]
macro_rules! misread {
    ($($message:tt)*) => { $crate::Error::Misread($crate::message!($($message)*)) };
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;

    #[test]
    fn only_options_are_spelled_and_context_keeps_them() {
        let error = misread!("{} is odd; give {}", "--null {}", LoadOption::Type.with("v=text"));
        let error = error.context("a.csv");
        assert!(error.to_string().contains("give `type v=text`. Only `quadrat load` and HTTP"));
        let spelled = error.spelled(|option, value| format!("<{option:?} {value:?}>"));
        let expected = "a.csv: --null {} is odd; give <Type Some(\"v=text\")>";
        assert_eq!(spelled, Error::Invalid(expected.into()));
    }
}
