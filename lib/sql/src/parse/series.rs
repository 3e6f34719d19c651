//! Rows that come from the query's own text: `VALUES` and `generate_series`.

use quadrat_core::{Result, invalid};
use sqlparser::ast;

use super::expressions::Lowering;
use super::{Call, Rows, Statement, Syntax, check_terms, refuse_any, unsupported};

fn is_series(name: &str) -> bool {
    matches!(name, "generate_series" | "range")
}

impl Lowering {
    pub fn values(&mut self, values: &ast::Values) -> Result<Rows> {
        let ast::Values { explicit_row: _, value_keyword: _, rows } = values;
        let width = rows.first().map_or(0, |row| row.content.len());
        check_terms("a row of VALUES", width)?;
        if width == 0 || rows.iter().any(|row| row.content.len() != width) {
            return Err(invalid!("the rows of VALUES must all have the same number of values"));
        }
        let rows = rows.iter().map(|row| row.content.iter().map(|it| self.lower(it)).collect());
        Ok(Rows::Values(rows.collect::<Result<_>>()?))
    }

    /// A function in FROM.
    pub fn series(&mut self, name: &str, arguments: &ast::TableFunctionArgs) -> Result<Rows> {
        let (name, ast::TableFunctionArgs { args, settings }) = (name.to_lowercase(), arguments);
        refuse_any([
            (!is_series(&name), "a table function other than generate_series and range"),
            (settings.is_some(), "SETTINGS in a call"),
        ])?;
        let arguments = args.iter().map(|argument| match argument {
            ast::FunctionArg::Unnamed(ast::FunctionArgExpr::Expr(expr)) => self.lower(expr),
            _ => Err(unsupported("a named argument")),
        });
        let arguments = arguments.collect::<Result<_>>()?;
        Ok(Rows::Series(Call { name, arguments, ..Call::default() }.into()))
    }
}

/// Makes `SELECT generate_series(...)` read that series, as `SELECT unnest(generate_series(...))` does too.
pub fn move_into_from(statement: &mut Statement) {
    fn visit(syntax: &mut Syntax, rows: &mut Rows) {
        let series = match &*syntax {
            Syntax::Call(Call { name, arguments, .. })
                if name == "unnest" && arguments.len() == 1 =>
            {
                &arguments[0]
            }
            other => other,
        };
        match series {
            Syntax::Call(call) if is_series(&call.name) && *rows == Rows::default() => {
                *rows = Rows::Series(call.clone().into());
                *syntax = Syntax::Listed(0);
            }
            _ => syntax.change_parts(&mut |part| visit(part, rows)),
        }
    }
    if statement.from.rows == Rows::default() {
        statement.outputs.iter_mut().for_each(|it| visit(&mut it.syntax, &mut statement.from.rows));
    }
}
