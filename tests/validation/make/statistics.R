# Writes expected/statistics.csv from the tables, with a row for each number. See ../README.md.
# A row is found by its case, its table and its key; tables and columns have earbench's names.
suppressMessages({library(afex); library(emmeans); library(lmerTest)})
options(contrasts = c("contr.sum", "contr.poly"))
setwd(file.path(dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE))), ".."))

numbers <- list()
read <- function(name) read.csv(file.path("tables", paste0(name, ".csv")), stringsAsFactors = TRUE)
keep <- function(.table, .package, .key, ...) {
  peer <- if (.package == "stats") paste("R", getRversion()) else paste(.package, packageVersion(.package))
  columns <- list(...)
  for (column in names(columns)) {
    value <- as.numeric(columns[[column]])
    stopifnot(length(value) == length(.key))
    numbers[[length(numbers) + 1]] <<- data.frame(case, table = .table, key = .key, column, value = signif(value, 12), peer)
  }
}
keep_anova <- function(fit) {
  plain <- anova(fit, correction = "none", es = c("pes", "ges"))
  keep("anova", "afex", paste0("effect=", rownames(plain)), df1 = plain$`num Df`, df2 = plain$`den Df`,
       F = plain$F, p = plain$`Pr(>F)`, pes = plain$pes, ges = plain$ges)
  tests <- suppressWarnings(summary(fit))
  adjusted <- tests$pval.adjustments
  keep("anova", "afex", paste0("effect=", rownames(adjusted)), eps_gg = adjusted[, 1], p_gg = adjusted[, 2],
       eps_hf = adjusted[, 3], p_hf = adjusted[, 4])
  keep("anova", "afex", paste0("effect=", rownames(tests$sphericity.tests)), mauchly_w = tests$sphericity.tests[, 1])
  whole <- fit$Anova
  for (effect in rownames(adjusted)) {
    roots <- Re(eigen(qr.coef(qr(whole$SSPE[[effect]]), whole$SSP[[effect]]), symmetric = FALSE)$values)
    test <- car:::Pillai(roots, whole$df[[effect]], whole$error.df)
    keep("anova", "car", paste0("effect=", effect), pillai = test[1], mv_F = test[2], mv_df1 = test[3], mv_df2 = test[4])
  }
}
keep_means_and_pairs <- function(fit, factor, adjust, by = NULL, ...) {
  grid <- suppressMessages(emmeans(fit, factor, by = by, ...))
  where <- function(rows) paste0("factor=", factor, ";by_level=", if (!is.null(by)) rows[[by]], ";")
  means <- summary(grid)
  keep("means", "emmeans", paste0(where(means), "level=", means[[factor]]), mean = means$emmean, se = means$SE,
       df = means$df, ci_low = means$lower.CL, ci_high = means$upper.CL)
  plain <- summary(pairs(grid, adjust = "none"), infer = TRUE)
  keep("contrasts", "emmeans", paste0(where(plain), "a=", sub(" - ", ";b=", plain$contrast)),
       estimate = plain$estimate, se = plain$SE, df = plain$df, t = plain$t.ratio, p = plain$p.value,
       ci_low = plain$lower.CL, p_adjusted = summary(pairs(grid, adjust = adjust))$p.value)
  invisible(grid)
}

case <- "factorial"
fit <- aov_ez("listener", "score", read(case), within = c("aid", "nr"), between = "group")
keep_anova(fit)
grid <- keep_means_and_pairs(fit, "nr", "tukey")
keep_means_and_pairs(fit, "nr", "tukey", by = "aid")
keep_means_and_pairs(fit, "group", "tukey")
wald <- joint_tests(emmeans(fit, ~ nr | aid), by = "aid")
keep("simple_effect_tests", "emmeans", paste0("factor=nr;by_level=", wald$aid), df1 = wald$df1, df2 = wald$df2, p = wald$p.value)
planned <- summary(contrast(grid, list(any = c(1 / 2, -1, 1 / 2))))
keep("planned_contrasts", "emmeans", "", estimate = planned$estimate, se = planned$SE, p = planned$p.value)
tost <- test(contrast(grid, "trt.vs.ctrl", ref = "off"), delta = 2, adjust = "none")
keep("equivalence", "emmeans", paste0("level=", sub(" - off", "", tost$contrast)), estimate = tost$estimate,
     p_equivalent = tost$p.value)

