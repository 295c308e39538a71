# Random updates of any size, for curves of cost and error. They have no records.
_target_: secagg_bench.workloads.synthetic.Synthetic
