# The five aggregators of Craandijk and Bex's argumentation network, at the quick budget.
# Every aggregator is given the same samples.
#
#   gnnx tune --space agnn.yaml
#   gnnx tune --space agnn.yaml --set task=DC-ST --set budget=standard
dataset: pbbg
task: DS-PR
budget: quick
aggregator: {grid: [sum, mean, max, attention, conv]}
lr: {loguniform: [1e-3, 1e-2]}
search:
  samples: 2
