//! How a load may change a table's columns.
//!
//! A load only appends columns. One that holds only NULLs may take any type, and an integer column
//! other than the actor widens to float if no value changes. Nothing else changes a type.

use std::collections::{HashMap, HashSet};

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, RecordBatch};
use arrow_schema::Field;
use quadrat_core::{
    Column, DataType, Error, MAX_COLUMNS, MAX_NAME_BYTES, Result, Schema, did_you_mean, invalid,
    same_name, shown,
};

use crate::{FileColumn, Table};

/// The Parquet column that says which load brought each row. No table's column may take the name.
pub const LOAD_TAG_COLUMN: &str = "_quadrat_load";

/// A table's columns, as they will be once a load commits.
#[derive(Clone, Default)]
pub struct Columns {
    actor: String,
    time: Option<String>,
    states: Vec<ColumnState>,
    /// By folded name.
    positions: HashMap<String, usize>,
    /// The folded names of the table's named expressions.
    defined: HashSet<String>,
    /// The load may neither add a column nor change a type.
    pub is_fixed: bool,
}

#[derive(Clone)]
struct ColumnState {
    column: Column,
    has_values: bool,
    exceeds_float: bool,
}

impl Columns {
    /// For a table that doesn't exist yet.
    pub(crate) fn new(actor: &str, time: Option<&str>) -> Self {
        Self { actor: actor.to_owned(), time: time.map(str::to_owned), ..Self::default() }
    }

    pub(crate) fn of(table: &Table) -> Self {
        let Schema { columns, actor, time } = &table.schema;
        let mut all = Self::new(&columns[*actor].name, time.map(|time| &*columns[time].name));
        all.defined.extend(table.definitions.keys().map(|name| fold(name)));
        for column in columns {
            all.positions.insert(fold(&column.name), all.states.len());
            all.states.push(ColumnState {
                column: column.clone(),
                has_values: table.has_values(column),
                exceeds_float: table.exceeds_float(column),
            });
        }
        all
    }

    /// The same columns once every row has gone.
    pub(crate) fn forget_values(&mut self) {
        for state in &mut self.states {
            (state.has_values, state.exceeds_float) = (false, false);
        }
    }

    pub fn actor(&self) -> &str {
        &self.actor
    }

    pub fn time(&self) -> Option<&str> {
        self.time.as_deref()
    }

    pub fn column(&self, position: usize) -> &Column {
        &self.states[position].column
    }

    /// The columns whose types are settled, and so guide how more input is read.
    pub fn filled(&self) -> Vec<Column> {
        let filled = self.states.iter().filter(|state| state.has_values || self.is_fixed);
        filled.map(|state| state.column.clone()).collect()
    }

