//! `*` in the SELECT list.

use quadrat_core::{Result, invalid};
use sqlparser::ast;

use super::expressions::Lowering;
use super::{Output, Star, Syntax, check_terms, excerpt, refuse_any};

impl Lowering {
    pub fn star(
        &mut self,
        item: Option<String>,
        options: &ast::WildcardAdditionalOptions,
    ) -> Result<Output> {
        let ast::WildcardAdditionalOptions {
            wildcard_token: _,
            opt_ilike,
            opt_exclude,
            opt_except,
            opt_replace,
            opt_rename,
            opt_alias,
        } = options;
        let has_other = opt_ilike.is_some() || opt_except.is_some() || opt_rename.is_some();
        refuse_any([(
            has_other || opt_alias.is_some(),
            "anything but EXCLUDE and REPLACE after `*`",
        )])?;
        let excluded = match opt_exclude {
            None => &[][..],
            Some(ast::ExcludeSelectItem::Single(name)) => std::slice::from_ref(name),
            Some(ast::ExcludeSelectItem::Multiple(names)) => names,
        };
        let mut changes = Vec::new();
        for name in excluded {
            let parts = name.0.iter().map(|part| Some(part.as_ident()?.value.clone()));
            let parts: Option<_> = parts.collect();
            let refusal = || invalid!("EXCLUDE takes names, not `{}`", excerpt(&name.to_string()));
            changes.push((parts.ok_or_else(refusal)?, None));
        }
        for replaced in opt_replace.iter().flat_map(|it| &it.items) {
            let ast::ReplaceSelectElement { expr, column_name, as_keyword: _ } = &**replaced;
            changes.push((vec![column_name.value.clone()], Some(self.lower(expr)?)));
        }
        check_terms("EXCLUDE and REPLACE", changes.len())?;
        Ok(Output::unnamed(Syntax::AllColumns(Star { item, changes })))
    }
}
