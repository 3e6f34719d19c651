//! Which rows of a file earlier loads have brought.
//!
//! A load records which bytes of its file it brought, with a hash of the file up to their end. So a
//! file has an earlier load's rows if its own prefix has that hash, and its new rows are in the
//! *gaps* that such loads leave: its end if it has grown, or a part that was unloaded.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use itertools::Itertools;
use quadrat_core::{Error, Result};
use quadrat_input::{InputFile, Meanings, OPENING_STEP, Options, Prefix};
use quadrat_proto::v1::{LoadSource, SourceFile};

/// A longer prefix is more than a header.
const MAX_HEADER_BYTES: u64 = 64 << 10;
/// Two files hardly begin with so many equal bytes by chance. An opening that covers them has five
/// hashes.
const TELLING_BYTES: u64 = 1 << 10;
const TELLING_OPENING: usize = 5 * OPENING_STEP;
const MAX_NAMED_LOADS: usize = 20;

/// What a load says of the whole of `file`.
pub fn describe(file: &InputFile, options: &Options, on_read: &dyn Fn(u64)) -> Result<SourceFile> {
    let (whole, meanings) = (file.whole(on_read)?, Meanings::of(file, options));
    Ok(SourceFile {
        name: file.base_name(),
        start: 0,
        end: whole.bytes,
        hash: whole.hash.to_string(),
        opening: file.opening()?,
        options: meanings.digest(blake3::hash(b"")).to_string(),
        folders: Some(file.folder_names()).filter(|it| options.reads_folders || !it.is_empty()),
    })
}

/// The digests that `file` may have had with fewer options.
pub fn digests_with_fewer_options(file: &InputFile, options: &Options) -> Vec<String> {
    Meanings::of(file, options).fewer().map(|it| it.digest(file.content).to_string()).collect()
}

/// Some bytes of a file, and the load that has their rows.
struct LoadedPart {
    file: SourceFile,
    /// Without its files.
    load: LoadSource,
    /// False if this command is only about to load it.
    is_stored: bool,
}

/// How a file stands to the earlier loads.
#[derive(Default)]
pub struct Comparison {
    /// What is still to be loaded, each as a source of its own.
    pub new_parts: Vec<(LoadSource, InputFile)>,
    /// The table's loads that have its other rows, in the file's order.
    pub held: Vec<LoadSource>,
    /// A load whose file began as this one does, and yet is not known to be this one.
    pub lookalike: Option<String>,
}

pub struct EarlierLoads<'a> {
    table: &'a str,
    options: &'a Options,
    /// By opening: where the loaded parts start and end.
    cuts: HashMap<String, BTreeSet<u64>>,
    by_hash: HashMap<String, Vec<LoadedPart>>,
    /// By name and opening: a part's hash, and its load's id.
    by_name: HashMap<(String, String), (String, String)>,
    /// The loads that describe no file, as all those of format 1.
    by_digest: HashMap<String, LoadSource>,
}

impl<'a> EarlierLoads<'a> {
    pub fn new(table: &'a str, options: &'a Options, stored: Vec<LoadSource>) -> Self {
        let (cuts, by_hash, by_name, by_digest) = Default::default();
        let mut earlier = Self { table, options, cuts, by_hash, by_name, by_digest };
        stored.into_iter().for_each(|load| earlier.add(load, true));
        earlier
    }

    fn add(&mut self, mut load: LoadSource, is_stored: bool) {
        if load.files.is_empty() {
            self.by_digest.insert(load.digest.clone(), load.clone());
        }
        for file in std::mem::take(&mut load.files) {
            self.cuts.entry(file.opening.clone()).or_default().extend([file.start, file.end]);
            if is_stored && file.opening.len() >= TELLING_OPENING {
                let namesake = (file.hash.clone(), load.load_id.clone());
                self.by_name.insert((file.name.clone(), file.opening.clone()), namesake);
            }
            let parts = self.by_hash.entry(file.hash.clone()).or_default();
            parts.push(LoadedPart { file, load: load.clone(), is_stored });
        }
    }

