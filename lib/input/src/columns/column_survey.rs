//! Finds the type of one column by elimination: every value strikes out the syntaxes that it
//! doesn't fit, and text is what remains when none is left.

use itertools::Itertools;
use quadrat_core::LoadOption::{DecimalMark, Null, TimeFormat};
use quadrat_core::{DataType, Error, Message, Result, message, misread, shown};

use super::row_sink::RawCell;
use crate::values::moment::{DateOrder, Spelling};
use crate::values::number::{Notation, Short, is_digits, is_float_word, plain_integer};
use crate::values::options::{Basis, Guide, Options};
use crate::values::syntax::{Flaw, Misfit, RowPlace, Syntax, is_null_word, type_option};
use crate::values::time_format::suggested_pattern;

/// How many values are looked at to tell a column of numbers with a slip from one of text.
const SAMPLED_VALUES: u64 = 1000;

/// The start of a value, kept for a message.
#[derive(Clone, PartialEq, Eq)]
struct Example {
    place: RowPlace,
    text: String,
}

impl Example {
    fn new(place: RowPlace, text: &str) -> Self {
        const MAX_CHARS: usize = 100;
        Self { place, text: text.chars().take(MAX_CHARS).collect() }
    }

    fn in_column(&self, name: &str) -> String {
        format!("{}: {}", self.place.in_column(name), shown(&self.text))
    }
}

/// What is known of one column. Most values leave it as it is, which is what skimming relies on.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct ColumnSurvey {
    pub name: String,
    pub guide: Guide,
    /// The syntaxes that fit every value so far, the likeliest first.
    fitting: Vec<Syntax>,
    /// The value that struck out each of the others.
    misfits: Vec<Misfit>,
    /// The first number that a float would round. It matters only if the column is one of floats.
    rounded: Option<Misfit>,
    /// Whether all of `fitting` take any short integer, and any short decimal.
    takes_short: [bool; 2],
    first: Option<Example>,
    /// The first value with a point, comma or space in it, while their meaning is open.
    first_marked: Option<Example>,
    /// A syntax that fits a rejected value, and contradicts the one that fits the others.
    dissent: Option<Syntax>,
    /// The first number like `1.234`, whose meaning depends on the decimal mark.
    first_ambiguous: Option<Example>,
    /// How many values were seen, up to [`SAMPLED_VALUES`].
    values: u64,
    sampled_numbers: u64,
    has_fraction: bool,
    has_comma: bool,
    has_null_word: bool,
    has_bare: bool,
    has_string: bool,
}

