//! sqlparser's calls of functions, lowered to [`Call`].

use quadrat_core::{Result, invalid};
use sqlparser::ast;

use super::clauses::order_terms;
use super::expressions::Lowering;
use super::{Call, excerpt, refuse_any, unsupported};

/// The last two are refused later, by their own names.
const TAKE_AN_ORDER: [&str; 5] = ["string_agg", "first", "last", "array_agg", "list"];
const CAN_IGNORE_NULLS: [&str; 5] = ["lag", "lead", "first_value", "last_value", "nth_value"];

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
            (*uses_odbc_syntax, "an ODBC escape"),
            (!matches!(parameters, ast::FunctionArguments::None), "a second list of arguments"),
        ])?;
        let mut call = Call { name: name.to_string().to_lowercase(), ..Call::default() };
        null_treatment.iter().try_for_each(|it| treat_nulls(&mut call, *it))?;
        call.over = over.as_ref().map(|over| self.over(over)).transpose()?;
        call.filter = self.optional(filter.as_deref())?.map(Box::new);
        let ast::FunctionArgumentList { duplicate_treatment, args, clauses } = match args {
            ast::FunctionArguments::None => return self.within_group(call, within_group),
            ast::FunctionArguments::Subquery(_) => {
                return Err(unsupported("an array of a subquery"));
            }
            ast::FunctionArguments::List(list) => list,
        };
        for clause in clauses {
            match clause {
                ast::FunctionArgumentClause::IgnoreOrRespectNulls(it) => {
                    treat_nulls(&mut call, *it)?
                }
                ast::FunctionArgumentClause::OrderBy(order)
                    if TAKE_AN_ORDER.contains(&&*call.name) =>
                {
                    call.order = order_terms(order, self)?
                }
                _ => {
                    let [clause, name] = [&clause.to_string(), &call.name].map(|it| excerpt(it));
                    return Err(unsupported(format!("`{clause}` inside a call of `{name}`")));
                }
            }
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
        let (arguments, share) = match name {
            "percentile_cont" | "percentile_disc" => (1, "0.5"),
            _ if order.is_empty() => return Ok(call),
            "mode" => (0, ""),
            _ => {
                return Err(unsupported(
                    "WITHIN GROUP, except after percentile_cont, percentile_disc or mode,",
                ));
            }
        };
        let (Ok([term]), true) =
            (<[_; 1]>::try_from(order_terms(order, self)?), call.arguments.len() == arguments)
        else {
            return Err(invalid!(
                "wrong use of `{name}`; write {name}({share}) WITHIN GROUP (ORDER BY x)"
            ));
        };
        call.arguments.insert(0, term.syntax);
        Ok(Call { descending: term.descending, ..call })
    }
}

fn treat_nulls(call: &mut Call, treatment: ast::NullTreatment) -> Result<()> {
    if !CAN_IGNORE_NULLS.contains(&&*call.name) {
        let takers = CAN_IGNORE_NULLS.join(", ");
        return Err(invalid!("{treatment} is supported only in {takers}"));
    }
    call.ignores_nulls = treatment == ast::NullTreatment::IgnoreNulls;
    Ok(())
}
