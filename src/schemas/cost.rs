//! Refuses work that `$ref`s would make endless or exponential, before the validator starts on it.

use serde_json::{Map, Value};

use super::outline::{Outline, list};
use super::refs::REF_KEYWORDS;

/// Visits of a subschema for one call.
const BUDGET: usize = 200_000;
/// Subschemas entered without stepping into the arguments.
const MAX_NESTING: usize = 64;
/// Subschemas entered in all, which bounds the stack.
const MAX_DEPTH: usize = 256;

struct Walk<'a> {
    outline: &'a Outline,
    budget: usize,
}

/// Whether even empty arguments could be validated.
pub fn expands_modestly(outline: &Outline) -> bool {
    can_afford(outline, &Value::Object(Map::new()))
}

/// Without references the work is bounded by the two sizes. With them, it is counted as if no branch were skipped.
pub fn can_afford(outline: &Outline, arguments: &Value) -> bool {
    !outline.has_refs() || Walk { outline, budget: BUDGET }.visit(outline.root(), arguments, 0, 0).is_some()
}

impl Walk<'_> {
    fn visit(&mut self, schema: &Value, value: &Value, nesting: usize, depth: usize) -> Option<()> {
        self.budget = self.budget.checked_sub(1).filter(|_| nesting <= MAX_NESTING && depth <= MAX_DEPTH)?;
        let (outline, depth) = (self.outline, depth + 1);
        for (keyword, inner) in schema.as_object().into_iter().flatten() {
            let named = || inner.as_object().into_iter().flatten();
            let members = || value.as_object().into_iter().flatten();
            let elements = || value.as_array().into_iter().flatten();
            let mut beside = |schema| self.visit(schema, value, nesting + 1, depth);
            match keyword.as_str() {
                keyword if REF_KEYWORDS.contains(&keyword) => outline.targets(inner).try_for_each(beside)?,
                "allOf" | "anyOf" | "oneOf" => list(inner).iter().try_for_each(beside)?,
                "not" | "if" | "then" | "else" => beside(inner)?,
                "dependentSchemas" | "dependencies" => named().try_for_each(|(_, schema)| beside(schema))?,
                "properties" => members()
                    .filter_map(|(key, member)| Some((inner.get(key)?, member)))
                    .try_for_each(|(schema, member)| self.visit(schema, member, 0, depth))?,
                "patternProperties" => members().try_for_each(|(_, member)| {
                    named().try_for_each(|(_, schema)| self.visit(schema, member, 0, depth))
                })?,
                "additionalProperties" | "unevaluatedProperties" => members()
                    .filter(|(key, _)| schema["properties"].get(key).is_none())
                    .try_for_each(|(_, member)| self.visit(inner, member, 0, depth))?,
                "propertyNames" => members().try_for_each(|_| self.visit(inner, &Value::Null, 0, depth))?,
                "items" | "prefixItems" if inner.is_array() => (list(inner).iter().zip(elements()))
                    .try_for_each(|(schema, element)| self.visit(schema, element, 0, depth))?,
                "items" | "additionalItems" | "unevaluatedItems" | "contains" => {
                    elements().try_for_each(|element| self.visit(inner, element, 0, depth))?;
                }
                _ => {}
            }
        }
        Some(())
    }
}
