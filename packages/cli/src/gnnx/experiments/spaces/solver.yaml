# The solver's network at the quick budget. It is validated outside its training distribution.
#
#   gnnx tune --space solver.yaml
#   gnnx tune --space solver.yaml --set aggregator=max --set 'hidden={grid: [64, 96]}'
network: solver
dataset: af-mix
budget: quick
precision: bf16
aggregator: {grid: [max, mean, attention]}
