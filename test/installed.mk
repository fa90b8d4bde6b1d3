# The end-to-end tests on a cluster with a real kubelet: that of test/node, a kind
# cluster, or any other. All three share the images, the install and the tests.

KUEUE_IMAGE := kueue:test
IMAGES := bin/migslice-$(ARCH).tar bin/kueue.tar
KIND := go tool kind
KIND_CLUSTER := migslice
KIND_KUBECONFIG := $(CURDIR)/bin/kind.kubeconfig

.PHONY: test-images
test-images: tools build image $(KUEUE)/chart
	@install -D $(KUEUE)/bin/kueue bin/kueue-root/manager
	@$(call add-libc,bin/kueue-root)
	@$(call pack,bin/kueue-root,$(KUEUE_IMAGE),bin/kueue.tar)

INSTALL := test/install.sh $(KUEUE)/chart $(KUEUE_IMAGE) $(IMAGE)
INSTALLED_TESTS = go test -race -tags installed -count=1 -timeout=30m -v -run '$(RUN)' ./test/e2e

.PHONY: test-installed
test-installed: tools build ## Run the end-to-end tests on $KUBECONFIG, a throwaway cluster with migslice and Kueue
	$(if $(KUBECONFIG),,$(error set KUBECONFIG; these tests delete pods and uninstall migslice))
	$(INSTALLED_TESTS)

ON_NODE = IMAGES='$(IMAGES) bin/busybox.tar' test/node/run.sh sh -ec

.PHONY: test-node
test-node: node-tools ## Install and test on a real kubelet, without Docker (needs root)
	$(ON_NODE) "$(INSTALL); $(INSTALLED_TESTS)"

.PHONY: bench-node
bench-node: node-tools ## Time single pods on that kubelet (needs root)
	$(ON_NODE) "$(INSTALL) >/dev/null; bin/bench --installed"

.PHONY: node-tools
node-tools: test-images $(KUBERNETES)/bin/kubelet $(CONTAINERD)/done
	@mkdir -p bin/busybox-root/bin
	@cp /bin/busybox bin/busybox-root/bin/
	@for applet in $$(/bin/busybox --list | grep -vx busybox); do ln -sf busybox "bin/busybox-root/bin/$$applet"; done
	@$(call pack,bin/busybox-root,busybox:1.37,bin/busybox.tar,sleep 999999)
	@ln -sf $(KUBERNETES)/bin/kubelet $(CONTAINERD)/bin/* bin/
	@# The cluster has no network, so whatever the tests need is fetched first.
	@go mod download

.PHONY: kind-up
kind-up: test-images ## Start a kind cluster with Kueue and migslice on emulated GPUs
	$(KIND) create cluster --name $(KIND_CLUSTER) --config test/kind/cluster.yaml --kubeconfig $(KIND_KUBECONFIG) --wait 5m
	for image in $(IMAGES); do $(KIND) load image-archive --name $(KIND_CLUSTER) $$image || exit; done
	KUBECONFIG=$(KIND_KUBECONFIG) $(INSTALL)

.PHONY: kind-test
kind-test: ## Run the end-to-end tests on the kind cluster
	$(MAKE) test-installed KUBECONFIG=$(KIND_KUBECONFIG)

.PHONY: kind-down
kind-down: ## Delete the kind cluster
	$(KIND) delete cluster --name $(KIND_CLUSTER) --kubeconfig $(KIND_KUBECONFIG)
