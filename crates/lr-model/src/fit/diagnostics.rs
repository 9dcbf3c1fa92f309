//! Messages about separation and collinearity.

use lr_stats::{AliasedColumn, Separation};

use crate::FeatureMetadata;
use crate::model::fit_report::SEPARATED;

/// The most names in a message.
const MAX_NAMES: usize = 8;

fn format_list(names: &[String]) -> String {
    let mut quoted = Vec::from_iter(names.iter().take(MAX_NAMES).map(|name| format!("{name:?}")));
    quoted.extend((names.len() > MAX_NAMES).then(|| format!("{} more", names.len() - MAX_NAMES)));
    match quoted.split_last() {
        Some((last, rest @ [_, ..])) => format!("{} and {last}", rest.join(", ")),
        _ => quoted.concat(),
    }
}

/// Describes a separation by the names of its columns and classes.
pub(crate) fn describe_separation(
    separation: &Separation,
    metadata: &dyn FeatureMetadata,
) -> String {
    let (classes, columns) =
        (metadata.classes(), format_list(&metadata.list_separating_features(&separation.columns)));
    let apart =
        Vec::from_iter(separation.separated_classes.iter().map(|&class| classes[class].clone()));
    let description = match (separation.is_complete, &apart[..]) {
        (true, _) => {
            format!("complete separation by {columns}: every row's class is predicted perfectly")
        }
        (false, []) => {
            let (rows, plural) = (separation.rows, if separation.rows == 1 { "" } else { "s" });
            format!(
                "quasi-complete separation by {columns}: a class can be ruled out for {rows} row{plural}"
            )
        }
        (false, apart) => format!(
            "separation by {columns}: {} can be perfectly distinguished from the other classes",
            format_list(apart)
        ),
    };
    format!("{description}. The classes are {SEPARATED}")
}

/// Describes each column that was dropped.
pub(crate) fn describe_collinearity(
    aliased: &[AliasedColumn],
    metadata: &dyn FeatureMetadata,
) -> Vec<String> {
    let names = metadata.columns();
    let describe = |AliasedColumn { column, on, .. }: &AliasedColumn| {
        let cause = match &on[..] {
            [] => "is constant".into(),
            on => format!(
                "is collinear with {}",
                format_list(&Vec::from_iter(on.iter().map(|&j| names[j].clone())))
            ),
        };
        format!("Left out {:?}, which {cause}.", names[*column])
    };
    aliased.iter().map(describe).collect()
}
