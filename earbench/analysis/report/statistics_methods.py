"""The methods paragraphs for a comparison, from what ran."""

from earbench.analysis.plan import Plan
from earbench.analysis.statistics.anova import BS1534_LEAST_EPSILON, BS1534_SPARE_LISTENERS
from earbench.analysis.statistics.comparison import Comparison
from earbench.analysis.statistics.sphericity import LEAST_DF_FOR_HUYNH_FELDT

_ANOVA = (
    "Effects were tested by analysis of variance with Type III sums of squares, after repeats were averaged. "
    "{test} Effect sizes are partial (ηp²) and generalised (ηG²) eta squared."
)
_DEFAULT_TEST = (
    "Each within effect with more than one degree of freedom was corrected for non-sphericity, whatever "
    "Mauchly’s test said: by Greenhouse and Geisser’s epsilon, or by Huynh and Feldt’s where the effect had "
    f"more degrees of freedom than the panel, and the panel had at least {LEAST_DF_FOR_HUYNH_FELDT}."
)
_BS1534_TEST = (
    "As ITU-R BS.1534-3 asks, a within effect has the Huynh–Feldt correction if that epsilon is above "
    f"{BS1534_LEAST_EPSILON} and the listeners are fewer than {BS1534_SPARE_LISTENERS} plus the most levels of "
    "a factor. Otherwise it has the multivariate test (Pillai’s trace) or, where that cannot be computed, "
    "Huynh–Feldt again."
)
_INCOMPLETE = (
    "Where cells were missing, repeats were averaged and the linear mixed model {formula} was fitted by REML. "
    "It takes the missing values to be missing at random. So as not to assume sphericity or equal variances, "
    "the standard errors are cluster-robust by {unit}, with the bias reduction and Satterthwaite degrees of "
    "freedom of Bell and McCaffrey (2002). Each Type III effect was tested by the ratio of its orthonormal "
    "contrasts’ squares to their variances, with a Greenhouse–Geisser or Huynh–Feldt correction; ηp² is "
    "computed from the model’s own F and Satterthwaite degrees of freedom."
)
_VOTES = (
    "Each mean is the plain mean of its votes, with {unit} and item as crossed random effects. Their variances were "
    "estimated by moments for each mean and each difference apart (two-way clustering; Cameron, Gelbach and Miller "
    "2011), with Satterthwaite’s degrees of freedom. Effects were tested by F tests with a Greenhouse–Geisser or "
    "Huynh–Feldt correction, and pairs by two-sided t tests. An effect is called clear at p < .05; no clear effect "
    "does not show that there is none. Error bars and intervals are unadjusted 95% confidence intervals, which allow "
    "for other {unit}s and other items."
)
_BINOMIAL = (
    "Right and wrong answers were analysed by the binomial mixed model {formula}, with the logit link, fitted by "
    "maximum likelihood in Laplace’s approximation. The standard errors are cluster-robust by {unit}, with the "
    "bias reduction and degrees of freedom of Bell and McCaffrey (2002). A mean is the percentage that the model "
    "expects of these {unit}s, averaged over the levels of other factors. Main effects and differences were "
    "tested on the arcsine angles of those means, and interactions on the model’s own log odds, by F tests with a "
    "Greenhouse–Geisser or Huynh–Feldt correction. Pairs have two-sided t tests. An effect is called clear at p < .05; "
    "no clear effect does not show that there is none. Error bars and intervals are unadjusted 95% confidence "
    "intervals, computed on the log odds for a mean and on the angles for a difference, and given in percent."
)
_TRIALS = {
    "full": (
        "Single trials were analysed by the linear mixed model {formula}, fitted by REML. Time on task is a trial’s "
        "place among its listener’s, and means are given at its average. The standard errors are cluster-robust by "
        "{unit}, with the bias reduction and degrees of freedom of Bell and McCaffrey (2002), and the F tests have a "
        "Greenhouse–Geisser or Huynh–Feldt correction."
    ),
    "andersen2021": (
        "After Andersen et al. (2021), single trials were analysed by the linear mixed model {formula}, fitted by "
        "REML, with Satterthwaite’s degrees of freedom."
    ),
}
_PAIRS = (
    "Levels were compared in pairs by two-sided t tests, each with its own error term. An effect is called "
    "clear at p < .05; no clear effect does not show that there is none. Error bars on within factors are "
    "Cousineau–Morey 95% intervals, which leave out overall differences between listeners or recordings; "
    "intervals in tables are ordinary, unadjusted 95% confidence intervals."
)


def comparison_methods(comparison: Comparison) -> list[str]:
    if comparison.cells.design.voted_on:
        return [_VOTES.format(unit=comparison.cells.design.unit)]
    if comparison.anova.empty:
        return []
    if comparison.mixed:
        linear = _TRIALS.get(comparison.cells.design.trial_model, _INCOMPLETE)
        texts = [_BINOMIAL] if comparison.mixed.formula.is_binomial else [linear, _PAIRS]
        unit = comparison.cells.design.unit
        return [text.format(formula=comparison.mixed.formula.text, unit=unit) for text in texts]
    return [_ANOVA.format(test=_BS1534_TEST if comparison.bs1534 else _DEFAULT_TEST), _PAIRS]


def plan_methods(plan: Plan) -> list[str]:
    planned = [
        f"{status.capitalize()} contrasts were tested by two-sided t tests, adjusted as one family of their own."
        for status in dict.fromkeys(contrast.status for contrast in plan.contrasts)
    ]
    equivalence = "Equivalence was tested by two one-sided t tests at the 5% level (Schuirmann 1987)."
    return planned + [equivalence] * bool(plan.equivalence)
