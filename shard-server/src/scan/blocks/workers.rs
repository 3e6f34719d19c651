//! Spreads one scan over its share of the CPU pool.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use quadrat_core::Result;
use quadrat_service::resources::Job;
use rayon::iter::{IntoParallelIterator, ParallelIterator};

/// Hands out `tasks` in order, to workers that each keep one state. Gives at least one state.
pub fn fold<'t, T: Sync, S: Send>(
    job: &Job,
    tasks: &'t [T],
    start: impl Fn() -> S + Sync,
    step: impl Fn(&mut S, &'t T) -> Result<()> + Sync,
) -> Result<Vec<S>> {
    let next = AtomicUsize::new(0);
    let work = |_| {
        let mut state = start();
        while let Some(task) = tasks.get(next.fetch_add(1, Relaxed)) {
            let done = job.check().and_then(|()| step(&mut state, task));
            done.inspect_err(|_| next.store(tasks.len(), Relaxed))?;
        }
        Ok(state)
    };
    match job.threads().min(tasks.len()) {
        0 | 1 => Ok(vec![work(0)?]),
        workers => (0..workers).into_par_iter().map(work).collect(),
    }
}

/// The result of each task, in the tasks' order.
pub fn map<'t, T: Sync, R: Send>(
    job: &Job,
    tasks: &'t [T],
    work: impl Fn(&'t T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let numbered: Vec<_> = tasks.iter().enumerate().collect();
    let step = |results: &mut Vec<_>, (number, task): &(usize, &'t T)| {
        results.push((*number, work(task)?));
        Ok(())
    };
    let mut results: Vec<_> = fold(job, &numbered, Vec::new, step)?.into_iter().flatten().collect();
    results.sort_unstable_by_key(|(number, _)| *number);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}
