apiVersion: v2
name: migslice
description: NVIDIA MIG slices cut on demand for Kubernetes pods
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.34.0-0"
home: https://github.com/migslice/migslice
