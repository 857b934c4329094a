groups:
  - name: linode-ccm
    rules:
      - alert: LinodeCCMDown
        expr: absent(up{job="JOB"} == 1)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "No pod of JOB answers, so Nodes and NodeBalancers are not kept current."
          runbook_url: "RUNBOOKS#linodeccmdown"
      - alert: LinodeCCMPossibleCopy
        expr: mooring_possible_copy{job="JOB"} > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "JOB does nothing, since its cluster may be a copy from an etcd snapshot."
          runbook_url: "RUNBOOKS#linodeccmpossiblecopy"
      - alert: LinodeTokenRefused
        expr: mooring_linode_token_valid{job="JOB"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The Linode API refuses the token of JOB. Replace it in its Secret."
          runbook_url: "RUNBOOKS#linodetokenrefused"
      - alert: LinodeServiceDown
        expr: mooring_service_unhealthy{job="JOB"} > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Every backend of a port of {{ $labels.namespace }}/{{ $labels.service }} fails its health check."
          runbook_url: "RUNBOOKS#linodeservicedown"
      - alert: LinodeServiceOutOfSync
        expr: mooring_service_out_of_sync{job="JOB"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The NodeBalancer of {{ $labels.namespace }}/{{ $labels.service }} does not match it ({{ $labels.reason }})."
          runbook_url: "RUNBOOKS#linodeserviceoutofsync"
      - alert: LinodeServiceChangesDelayed
        expr: sum by (job) (mooring_service_queue_depth{job="JOB", lane=~"user|backends"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Changes to Services or Nodes have been waiting in JOB for 15 minutes."
          runbook_url: "RUNBOOKS#linodeservicechangesdelayed"
      - alert: LinodeNodeLeftDraining
        expr: sum by (job) (mooring_service_draining_backends{job="JOB", state="leaving"}) > 0
        for: 12h
        labels: {severity: info}
        annotations:
          summary: "Backends of JOB have been draining for 12 hours. A Node may have been left cordoned."
          runbook_url: "RUNBOOKS#linodenodeleftdraining"
      - alert: LinodeNodeExistenceUnknown
        expr: mooring_node_existence_unknown{job="JOB"} > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Node {{ $labels.node }} is NotReady, and its Linode is neither seen nor proven gone ({{ $labels.reason }})."
          runbook_url: "RUNBOOKS#linodenodeexistenceunknown"
      - alert: LinodeNodeNotBehindFirewall
        expr: mooring_node_firewall_unattached_nodes{job="JOB"} > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Nodes that are not behind the firewall of JOB: {{ $value }}."
          runbook_url: "RUNBOOKS#linodenodenotbehindfirewall"
      - alert: LinodeCertificateExpiring
        expr: mooring_tls_certificate_expiry_timestamp_seconds{job="JOB"} - time() < 7 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The certificate in {{ $labels.namespace }}/{{ $labels.secret }} expires within a week."
          runbook_url: "RUNBOOKS#linodecertificateexpiring"
      - alert: LinodeNodeBalancerLeftOver
        expr: mooring_leftover_load_balancers{job="JOB"} > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "NodeBalancers of JOB that are billed although their Service is gone: {{ $value }}."
          runbook_url: "RUNBOOKS#linodenodebalancerleftover"
