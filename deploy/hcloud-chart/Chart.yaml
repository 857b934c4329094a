apiVersion: v2
name: hcloud-cloud-controller-manager
description: hcloud-ccm, a cloud-controller-manager for Hetzner that is safe in hybrid clusters
type: application
version: 0.1.0
appVersion: 0.1.0
