# QCLI and CCI of one data set, judged against independent bits.
_target_: bornbench.experiments.correlation_map.CorrelationMap
