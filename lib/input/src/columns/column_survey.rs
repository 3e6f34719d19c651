//! Finds the type of one column by elimination: every value strikes out the syntaxes that it
//! doesn't fit, and text is what remains when none is left.

use itertools::Itertools;
use quadrat_core::LoadOption::{DecimalMark, TimeFormat};
use quadrat_core::{DataType, Error, Message, Result, message, misread, shown};

use super::respellings::Respellings;
use super::row_sink::{RawCell, check_cell};
use crate::values::moment::{DateOrder, Spelling, begins_with_date};
use crate::values::number::{
    Notation, Short, is_digits, is_float_word, is_like_number, plain_integer, without_unit,
};
use crate::values::options::{Basis, Guide, Options};
use crate::values::syntax::{Flaw, Misfit, RowPlace, Syntax, is_null_word, type_option};
use crate::values::time_format::suggested_pattern;

/// How many values are looked at to tell a column of numbers or times with a slip from one of text.
pub const SAMPLED_VALUES: u64 = 1000;

/// The start of a value, kept for a message.
#[derive(Clone, PartialEq, Eq)]
pub struct Example {
    place: RowPlace,
    text: String,
}

impl Example {
    fn new(place: RowPlace, text: &str) -> Self {
        const MAX_CHARS: usize = 100;
        Self { place, text: text.chars().take(MAX_CHARS).collect() }
    }

    pub fn in_column(&self, name: &str) -> String {
        format!("{}: {}", self.place.in_column(name), shown(&self.text))
    }
}

/// What is known of one column. Most values leave it as it is, which is what skimming relies on.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct ColumnSurvey {
    pub name: String,
    pub guide: Guide,
    /// The syntaxes that fit every value so far, the likeliest first.
    pub(super) fitting: Vec<Syntax>,
    /// The value that struck out each of the others.
    misfits: Vec<Misfit>,
    /// The first number that a float would round. It matters only if the column is one of floats.
    rounded: Option<Misfit>,
    /// Whether all of `fitting` take any short integer, and any short decimal.
    takes_short: [bool; 2],
    pub(super) first: Option<Example>,
    /// The first value with a point, comma or space in it, while their meaning is open.
    pub(super) first_marked: Option<Example>,
    /// A syntax that fits a rejected value, and contradicts the one that fits the others.
    dissent: Option<Syntax>,
    /// The first number like `1.234`, whose meaning depends on the decimal mark.
    first_ambiguous: Option<Example>,
    pub(super) first_null_word: Option<Example>,
    /// The first value that its format calls a string, other than a word for NULL or infinity.
    pub(super) first_string: Option<Example>,
    /// How many values were seen, up to [`SAMPLED_VALUES`], and what those look like.
    pub(super) values: u64,
    pub(super) sampled_numbers: u64,
    pub(super) sampled_times: u64,
    pub(super) respellings: Respellings,
    has_fraction: bool,
    pub(super) has_comma: bool,
    has_bare: bool,
    /// Some word for NULL could as well be a value.
    has_doubtful_word: bool,
}

impl ColumnSurvey {
    pub fn new(name: &str, guide: Guide, options: &Options, is_csv: bool) -> Self {
        let fitting = Syntax::candidates(guide, options, is_csv);
        let guide = Guide { keeps_strings: guide.keeps_strings && !is_csv, ..guide };
        Self { name: name.to_owned(), guide, fitting, ..Self::default() }
    }

    #[inline]
    pub fn see(&mut self, cell: RawCell<'_>, place: RowPlace, options: &Options) {
        if self.values < SAMPLED_VALUES || !self.tells_nothing_new(cell, options) {
            self.eliminate(cell, place, options);
        }
    }

    /// A quick test for the usual values, which rule out nothing.
    #[inline]
    fn tells_nothing_new(&self, cell: RawCell<'_>, options: &Options) -> bool {
        let fits = |only: Syntax| {
            only.parse(cell.text, self.guide.basis, options, &mut String::new()).is_ok()
        };
        match self.fitting[..] {
            [] => true,
            [only @ Syntax::Timestamp(_)] => fits(only),
            _ if cell.is_string && self.first_string.is_none() => false,
            [Syntax::Id] => fits(Syntax::Id),
            _ => match Short::parse(cell.text) {
                Some(short) => {
                    self.takes_short[usize::from(short.decimals > 0)]
                        && (self.guide.basis != Basis::Inferred
                            || self.respellings.has_style_of(short))
                }
                // A long id matters only as the first that a float would round.
                None => {
                    self.takes_short[0]
                        && self.rounded.is_some()
                        && plain_integer(cell.text).is_some()
                }
            },
        }
    }