    /// `source` would load all of `file`. What is new then counts as earlier for the next files, so
    /// the shortest must come first.
    pub fn compare(&mut self, source: &LoadSource, file: &InputFile) -> Result<Comparison> {
        if let Some(same) = self.by_digest.get(&source.digest) {
            return Ok(Comparison { held: vec![same.clone()], ..Comparison::default() });
        }
        let whole = &source.files[0];
        let openings = (0..=whole.opening.len()).step_by(OPENING_STEP);
        let openings = Vec::from_iter(openings.map(|end| &whole.opening[..end]));
        let cuts = openings.iter().filter_map(|opening| self.cuts.get(*opening));
        let cuts: BTreeSet<_> = cuts.flat_map(|cuts| cuts.range(..whole.end)).copied().collect();
        let prefixes = file.prefixes(cuts)?;
        let mut hashes = Vec::from_iter(prefixes.iter().map(|prefix| prefix.hash.to_string()));
        hashes.push(whole.hash.clone());

        let parts = hashes.iter().filter_map(|hash| self.by_hash.get(hash)).flatten();
        let mut parts = Vec::from_iter(parts.filter(|it| self.shares_rows(&it.file, whole, file)));
        let is_chance = parts.iter().all(|part| may_be_chance(&part.file, whole));
        let stranger = parts.iter().find(|it| is_chance && it.is_stored).map(|it| &it.load.load_id);
        parts.retain(|_| !is_chance);
        let (mut alike, others): (Vec<_>, Vec<_>) =
            parts.into_iter().partition(|part| part.file.options == whole.options);
        alike.sort_by_key(|part| (part.file.start, part.file.end));
        let gaps = gaps(&alike, whole.end);
        if !gaps.is_empty() {
            self.check_options(file, &others, &gaps)?;
            self.check_growth(file, &alike, &gaps, &prefixes)?;
        }

        let namesake =
            |opening: &&str| self.by_name.get(&(whole.name.clone(), opening.to_string()));
        let rewritten = openings.iter().filter_map(namesake).find(|(it, _)| !hashes.contains(it));
        let lookalike = rewritten.map(|(_, load_id)| load_id).or(stranger);
        let new_part = |gap| self.part_of(source, file, gap, &prefixes);
        let comparison = Comparison {
            lookalike: lookalike.filter(|_| !gaps.is_empty()).cloned(),
            held: alike.iter().filter(|it| it.is_stored).map(|it| it.load.clone()).collect(),
            new_parts: gaps.into_iter().map(new_part).collect::<Result<_>>()?,
        };
        comparison.new_parts.iter().for_each(|(source, _)| self.add(source.clone(), false));
        Ok(comparison)
    }

    /// Whether a part with the bytes of `file` has its rows too. Files that share only a header
    /// don't, nor do those whose folders give them other columns.
    fn shares_rows(&self, part: &SourceFile, whole: &SourceFile, file: &InputFile) -> bool {
        let is_elsewhere =
            part.folders.is_some() && whole.folders.is_some() && part.folders != whole.folders;
        !is_elsewhere
            && (part.end > MAX_HEADER_BYTES || !file.up_to(part.end).is_rowless(self.options))
    }

    /// Refuses rows that were loaded with other options.
    fn check_options(
        &self,
        file: &InputFile,
        others: &[&LoadedPart],
        gaps: &[Range<u64>],
    ) -> Result<()> {
        let is_in_gap = |part: &&&LoadedPart| {
            gaps.iter().any(|gap| gap.start < part.file.end && part.file.start < gap.end)
        };
        let digests = digests_with_fewer_options(file, self.options);
        let undescribed = digests.iter().filter_map(|digest| self.by_digest.get(digest));
        let loads = others.iter().filter(is_in_gap).map(|part| (&part.load, part.is_stored));
        self.refuse(
            "has rows that were read with other flags",
            loads.chain(undescribed.map(|it| (it, true))),
        )
    }

