//! The solvers by name, as every interface spells them.

use std::fmt;
use std::str::FromStr;

use lr_core::{Error, Solver};

use crate::*;

/// One of this crate's solvers.
///
/// ```
/// use lr_optim::{Method, Tuning};
///
/// let solver = "newton-cg".parse::<Method>()?.build(&Tuning::default());
/// assert_eq!(solver.name(), "newton-cg");
/// # Ok::<(), lr_optim::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "kebab-case"))]
pub enum Method {
    /// [`Auto`].
    #[default]
    Auto,
    /// [`NewtonCholesky`].
    NewtonCholesky,
    /// [`NewtonCg`].
    NewtonCg,
    /// [`Lbfgs`].
    Lbfgs,
    /// [`CoordinateDescent`].
    Cd,
    /// [`DualCoordinateDescent`].
    DualCd,
    /// [`Sag`].
    Sag,
    /// [`Saga`].
    Saga,
    /// [`GradientDescent`].
    Gd,
    /// [`Sgd`].
    Sgd,
}

/// Settings for a solver chosen by name. Each solver reads those that it has.
#[derive(Debug, Clone, Copy, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(default, deny_unknown_fields))]
pub struct Tuning {
    /// Seeds the random solvers.
    pub seed: u64,
    /// Preconditioners, sampled Hessians, importance sampling and the [`NewtonFallback`].
    pub precondition: bool,
    /// See [`SubsampleWarmStart`].
    pub subsample_start: bool,
    /// See [`CoordinateDescent::working_set`].
    pub working_set: bool,
    /// For `gd`, `sgd`, `sag` and `saga`.
    pub learning_rate: Option<f64>,
    /// See [`GradientDescent::accelerate`].
    pub accelerate: bool,
    /// See [`GradientDescent::restart`].
    pub restart: bool,
    /// See [`Sgd::batch_size`].
    pub batch_size: usize,
    /// See [`Sgd::schedule`].
    pub schedule: LearningRateSchedule,
    /// See [`Lbfgs::memory`].
    pub memory: usize,
}

impl Default for Tuning {
    fn default() -> Self {
        let Sgd { seed, learning_rate, batch_size, schedule } = Sgd::default();
        let memory = Lbfgs::default().memory;
        Self {
            seed,
            precondition: true,
            subsample_start: true,
            working_set: true,
            learning_rate,
            accelerate: true,
            restart: true,
            batch_size,
            schedule,
            memory,
        }
    }
}

impl Tuning {
    /// Turns every acceleration off, so that each solver runs as its paper states it.
    pub fn plain(self) -> Self {
        Self {
            precondition: false,
            subsample_start: false,
            working_set: false,
            accelerate: false,
            ..self
        }
    }
}

impl Method {
    /// Every method.
    pub const ALL: [Method; 10] = {
        use Method::*;
        [Auto, NewtonCholesky, NewtonCg, Lbfgs, Cd, DualCd, Sag, Saga, Gd, Sgd]
    };

    /// The solver, with these settings.
    pub fn build(self, tuning: &Tuning) -> Box<dyn Solver> {
        fn with_warm_start(solver: impl Solver + 'static, tuning: &Tuning) -> Box<dyn Solver> {
            if tuning.subsample_start {
                Box::new(SubsampleWarmStart(solver))
            } else {
                Box::new(solver)
            }
        }
        fn with_fallback(solver: impl Solver + 'static, tuning: &Tuning) -> Box<dyn Solver> {
            if tuning.precondition {
                with_warm_start(NewtonFallback(solver), tuning)
            } else {
                with_warm_start(solver, tuning)
            }
        }
        let Tuning {
            seed,
            precondition,
            working_set,
            learning_rate,
            accelerate,
            restart,
            batch_size,
            schedule,
            memory,
            ..
        } = *tuning;
        let auto = Auto {
            cd: CoordinateDescent { working_set, sample_hessian: precondition },
            newton_cholesky: NewtonCholesky { sample_hessian: precondition },
            lbfgs: Lbfgs { memory, precondition },
            dual_cd: DualCoordinateDescent {
                seed,
                adaptive_sampling: precondition,
                average: accelerate,
            },
            newton_cg: NewtonCg { precondition },
            gd: GradientDescent { learning_rate, accelerate, restart },
        };
        match self {
            Method::Auto => with_warm_start(auto, tuning),
            Method::NewtonCholesky => with_fallback(auto.newton_cholesky, tuning),
            Method::NewtonCg => with_fallback(auto.newton_cg, tuning),
            Method::Lbfgs => with_fallback(auto.lbfgs, tuning),
            Method::Cd => with_fallback(auto.cd, tuning),
            Method::DualCd => Box::new(auto.dual_cd),
            Method::Sag => Box::new(Sag { seed, learning_rate, importance_sampling: precondition }),
            Method::Saga => {
                Box::new(Saga { seed, learning_rate, importance_sampling: precondition })
            }
            Method::Gd => Box::new(auto.gd),
            Method::Sgd => Box::new(Sgd { seed, learning_rate, batch_size, schedule }),
        }
    }
}

impl fmt::Display for Method {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.build(&Tuning::default()).name())
    }
}

impl FromStr for Method {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|method| method.to_string() == name).ok_or_else(|| {
            let names = Self::ALL.map(|method| method.to_string()).join(", ");
            Error::Invalid(format!("there is no solver {name:?}; the solvers are {names}"))
        })
    }
}