    /// Refuses a value that no syntax of a strict column fits. Don't pass such a value to `see`.
    pub fn judge(&mut self, cell: RawCell<'_>, place: RowPlace, options: &Options) -> Result<()> {
        check_cell(cell, place, &self.name, self.guide)?;
        let text = cell.text;
        if !self.guide.is_strict() || is_null_word(text) {
            return Ok(());
        }
        let (Self { fitting, misfits, guide, .. }, scratch) = (&*self, &mut String::new());
        let mut flaw_in = |syntax: Syntax| syntax.parse(text, guide.basis, options, scratch).err();
        let mut last = None;
        for &syntax in fitting.iter() {
            let Some(flaw) = flaw_in(syntax) else { return Ok(()) };
            last = Some((syntax, flaw));
        }
        let Some((syntax, flaw)) = last else { return Ok(()) };
        let mut struck = misfits.iter().map(|misfit| misfit.syntax);
        let dissent = struck.find(|&other| other.contradicts(syntax) && flaw_in(other).is_none());
        self.dissent = self.dissent.or(dissent);
        let misfit = Misfit { syntax, flaw, place, value: shown(text), follows_others: true };
        Err(misfit.error(&self.name, self.guide))
    }

    fn eliminate(&mut self, cell: RawCell<'_>, place: RowPlace, options: &Options) {
        let RawCell { text, is_string, .. } = cell;
        let basis = self.guide.basis;
        let is_name = is_string && self.guide.holds_ids() && basis == Basis::Inferred;
        if is_null_word(text) && !is_name {
            let is_common = ["none", "nil"].iter().any(|word| word.eq_ignore_ascii_case(text));
            self.has_doubtful_word |= is_string || is_common || self.guide.holds_ids();
            self.first_null_word.get_or_insert_with(|| Example::new(place, text));
            return;
        }
        let follows_others = self.values > 0;
        self.sample(cell, place);
        if self.fitting.iter().any(|syntax| syntax.notation().is_some()) {
            self.note_marks(without_unit(text).as_deref().unwrap_or(text), place);
            if basis == Basis::Inferred {
                self.respellings.see(text);
            }
        }

        let Self { fitting, misfits, rounded, .. } = self;
        let scratch = &mut String::new();
        fitting.retain(|&syntax| {
            let Err(flaw) = syntax.parse(text, basis, options, scratch) else { return true };
            let misfit = || Misfit { syntax, flaw, place, value: shown(text), follows_others };
            if flaw != Flaw::Rounded {
                misfits.push(misfit());
            } else if !options.has_rejects {
                rounded.get_or_insert_with(misfit);
            }
            flaw == Flaw::Rounded
        });
        // A pattern that fits the time column's first value was meant for all its values.
        let is_given = |syntax: &Syntax| syntax.spelling() == Some(Spelling::Given);
        if self.guide.is_time && fitting.iter().any(is_given) {
            fitting.retain(is_given);
        }
        let takes_decimal = |r: &_| matches!(r, Syntax::Float(Notation::Plain | Notation::Grouped));
        self.takes_short = [
            fitting.iter().all(|syntax| syntax.notation().is_some()),
            self.has_fraction && self.fitting.iter().all(takes_decimal),
        ];
    }

    fn sample(&mut self, RawCell { text, is_string, .. }: RawCell<'_>, place: RowPlace) {
        self.has_bare |= !is_string;
        self.first.get_or_insert_with(|| Example::new(place, text));
        if is_string && !is_float_word(text) {
            self.first_string.get_or_insert_with(|| Example::new(place, text));
        }
        if self.values == SAMPLED_VALUES {
            return;
        }
        self.values += 1;
        self.respellings.is_partial |= self.values == SAMPLED_VALUES;
        if self.guide.basis == Basis::Inferred && !self.guide.is_actor {
            self.sampled_numbers += u64::from(is_like_number(text));
            self.sampled_times += u64::from(begins_with_date(text));
        } else if !self.guide.is_strict() {
            self.sampled_numbers += u64::from(!is_string && Short::parse(text).is_some());
        }
    }

