"""The works that the methods paragraphs cite."""

REFERENCES = {
    "Austin and Steyerberg 2019": (
        "The Integrated Calibration Index (ICI) and related metrics for quantifying the "
        "calibration of logistic regression models. Stat Med 38:4051."
    ),
    "Brier 1950": (
        "Verification of forecasts expressed in terms of probability. Mon Weather Rev 78:1."
    ),
    "Cochran 1954": "The combination of estimates from different experiments. Biometrics 10:101.",
    "Cox 1958": "Two further applications of a model for binary regression. Biometrika 45:562.",
    "Debray et al. 2017": (
        "A guide to systematic review and meta-analysis of prediction model performance. "
        "BMJ 356:i6460."
    ),
    "DeLong et al. 1988": (
        "Comparing the areas under two or more correlated receiver operating characteristic "
        "curves: a nonparametric approach. Biometrics 44:837."
    ),
    "Dimitriadis et al. 2021": (
        "Stable reliability diagrams for probabilistic classifiers. "
        "Proc Natl Acad Sci USA 118:e2016191118."
    ),
    "Dunn 1961": "Multiple comparisons among means. J Am Stat Assoc 56:52.",
    "Edlinger et al. 2022": (
        "Risk prediction models for discrete ordinal outcomes: calibration and the impact of the "
        "proportional odds assumption. Stat Med 41:1334."
    ),
    "Epstein 1969": (
        "A scoring system for probability forecasts of ranked categories. J Appl Meteorol 8:985."
    ),
    "Feng et al. 2024": (
        "Monitoring machine learning-based risk prediction algorithms in the presence of "
        "performativity. Proc Mach Learn Res 238:919."
    ),
    "Fine and Gray 1999": (
        "A proportional hazards model for the subdistribution of a competing risk. "
        "J Am Stat Assoc 94:496."
    ),
    "Good 1952": "Rational decisions. J R Stat Soc B 14:107.",
    "Graf et al. 1999": (
        "Assessment and comparison of prognostic classification schemes for survival data. "
        "Stat Med 18:2529."
    ),
    "Guo et al. 2017": ("On calibration of modern neural networks. Proc Mach Learn Res 70:1321."),
    "Harrell et al. 1982": "Evaluating the yield of medical tests. JAMA 247:2543.",
    "Hébert-Johnson et al. 2018": (
        "Multicalibration: calibration for the (computationally-identifiable) masses. Proc ICML 35."
    ),
    "Higgins and Thompson 2002": "Quantifying heterogeneity in a meta-analysis. Stat Med 21:1539.",
    "Hosmer and Lemeshow 1980": (
        "Goodness of fit tests for the multiple logistic regression model. "
        "Commun Stat Theory Methods 9:1043."
    ),
    "Kattan and Gerds 2018": (
        "The index of prediction accuracy: an intuitive measure useful for evaluating risk "
        "prediction models. Diagn Progn Res 2:7."
    ),
    "Kull et al. 2017": (
        "Beta calibration: a well-founded and easily implemented improvement on logistic "
        "calibration for binary classifiers. Proc Mach Learn Res 54:623."
    ),
    "Kull et al. 2019": (
        "Beyond temperature scaling: obtaining well-calibrated multiclass probabilities with "
        "Dirichlet calibration. Adv Neural Inf Process Syst 32."
    ),
    "Liang and Zeger 1986": (
        "Longitudinal data analysis using generalized linear models. Biometrika 73:13."
    ),
    "Naeini et al. 2015": (
        "Obtaining well calibrated probabilities using Bayesian binning. Proc AAAI 29:2901."
    ),
    "Ramsay 1988": "Monotone regression splines in action. Stat Sci 3:425.",
    "Rao and Scott 1981": (
        "The analysis of categorical data from complex sample surveys: chi-squared tests for "
        "goodness of fit and independence in two-way tables. J Am Stat Assoc 76:221."
    ),
    "Riley et al. 2021": (
        "Minimum sample size for external validation of a clinical prediction model with a "
        "binary outcome. Stat Med 40:4230."
    ),
    "Riley et al. 2022": (
        "Minimum sample size calculations for external validation of a clinical prediction model "
        "with a time-to-event outcome. Stat Med 41:1280."
    ),
    "Royston et al. 2004": (
        "Construction and validation of a prognostic model across several studies, with an "
        "application in superficial bladder cancer. Stat Med 23:907."
    ),
    "Sadatsafavi et al. 2023": (
        "Value-of-information analysis for external validation of risk prediction models. "
        "Med Decis Making 43:564."
    ),
    "Shin et al. 2024": (
        "E-detectors: a nonparametric framework for sequential change detection. "
        "N Engl J Stat Data Sci 2:229."
    ),
    "Spiegelhalter 1986": (
        "Probabilistic prediction in patient management and clinical trials. Stat Med 5:421."
    ),
    "Steiner et al. 2000": (
        "Monitoring surgical performance using risk-adjusted cumulative sum charts. "
        "Biostatistics 1:441."
    ),
    "Steyerberg et al. 2004": (
        "Validation and updating of predictive logistic regression models: a study on sample "
        "size and shrinkage. Stat Med 23:2567."
    ),
    "Stijnen et al. 2010": (
        "Random effects meta-analysis of event outcome in the framework of the generalized "
        "linear mixed model with applications in sparse data. Stat Med 29:3046."
    ),
    "Uno et al. 2011": (
        "On the C-statistics for evaluating overall adequacy of risk prediction procedures with "
        "censored survival data. Stat Med 30:1105."
    ),
    "Van Calster et al. 2012": (
        "Extending the c-statistic to nominal polytomous outcomes: the Polytomous Discrimination "
        "Index. Stat Med 31:2610."
    ),
    "Van Calster et al. 2016": (
        "A calibration hierarchy for risk models was defined: from utopia to empirical data. "
        "J Clin Epidemiol 74:167."
    ),
    "Van Hoorde et al. 2014": (
        "Assessing calibration of multinomial risk prediction models. Stat Med 33:2585."
    ),
    "Van Hoorde et al. 2015": (
        "A spline-based tool to assess and visualize the calibration of multiclass risk "
        "predictions. J Biomed Inform 54:283."
    ),
    "van Houwelingen 2000": (
        "Validation, calibration, revision and combination of prognostic survival models. "
        "Stat Med 19:3401."
    ),
    "Vickers and Elkin 2006": (
        "Decision curve analysis: a novel method for evaluating prediction models. "
        "Med Decis Making 26:565."
    ),
    "Ville 1939": "Étude critique de la notion de collectif. Gauthier-Villars, Paris.",
    "Wilson 1927": (
        "Probable inference, the law of succession, and statistical inference. "
        "J Am Stat Assoc 22:209."
    ),
    "Woodruff 1952": (
        "Confidence intervals for medians and other position measures. J Am Stat Assoc 47:635."
    ),
    "Zadrozny and Elkan 2002": (
        "Transforming classifier scores into accurate multiclass probability estimates. "
        "Proc ACM SIGKDD 8:694."
    ),
    "Zou and Donner 2008": (
        "Construction of confidence limits about effect measures: a general approach. "
        "Stat Med 27:1693."
    ),
}
"""Each work's title and journal, by its citation."""


def find_cited_references(text: str) -> list[str]:
    """Return the full references of the works that `text` cites, in alphabetical order."""
    return [f"{citation}. {work}" for citation, work in REFERENCES.items() if citation in text]
