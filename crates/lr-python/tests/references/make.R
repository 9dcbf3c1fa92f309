# Writes r.json. From the project's root, with sandwich, brglm2 and jsonlite installed:
#   Rscript crates/lr-python/tests/references/make.R
suppressMessages({library(sandwich); library(brglm2)})
tight <- list(epsilon = 1e-15, maxit = 500)

# Refitted from its own estimate, so that the weights behind the covariance are the final ones.
fitted_glm <- function(formula, data, ...) {
  call <- match.call()
  call[[1]] <- quote(glm); call$family <- quote(binomial); call$control <- tight
  call$start <- coef(eval(call, parent.frame()))
  eval(call, parent.frame())
}

described <- function(fit) {
  table <- coef(summary(fit))
  list(estimate = table[, 1], std_error = table[, 2], z = table[, 3], p_value = table[, 4],
       lower = confint.default(fit)[, 1], upper = confint.default(fit)[, 2])
}

whole <- function(fit) list(deviance = deviance(fit), null_deviance = fit$null.deviance, aic = AIC(fit))

# confint() interpolates, to about four digits, so the profile's ends are solved for here.
profile_ends <- function(fit, least_deviance) {
  ends <- sapply(seq_along(coef(fit)), function(j) {
    at <- coef(fit)[[j]]; error <- sqrt(vcov(fit)[j, j]); best <- least_deviance(j, at)
    excess <- function(value) least_deviance(j, value) - best - qchisq(0.95, 1)
    c(uniroot(excess, at + c(-4, -1) * error, tol = 1e-11 * error)$root,
      uniroot(excess, at + c(1, 4) * error, tol = 1e-11 * error)$root)
  })
  list(lower = ends[1, ], upper = ends[2, ])
}

plain_deviance <- function(fit) function(j, value) {
  X <- model.matrix(fit)
  glm.fit(X[, -j], fit$y, offset = X[, j] * value, family = binomial(), control = tight)$deviance
}

# Modified scoring on the other coefficients, under the whole model's penalty.
firth_deviance <- function(fit) function(j, value) {
  X <- model.matrix(fit); V <- vcov(fit)
  w <- coef(fit) + V[, j] / V[j, j] * (value - coef(fit)[[j]])
  for (round in 1:200) {
    p <- plogis(drop(X %*% w)); information <- crossprod(X * sqrt(p * (1 - p)))
    leverage <- p * (1 - p) * rowSums((X %*% solve(information)) * X)
    score <- crossprod(X, fit$y - p + leverage * (0.5 - p))
    w[-j] <- w[-j] + solve(information[-j, -j], score[-j])
  }
  -2 * sum(dbinom(fit$y, 1, p, log = TRUE)) - determinant(information)$modulus[[1]]
}

penguins <- na.omit(read.csv("docs/data/penguins.csv", stringsAsFactors = TRUE))
sexes <- I(sex == "female") ~ bill_length_mm + bill_depth_mm + body_mass_g + species
plain <- fitted_glm(sexes, penguins)
slopes <- cov2cor(vcov(plain)[-1, -1])
species <- drop1(plain, test = "LRT")["species", ]
firth <- glm(sexes, binomial, penguins, method = "brglmFit", type = "AS_mean", epsilon = 1e-12, maxit = 500)

tumours <- na.omit(read.csv("docs/data/wisconsin.csv", na.strings = "?"))
names(tumours)[2:4] <- c("a", "b", "c")
repeated <- fitted_glm(I(class == 4) ~ a + b + c, tumours)
shifted <- fitted_glm(I(class == 4) ~ a + b + offset(c / 4), tumours)

esoph$alcgp <- factor(esoph$alcgp, ordered = FALSE)
counted <- fitted_glm(cbind(ncases, ncontrols) ~ as.integer(agegp) + alcgp, esoph)

jsonlite::write_json(list(
  plain = c(described(plain), whole(plain), bic = BIC(plain)),
  vif = diag(solve(slopes)),
  species = list(chi_squared = species$LRT, df = species$Df, p_value = species$`Pr(>Chi)`),
  robust = list(std_error = sqrt(diag(sandwich(plain)))),
  profile = profile_ends(plain, plain_deviance(plain)),
  firth = described(firth),
  firth_profile = profile_ends(firth, firth_deviance(firth)),
  clustered = list(std_error = sqrt(diag(vcovCL(repeated, cluster = tumours$id, type = "HC0")))),
  offset = c(described(shifted), whole(shifted)),
  trials = c(described(counted), whole(counted), bic = BIC(counted)),
  trials_robust = list(std_error = sqrt(diag(sandwich(counted))))
), "crates/lr-python/tests/references/r.json", digits = I(12), auto_unbox = TRUE)