impl ColumnSurvey {
    pub fn new(name: &str, guide: Guide, options: &Options, is_csv: bool) -> Self {
        let fitting = Syntax::candidates(guide, options, is_csv);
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
        match self.fitting[..] {
            [] => true,
            [only @ Syntax::Timestamp(_)] => {
                only.parse(cell.text, self.guide.basis, options, &mut String::new()).is_ok()
            }
            _ if cell.is_string => false,
            _ => match Short::parse(cell.text) {
                Some(short) => self.takes_short[usize::from(short.decimals > 0)],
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
    pub fn judge(&mut self, text: &str, place: RowPlace, options: &Options) -> Result<()> {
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
        self.has_string |= is_string;
        if is_null_word(text) {
            self.has_null_word = true;
            return;
        }
        self.has_bare |= !is_string;
        let follows_others = self.values > 0;
        self.first.get_or_insert_with(|| Example::new(place, text));
        if self.values < SAMPLED_VALUES {
            self.values += 1;
            self.sampled_numbers += u64::from(!is_string && text.parse::<f64>().is_ok());
        }
        if self.fitting.iter().any(|syntax| syntax.notation().is_some()) {
            self.note_marks(text, place);
        }

        let basis = self.guide.basis;
        let stays_string = is_string && basis == Basis::Inferred && !is_float_word(text);
        let Self { fitting, misfits, rounded, .. } = self;
        let scratch = &mut String::new();
        fitting.retain(|&syntax| {
            let parsed = match syntax.spelling() {
                None if stays_string => Err(Flaw::Unlike),
                _ => syntax.parse(text, basis, options, scratch),
            };
            let Err(flaw) = parsed else { return true };
            let misfit = || Misfit { syntax, flaw, place, value: shown(text), follows_others };
            if flaw != Flaw::Rounded {
                misfits.push(misfit());
            } else if !options.has_rejects {
                rounded.get_or_insert_with(misfit);
            }
            flaw == Flaw::Rounded
        });
        let takes_decimal = |r: &_| matches!(r, Syntax::Float(Notation::Plain | Notation::Grouped));
        self.takes_short = [
            fitting.iter().all(|syntax| syntax.notation().is_some()),
            self.has_fraction && self.fitting.iter().all(takes_decimal),
        ];
    }

    fn note_marks(&mut self, text: &str, place: RowPlace) {
        if !is_digits(text.trim_start_matches(['-', '\u{2212}'])) {
            self.has_fraction = true;
            self.has_comma |= text.contains([',', '\u{a0}', '\u{202f}']);
            self.first_marked.get_or_insert_with(|| Example::new(place, text));
            if matches!(text.as_bytes(), [.., b'.' | b',', _, _, _]) && text.len() <= 8 {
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
            let only_strings = self.has_string && !guide.is_time;
            return Ok(guide.data_type.or(only_strings.then_some(DataType::Text)));
        }
        let likeliest = self.fitting.first().copied();
        if guide.is_strict() {
            let syntax = likeliest.ok_or_else(|| Error::Misread(self.last_misfit(|_| true)))?;
            return Ok(Some(syntax.data_type()));
        }
        let is_really_text = |syntax: &Syntax| match *syntax {
            // Ids beyond 64 bits, and strings such as "NaN" with no number beside them.
            Syntax::Float(_) if !self.has_fraction || !self.has_bare => true,
            // Addresses and versions, such as 192.168.100.200.
            Syntax::Integer(Notation::Comma) | Syntax::Float(Notation::Comma) => {
                !self.has_comma
                    && self.misfits.iter().any(|m| m.syntax.notation() == Some(Notation::Plain))
            }
            Syntax::Date(_) | Syntax::Timestamp(_) => self.rival(*syntax).is_some(),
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
    fn rival(&self, syntax: Syntax) -> Option<Syntax> {
        let is_rival = |other: &Syntax| match (syntax.notation(), syntax.spelling()) {
            (Some(Notation::Grouped), _) => {
                self.has_comma && other.notation() == Some(Notation::Comma)
            }
            (_, None | Some(Spelling::Given)) => false,
            (_, spelling) => other.spelling().is_some() && other.spelling() != spelling,
        };
        self.fitting.iter().copied().find(is_rival).filter(|_| self.has_values())
    }

    /// Whether `1.234` could be read either way here, so that other columns' commas cast doubt.
    pub fn has_doubtful_points(&self) -> bool {
        let fits = |notation| self.fitting.iter().any(|r| r.notation() == Some(notation));
        let has_point = self.first_marked.as_ref().is_some_and(|first| first.text.contains('.'));
        has_point && fits(Notation::Plain) && fits(Notation::Comma)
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
            Some(_) => {
                let first = self.first.as_ref().map_or("", |first| &first.text);
                let pattern = |syntax: &Syntax| suggested_pattern(first, syntax.spelling()?);
                let patterns = self.fitting.iter().filter_map(pattern).dedup();
                let options = patterns.map(|pattern| TimeFormat.with(pattern));
                let options = options.reduce(|some, next| message!("{} or {}", some, next));
                message!(
                    "may have its day, month and year in more than one order, and no value in \
                     the column settles it; give {}",
                    options.unwrap_or_default()
                )
            }
        };
        match if rival.spelling().is_some() { &self.first } else { &self.first_marked } {
            Some(example) => message!("{} {}", example.in_column(&self.name), doubt),
            None => message!("column {} {}", shown(&self.name), doubt),
        }
    }

    /// Blames the value that struck out the syntax which held longest.
    fn last_misfit(&self, is_wanted: impl Fn(Syntax) -> bool) -> Message {
        let rank = |misfit: &&Misfit| {
            let is_widest = matches!(misfit.syntax, Syntax::Float(_) | Syntax::Timestamp(_));
            (misfit.place, misfit.flaw != Flaw::Unlike, is_widest)
        };
        match self.misfits.iter().rev().filter(|m| is_wanted(m.syntax)).max_by_key(rank) {
            Some(misfit) => misfit.message(&self.name, self.guide),
            None => {
                message!("column {} can't be read as the other inputs' type", shown(&self.name))
            }
        }
    }

    /// What the user may not expect of reading the column as `data_type`.
    pub fn note(&self, data_type: Option<DataType>) -> Option<Message> {
        let (column, as_text) = (shown(&self.name), type_option(&self.name, DataType::Text));
        let spelling = self.fitting.first().and_then(|syntax| syntax.spelling());
        if let Some(Spelling::ShortYear(_)) = spelling {
            return Some(message!(
                "column {} has years of two digits, read as 1969 to 2068",
                column
            ));
        } else if self.guide.basis != Basis::Inferred {
            return None;
        }
        match data_type {
            None if self.has_null_word => Some(message!(
                "column {} has only words for NULL, such as NA; {} keeps them",
                column,
                as_text
            )),
            Some(DataType::Text) if self.sampled_numbers * 2 > self.values => {
                let is_float = |misfit: &&Misfit| matches!(misfit.syntax, Syntax::Float(_));
                let misfit =
                    self.misfits.iter().rfind(is_float).filter(|m| m.flaw == Flaw::Unlike)?;
                Some(message!(
                    "{}: {} is not a number, so the whole column is text; if it stands for no \
                     value, give {}",
                    misfit.place.in_column(&self.name),
                    misfit.value,
                    Null
                ))
            }
            Some(DataType::Text) => self
                .why_no_times()
                .map(|why| message!("column {} is read as text: {}", column, why)),
            Some(DataType::Integer | DataType::Float) if self.has_comma => Some(message!(
                "column {} has commas, and is read as numbers; {} keeps it as written",
                column,
                as_text
            )),
            _ => None,
        }
    }

    /// Why a column that begins with a date is text.
    fn why_no_times(&self) -> Option<Message> {
        if let Some(syntax) = self.fitting.first() {
            return syntax.spelling().and(self.rival(*syntax)).map(|rival| self.ambiguity(rival));
        }
        let is_time = |syntax: Syntax| matches!(syntax, Syntax::Timestamp(_));
        let came_close = |misfit: &Misfit| misfit.follows_others || misfit.flaw != Flaw::Unlike;
        let began = self.misfits.iter().any(|m| is_time(m.syntax) && came_close(m));
        began.then(|| self.last_misfit(is_time))
    }

    pub fn note_on_points(&self) -> Option<Message> {
        let example = self.first_marked.as_ref().filter(|_| self.has_doubtful_points())?;
        Some(message!(
            "{} is read with decimals; if the point marks thousands, give {}",
            example.in_column(&self.name),
            DecimalMark.with("comma")
        ))
    }
}