    /// Refuses a file that begins with loaded rows, unless it is their file with whole lines added.
    fn check_growth(
        &self,
        file: &InputFile,
        parts: &[&LoadedPart],
        gaps: &[Range<u64>],
        prefixes: &[Prefix],
    ) -> Result<()> {
        let (name, all) = (file.base_name(), parts.iter().map(|part| (&part.load, part.is_stored)));
        if parts.is_empty() {
            return Ok(());
        } else if parts.iter().all(|part| !part.is_stored && part.file.name == name) {
            // Two files of one name that exist at once are not one file that has grown.
            return self.refuse("begins with all the rows of another file", all);
        } else if !parts.iter().any(|part| is_same_file(&part.file.name, &name)) {
            return self.refuse("begins with all the rows of a file of another name", all);
        } else if !file.is_text(self.options)? {
            return self
                .refuse("has grown, and only CSV and JSON can be read from their middle", all);
        }
        let is_cut = |part: &&&LoadedPart| {
            gaps.iter().any(|gap| gap.start == part.file.end)
                && prefixes.iter().any(|it| it.bytes == part.file.end && !it.ends_line)
        };
        let cut = parts.iter().filter(is_cut).map(|part| (&part.load, part.is_stored));
        self.refuse("has grown from a file that ended inside a line", cut)
    }

    /// Fails if there are any `loads`, each of which comes with whether it is stored.
    fn refuse<'b>(
        &self,
        cause: &str,
        loads: impl Iterator<Item = (&'b LoadSource, bool)>,
    ) -> Result<()> {
        let (stored, planned): (Vec<_>, Vec<_>) = loads.partition(|(_, is_stored)| *is_stored);
        let way_out = if let Some((first, _)) = stored.first() {
            let mut ids = stored.iter().map(|(load, _)| &load.load_id).unique();
            let named = ids.by_ref().take(MAX_NAMED_LOADS).join(" ");
            let more = ids.next().map_or("", |_| " ...");
            format!(
                "loaded earlier from {}. To load it afresh, first run `quadrat unload {} {named}{more}`",
                first.name, self.table
            )
        } else if let Some((first, _)) = planned.first() {
            format!("which this command loads too; leave {} out", first.name)
        } else {
            return Ok(());
        };
        Err(Error::Conflict(format!(
            "it {cause}, {way_out}. To add all its rows anyway, give a new --load-id"
        )))
    }

    /// The source that loads a gap. It has the id that the file had when it ended there.
    fn part_of(
        &self,
        source: &LoadSource,
        file: &InputFile,
        gap: Range<u64>,
        prefixes: &[Prefix],
    ) -> Result<(LoadSource, InputFile)> {
        let (mut source, mut part) = (source.clone(), file.clone());
        (source.files[0].start, part.part.start) = (gap.start, gap.start);
        if let Some(Prefix { hash, .. }) = prefixes.iter().find(|prefix| prefix.bytes == gap.end) {
            part.part.end = gap.end;
            let entry = &mut source.files[0];
            (entry.end, entry.hash, entry.opening) = (gap.end, hash.to_string(), part.opening()?);
            source.digest = Meanings::of(file, self.options).digest(*hash).to_string();
            source.load_id.clone_from(&source.digest);
        }
        Ok((source, part))
    }
}

/// The bytes before `end` that are in none of the `parts`, which are in order. An empty file has
/// one empty gap, since it is loaded like any other.
fn gaps(parts: &[&LoadedPart], end: u64) -> Vec<Range<u64>> {
    let (mut gaps, mut covered) = (Vec::new(), 0);
    for LoadedPart { file, .. } in parts {
        gaps.extend((covered < file.start).then_some(covered..file.start));
        covered = covered.max(file.end);
    }
    gaps.extend((covered < end || parts.is_empty()).then_some(covered..end));
    gaps
}

/// Whether `part` is a few rows that a file of quite another name may well begin with too.
fn may_be_chance(part: &SourceFile, whole: &SourceFile) -> bool {
    let [one, other] = [part, whole].map(|file| file.name.split('.').next().unwrap_or_default());
    part.start == 0 && part.end < whole.end.min(TELLING_BYTES) && !is_same_file(one, other)
}

/// Whether two names are one, or one is the other once rotated, as `app.log.1` is `app.log`.
fn is_same_file(one: &str, other: &str) -> bool {
    let suffix = one.strip_prefix(other).or_else(|| other.strip_prefix(one));
    one == other
        || !one.is_empty()
            && !other.is_empty()
            && suffix.is_some_and(|it| it.starts_with(['.', '-', '_']))
}
