# Every setting. Each is also a flag (risk_range is --risk-range) and a Python keyword.
# A key without a value keeps its default. Paths are relative to this file.

# Data
data: ../sample_data/flchain.csv
outcome: outcome                        # Default: the only column with a usual name.
prediction: [prediction, prediction_b]  # One column, or several to compare.
category:                               # The classes of an outcome with several, in order.
ordinal: false                          # Whether those classes are ordered grades.
event: 1                                # Not needed for 0/1, true/false or yes/no.
scale: probability                      # Or percent, logit or survival.
where: []                               # Conditions that rows must meet, such as age >= 18.
ignore: []                              # Columns from which nothing is inferred.
model_column:                           # The name of each row's model, if models are stacked.
predicted_class:                        # The predicted class, where the prediction is the confidence in it.
outcomes:                               # A second file that holds the outcomes.
join: []                                # The key columns that both files have.
missing: [-99]                          # Codes besides blank, NA, NaN, NULL and a full stop.
id:                                     # The patient, where one has several rows.
detect_id: true                         # Use a column such as patient_id if it has repeats.
weight:                                 # Sampling weights.
sampling_weights: false                 # They are sampling weights, even if they look like counts.
strata:                                 # With psu, the design of a survey.
psu:
count:                                  # The number of patients that each row stands for.
total:                                  # The patients in a row, if the outcome counts events.
population_prevalence:                  # Weights a case-control sample to this event rate.
one_vs_rest: false                      # Take every outcome but the event as a non-event.
follow_up:                              # The time to the event or to censoring.
origin:                                 # The start date, if follow_up is a date.
at:                                     # The horizon, in the unit of follow_up.
competing:                              # Statuses that rule out the event.
censoring: by_risk                      # Or independent.
complete_follow_up: false               # Every outcome is known, whatever a time column suggests.
time: sample_year                       # The dates, for monitor and for outcome_delay.
time_format:                            # Such as "%d/%m/%Y", if day and month are ambiguous.
outcome_delay:                          # The days until an outcome is known.
as_of:                                  # When the extract was made, or today.
event_time:                             # The time of the event, for repeated scores.
within:                                 # How soon after a score an event counts, such as 12h.
encounter:                              # The stay that each score belongs to.
snooze:                                 # How long an alert silences the next ones.
encounter_outcome: false                # Every timed score predicts its encounter's outcome.
treated:                                # Whether an intervention may have changed the outcome.
imputation:                             # The number of each stacked imputation.
model:                                  # A file of published coefficients, in place of prediction.
table:                                  # For a SQLite or DuckDB file.
sheet:                                  # For a workbook.
encoding:                               # If not UTF-8, UTF-16 or Windows-1252.
decimal:                                # point or comma, where 1,234 could mean either.

# Context, which the summary and the report repeat
outcome_definition: death from any cause
horizon: 3 years
population: residents aged 50 or over
setting: Olmsted County, 1996-2003
validation: external                    # Or apparent, or internal.
guides_treatment: true                  # If false, the checklist asks for no thresholds.

# Method
curve: adaptive                         # Or loess or spline, to compare with a published ICI.
span:                                   # For loess, which it implies; 0.75 by default.
knots: 5                                # For the spline; 3 to 7.
risk_groups: 10                         # For the ECE and the grouped table.
level: 0.95                             # Of every interval and band.
draws: 1000                             # Simulated curves behind the ICI and E intervals.
seed: 1
significance_tests: false               # Hosmer-Lemeshow, likelihood ratio, Spiegelhalter.

# Decisions and subgroups; choose them before you see the results
threshold: [0.1, 0.2]                   # Treat at or above each of these risks.
rule: []                                # Columns of yes/no tests to compare with the models.
risk_range: [0.05, 0.3]                 # The clinically relevant range.
by: [sex, "age:60,75"]                  # A numeric column takes cut points.
centre:                                 # Subgroups, plus random-effects pooling.

# Gates; these limits are examples, not standards
gates:
  - events>=100
  - difference.auc>0
replace_gates: false                    # If true, --gate flags replace these gates.
gate_on: interval                       # Or estimate.
junit:                                  # A file for the gates as JUnit XML.

# Full interval widths that the study needs: samplesize plans for them, assess checks them
oe_width: 0.2
intercept_width:
slope_width: 0.2
auc_width: 0.1
net_benefit_width: 0.2                  # Of standardised net benefit.

# For recalibrate
method: logistic                        # The reference lists the others.
covariate:                              # Columns for revision, multicalibration and audit.
test:                                   # New data to evaluate on; otherwise cross-validation.
training_prevalence:                    # The event rate in undersampled training data.
leave_centre_out: false                 # Assess the update in each centre, fitted without it.
folds: 10
resamples: 100                          # Bootstrap refits behind the intervals after updating.

# For audit
tolerance: 1                            # Report only errors clearly beyond this odds ratio.
fail_on_finding: false

# For samplesize; without these, the data's predictions serve as a pilot
prevalence:
auc:
lp_normal:                              # [mean, SD] of the predicted log odds.
risk_beta:                              # [a, b] of the predicted risks.
oe: 1
censoring_rate:                         # The share censored before the horizon.
sensitivity:                            # With specificity and one threshold.
specificity:
n:                                      # A planned size: give the precision to expect.

# For monitor
every: year                             # Or week, month, quarter.
false_alarm: 0.05                       # Over the life of the deployment.
drift_odds: 1.5                         # The change that the charts are tuned to.
reference_until:                        # Look for change from the calibration up to this date.
since:                                  # Episodes that ended earlier do not set the exit code.
fail_on_alarm: false

# Output
output:                                 # The file that apply writes.
out:                                    # Default: calcheck-results/COMMAND where you run it.
plots: true                             # Figures and the HTML report.
figure_format: [svg]                    # As well as PNG: svg, pdf, tiff.
figure_width:                           # In millimetres.
dpi: 300
manuscript: false                       # Write manuscript.docx and tables.tex.
describe:                               # Columns for its table of characteristics.
details: false                          # Print every table, finding and note.
axis_range:                             # Such as [0, 0.5]: both axes of the calibration plots.
net_benefit_range:                      # Such as [0, 0.1]: the decision curve's vertical axis.
log_axes: false                         # Log scales, for a rare outcome.
plot_groups: false                      # Add the risk groups to the calibration plot.
plot_statistics: true                   # Write the main measures under it.
json: false                             # Print result.json in place of the summary.
