//! A chain of subqueries. Each computes some columns, and passes on only those that are still needed.

use foldhash::HashMap;

/// A SQL expression of the subqueries' columns, or of the table's.
#[derive(Debug, Clone, Default)]
pub struct Expression {
    pub text: String,
    /// The indices of the subqueries' columns that it refers to.
    pub dependencies: Vec<usize>,
}

struct Column {
    expression: Expression,
    /// The index of the subquery that computes it.
    depth: usize,
}

#[derive(Default)]
pub struct Subqueries {
    columns: Vec<Column>,
    /// By the text of a column's expression, and by its name.
    column_indices: HashMap<String, usize>,
}

fn format_column_name(index: usize) -> String {
    format!("lrkit_{index}")
}

impl Subqueries {
    /// Returns a reference to a column that holds `expression`.
    pub fn materialize(&mut self, expression: Expression) -> Expression {
        let next_index = self.columns.len();
        let index = *self.column_indices.entry(expression.text.clone()).or_insert(next_index);
        if index == next_index {
            self.column_indices.insert(format_column_name(index), index);
            self.columns.push(Column { depth: self.compute_depth(&expression), expression });
        }
        Expression { text: format_column_name(index), dependencies: vec![index] }
    }

    /// Returns the number of subqueries that must precede `expression`.
    fn compute_depth(&self, expression: &Expression) -> usize {
        let depths = expression.dependencies.iter().map(|&index| self.columns[index].depth + 1);
        depths.max().unwrap_or(0)
    }

    /// Returns the select list of each subquery that `outputs` need, from the one that reads the table.
    pub fn build_select_lists(&self, outputs: &[Expression]) -> Vec<Vec<String>> {
        let subquery_count = outputs.iter().map(|output| self.compute_depth(output)).max();
        let subquery_count = subquery_count.unwrap_or(0);
        // The index of the last query that refers to each column.
        let mut last_uses = vec![0; self.columns.len()];
        for &index in outputs.iter().flat_map(|output| &output.dependencies) {
            last_uses[index] = subquery_count;
        }
        for (index, column) in self.columns.iter().enumerate().rev() {
            if last_uses[index] > 0 {
                for &dependency in &column.expression.dependencies {
                    last_uses[dependency] = last_uses[dependency].max(column.depth);
                }
            }
        }
        let mut select_lists = vec![Vec::new(); subquery_count];
        for (index, Column { expression, depth }) in self.columns.iter().enumerate() {
            let name = format_column_name(index);
            let mut item = format!("{} AS {name}", expression.text);
            for select_list in select_lists.iter_mut().take(last_uses[index]).skip(*depth) {
                select_list.push(std::mem::replace(&mut item, name.clone()));
            }
        }
        select_lists
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_column_is_computed_once_and_dropped_after_its_last_use() {
        let mut subqueries = Subqueries::default();
        let mut add = |text: &str, dependencies: &[usize]| {
            subqueries
                .materialize(Expression { text: text.into(), dependencies: dependencies.into() })
        };
        let id = add("t.id", &[]);
        add("t.x", &[]);
        add("t.unused", &[]);
        assert_eq!([add("t.x", &[]).text, add("lrkit_1", &[1]).text], ["lrkit_1", "lrkit_1"]);
        let root = add("SQRT(lrkit_1)", &[1]);
        assert_eq!(
            subqueries.build_select_lists(&[id, root]),
            [["t.id AS lrkit_0", "t.x AS lrkit_1"], ["lrkit_0", "SQRT(lrkit_1) AS lrkit_3"]]
        );
    }
}