    /// Takes in a batch of Quadrat's types, and gives the position of each of its columns.
    pub fn admit(&mut self, batch: &RecordBatch) -> Result<Vec<usize>> {
        let mut seen = HashSet::new();
        let mut positions = Vec::new();
        for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            let position = self.declare(field.name(), type_of(field)?)?;
            if !seen.insert(position) {
                return Err(invalid!(
                    "two columns are named {}, and letter case doesn't tell them apart; rename one",
                    shown(field.name())
                ));
            }
            if let Some(values) = values_in(field, array)? {
                self.fill(&values)?;
            }
            positions.push(position);
        }
        Ok(positions)
    }

    /// Appends the columns that `other` has after its first `skipped`, as yet without values.
    pub(crate) fn extend(&mut self, other: &Self, skipped: usize) -> Result<()> {
        for ColumnState { column, .. } in &other.states[skipped..] {
            self.declare(&column.name, column.data_type)?;
        }
        Ok(())
    }

    /// Refuses another choice of actor or time column. `None` accepts the table's.
    pub fn check_keys(&self, actor: Option<&str>, time: Option<&str>) -> Result<()> {
        for (role, asked, fixed) in
            [("actor", actor, Some(self.actor())), ("time column", time, self.time())]
        {
            if let Some(asked) = asked
                && !fixed.is_some_and(|fixed| same_name(fixed, asked))
            {
                let fixed = fixed.map_or("none".into(), shown);
                return Err(Error::Conflict(format!(
                    "the table's {role} is {fixed}, not {}, and its first load fixed that; leave \
                     the {role} out, or load into another table",
                    shown(asked)
                )));
            }
        }
        Ok(())
    }

    /// Gives a table that has seen no columns its actor and time column, as yet without values.
    pub(crate) fn declare_keys_if_empty(&mut self) -> Result<()> {
        if self.states.is_empty() {
            for name in [Some(self.actor.clone()), self.time.clone()].iter().flatten() {
                self.declare(name, DataType::Text)?;
            }
        }
        Ok(())
    }

    /// Fails if the actor or the time column is not among the columns.
    pub fn schema(&self) -> Result<Schema> {
        let find = |role: &str, name: &str| {
            self.positions.get(&fold(name)).copied().ok_or_else(|| {
                let known = self.states.iter().map(|state| &*state.column.name);
                let hint = did_you_mean(name, known);
                invalid!("the input has no column {} to be the {role}{hint}", shown(name))
            })
        };
        Ok(Schema {
            actor: find("actor", &self.actor)?,
            time: self.time().map(|time| find("time column", time)).transpose()?,
            columns: self.states.iter().map(|state| state.column.clone()).collect(),
        })
    }

    /// Finds a column, or appends it with no values.
    fn declare(&mut self, name: &str, mut data_type: DataType) -> Result<usize> {
        let folded = fold(name);
        if let Some(position) = self.positions.get(&folded) {
            return Ok(*position);
        }
        self.check_name(name)?;
        if self.is_fixed {
            return Err(fixed(format_args!("add the column {}", shown(name))));
        }
        if self.states.len() == MAX_COLUMNS {
            return Err(invalid!(
                "column {} is one too many: a table may have {MAX_COLUMNS}; leave some out",
                shown(name)
            ));
        }
        if self.is_time(name) && !data_type.is_time() {
            data_type = DataType::Timestamp;
        }
        self.positions.insert(folded, self.states.len());
        self.states.push(ColumnState {
            column: Column { name: name.to_owned(), data_type },
            has_values: false,
            exceeds_float: false,
        });
        Ok(self.states.len() - 1)
    }

    /// In lower case.
    pub fn reserved_names(&self) -> Vec<String> {
        self.defined.iter().cloned().chain([LOAD_TAG_COLUMN.to_owned()]).collect()
    }

    /// Fails unless a column may have this name, if no other has.
    pub(crate) fn check_name(&self, name: &str) -> Result<()> {
        let folded = fold(name);
        if name.is_empty() || name.len() > MAX_NAME_BYTES {
            return Err(invalid!(
                "a column's name must have 1 to {MAX_NAME_BYTES} bytes, and one has {}; \
                 rename it",
                name.len()
            ));
        }
        if folded == LOAD_TAG_COLUMN {
            return Err(invalid!("the column name `{name}` is reserved; rename the column"));
        }
        if self.defined.contains(&folded) {
            return Err(Error::Conflict(format!(
                "column {} has the name of a named expression; rename the column, or undefine \
                 the expression",
                shown(name)
            )));
        }
        Ok(())
    }

    /// Notes that a column is to hold these values too.
    pub(crate) fn fill(&mut self, values: &FileColumn) -> Result<()> {
        use DataType::{Float, Integer};
        let (name, given) = (shown(&values.name), values.data_type);
        if self.is_time(&values.name) && !given.is_time() {
            return Err(invalid!(
                "the time column {name} must hold dates or timestamps, but its type is {given}; \
                 write its values in ISO 8601, or choose another time column"
            ));
        }
        let position = self.declare(&values.name, given)?;
        let state = &mut self.states[position];
        let held = state.column.data_type;
        let conflict = |cause: &str| {
            Err(Error::Conflict(format!(
                "column {name} has type {held}, but the input's is {given}{cause}; give the \
                 input that type or another column name, or change the table's with `quadrat alter`"
            )))
        };
        let data_type = match (held, given) {
            _ if held == given || !state.has_values => given,
            (Integer, Float) if same_name(&values.name, &self.actor) => {
                return conflict(", and a float would merge ids");
            }
            (Integer, Float) | (Float, Integer) if state.exceeds_float || values.exceeds_float => {
                return conflict(", and a float would change one of the integers");
            }
            (Integer, Float) | (Float, Integer) => Float,
            _ => return conflict(""),
        };
        if self.is_fixed && data_type != held {
            return Err(fixed(format_args!("change column {name} from {held} to {data_type}")));
        }
        (state.column.data_type, state.has_values) = (data_type, true);
        state.exceeds_float |= values.exceeds_float;
        Ok(())
    }

    fn is_time(&self, name: &str) -> bool {
        self.time().is_some_and(|time| same_name(time, name))
    }
}

fn fixed(change: std::fmt::Arguments) -> Error {
    Error::Denied(format!("the ingest token may not {change}; that takes the server's --token"))
}

/// Names that [`same_name`] matches fold to the same text.
pub fn fold(name: &str) -> String {
    name.chars().flat_map(char::to_lowercase).collect()
}

pub fn type_of(field: &Field) -> Result<DataType> {
    DataType::from_arrow(field.data_type()).ok_or_else(|| {
        let (name, arrow) = (shown(field.name()), field.data_type());
        invalid!("column {name} has the Arrow type {arrow}, which is not one of Quadrat's")
    })
}

/// What an array holds, or `None` if only NULLs.
pub fn values_in(field: &Field, array: &dyn Array) -> Result<Option<FileColumn>> {
    if array.null_count() == array.len() {
        return Ok(None);
    }
    // The first test is cheap. The second is in 128 bits because 2^63 is a float.
    let changes = |n: i64| n.unsigned_abs() > 1 << 53 && n as f64 as i128 != i128::from(n);
    let integers = array.as_primitive_opt::<Int64Type>();
    Ok(Some(FileColumn {
        name: field.name().clone(),
        data_type: type_of(field)?,
        exceeds_float: integers.is_some_and(|all| all.iter().flatten().any(changes)),
    }))
}