    fn note_marks(&mut self, text: &str, place: RowPlace) {
        if !is_digits(text.trim_start_matches(['-', '\u{2212}'])) {
            self.has_fraction = true;
            self.has_comma |= text.contains([',', '\u{a0}', '\u{202f}']);
            self.first_marked.get_or_insert_with(|| Example::new(place, text));
            let decimals = text.rsplit_once(['.', ',']).map_or("", |(_, decimals)| decimals);
            if decimals.len() == 3 && is_digits(decimals) && text.len() <= 8 {
                self.first_ambiguous.get_or_insert_with(|| Example::new(place, text));
            }
        }
    }

    pub fn has_values(&self) -> bool {
        self.values > 0
    }

    /// The type that this input asks for, or none if it has only NULLs.
    pub fn data_type(&self) -> Result<Option<DataType>> {
        let guide = self.guide;
        if !self.has_values() {
            let is_text = self.has_doubtful_word && !guide.is_time;
            return Ok(guide.data_type.or(is_text.then_some(DataType::Text)));
        }
        let likeliest = self.fitting.first().copied();
        if guide.is_strict() {
            let syntax = likeliest.ok_or_else(|| Error::Misread(self.last_misfit(|_| true)))?;
            return Ok(Some(syntax.data_type()));
        }
        let is_really_text = |syntax: &Syntax| match *syntax {
            _ if self.first_string.is_some()
                && (syntax.spelling().is_none() || guide.keeps_strings) =>
            {
                true
            }
            // Ids beyond 64 bits, and strings such as "NaN" with no number beside them.
            Syntax::Float(_) if !self.has_fraction || !self.has_bare => true,
            // Addresses and versions, such as 192.168.100.200.
            Syntax::Integer(Notation::Comma) | Syntax::Float(Notation::Comma) => {
                !self.has_comma
                    && self.misfits.iter().any(|m| m.syntax.notation() == Some(Notation::Plain))
            }
            Syntax::Date(spelling) | Syntax::Timestamp(spelling) => {
                matches!(spelling, Spelling::ShortYear(_)) || self.rival(*syntax).is_some()
            }
            _ => false,
        };
        let syntax = likeliest.filter(|syntax| !is_really_text(syntax));
        Ok(Some(syntax.map_or(DataType::Text, Syntax::data_type)))
    }

    /// How to read the column as `data_type`; none for text.
    pub fn syntax(&self, data_type: DataType) -> Result<Option<Syntax>> {
        if data_type == DataType::Text {
            return Ok(None);
        }
        let is_wanted = |syntax: Syntax| syntax.data_type() == data_type;
        let found = self.fitting.iter().copied().find(|&syntax| is_wanted(syntax));
        let syntax = found.ok_or_else(|| Error::Misread(self.last_misfit(is_wanted)))?;
        if let Some(rival) = self.rival(syntax) {
            return Err(Error::Misread(self.ambiguity(rival)));
        }
        // One impossible date, such as 30/02/26, is no reason to read every day as a year.
        let is_short =
            |syntax: Syntax, order| syntax.spelling() == Some(Spelling::ShortYear(order));
        let may_be_day = |first: &Example| first.text.get(..2).is_some_and(|start| start <= "31");
        if is_short(syntax, DateOrder::YearFirst) && self.first.as_ref().is_some_and(may_be_day) {
            return Err(Error::Misread(
                self.last_misfit(|other| is_short(other, DateOrder::DayFirst)),
            ));
        }
        // Rejecting the values of one kind would settle, by a guess, those that fit both kinds.
        match (self.dissent, &self.first_ambiguous) {
            (Some(dissent), _) if dissent.spelling().is_some() => {
                return Err(misread!(
                    "column {} has dates with the day first and with the month first; say which \
                     are right, as in {} or {}",
                    shown(&self.name),
                    TimeFormat.with("%d/%m/%Y"),
                    TimeFormat.with("%m/%d/%Y %H:%M")
                ));
            }
            (Some(_), Some(example)) => {
                return Err(misread!(
                    "{} may have decimals or thousands, since the column has both \
                     decimal marks; give {} or {}",
                    example.in_column(&self.name),
                    DecimalMark.with("point"),
                    DecimalMark.with("comma")
                ));
            }
            _ => {}
        }
        match &self.rounded {
            Some(misfit) if data_type == DataType::Float => {
                Err(misfit.error(&self.name, self.guide))
            }
            _ => Ok(Some(syntax)),
        }
    }

