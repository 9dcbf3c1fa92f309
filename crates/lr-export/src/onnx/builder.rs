//! Appending operators and constants to an ONNX graph. A tensor is referred to by its name.

use super::proto::{Attribute, DOUBLE, Graph, Node, Tensor, Value};

/// Starts the name of every tensor but the inputs and the outputs.
pub const NAME_PREFIX: &str = "lrkit/";
pub const ML_DOMAIN: &str = "ai.onnx.ml";

#[derive(Default)]
pub struct GraphBuilder {
    pub graph: Graph,
}

impl GraphBuilder {
    fn generate_name(&self) -> String {
        format!("{NAME_PREFIX}{}", self.graph.node.len() + self.graph.initializer.len())
    }

    pub fn add_operator(
        &mut self,
        op_type: &str,
        inputs: &[&str],
        attribute: Vec<Attribute>,
    ) -> String {
        let name = self.generate_name();
        self.graph.node.push(Node {
            input: inputs.iter().map(|&input| input.into()).collect(),
            output: vec![name.clone()],
            op_type: op_type.into(),
            attribute,
            domain: if op_type == "LabelEncoder" { ML_DOMAIN } else { "" }.into(),
        });
        name
    }

    /// Adds an operator that has no attributes.
    pub fn apply(&mut self, op_type: &str, inputs: &[&str]) -> String {
        self.add_operator(op_type, inputs, Vec::new())
    }

    /// Adds an operator along the columns.
    pub fn apply_by_row(&mut self, op_type: &str, inputs: &[&str]) -> String {
        self.add_operator(op_type, inputs, vec![Attribute::int("axis", 1)])
    }

    /// Adds a binary operator whose second operand is a constant row, which is broadcast.
    pub fn apply_with_row(&mut self, op_type: &str, x: &str, values: &[f64]) -> String {
        let row = self.add_doubles(&[1, values.len()], values);
        self.apply(op_type, &[x, &row])
    }

    pub fn add_constant(&mut self, tensor: Tensor) -> String {
        let name = self.generate_name();
        self.graph.initializer.push(Tensor { name: name.clone(), ..tensor });
        name
    }

    pub fn add_doubles(&mut self, shape: &[usize], values: &[f64]) -> String {
        self.add_constant(Tensor {
            dims: shape.iter().map(|&size| size as i64).collect(),
            data_type: DOUBLE,
            double_data: values.into(),
            ..Tensor::default()
        })
    }

    pub fn cast(&mut self, x: &str, element_type: i32) -> String {
        self.add_operator("Cast", &[x], vec![Attribute::int("to", element_type.into())])
    }

    pub fn add_dot_product(&mut self, x: &str, coefficients: &[f64]) -> String {
        let column = self.add_doubles(&[coefficients.len(), 1], coefficients);
        self.apply("MatMul", &[x, &column])
    }

    /// Adds a column's entry in `values` where `condition` holds, and else `x`.
    pub fn replace_where(&mut self, condition: &str, values: &[f64], x: &str) -> String {
        let row = self.add_doubles(&[1, values.len()], values);
        self.apply("Where", &[condition, &row, x])
    }

    /// Adds the entry of `indices` at the position of `x` among `keys`, or else `default`.
    pub fn add_lookup(
        &mut self,
        x: &str,
        keys: Attribute,
        indices: impl Iterator<Item = i64>,
        default: i64,
    ) -> String {
        let indices = Attribute::ints("values_int64s", indices);
        let attributes = vec![keys, indices, Attribute::int("default_int64", default)];
        self.add_operator("LabelEncoder", &[x], attributes)
    }

    pub fn add_output(&mut self, x: &str, output: Value) {
        self.graph.node.push(Node {
            input: vec![x.into()],
            output: vec![output.name.clone()],
            op_type: "Identity".into(),
            ..Node::default()
        });
        self.graph.output.push(output);
    }
}
