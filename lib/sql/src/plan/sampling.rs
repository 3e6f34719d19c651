//! Where a sample would give a wrong answer.
//!
//! Every sample is of the smallest hashes, and scales on the premise that the rest are like them.
//! `hash_code` breaks that premise for whatever has the same hashes as its argument. No plan can
//! tell which values are equal (another column may be a copy), so it goes by their types: only text
//! hashes apart from the rest.

use quadrat_core::expr::{Expr, Function, Node};
use quadrat_core::scan::Scan;
use quadrat_core::{DataType, Error, Result, Schema, invalid};
use quadrat_sketch::HASH_CODES;

use super::bind::Binder;
use super::measures::Request;
use super::top_values::Ranking;
use crate::aggregates::Nature;

/// The arguments of each `hash_code` that affects a measure.
pub struct HashCodes<'a>(Vec<&'a Expr>);

impl<'a> HashCodes<'a> {
    pub fn of(request: &'a Request, scan: &'a Scan) -> Self {
        let mut found = Self(Vec::new());
        let own = request.asked.arguments().iter();
        let own = own.flat_map(|side| side.conditions.iter().chain([&side.argument]));
        let derived = scan.derived.iter().flat_map(|derived| derived.relation.exprs());
        scan.conditions
            .iter()
            .chain(&scan.keys)
            .chain(own)
            .chain(derived)
            .for_each(|expr| found.search(expr));
        found
    }

    fn search(&mut self, expr: &'a Expr) {
        let Node::Call(function, arguments) = &expr.node else { return };
        if *function == Function::HashCode {
            self.0.extend(arguments);
        }
        arguments.iter().for_each(|argument| self.search(argument));
    }

    /// A sketch can't keep every hash, and whoever reads it would scale it.
    fn check_sketch(&self, request: &Request) -> Result<()> {
        match request.asked.arguments() {
            [only] if request.nature() == Nature::Sketch && self.may_pick(&only.argument) => {
                Err(invalid!(
                    "theta_sketch can't go with this hash_code: it may pick values by the very \
                     hashes that the sketch keeps; drop one"
                ))
            }
            _ => Ok(()),
        }
    }

    /// Whether they may pick values of `expr` by their hashes.
    pub fn may_pick(&self, expr: &Expr) -> bool {
        !matches!(expr.node, Node::Call(Function::Tuple, _)) && self.hash_like(expr.data_type)
    }

    /// Whether they may pick rows by the hash that a population sample is drawn by. For a row
    /// without an actor, that is its time's.
    fn may_pick_actors(&self, schema: &Schema) -> bool {
        let reads_time = |expr: &&Expr| expr.columns().iter().any(|at| Some(*at) == schema.time);
        self.hash_like(schema.columns[schema.actor].data_type) || self.0.iter().any(reads_time)
    }

    fn hash_like(&self, data_type: DataType) -> bool {
        let is_text = data_type == DataType::Text;
        self.0.iter().any(|expr| (expr.data_type == DataType::Text) == is_text)
    }
}

impl Binder<'_> {
    /// Refuses what has no honest answer, and says what would have none under `sample`.
    pub fn obstacle(&self, scan: &Scan) -> Result<Option<Obstacle>> {
        for request in &self.requests {
            HashCodes::of(request, scan).check_sketch(request)?;
        }
        let mut keys = scan.keys.iter().chain(self.rankings.iter().map(Ranking::value));
        let is_by_actor = keys.any(|key| key.node == Node::Column(self.source.schema.actor));
        let obstacle = |request| Obstacle::of(request, scan, &self.source.schema, is_by_actor);
        match self.requests.iter().find_map(obstacle) {
            Some(obstacle) if scan.hash_codes < HASH_CODES => {
                Err(obstacle.refusal(&self.source.schema))
            }
            obstacle => Ok(obstacle),
        }
    }
}

/// Why no population sample can answer a measure.
#[derive(Clone, Copy)]
pub enum Obstacle {
    HashCode,
    ActorKey,
}

impl Obstacle {
    /// `is_by_actor` says whether a key is the actor.
    fn of(request: &Request, scan: &Scan, schema: &Schema, is_by_actor: bool) -> Option<Self> {
        let (nature, counted) = (request.nature(), request.counted());
        let hash_codes = HashCodes::of(request, scan);
        let is_picked = hash_codes.may_pick_actors(schema)
            || counted.is_some_and(|value| hash_codes.may_pick(value));
        let is_scaled = matches!(nature, Nature::Count | Nature::Sum)
            && counted.is_none_or(|value| value.node == Node::Column(schema.actor));
        if is_picked && nature.has_interval() {
            Some(Self::HashCode)
        } else {
            (is_by_actor && is_scaled && !request.is_total).then_some(Self::ActorKey)
        }
    }

    pub fn cause(self) -> &'static str {
        match self {
            Self::HashCode => {
                "hash_code may pick rows by the very hashes that a sample is drawn by"
            }
            Self::ActorKey => {
                "a group of one actor is read whole or not at all, so it can't be scaled"
            }
        }
    }

    fn refusal(self, schema: &Schema) -> Error {
        let (cause, actor) = (self.cause(), &schema.columns[schema.actor].name);
        match self {
            Self::HashCode => invalid!("`sample` can't go with this hash_code: {cause}; drop one"),
            Self::ActorKey => invalid!(
                "`sample` can't go with a count or sum by the actor `{actor}`: {cause}; to see some \
                 of the actors, write WHERE hash_code({actor}) < 655 in place of sample = 0.01"
            ),
        }
    }
}
