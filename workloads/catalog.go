package workloads

var catalog = []workload{}
