.DEFAULT_GOAL := help

# NVML's header marks functions as deprecated that go-nvml still binds.
export CGO_CFLAGS ?= -O2 -g -Wno-deprecated-declarations

include hack/tools.mk

.PHONY: help
help: ## List the targets
	@grep -h '^[a-z-]*:.*##' $(MAKEFILE_LIST) | sort | awk -F ':.*## ' '{printf "  %-12s %s\n", $$1, $$2}'

.PHONY: build
build: ## Build every program into bin/
	@echo "==> Building migslice into bin/ (about 2 minutes on 2 cores the first time)"
	@go build -o bin/ ./cmd/... ./test/cmd/...

.PHONY: demo
demo: tools build ## Run seven pods under a Kueue quota of three slices
	@bin/demo

.PHONY: test
test: test-unit test-e2e ## Run the unit and end-to-end tests

.PHONY: test-unit
test-unit: ## Run the tests that need no cluster
	go test -race -timeout=5m $$(go list ./... | grep -v /test/e2e)

.PHONY: test-e2e
test-e2e: tools build ## Run the end-to-end tests; RUN=regexp picks some
	go build -race -o bin/race/ ./cmd/...
	go test -race -count=1 -timeout=20m -v -run '$(RUN)' ./test/e2e

.PHONY: bench
bench: tools build ## Measure throughput and handover beside pods without a GPU
	@bin/bench

.PHONY: lint
lint: $(GOLANGCI_LINT)/done ## Run go vet and golangci-lint
	go vet ./...
	$(GOLANGCI_LINT)/bin/golangci-lint run

.PHONY: clean
clean: ## Remove bin/; the downloaded tools stay cached
	rm -rf bin
