module nestor/prometheus-operator

go 1.26.6

require github.com/prometheus-operator/prometheus-operator v0.91.0
