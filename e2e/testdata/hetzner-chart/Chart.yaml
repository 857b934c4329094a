# A stand-in for Hetzner's chart. It has what an upgrade must agree with: the names and the selector.
apiVersion: v2
name: hcloud-cloud-controller-manager
version: 1.35.0
