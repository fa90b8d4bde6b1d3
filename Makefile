.DEFAULT_GOAL := help

# NVML's header marks functions as deprecated that go-nvml still binds.
export CGO_CFLAGS ?= -O2 -g -Wno-deprecated-declarations

CHART := deployments/helm/migslice
CHART_VERSION := $(shell sed -n 's/^appVersion: //p' $(CHART)/Chart.yaml)
COMMIT ?= $(or $(shell git describe --always --dirty --abbrev=12 --exclude='*' 2>/dev/null),unknown)
STAMP := -X github.com/migslice/migslice/pkg/version.version=$(CHART_VERSION) -X github.com/migslice/migslice/pkg/version.commit=$(COMMIT)

include hack/tools.mk hack/image.mk test/installed.mk

.PHONY: help
help: ## List the targets
	@grep -h '^[a-z0-9-]*:.*##' $(MAKEFILE_LIST) | sort | awk -F ':.*## ' '{printf "  %-16s %s\n", $$1, $$2}'

.PHONY: build
build: ## Build every program into bin/
	@echo "==> Building migslice into bin/ (about 2 minutes on 2 cores the first time)"
	@go build -ldflags '$(STAMP)' -o bin/ ./cmd/... ./test/cmd/...

.PHONY: demo
demo: tools build ## Run seven pods under a Kueue quota of three slices
	@bin/demo

.PHONY: test
test: test-unit test-e2e ## Run the unit and end-to-end tests

.PHONY: test-unit
test-unit: ## Run the tests that need no cluster
	go test -race -timeout=5m $$(go list ./... | grep -v /test/e2e)

.PHONY: test-e2e
test-e2e: build-race $(KUBERAY)/done $(PROMETHEUS)/done ## Run the end-to-end tests; RUN=regexp picks some
	@ln -sf $(KUBERAY)/bin/ray-operator $(KUBERAY)/kuberay-manifests $(PROMETHEUS)/bin/prometheus bin/
	go test -race -count=1 -timeout=20m -v -run '$(RUN)' -skip '^TestChaos' ./test/e2e

.PHONY: test-chaos
test-chaos: build-race ## Run pods through crashes, outages and GPU faults; SEED=number picks others
	go test -race -count=1 -timeout=20m -v -run '^TestChaos' ./test/e2e -chaos.seed=$(or $(SEED),1)

.PHONY: soak
soak: tools build ## The same with PODS=10000 pods and a random seed, without the race detector
	go test -count=1 -timeout=0 -v -run '^TestChaos$$' ./test/e2e -programs=bin -chaos.pods=$(or $(PODS),10000) -chaos.seed=$(or $(SEED),$$$$)

.PHONY: build-race
build-race: tools build
	go build -race -o bin/race/ ./cmd/...

# Stock DRA needs partitionable devices, which 1.34 does not have by default.
.PHONY: bench
bench: build ## Measure beside pods without a GPU and stock DRA, on 1.37; RUN=regexp picks cases
	@$(MAKE) --no-print-directory tools K8S=1.37
	@bin/bench --run '$(RUN)'

.PHONY: bench-placement
bench-placement: ## Simulate the placement policies; TRACES=files replaces the trace mixes
	@go run ./test/cmd/bench-placement $(TRACES)

.PHONY: lint
lint: $(GOLANGCI_LINT)/done ## Run go vet and golangci-lint
	go vet ./...
	go vet -tags installed ./test/e2e
	$(GOLANGCI_LINT)/bin/golangci-lint run
	$(GOLANGCI_LINT)/bin/golangci-lint run --build-tags installed ./test/e2e

.PHONY: clean
clean: ## Remove bin/; the downloaded tools stay cached
	rm -rf bin
