module nestor/buildkit

go 1.26.8

require github.com/moby/buildkit v0.35.1
