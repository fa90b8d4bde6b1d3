# The image is the programs and the C library that they were linked against, which
# NVML needs too. The Dockerfile and `make image` pack the same root file system.

ARCH ?= $(shell go env GOARCH)
IMAGE ?= migslice:$(CHART_VERSION)

TRIPLE_amd64 := x86_64-linux-gnu
TRIPLE_arm64 := aarch64-linux-gnu
LOADER_amd64 := lib64/ld-linux-x86-64.so.2
LOADER_arm64 := lib/ld-linux-aarch64.so.1
TARGET_CC := $(if $(filter $(ARCH),$(shell go env GOHOSTARCH)),$(shell go env CC),$(TRIPLE_$(ARCH))-gcc)
ROOTFS := bin/rootfs-$(ARCH)

# $(call add-libc,DIR)
define add-libc
mkdir -p $(1)/lib $(dir $(1)/$(LOADER_$(ARCH)))
for library in libc.so.6 libm.so.6 libdl.so.2 librt.so.1 libpthread.so.0 libresolv.so.2; do \
	install "$$($(TARGET_CC) -print-file-name=$$library)" $(1)/lib/ || exit; done
install "$$($(TARGET_CC) -print-file-name=$(notdir $(LOADER_$(ARCH))))" $(1)/$(LOADER_$(ARCH))
endef

# $(call pack,DIR,TAG,ARCHIVE,DEFAULT COMMAND)
define pack
tar -C $(1) --sort=name --owner=0 --group=0 --mode=a+rX --mtime=@0 -cf $(1).layer .
go run ./hack/imagetar --layer $(1).layer --tag $(2) --arch $(ARCH) --out $(3) $(4)
rm $(1).layer
endef

.PHONY: rootfs
rootfs:
	$(if $(TRIPLE_$(ARCH)),,$(error ARCH is "$(ARCH)"; it must be amd64 or arm64))
	@echo "==> Building the image's files for $(ARCH)"
	@GOARCH=$(ARCH) CGO_ENABLED=1 CC=$(TARGET_CC) go build -ldflags '-s -w $(STAMP)' -o $(ROOTFS)/bin/ \
		./cmd/webhook ./cmd/allocator ./cmd/kubelet-plugin
	@# The hook runs on the host, whose C library may be any.
	@GOARCH=$(ARCH) CGO_ENABLED=1 CC=$(TARGET_CC) go build -tags netgo,osusergo -ldflags '-s -w -extldflags=-static' -o $(ROOTFS)/bin/ \
		github.com/NVIDIA/nvidia-container-toolkit/cmd/nvidia-cdi-hook
	@$(call add-libc,$(ROOTFS))
	@install -m 644 LICENSE $(ROOTFS)/

.PHONY: image
image: rootfs ## Write the image to bin/migslice-ARCH.tar; IMAGE=name:tag, ARCH=amd64 or arm64
	@$(call pack,$(ROOTFS),$(IMAGE),bin/migslice-$(ARCH).tar)
	@echo "==> Wrote $(IMAGE) to bin/migslice-$(ARCH).tar"