    /// Another syntax that fits every value too, and gives them other meanings.
    pub(super) fn rival(&self, syntax: Syntax) -> Option<Syntax> {
        let is_rival = |other: &Syntax| match (syntax.notation(), syntax.spelling()) {
            (Some(Notation::Grouped), _) => {
                self.has_comma && other.notation() == Some(Notation::Comma)
            }
            (_, None | Some(Spelling::Given)) => false,
            (_, spelling) => other.spelling().is_some() && other.spelling() != spelling,
        };
        self.fitting.iter().copied().find(is_rival).filter(|_| self.has_values())
    }

    /// Whether a number such as `1.234` could be read either way here.
    pub fn has_doubtful_points(&self) -> bool {
        let has_point = self.first_ambiguous.as_ref().is_some_and(|first| first.text.contains('.'));
        has_point && self.fits(Notation::Plain) && self.fits(Notation::Comma)
    }

    /// Whether the column shows that its file marks decimals by points.
    pub fn has_sure_points(&self) -> bool {
        let has_point = self.first_marked.as_ref().is_some_and(|first| first.text.contains('.'));
        has_point && self.fits(Notation::Plain) && !self.fits(Notation::Comma)
    }

    pub fn fits(&self, notation: Notation) -> bool {
        self.fitting.iter().any(|syntax| syntax.notation() == Some(notation))
    }

    pub fn ambiguity(&self, rival: Syntax) -> Message {
        let doubt = match rival.spelling() {
            None => message!(
                "may have decimals or thousands, and no value in the column settles it; give {}, \
                 {} or {}",
                DecimalMark.with("point"),
                DecimalMark.with("comma"),
                type_option(&self.name, DataType::Text)
            ),
            Some(Spelling::Epoch(unit)) => message!(
                "may be a date and time as digits, or a count since 1970; give a pattern, as in \
                 {}, or {}",
                TimeFormat.with("%Y%m%d%H"),
                TimeFormat.with(unit.name())
            ),
            Some(_) => message!(
                "may have its day, month and year in more than one order, and no value in the \
                 column settles it; give {}",
                self.suggested_formats()
            ),
        };
        let marked = self.first_ambiguous.as_ref().or(self.first_marked.as_ref());
        match if rival.spelling().is_some() { self.first.as_ref() } else { marked } {
            Some(example) => message!("{} {}", example.in_column(&self.name), doubt),
            None => message!("column {} {}", shown(&self.name), doubt),
        }
    }

    /// The option for each order of day, month and year that fits.
    pub(super) fn suggested_formats(&self) -> Message {
        let first = self.first.as_ref().map_or("", |first| &first.text);
        let pattern = |syntax: &Syntax| suggested_pattern(first, syntax.spelling()?);
        let patterns = self.fitting.iter().filter_map(pattern).dedup();
        let options = patterns.map(|pattern| TimeFormat.with(pattern));
        options.reduce(|some, next| message!("{} or {}", some, next)).unwrap_or_default()
    }

    /// The value that struck out the syntax which held longest.
    pub(super) fn culprit(&self, is_wanted: impl Fn(Syntax) -> bool) -> Option<&Misfit> {
        let rank = |misfit: &&Misfit| {
            let is_widest = matches!(misfit.syntax, Syntax::Float(_) | Syntax::Timestamp(_));
            (misfit.place, misfit.flaw != Flaw::Unlike, is_widest)
        };
        self.misfits.iter().rev().filter(|misfit| is_wanted(misfit.syntax)).max_by_key(rank)
    }

    fn last_misfit(&self, is_wanted: impl Fn(Syntax) -> bool) -> Message {
        match self.culprit(is_wanted) {
            Some(misfit) => misfit.message(&self.name, self.guide),
            None => {
                message!("column {} can't be read as the other inputs' type", shown(&self.name))
            }
        }
    }
}