data <- read("ratings")
fit <- aov_ez("listener", "score", data, within = "condition")
for (adjust in c("holm", "bonferroni")) {
  case <- paste0("ratings_", adjust)
  keep_means_and_pairs(fit, "condition", adjust)
}
case <- "ratings_holm"
keep_anova(fit)
wide <- xtabs(score ~ listener + condition, data)
friedman <- friedman.test(unclass(wide))
keep("friedman", "stats", "", chi2 = friedman$statistic, df = friedman$parameter, p = friedman$p.value)
for (pair in combn(colnames(wide), 2, simplify = FALSE)) {
  difference <- wide[, pair[1]] - wide[, pair[2]]
  ranks <- wilcox.test(difference, exact = FALSE)
  keep("wilcoxon", "stats", paste0("a=", pair[1], ";b=", pair[2]), V = ranks$statistic, p = ranks$p.value,
       p_sign = binom.test(sum(difference > 0), sum(difference != 0))$p.value)
}
shapiro <- shapiro.test(residuals(lm(score ~ listener + condition, data)))
keep("residual_checks", "stats", "check=normality", statistic = shapiro$statistic, p = shapiro$p.value)

keep_mixed <- function(fit) {
  tests <- anova(fit, type = 3)
  keep("anova", "lmerTest", paste0("effect=", rownames(tests)), df1 = tests$NumDF, df2 = tests$DenDF,
       F = tests$`F value`, p = tests$`Pr(>F)`)
}
tight <- lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-10))
case <- "crossed"
fit <- lmer(score ~ condition + snr + (1 + snr | listener) + (1 | item), read(case), control = tight)
keep_mixed(fit)
keep("model", "lme4", "", reml_criterion = REMLcrit(fit))
keep_means_and_pairs(fit, "condition", "tukey", lmer.df = "satterthwaite")
case <- "incomplete"
keep_mixed(lmer(score ~ condition + (1 | listener), data[-c(2, 11, 24), ], control = tight))

case <- "mushra"
data <- droplevels(subset(read(case), !listener %in% c("L02", "L05")))
for (condition in c("dnn", "off", "wiener")) {
  scores <- data$score[data$condition == condition]
  key <- paste0("condition=", condition)
  hinges <- fivenum(scores)
  keep("descriptives", "stats", key, n = length(scores), mean = mean(scores), sd = sd(scores), q1 = hinges[2],
       median = hinges[3], q3 = hinges[4])
  keep("descriptives", "e1071", key, skewness = e1071::skewness(scores, type = 2),
       excess_kurtosis = e1071::kurtosis(scores, type = 2))
}
fit <- aov_ez("listener", "score", droplevels(subset(data, condition %in% c("dnn", "off", "wiener"))),
              within = c("condition", "item"))
keep_anova(fit)
keep_means_and_pairs(fit, "condition", "hochberg")

case <- "choices"
data <- read(case)
for (side in c("a", "b")) data[[side]] <- factor(data[[side]], c("p", "q", "r", "s"))
keys <- paste0("condition=", c("q", "r", "s"))
lead <- outer(data$a, c("q", "r", "s"), "==") - outer(data$b, c("q", "r", "s"), "==")
exact <- glm.control(epsilon = 1e-13)
fit <- glm(data$choice == "a" ~ 0 + lead, binomial, control = exact)
keep("preference", "stats", keys, log_ability = coef(fit), se = sqrt(diag(vcov(fit))))
keep("preference", "sandwich", keys, se_listener = sqrt(diag(sandwich::vcovCL(fit, data$listener, type = "HC0"))))

# Davidson's model is a Poisson model of each pair's three counts.
case <- "choices_with_ties"
counts <- as.data.frame(xtabs(~ a + b + choice, read(case)), stringsAsFactors = FALSE)
counts <- subset(counts, a < b)
share <- c(a = 1, b = 0, same = 1 / 2)[counts$choice]
wins <- share * outer(counts$a, c("q", "r", "s"), "==") + (1 - share) * outer(counts$b, c("q", "r", "s"), "==")
fit <- glm(Freq ~ 0 + wins + as.numeric(choice == "same") + paste(a, b), poisson, counts, control = exact)
keep("preference", "stats", keys, log_ability = coef(fit)[1:3], se = sqrt(diag(vcov(fit)))[1:3])

