"""Writes statsmodels.json. Run it from the project's root, with statsmodels installed."""

import json
from pathlib import Path

import pandas as pd
import statsmodels.api as sm

penguins = pd.read_csv("docs/data/penguins.csv").dropna()
X = sm.add_constant(penguins[["bill_depth_mm", "body_mass_g"]])
many = sm.MNLogit(penguins.island, X).fit(tol=1e-11, maxiter=200, disp=False)
margins = many.get_margeff()
X["male"] = (penguins.sex == "male").astype(float)
two = sm.Logit(penguins.island == "Dream", X).fit(tol=1e-11, disp=False).get_margeff(dummy=True)

ends = many.conf_int().to_numpy()
result = {
    "many": {
        "estimate": many.params.T.to_numpy().ravel().tolist(),
        "std_error": many.bse.T.to_numpy().ravel().tolist(),
        "p_value": many.pvalues.T.to_numpy().ravel().tolist(),
        "lower": ends[:, 0].tolist(),
        "upper": ends[:, 1].tolist(),
        "aic": many.aic,
        "bic": many.bic,
        "log_likelihood": many.llf,
    },
    "many_effects": {
        "effect": margins.margeff.T[1:].ravel().tolist(),
        "effect_std_error": margins.margeff_se.T[1:].ravel().tolist(),
    },
    "two_effects": {"effect": two.margeff.tolist(), "effect_std_error": two.margeff_se.tolist()},
}
Path(__file__).with_name("statsmodels.json").write_text(json.dumps(result) + "\n")
