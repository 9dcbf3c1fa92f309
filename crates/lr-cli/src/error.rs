//! Usage errors and exit statuses.

/// Options that contradict each other.
#[derive(Debug)]
pub struct UsageError(pub String);

impl std::fmt::Display for UsageError {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for UsageError {}

/// Formats `error`, with the options that it names spelled as flags.
pub fn format_error(error: &anyhow::Error) -> String {
    lr_report::spell_options(&error.to_string(), |name, has_value| {
        format!("--{}{}", name.replace('_', "-"), if has_value { " " } else { "" })
    })
}

pub fn get_exit_status(error: &anyhow::Error) -> u8 {
    use lr_model::Error::{Core, InsufficientMemory, InvalidOption, UnsupportedSolver};
    match error.downcast_ref() {
        Some(lr_pipeline::Error::NotConverged(_)) => 3,
        Some(
            lr_pipeline::Error::InvalidConfig(_)
            | lr_pipeline::Error::Unsupported(_)
            | lr_pipeline::Error::InsufficientMemory(_)
            | lr_pipeline::Error::Model(
                InsufficientMemory { .. } | InvalidOption { .. } | UnsupportedSolver { .. },
            ),
        ) => 2,
        Some(lr_pipeline::Error::Model(Core(lr_optim::Error::Invalid(_)))) => 2,
        _ if error.is::<UsageError>() => 2,
        _ => 1,
    }
}
