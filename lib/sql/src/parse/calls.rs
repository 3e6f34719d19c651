//! sqlparser's calls of functions, lowered to [`Call`].

use quadrat_core::{Result, invalid};
use sqlparser::ast;

use super::clauses::order_terms;
use super::expressions::Lowering;
use super::{Call, excerpt, refuse_any, unsupported};

impl Lowering {
    pub fn call(&mut self, function: &ast::Function) -> Result<Call> {
        let ast::Function {
            name,
            uses_odbc_syntax,
            parameters,
            args,
            within_group,
            filter,
            null_treatment,
            over,
        } = function;
        refuse_any([
            (null_treatment.is_some(), "IGNORE NULLS or RESPECT NULLS"),
            (*uses_odbc_syntax, "an ODBC escape"),
            (!matches!(parameters, ast::FunctionArguments::None), "a second list of arguments"),
        ])?;
        let mut call = Call { name: name.to_string().to_lowercase(), ..Call::default() };
        call.over = over.as_ref().map(|over| self.over(over)).transpose()?;
        call.filter = self.optional(filter.as_deref())?.map(Box::new);
        let ast::FunctionArgumentList { duplicate_treatment, args, clauses } = match args {
            ast::FunctionArguments::None => return self.within_group(call, within_group),
            ast::FunctionArguments::Subquery(_) => {
                return Err(unsupported("an array of a subquery"));
            }
            ast::FunctionArguments::List(list) => list,
        };
        if let Some(clause) = clauses.first() {
            return Err(unsupported(format!("`{}` inside a call", excerpt(&clause.to_string()))));
        }
        call.distinct = *duplicate_treatment == Some(ast::DuplicateTreatment::Distinct);
        for argument in args {
            match argument {
                ast::FunctionArg::Unnamed(ast::FunctionArgExpr::Expr(expr)) => {
                    call.arguments.push(self.lower(expr)?)
                }
                ast::FunctionArg::Unnamed(ast::FunctionArgExpr::Wildcard) if args.len() == 1 => {
                    call.star = true
                }
                ast::FunctionArg::Unnamed(_) => {
                    return Err(unsupported("`*`, except in COUNT(*),"));
                }
                _ => return Err(unsupported("a named argument")),
            }
        }
        self.within_group(call, within_group)
    }

    /// Turns `percentile_cont(0.5) WITHIN GROUP (ORDER BY x)` into `percentile_cont(x, 0.5)`.
    fn within_group(&mut self, mut call: Call, order: &[ast::OrderByExpr]) -> Result<Call> {
        let name = call.name.as_str();
        if !matches!(name, "percentile_cont" | "percentile_disc") {
            let refused = "WITHIN GROUP, except after percentile_cont or percentile_disc,";
            return refuse_any([(!order.is_empty(), refused)]).map(|()| call);
        }
        let (Ok([term]), [_share]) =
            (<[_; 1]>::try_from(order_terms(order, self)?), &call.arguments[..])
        else {
            return Err(invalid!(
                "wrong use of `{name}`; write {name}(0.5) WITHIN GROUP (ORDER BY x)"
            ));
        };
        call.arguments.insert(0, term.syntax);
        Ok(Call { descending: term.descending, ..call })
    }
}
