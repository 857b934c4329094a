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
        below-the-controllers:
          files:
            - "${base-path}/cloud/**"
          deny:
            - pkg: github.com/mooring-ccm/mooring/controllers
              desc: nothing under cloud knows the controllers
        framework:
          files:
            - "${base-path}/controllers/**"
            - "${base-path}/cloud/**"
            - "!${base-path}/cloud/linode/**"
            - "!${base-path}/cloud/hetzner/**"
            - "${base-path}/examples/**"
          deny:
            - pkg: github.com/mooring-ccm/mooring/cloud/linode
              desc: only programs and tests import a provider
            - pkg: github.com/mooring-ccm/mooring/cloud/hetzner
              desc: only programs and tests import a provider
            - pkg: github.com/linode
              desc: the framework knows no provider
            - pkg: github.com/hetznercloud
              desc: the framework knows no provider
        no-command-line:
          files:
            - "${base-path}/controllers/**"
            - "!${base-path}/controllers/manager/**"
            - "!${base-path}/controllers/internal/cli/**"
            - "!$test"
          deny:
            - pkg: github.com/mooring-ccm/mooring/controllers/internal/cli
              desc: manager imports cli, which imports process
            - pkg: github.com/mooring-ccm/mooring/controllers/internal/process
              desc: manager imports cli, which imports process
            - pkg: github.com/mooring-ccm/mooring/controllers/manager
              desc: only programs import manager
        # The provider contract imports nothing of ours.
        contract:
          list-mode: strict
          files:
            - "${base-path}/cloud/*.go"
            - "!$test"
          allow:
            - $gostd
            - k8s.io/
            - github.com/prometheus/client_golang/
            - github.com/spf13/pflag
        # Calling an API has nothing to do with load balancers.
        cloudapi:
          list-mode: strict
          files:
            - "${base-path}/cloud/cloudapi/**"
            - "!$test"
          allow:
            - $gostd
            - k8s.io/
            - github.com/prometheus/client_golang/
            - github.com/mooring-ccm/mooring/cloud$
            - github.com/mooring-ccm/mooring/internal/
        # engine imports balancer/internal, which imports balancer. None imports cloudapi.
        balancer:
          list-mode: strict
          files:
            - "${base-path}/cloud/balancer/*.go"
            - "!$test"
          allow:
            - $gostd
            - k8s.io/
            - github.com/mooring-ccm/mooring/cloud$
            - github.com/mooring-ccm/mooring/cloud/access$
            - github.com/mooring-ccm/mooring/cloud/annotation$
            - github.com/mooring-ccm/mooring/cloud/boundedyaml$
            - github.com/mooring-ccm/mooring/cloud/sourceranges$
            - github.com/mooring-ccm/mooring/cloud/tlssecret$
            - github.com/mooring-ccm/mooring/internal/
        # These decide, and make no call.
        balancer-internal:
          list-mode: strict
          files:
            - "${base-path}/cloud/balancer/internal/**"
            - "!$test"
          allow:
            - $gostd
            - k8s.io/
            - github.com/mooring-ccm/mooring/cloud$
            - github.com/mooring-ccm/mooring/cloud/access$
            - github.com/mooring-ccm/mooring/cloud/annotation$
            - github.com/mooring-ccm/mooring/cloud/boundedyaml$
            - github.com/mooring-ccm/mooring/cloud/sourceranges$
            - github.com/mooring-ccm/mooring/cloud/tlssecret$
            - github.com/mooring-ccm/mooring/cloud/balancer$
            - github.com/mooring-ccm/mooring/cloud/balancer/internal/
            - github.com/mooring-ccm/mooring/internal/
        # The engine reaches a cloud only through its driver.
        engine:
          list-mode: strict
          files:
            - "${base-path}/cloud/balancer/engine/**"
            - "!$test"
          allow:
            - $gostd
            - k8s.io/
            - github.com/prometheus/client_golang/
            - github.com/mooring-ccm/mooring/cloud$
            - github.com/mooring-ccm/mooring/cloud/access$
            - github.com/mooring-ccm/mooring/cloud/annotation$
            - github.com/mooring-ccm/mooring/cloud/boundedyaml$
            - github.com/mooring-ccm/mooring/cloud/sourceranges$
            - github.com/mooring-ccm/mooring/cloud/tlssecret$
            - github.com/mooring-ccm/mooring/cloud/balancer$
            - github.com/mooring-ccm/mooring/cloud/balancer/internal/
            - github.com/mooring-ccm/mooring/internal/
        # A provider knows the contract, the engine and cloudapi.
        provider:
          list-mode: strict
          files:
            - "${base-path}/cloud/linode/*.go"
            - "${base-path}/cloud/linode/internal/**"
            - "${base-path}/cloud/hetzner/*.go"
            - "${base-path}/cloud/hetzner/internal/**"
            - "!$test"
          allow:
            - $gostd
            - k8s.io/
            - sigs.k8s.io/yaml
            - github.com/prometheus/client_golang/
            - github.com/spf13/pflag
            - github.com/google/uuid
            - github.com/linode/linodego/
            - github.com/hetznercloud/hcloud-go/
            - github.com/mooring-ccm/mooring/cloud$
            - github.com/mooring-ccm/mooring/cloud/access$
            - github.com/mooring-ccm/mooring/cloud/annotation$
            - github.com/mooring-ccm/mooring/cloud/boundedyaml$
            - github.com/mooring-ccm/mooring/cloud/sourceranges$
            - github.com/mooring-ccm/mooring/cloud/tlssecret$
            - github.com/mooring-ccm/mooring/cloud/balancer$
            - github.com/mooring-ccm/mooring/cloud/balancer/apidriver$
            - github.com/mooring-ccm/mooring/cloud/balancer/engine$
            - github.com/mooring-ccm/mooring/cloud/cloudapi$
            - github.com/mooring-ccm/mooring/cloud/linode/internal/
            - github.com/mooring-ccm/mooring/cloud/hetzner/internal/
            - github.com/mooring-ccm/mooring/internal/
        # The simulator follows the API, not our client.
        simulator:
          list-mode: strict
          files:
            - "${base-path}/cloud/linode/linodetest/**"
            - "${base-path}/cloud/hetzner/hetznertest/**"
            - "${base-path}/cloud/cloudtest/simulator/**"
            - "!$test"
          allow:
            - $gostd
            - github.com/mooring-ccm/mooring/cloud/cloudtest/simulator$
            - k8s.io/apimachinery/
        # The package that programs import holds only Run and Program.
        manager:
          list-mode: strict
          files:
            - "${base-path}/controllers/manager/**"
            - "!$test"
          allow:
            - $gostd
            - github.com/mooring-ccm/mooring/cloud$
            - github.com/mooring-ccm/mooring/controllers$
            - github.com/mooring-ccm/mooring/controllers/internal/cli$
            - github.com/mooring-ccm/mooring/controllers/internal/process$
        # The running controller needs nothing of the commands.
        process:
          list-mode: strict
          files:
            - "${base-path}/controllers/internal/process/**"
            - "!$test"
          allow:
            - $gostd
            - k8s.io/
            - github.com/prometheus/client_golang/
            - github.com/spf13/pflag
            - golang.org/x/sync/
            - github.com/mooring-ccm/mooring/cloud$
            - github.com/mooring-ccm/mooring/controllers$
            - github.com/mooring-ccm/mooring/controllers/internal/events$
            - github.com/mooring-ccm/mooring/controllers/internal/notice$
            - github.com/mooring-ccm/mooring/controllers/internal/original$
            - github.com/mooring-ccm/mooring/internal/
        # What every layer shares imports none of them. linodeccm and hcloudccm each list the controllers of a program.
        shared-internal:
          list-mode: strict
          files:
            - "${base-path}/internal/**"
            - "!${base-path}/internal/linodeccm/**"
            - "!${base-path}/internal/hcloudccm/**"
            - "!$test"
          allow:
            - $gostd
            - k8s.io/
            - github.com/agnivade/levenshtein
            - golang.org/x/text/
            - github.com/mooring-ccm/mooring/internal/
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
