# Makes the invented ratings in lme4.csv, and lme4's estimates for them in lme4.json. Run it in this folder.
library(lme4)
set.seed(1)
cells <- expand.grid(system = 1:12, prompt = 1:30)
cells <- cells[runif(nrow(cells)) < 0.7, ]
rows <- cells[rep(seq_len(nrow(cells)), each = 3), ]
rows$rater <- as.vector(replicate(nrow(cells), sample(15, 3)))
parts <- rnorm(12, 0, 0.6)[rows$system] + rnorm(30, 0, 0.8)[rows$prompt] + rep(rnorm(nrow(cells), 0, 0.5), each = 3)
rows$rating <- round(5 + parts + rnorm(15, 0, 0.5)[rows$rater] + rnorm(nrow(rows), 0, 0.6), 1)
write.csv(rows, "lme4.csv", row.names = FALSE, quote = FALSE)

fit <- lmer(rating ~ 1 + (1 | system) + (1 | prompt) + (1 | system:prompt) + (1 | rater), rows)
deviations <- as.data.frame(VarCorr(fit))
field <- function(name, values) sprintf('"%s": [%s]', name, paste(round(values, 5), collapse = ", "))
fields <- c(
  sprintf('"version": "%s"', packageVersion("lme4")),
  field("deviations", deviations$sdcor[match(c("system", "prompt", "system:prompt", "rater", "Residual"), deviations$grp)]),
  sapply(c("system", "prompt", "rater"), function(name) field(name, ranef(fit)[[name]][[1]]))
)
writeLines(c("{", paste0("  ", fields, collapse = ",\n"), "}"), "lme4.json")
