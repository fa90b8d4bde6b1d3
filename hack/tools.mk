# Pinned third-party programs. Each is fetched or built once into CACHE, under
# a name that holds its version, and linked into bin/.

CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/migslice
K8S ?= $(if $(shell command -v micromamba),1.34,1.37)

# $(call pinned,DIR,MODULE) is the version of MODULE in hack/tools/DIR/go.mod.
pinned = $(shell sed -n 's|^\(require\)\{0,1\}[[:space:]]*$(2) \(v[^ ]*\).*|\2|p' hack/tools/$(1)/go.mod)

KUBERNETES_VERSION := $(call pinned,kubernetes,k8s.io/kubernetes)
KUBERNETES_LDFLAGS := -s -w -X k8s.io/component-base/version.gitVersion=$(KUBERNETES_VERSION)
CONTROL_PLANE := kube-apiserver kube-controller-manager kube-scheduler kubectl
KUBERNETES_PREBUILT := $(CACHE)/kubernetes-prebuilt-v1.34.3
KUBERNETES_BUILT := $(CACHE)/kubernetes-$(KUBERNETES_VERSION)
HELM_BUILT := $(CACHE)/helm-$(call pinned,helm,helm.sh/helm/v4)
KUEUE := $(CACHE)/kueue-$(call pinned,kueue,sigs.k8s.io/kueue)
KUBERAY := $(CACHE)/kuberay-$(call pinned,kuberay,github.com/ray-project/kuberay/ray-operator)
CONTAINERD := $(CACHE)/containerd-$(call pinned,containerd,github.com/containerd/containerd/v2)
PROMETHEUS := $(CACHE)/prometheus-$(call pinned,prometheus,github.com/prometheus/prometheus)
GOLANGCI_LINT := $(CACHE)/golangci-lint-$(call pinned,golangci-lint,github.com/golangci/golangci-lint/v2)

ifeq ($(K8S),1.34)
KUBERNETES := $(KUBERNETES_PREBUILT)
HELM := $(KUBERNETES_PREBUILT)
else ifeq ($(K8S),1.37)
KUBERNETES := $(KUBERNETES_BUILT)
HELM := $(HELM_BUILT)
else
$(error K8S is "$(K8S)"; it must be 1.34 (prebuilt, needs micromamba) or 1.37 (built from Go modules))
endif

.PHONY: tools
tools: $(KUBERNETES)/done $(HELM)/done $(KUEUE)/done ## Link Kubernetes, etcd, Helm and Kueue into bin/
	@mkdir -p bin
	@ln -sf $(addprefix $(KUBERNETES)/bin/,etcd $(CONTROL_PLANE)) \
		$(HELM)/bin/helm $(KUEUE)/bin/kueue $(KUEUE)/kueue-manifests bin/

$(KUBERNETES_PREBUILT)/done:
	@echo "==> Fetching Kubernetes 1.34.3, etcd and Helm from conda-forge into $(@D) (once)"
	@rm -rf $(@D)
	@micromamba create --quiet --yes --prefix $(@D) --override-channels --channel conda-forge \
		kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16 kubernetes-helm=4.2.0
	@touch $@

$(KUBERNETES_BUILT)/done:
	@echo "==> Building Kubernetes $(KUBERNETES_VERSION) and etcd into $(@D) (once; about 7 minutes on 2 cores)"
	@go -C hack/tools/kubernetes build -o $(@D)/bin/ -ldflags '$(KUBERNETES_LDFLAGS)' \
		go.etcd.io/etcd/server/v3 $(addprefix k8s.io/kubernetes/cmd/,$(CONTROL_PLANE))
	@mv $(@D)/bin/server $(@D)/bin/etcd
	@touch $@

$(HELM_BUILT)/done:
	@echo "==> Building Helm into $(@D) (once; about 1 minute on 2 cores)"
	@go -C hack/tools/helm build -o $(@D)/bin/ -ldflags '-s -w' tool
	@touch $@

$(KUEUE)/done:
	@echo "==> Building Kueue into $(@D) (once; about 4 minutes on 2 cores)"
	@go -C hack/tools/kueue build -o $(@D)/bin/ -ldflags '-s -w' tool
	@mkdir -p $(@D)/kueue-manifests
	@components=$$(go -C hack/tools/kueue list -m -f '{{.Dir}}' sigs.k8s.io/kueue)/config/components && \
		install -m 644 "$$components"/crd/bases/*.yaml "$$components"/webhook/manifests.yaml $(@D)/kueue-manifests
	@touch $@

$(KUBERAY)/done:
	@echo "==> Building the KubeRay operator into $(@D) (once; about 2 minutes on 2 cores)"
	@go -C hack/tools/kuberay build -o $(@D)/bin/ -ldflags '-s -w' tool
	@install -D -m 644 -t $(@D)/kuberay-manifests \
		"$$(go -C hack/tools/kuberay list -m -f '{{.Dir}}' github.com/ray-project/kuberay/ray-operator)"/config/crd/bases/*.yaml
	@touch $@

$(PROMETHEUS)/done:
	@echo "==> Building Prometheus into $(@D) (once; about 3 minutes on 2 cores)"
	@go -C hack/tools/prometheus build -o $(@D)/bin/ -tags remove_all_sd -ldflags '-s -w' tool
	@touch $@

$(GOLANGCI_LINT)/done:
	@echo "==> Building golangci-lint into $(@D) (once; about 2 minutes on 2 cores)"
	@go -C hack/tools/golangci-lint build -o $(@D)/bin/ -ldflags '-s -w' tool
	@touch $@

# The rest is needed only by the tests on a real kubelet.

$(KUBERNETES_PREBUILT)/bin/kubelet: $(KUBERNETES_PREBUILT)/done
	@touch $@

$(KUBERNETES_BUILT)/bin/kubelet:
	@echo "==> Building the kubelet into $(@D) (once; about 1 minute on 2 cores)"
	@go -C hack/tools/kubernetes build -o $@ -ldflags '$(KUBERNETES_LDFLAGS)' k8s.io/kubernetes/cmd/kubelet

$(CONTAINERD)/done:
	@echo "==> Building containerd into $(@D) (once; about 2 minutes on 2 cores)"
	@go -C hack/tools/containerd build -o $(@D)/bin/ -tags no_btrfs,no_devmapper,no_zfs -ldflags '-s -w' tool
	@touch $@

# Kueue's visibility API is left out: it needs API aggregation, and no test uses it.
$(KUEUE)/chart: | $(KUEUE)/done
	@rm -rf $@.new
	@go -C hack/tools/kueue mod download sigs.k8s.io/kueue
	@cp -r --no-preserve=mode "$$(go -C hack/tools/kueue list -m -f '{{.Dir}}' sigs.k8s.io/kueue)/charts/kueue" $@.new
	@rm -r $@.new/templates/visibility
	@mv $@.new $@