case <- "agreement"
data <- read(case)
pearson <- cor.test(data$heard, data$close)
keep("correlation", "stats", "", r = pearson$estimate, ci_low = pearson$conf.int[1], ci_high = pearson$conf.int[2],
     p = pearson$p.value, rho = cor(data$heard, data$close, method = "spearman"))
r <- cor(data)
keep("correlation", "psych", "", williams_p = psych::r.test(nrow(data), r[1, 2], r[1, 3], r[2, 3])$p)

case <- "track"
line <- coef(glm(cbind(words_correct, 5 - words_correct) ~ snr_db, binomial, read(case), control = exact))
keep("fit", "stats", "", srt_db = -line[1] / line[2], slope_per_db = line[2] / 4)

# With its default tolPwrss, glmer stops short of the Laplace approximation in the third digit.
case <- "words"
tight <- glmerControl(optimizer = "bobyqa", tolPwrss = 1e-13, optCtrl = list(rhoend = 1e-10))
fit <- glmer(cbind(correct, words - correct) ~ condition * snr + (1 + snr | listener) + (1 | item), read(case),
             binomial, control = tight)
wald <- car::Anova(fit, type = 3)[-1, ]
keep("anova", "car", paste0("effect=", rownames(wald)), chi2 = wald$Chisq, df1 = wald$Df)
keep("anova", "car", "effect=condition:snr", p = wald$`Pr(>Chisq)`[3])
keep("model", "lme4", "", log_likelihood = logLik(fit))
parts <- as.data.frame(VarCorr(fit))
keep("variances", "lme4", paste0("group=", parts$grp, ";term=", parts$var1, ";other_term=", ifelse(is.na(parts$var2), "", parts$var2)),
     variance = parts$vcov)
grid <- suppressMessages(emmeans(fit, "condition"))
means <- summary(grid)
shares <- summary(grid, type = "response")
keep("means", "emmeans", paste0("level=", means$condition), mean = means$emmean, se = means$SE,
     mean_percent = 100 * shares$prob, ci_low_percent = 100 * shares$asymp.LCL, ci_high_percent = 100 * shares$asymp.UCL)
plain <- summary(pairs(grid, adjust = "tukey"))
keep("contrasts", "emmeans", paste0("a=", sub(" - ", ";b=", plain$contrast)), estimate = plain$estimate, se = plain$SE,
     t = plain$z.ratio, p_adjusted = plain$p.value, se_percent = 100 * summary(pairs(regrid(grid)))$SE)

case <- "visits"
wide <- unclass(xtabs(score ~ listener + visit, read(case)))
icc <- psych::ICC(wide, lmer = FALSE)
keep("icc", "psych", paste0("type=", icc$results$type), icc = icc$results$ICC, F = icc$results$F, p = icc$results$p,
     ci_low = icc$results$`lower bound`, ci_high = icc$results$`upper bound`)
within <- sigma(lm(score ~ listener, read(case)))
keep("retest", "stats", "", within_sd = within, smallest_detectable_change = qnorm(0.975) * sqrt(2) * within,
     residual_sd = sigma(lm(score ~ listener + factor(visit), read(case))))
change <- t.test(wide[, 3], wide[, 1], paired = TRUE)
keep("bland_altman", "stats", "later=3", bias = change$estimate, ci_low = change$conf.int[1], p = change$p.value,
     limit_high = change$estimate + qnorm(0.975) * sd(wide[, 3] - wide[, 1]))

case <- "ages"
data <- read(case)
wide <- unclass(xtabs(score ~ listener + condition, data))
own <- data[data$condition == "off", ]
for (covariate in c("age", "sex")) {
  x <- as.numeric(own[[covariate]])
  fits <- list(lm(wide[, "mild"] - wide[, "off"] ~ x), lm(wide[, "strong"] - wide[, "off"] ~ x), lm(rowMeans(wide) ~ x))
  p <- sapply(fits, function(fit) coef(summary(fit))[2, 4])
  keep("covariates", "stats", paste0("covariate=", covariate, ";condition=", c("mild", "strong", "")),
       slope = sapply(fits, function(fit) coef(fit)[2]), ci_low = sapply(fits, function(fit) confint(fit)[2, 1]),
       p = p, p_adjusted = c(p.adjust(p[1:2], "holm"), p[3]))
}

write.csv(do.call(rbind, numbers), "expected/statistics.csv", row.names = FALSE, quote = FALSE)
