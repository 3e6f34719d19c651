//! `OVER` and `WINDOW`.

use quadrat_core::{Result, invalid, same_name};
use sqlparser::ast::{self, WindowFrameBound, WindowFrameUnits};

use super::clauses::{order_terms, terms};
use super::expressions::Lowering;
use super::{FrameBound, Over, WindowFrame, excerpt, unsupported};

impl Lowering {
    pub fn name_windows(&mut self, windows: &[ast::NamedWindowDefinition]) -> Result<()> {
        for ast::NamedWindowDefinition(name, window) in windows {
            if self.named_window(name).is_ok() {
                return Err(invalid!("WINDOW names `{}` twice; rename one", excerpt(&name.value)));
            }
            let over = match window {
                ast::NamedWindowExpr::NamedWindow(other) => self.named_window(other)?,
                ast::NamedWindowExpr::WindowSpec(spec) => self.window(spec)?,
            };
            self.named_windows.push((name.value.clone(), over));
        }
        Ok(())
    }

    pub fn over(&mut self, over: &ast::WindowType) -> Result<Over> {
        match over {
            ast::WindowType::NamedWindow(name) => self.named_window(name),
            ast::WindowType::WindowSpec(spec) => self.window(spec),
        }
    }

    fn named_window(&self, name: &ast::Ident) -> Result<Over> {
        let found = self.named_windows.iter().find(|(known, _)| same_name(known, &name.value));
        found.map(|(_, over)| over.clone()).ok_or_else(|| {
            let name = excerpt(&name.value);
            invalid!("no window `{name}`; define it with WINDOW {name} AS (PARTITION BY ...)")
        })
    }

    fn window(&mut self, spec: &ast::WindowSpec) -> Result<Over> {
        let ast::WindowSpec { window_name, partition_by, order_by, window_frame } = spec;
        let mut over = Over::default();
        if let Some(name) = window_name {
            over = self.named_window(name)?;
            let is_ordered_twice = !over.order.is_empty() && !order_by.is_empty();
            if !partition_by.is_empty() || is_ordered_twice || over.frame.is_some() {
                let name = excerpt(&name.value);
                return Err(invalid!(
                    "a window can only add an ORDER BY and a frame that `{name}` lacks"
                ));
            }
        } else {
            over.partition = terms("PARTITION BY", partition_by, |key| self.lower(key))?.into();
        }
        if !order_by.is_empty() {
            over.order = order_terms(order_by, self)?.into();
        }
        over.frame =
            window_frame.as_ref().map(|frame| self.frame(frame)).transpose()?.map(Into::into);
        Ok(over)
    }

    fn frame(&mut self, frame: &ast::WindowFrame) -> Result<WindowFrame> {
        let ast::WindowFrame { units, start_bound, end_bound } = frame;
        let end_bound = end_bound.as_ref().unwrap_or(&WindowFrameBound::CurrentRow);
        let side = |bound: &WindowFrameBound| match bound {
            WindowFrameBound::Preceding(_) => -1,
            WindowFrameBound::CurrentRow => 0,
            WindowFrameBound::Following(_) => 1,
        };
        if *units == WindowFrameUnits::Groups {
            return Err(unsupported("a GROUPS frame"));
        } else if side(start_bound) > side(end_bound)
            || *start_bound == WindowFrameBound::Following(None)
            || *end_bound == WindowFrameBound::Preceding(None)
        {
            return Err(invalid!("a frame can't start at {start_bound} and end at {end_bound}"));
        }
        let mut bound = |bound: &WindowFrameBound| -> Result<_> {
            Ok(match bound {
                WindowFrameBound::CurrentRow => FrameBound::CurrentRow,
                WindowFrameBound::Preceding(None) | WindowFrameBound::Following(None) => {
                    FrameBound::Unbounded
                }
                WindowFrameBound::Preceding(Some(offset)) => {
                    FrameBound::Preceding(self.lower(offset)?)
                }
                WindowFrameBound::Following(Some(offset)) => {
                    FrameBound::Following(self.lower(offset)?)
                }
            })
        };
        let bounds = [bound(start_bound)?, bound(end_bound)?];
        Ok(WindowFrame { counts_rows: *units == WindowFrameUnits::Rows, bounds })
    }
}
