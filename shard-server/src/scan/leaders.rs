//! The groups that may have the most rows, for a top-N that needn't look at the others.
//!
//! Each segment names its own, and the most rows that any other group has in it. A group's bound adds
//! those up. Where every row passes, a large dictionary already lists its commonest codes.

use std::cmp::Reverse;

use itertools::Itertools;
use quadrat_core::expr::{Expr, Node};
use quadrat_core::key::{KeySet, encode_null};
use quadrat_core::{Result, invalid};

use super::Reply;
use super::blocks::{Block, Prepared, ScanContext, Skip};

/// Some keys, each with a bound on its rows, and a bound for any other key.
struct Leaders {
    named: Vec<(Vec<u8>, u64)>,
    others: u64,
    rows_scanned: usize,
}

pub fn run(context: &ScanContext, segments: &[Prepared], count: usize) -> Result<Reply> {
    let [key @ Expr { node: Node::Column(column), .. }] = &context.scan.keys[..] else {
        return Err(invalid!("leaders are asked of a key that is not one bare column"));
    };
    // How far each named key's bound is above that of the others.
    let (mut keys, mut leads, mut others, mut rows_scanned) = (KeySet::default(), Vec::new(), 0, 0);
    // Some at a time, so that the repeats among segments aren't all held at once.
    for segments in segments.chunks(64) {
        for part in context.job.map(segments, |segment| of_segment(segment, key, *column, count))? {
            for (key, rows) in &part.named {
                context.memory.make_room_for_keys(&mut keys, 1, key.len())?;
                let id = keys.intern(key) as usize;
                context.memory.lengthen(&mut leads, id + 1, 0)?;
                leads[id] += rows - part.others;
            }
            (others, rows_scanned) = (others + part.others, rows_scanned + part.rows_scanned);
        }
    }
    let mut best = (0..)
        .zip(leads)
        .k_smallest_relaxed_by_key(count + 1, |(_, lead)| Reverse(*lead))
        .collect_vec();
    let next_lead = best.drain(count.min(best.len())..).next().map_or(0, |(_, lead)| lead);
    let mut named = KeySet::default();
    best.iter().for_each(|(id, _)| _ = named.intern(keys.key(*id)));
    let bounds = best.iter().map(|(_, lead)| others + lead).collect();
    let mut reply = Reply::of_counts(context, &named, bounds, rows_scanned)?;
    reply.summary.most_other_rows = others + next_lead;
    Ok(reply)
}

fn of_segment(segment: &Prepared, key: &Expr, column: usize, count: usize) -> Result<Leaders> {
    let (view, mut rows_scanned) = (segment.view, 0);
    let mut read = |visit: &mut dyn FnMut(&mut Block)| -> Result<()> {
        for span in segment.spans.clone() {
            let visit = |block: &mut Block| {
                visit(block);
                Ok(())
            };
            rows_scanned +=
                segment.for_each_selection(span, &mut Block::new(), &Skip::Nothing, visit)?;
        }
        Ok(())
    };
    let Some(dictionary) = view.dictionary(key) else {
        // Without codes to count by, any group may have every row that passes.
        let (mut passed, mut null) = (0, Vec::new());
        read(&mut |block| passed += block.len() as u64)?;
        encode_null(&mut null);
        return Ok(match view.column(column) {
            None => Leaders { named: vec![(null, passed)], others: 0, rows_scanned },
            Some(_) => Leaders { named: Vec::new(), others: passed, rows_scanned },
        });
    };
    let mut common = match dictionary.common.get(..=count).filter(|_| segment.is_whole()) {
        Some(common) => common.to_vec(),
        None => {
            let memory = view.context.memory.sibling();
            let mut rows = memory.repeat(0, dictionary.code_count() as usize)?;
            read(&mut |block| {
                let (ids, _, codes) = block.for_grouping();
                dictionary.codes.read(ids, codes).iter().for_each(|code| rows[*code as usize] += 1);
            })?;
            let each =
                (0..).zip(rows).filter(|(_, rows)| *rows > 0).map(|(code, rows)| [code, rows]);
            each.k_smallest_relaxed_by_key(count + 1, |[_, rows]| Reverse(*rows)).collect()
        }
    };
    let others = common.drain(count.min(common.len())..).next().map_or(0, |[_, rows]| rows.into());
    let named = common.into_iter().map(|[code, rows]| {
        let mut bytes = Vec::new();
        dictionary.encode(code, key.data_type, &mut bytes);
        (bytes, rows.into())
    });
    Ok(Leaders { named: named.collect(), others, rows_scanned })
}
