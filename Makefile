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
SCRIPTS = $(shell git grep --untracked -lE '^.(!/.*sh$$| shellcheck shell=)' -- ':!*.go' ':!*.md' ':!metadata' ':!templates/member' ':!*testdata/*')
# The product's packages that start goroutines, and those whose tests do.
CONCURRENT = $(sort $(dir $(shell git grep --untracked -lE '^\s*go |\.Go\b' -- 'internal/*.go' ':!internal/testutil')))
# It prints what go test does, then each skipped test with its reason, and the totals.
GO_TEST = dir=$$(tools/build gotestsum) && "$$dir/gotestsum" --format standard-quiet --

.PHONY: build help quick test race lint tools lab lab-real soak fuzz bench dist check-dist

build: ## Build bin/etcdgen, and the agent for the members in bin/agent/
	go build -ldflags '-X main.version=$(VERSION)' -o bin/ ./cmd/etcdgen
	GOOS= GOARCH= go run ./packaging/agents '$(VERSION)' bin/agent

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-12s%s\n", $$1, $$2 }' $(MAKEFILE_LIST)

quick: ## Run the tests that need no namespaces, root or network
	go test -short ./...

# Tests build etcd and a bash like Flatcar's once; doing it first keeps that out of their time-outs.
# They also run programs, whose changes Go's test cache would not notice.
# The longest package goes first, so that it does not run alone at the end.
test: ## Run all tests but the lab, and list those that were skipped
	@for series in 3.5 3.6 3.7; do tools/build etcd-$$series >/dev/null || exit; done
	@tools/build bash >/dev/null || echo 'Tests of Flatcar members will be skipped, or fail in CI.'
	$(GO_TEST) -count=1 -timeout 40m ./test/ops ./...

race: ## Run the quick tests of the concurrent packages under the race detector
	CGO_ENABLED=1 go test -race -short -count=1 $(addprefix ./,$(CONCURRENT))

lint: ## Run the linters
	go vet -tags lab ./...
	golangci-lint run
	shellcheck $(SCRIPTS)
	actionlint .github/workflows/*.yml examples/ci/*.yml
	go mod tidy -diff

tools: ## Install what the tests and linters need, on Debian 12
	tools/install

lab: ## Boot members in QEMU (LAB=regexp chooses the tests)
	go test -tags lab -count=1 -timeout 3h -v -run '$(LAB)' ./test/lab

# With CI set, a machine that cannot run the lab fails instead of skipping every test.
lab-real: ## Run the lab on the current Fedora CoreOS and Flatcar images
	fcos=$$(go run ./test/lab/download fcos) && flatcar=$$(go run ./test/lab/download flatcar) && \
		ETCDGEN_LAB_FCOS_IMAGE="$$fcos" ETCDGEN_LAB_FLATCAR_IMAGE="$$flatcar" CI=true $(MAKE) lab

soak: ## Run seeded faults, day-2 histories, backup histories and the slow variants on real clusters
	go test -count=1 -timeout 3h ./test/cluster -run TestSoak -seeds 200
	go test -count=1 -timeout 3h ./test/day2 -run TestSoak -seeds 100
	go test -count=1 -timeout 3h ./test/backup -run TestRandomHistories -seeds 30
	go test -count=1 -timeout 3h ./internal/agent/upload/model -seeds 2000
	go test -count=1 -timeout 3h ./test/ops ./test/clients ./test/heal -soak

fuzz: ## Fuzz the parsers (FUZZTIME=30s each)
	go test ./internal/spec -run '^$$' -fuzz FuzzParse -fuzztime $(FUZZTIME) -fuzzminimizetime 100x
	go test ./internal/secrets -run '^$$' -fuzz FuzzParse -fuzztime $(FUZZTIME) -fuzzminimizetime 100x
	go test ./internal/output/terraform -run '^$$' -fuzz FuzzReadQuery -fuzztime $(FUZZTIME) -fuzzminimizetime 100x
	go test ./internal/output/pxe/dhcp -run '^$$' -fuzz FuzzRespond -fuzztime $(FUZZTIME) -fuzzminimizetime 100x
	go test ./internal/output/pxe/discovery -run '^$$' -fuzz FuzzReport -fuzztime $(FUZZTIME) -fuzzminimizetime 100x

bench: build ## Measure the speed of render
	PATH="$$(tools/build pipeline):$$PATH" go run ./test/bench -etcdgen '$(CURDIR)/bin/etcdgen'

dist: ## Build the release archives and packages
	packaging/dist $(VERSION)

check-dist: dist ## Check the release archives and packages
	packaging/check
