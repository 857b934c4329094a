apiVersion: v2
name: ccm-linode
description: linode-ccm, a cloud-controller-manager for Linode that is safe in hybrid clusters
type: application
version: 0.1.0
appVersion: 0.1.0
