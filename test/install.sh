#!/usr/bin/env bash
# Installs Kueue and migslice, with emulated GPUs, in the cluster of $KUBECONFIG.
# The images must be on its nodes.
#
#   install.sh KUEUE_CHART KUEUE_IMAGE MIGSLICE_IMAGE
set -euo pipefail
kueue_chart=$1 kueue_image=$2 image=$3
checkout=$(realpath "$(dirname "$0")/..")
PATH=$checkout/bin:$PATH

# The chart is installed as users get it: packaged, and away from the checkout.
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"
helm package "$checkout/deployments/helm/migslice"
helm install migslice migslice-*.tgz --namespace migslice-system --create-namespace --wait --timeout 5m \
  --set image.repository="${image%:*}" --set-string image.tag="${image##*:}" --set 'emulatedGPUs={A100-40GB:2}'

sed 's/^      DynamicResourceAllocation: true$/&\n      VisibilityOnDemand: false/' "$checkout/examples/kueue/helm-values.yaml" >kueue.yaml
helm install kueue "$kueue_chart" --namespace kueue-system --create-namespace --wait --timeout 5m --values kueue.yaml \
  --set controllerManager.manager.image.repository="${kueue_image%:*}" \
  --set controllerManager.manager.image.tag="${kueue_image##*:}" \
  --set controllerManager.manager.image.pullPolicy=IfNotPresent \
  --set controllerManager.manager.podSecurityContext.runAsUser=65532 \
  --set controllerManager.manager.resources.requests.cpu=100m \
  --set controllerManager.readinessProbe.periodSeconds=1
