version: "2"

run:
  timeout: 20m

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gochecknoinits
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
  # make lint runs go vet itself.
  disable:
    - govet
  settings:
    staticcheck:
      # ST1005: errors reach operators as Events, and often start with a name such as Node or Linode.
      checks: [all, -ST1000, -ST1003, -ST1005, -ST1016, -ST1020, -ST1021, -ST1022, -QF1001, -QF1008]
    depguard:
      rules:
        everywhere:
          deny:
            - pkg: k8s.io/kubernetes
              desc: it is not meant to be used as a library
        contract:
          files: ["${base-path}/cloud/*.go", "!$test"]
          deny:
            - pkg: github.com/mooring-ccm/mooring
              desc: the provider contract imports nothing of ours
            - pkg: github.com/linode
              desc: the provider contract knows no provider
        framework:
          files: ["${base-path}/controllers/**", "${base-path}/cloud/cloudtest/**", "${base-path}/cloud/adapter/**", "${base-path}/examples/**"]
          deny:
            - pkg: github.com/mooring-ccm/mooring/cloud/linode
              desc: the framework knows no provider
            - pkg: github.com/linode
              desc: the framework knows no provider
        provider:
          files: ["${base-path}/cloud/linode/**"]
          deny:
            - pkg: github.com/mooring-ccm/mooring/controllers
              desc: a provider knows only the contract in cloud
        simulator:
          files: ["${base-path}/cloud/linode/linodetest/**", "!$test"]
          deny:
            - pkg: github.com/mooring-ccm/mooring/cloud/linode/internal
              desc: the simulator follows the API, not our client
  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt
    - goimports

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
