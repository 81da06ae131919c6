data: ../../../sample_data/breast.csv
follow_up: follow_up
at: 5
competing: []
censoring: independent
curve: adaptive
risk_groups: 5
by: [menopause+age:45,60]
gates: ["uno_c>0.5", "sensitivity@0.2>0.5"]
axis_range: [0.05, 1]
net_benefit_range: [0, 0.5]
log_axes: true
plot_groups: true
plot_statistics: false
details: true
