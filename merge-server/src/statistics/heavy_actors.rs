//! The actors with the most rows, which the intervals of population samples must allow for.

use std::sync::Arc;
use std::time::Instant;

use quadrat_core::Result;
use quadrat_sketch::statistics::Method;
use quadrat_sketch::{Hashed, HeavyActors};
use quadrat_store::Table;

use super::{Cache, ColumnStatistics};

impl Cache {
    /// At exactly this version of the table, so that no interval depends on what was cached.
    pub async fn heavy_actors(
        &self,
        table: &Arc<Table>,
        deadline: Instant,
    ) -> Result<Arc<HeavyActors>> {
        let column = async |position: usize| -> Result<Arc<ColumnStatistics>> {
            Ok(self.current(table, &[position], deadline).await?.columns[&position].clone())
        };
        let actor = column(table.schema.actor).await?;
        if let Some(known) = actor.heavy_actors.get() {
            return Ok(known.clone());
        }
        let time = match table.schema.time {
            Some(position) if actor.nulls() > 0 => Some(column(position).await?),
            _ => None,
        };
        let listing = move |_: &_| {
            Ok(actor.heavy_actors.get_or_init(|| list(&actor, time.as_deref()).into()).clone())
        };
        self.resources.run(deadline, listing).await
    }
}

fn list(actor: &ColumnStatistics, time: Option<&ColumnStatistics>) -> HeavyActors {
    let commonest = |column: &ColumnStatistics| {
        let hitters = column.summary.heavy_hitters(HeavyActors::LISTED);
        hitters.into_iter().map(|hitter| (hitter.hash, hitter.rows))
    };
    let squares =
        |column: &ColumnStatistics| column.summary.join_rows(&column.summary, Method::Auto);

    // Rows without an actor are sampled by their time, or by 0 without one, so each time acts as
    // an actor. They are taken to be spread over time as all rows are.
    let share = actor.share_of(actor.nulls() as f64);
    let timeless = (Hashed::integer(0).hash, time.map_or(actor.rows, ColumnStatistics::nulls));
    let times = time.into_iter().flat_map(commonest).chain([timeless]);
    let lumps = times.map(|(hash, rows)| (hash, (rows as f64 * share).round() as u64));
    let lumps: Vec<_> = lumps.filter(|(_, rows)| *rows > 0).collect();
    let of_lumps = share * share * (time.map_or(0.0, squares) + (timeless.1 as f64).powi(2));

    let heaviest: Vec<_> = commonest(actor).chain(lumps.iter().copied()).collect();
    let heavy = HeavyActors::new(actor.rows, &heaviest, squares(actor) + of_lumps);
    heavy.with_lumps(actor.nulls(), &lumps, of_lumps)
}
