# One setting for every target, so that they share Go's build cache.
export CGO_ENABLED = 0
export ETCDGEN_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/etcdgen
# Where `make tools` puts the programs that some tests need.
export PATH := $(PATH):$(ETCDGEN_CACHE)/conda/bin
# Cached findings hold absolute paths, and another checkout's escape the exclusions once it is gone.
export GOLANGCI_LINT_CACHE = $(ETCDGEN_CACHE)/lint$(CURDIR)

VERSION ?= $(shell git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null || echo v0.1.0)
FUZZTIME ?= 30s
LAB ?= .
export ETCDGEN_LAB_KVM ?= $(KVM)
# metadata/ and templates/member/ hold parts of scripts; their tests run shellcheck on each whole.
SCRIPTS = $(shell git grep --untracked -lE '^.(!/.*sh$$| shellcheck shell=)' -- ':!*.go' ':!*.md' ':!metadata' ':!templates/member' ':!testdata')

.PHONY: build test lint tools lab lab-real soak fuzz bench dist check-dist

build:
	go build -ldflags '-X main.version=$(VERSION)' -o bin/ ./cmd/etcdgen

# Tests build etcd and a bash like Flatcar's once; doing it first keeps that out of their time-outs.
# They also run programs, whose changes Go's test cache would not notice.
test:
	@for series in 3.5 3.6 3.7; do tools/build etcd-$$series >/dev/null || exit; done
	@tools/build bash >/dev/null || echo 'Tests of Flatcar members will be skipped, or fail in CI.'
	go test -count=1 -timeout 25m ./...

lint:
	go vet -tags lab ./...
	golangci-lint run
	shellcheck $(SCRIPTS)
	actionlint
	go mod tidy -diff

tools:
	tools/install

lab:
	go test -tags lab -count=1 -timeout 3h -v -run '$(LAB)' ./test/lab

# With CI set, a machine that cannot run the lab fails instead of skipping every test.
lab-real:
	fcos=$$(test/lab/download/image fcos) && flatcar=$$(test/lab/download/image flatcar) && \
		ETCDGEN_LAB_FCOS_IMAGE="$$fcos" ETCDGEN_LAB_FLATCAR_IMAGE="$$flatcar" CI=true $(MAKE) lab

soak:
	go test -count=1 -timeout 3h ./test/cluster -run TestSoak -seeds 200

fuzz:
	go test ./internal/spec -run '^$$' -fuzz FuzzParse -fuzztime $(FUZZTIME) -fuzzminimizetime 100x
	go test ./internal/secrets -run '^$$' -fuzz FuzzParse -fuzztime $(FUZZTIME) -fuzzminimizetime 100x
	go test ./internal/output/terraform -run '^$$' -fuzz FuzzReadQuery -fuzztime $(FUZZTIME) -fuzzminimizetime 100x

bench: build
	PATH="$$(tools/build pipeline):$$PATH" go run ./test/bench -etcdgen '$(CURDIR)/bin/etcdgen'

dist:
	packaging/dist $(VERSION)

check-dist: dist
	packaging/check
